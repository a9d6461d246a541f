"""Multiplies out two float dense layers that one layer of the source model became, as a linear SVM does."""

from dataclasses import replace

import numpy as np

from nnrig.compiler.passes.rewriting import merge_pairs
from nnrig.graph import Graph, Node, Tensor


def multiply_out(graph: Graph, kept: frozenset[str]) -> Graph:
    return merge_pairs(graph, kept, _merged)


def _is_plain(node: Node) -> bool:
    constants = node.given_inputs[1:]
    are_floats = all(tensor.dtype == np.float32 for tensor in (*node.given_inputs, node.output))
    return node.operator == "FULLY_CONNECTED" and are_floats and all(each.data is not None for each in constants)


def _merged(first: Node, second: Node) -> list[Node]:
    """Only where the product has under half the weights."""
    if not first.origin or first.origin is not second.origin:
        return []
    if not (_is_plain(first) and _is_plain(second)) or first.options.activation != "NONE":
        return []
    inner, outer = (node.input(1).values.astype(np.float64) for node in (first, second))
    if len(inner) != outer.shape[1] or 2 * len(outer) * inner.shape[1] > inner.size + outer.size:
        return []
    before, after = (node.optional_input(2) for node in (first, second))
    with np.errstate(all="ignore"):
        offsets = outer @ before.values.ravel() if before else np.zeros(len(outer))
        arrays = [each.astype(np.float32) for each in (outer @ inner, offsets + (after.values.ravel() if after else 0))]
    if not all(np.isfinite(each).all() for each in arrays):
        return []
    names = (f"{second.output.name}/{part}" for part in ("weights", "bias"))
    constants = (Tensor(name, each.shape, each.dtype, data=each) for name, each in zip(names, arrays, strict=True))
    return [replace(second, inputs=(first.input(), *constants))]
