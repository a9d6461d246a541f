"""Lets a layer clamp its own output, in place of the ReLU after it."""

from dataclasses import replace

from nnrig.compiler.passes.rewriting import merge_pairs
from nnrig.graph import Graph, Node, same_quantization
from nnrig.ops.elementwise.arithmetic import ArithmeticOptions

CLAMPS = ("RELU", "RELU6", "RELU_N1_TO_1")
_CLAMPING = {"CONV_2D", "DEPTHWISE_CONV_2D", "TRANSPOSE_CONV", "FULLY_CONNECTED", "AVERAGE_POOL_2D", "MAX_POOL_2D"}
_CLAMPING |= {"ADD", "SUB", "MUL", "DIV"}


def fuse_activations(graph: Graph, kept: frozenset[str]) -> Graph:
    return merge_pairs(graph, kept, _merged)


def _merged(layer: Node, reader: Node) -> list[Node]:
    if (
        layer.operator not in _CLAMPING
        or reader.operator not in CLAMPS
        or getattr(layer.options, "activation", "NONE") != "NONE"
    ):
        return []
    if not same_quantization(layer.output, reader.output):
        return []
    return [
        replace(
            layer,
            outputs=reader.outputs,
            options=replace(layer.options or ArithmeticOptions(), activation=reader.operator),
        )
    ]
