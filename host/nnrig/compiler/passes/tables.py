"""Replaces element-wise layers that lead from one 8-bit tensor to another by a table of 256 entries.

That covers a float activation between DEQUANTIZE and QUANTIZE, and a swish or GELU that is spelt out in arithmetic.
The table holds what the reference gives, so it is exact. One that changes no byte is left out.
"""

from dataclasses import dataclass, replace

import numpy as np

from nnrig.compiler.passes.rewriting import has_channel_scales
from nnrig.graph import Array, Graph, Node, Tensor
from nnrig.ops.locality import ELEMENTWISE
from nnrig.ops.reference import run_node


@dataclass(frozen=True)
class _Function:
    source: Tensor
    values: Array
    """For each byte of the source."""


def tabulate(graph: Graph, kept: frozenset[str]) -> Graph:
    """Leaves the layers in between, for `remove_dead_nodes` to judge."""
    functions: dict[Tensor, _Function] = {}
    nodes = []
    for node in graph.nodes:
        if function := _function_of(node, functions):
            if node.output.name not in kept:
                functions[node.output] = function
            if _is_idle(function, node.output):
                node = Node("RESHAPE", (function.source,), node.outputs, origin=node.origin)
            elif _is_bytes(node.output) and any(tensor in functions for tensor in node.given_inputs):
                node = Node("LOOKUP", (function.source,), node.outputs, function.values, node.origin)
        nodes.append(node)
    return replace(graph, nodes=tuple(nodes))


def _is_bytes(tensor: Tensor) -> bool:
    return tensor.dtype in (np.int8, np.uint8)


def _is_idle(function: _Function, output: Tensor) -> bool:
    """As when the output's scale takes up a constant factor."""
    return output.dtype == function.source.dtype and function.values.tobytes() == bytes(range(256))


def _function_of(node: Node, functions: dict[Tensor, _Function]) -> _Function | None:
    if node.operator not in ELEMENTWISE or has_channel_scales(node):
        return None
    sources, operands = set(), []
    for tensor in node.given_inputs:
        if tensor.data is not None and tensor.volume == 1:
            operands.append(tensor.data.reshape(()))
        elif tensor.data is None and tensor.shape == node.output.shape and (tensor in functions or _is_bytes(tensor)):
            function = functions.get(tensor) or _Function(tensor, np.arange(256, dtype=np.uint8).view(tensor.dtype))
            sources.add(function.source)
            operands.append(function.values)
        else:
            return None
    if len(sources) != 1:
        return None
    pairs = (*zip(node.given_inputs, operands, strict=True), (node.output, np.zeros(256)))
    flat = {tensor: replace(tensor, shape=x.shape, data=None if tensor.data is None else x) for tensor, x in pairs}
    return _Function(sources.pop(), run_node(node.with_tensors(flat), operands)[0])
