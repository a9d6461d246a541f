"""A model as tensors and the nodes between them, whatever file it came from."""

from nnrig.graph.node import Graph, Node, Origin, Slide, State
from nnrig.graph.tensor import (
    MAX_RANK,
    MAX_TENSOR_SIZE,
    Array,
    Quantization,
    Shape,
    Tensor,
    describe_shape,
    same_quantization,
    size_limits,
)

__all__ = [
    "MAX_RANK",
    "MAX_TENSOR_SIZE",
    "Array",
    "Graph",
    "Node",
    "Origin",
    "Quantization",
    "Shape",
    "Slide",
    "State",
    "Tensor",
    "describe_shape",
    "same_quantization",
    "size_limits",
]
