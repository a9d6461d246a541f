"""Moves the reshape after a convolution behind the arithmetic that follows, so that the two can become one layer.

A 1-D convolution drops its fourth axis before its bias, its BatchNorm and its ReLU.
"""

from dataclasses import replace

import numpy as np

from nnrig.compiler.passes.activations import CLAMPS
from nnrig.compiler.passes.rewriting import merge_pairs, reshaped
from nnrig.compiler.passes.scaling import ARITHMETIC, WEIGHTED
from nnrig.graph import Graph, Node, Tensor, same_quantization
from nnrig.ops.locality import RESHAPES


def defer_reshapes(graph: Graph, kept: frozenset[str]) -> Graph:
    weighted = {node.output for node in graph.nodes if node.operator in WEIGHTED}

    def swapped(reshape: Node, reader: Node) -> list[Node]:
        if reshape.operator not in RESHAPES or reshape.input() not in weighted or not _is_by_channel(reader, reshape):
            return []
        source = reshape.input()
        result = reshaped(reader.output, source.shape)
        weighted.add(result)
        inputs = (source if each is reshape.output else _flat(each) for each in reader.given_inputs)
        return [replace(reader, inputs=tuple(inputs), outputs=(result,)), Node("RESHAPE", (result,), reader.outputs)]

    return merge_pairs(graph, kept, swapped)


def _is_by_channel(reader: Node, reshape: Node) -> bool:
    """Whether the reader does the same to a channel on either side of the reshape."""
    before, after = reshape.input(), reshape.output
    others = [tensor for tensor in reader.given_inputs if tensor is not after]
    return (
        (reader.operator in CLAMPS or (reader.operator in ARITHMETIC and after.dtype == np.float32))
        and same_quantization(before, after)
        and reader.output.shape == after.shape
        and before.shape[-1:] == after.shape[-1:] != ()
        and all(tensor.data is not None and max(tensor.shape[:-1], default=1) == 1 for tensor in others)
    )


def _flat(constant: Tensor) -> Tensor:
    return replace(constant, shape=(constant.volume,), data=constant.values.ravel())
