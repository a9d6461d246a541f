"""Quantisation whose scale and zero point are found at run time, and so are tensors."""

from collections.abc import Iterator

import numpy as np

from nnrig.graph import Array, Node, Shape
from nnrig.ops.elementwise.conversion import same_shape
from nnrig.ops.operator import Operator, require
from nnrig.ops.weights import BYTE_TYPES


def _quantize_shapes(node: Node) -> list[Shape]:
    return [node.input().shape, (), ()]


def _quantize_limits(node: Node) -> Iterator[str]:
    if [tensor.dtype.name for tensor in node.outputs] != ["uint8", "float32", "uint8"]:
        yield "outputs other than uint8 values, a float32 scale and a uint8 zero point"


def _to_byte(steps: Array) -> Array:
    return np.asarray(np.fmin(np.fmax(steps, 0), 255).astype(np.uint8))


@np.errstate(all="ignore")
def _quantize(node: Node, values: Array) -> tuple[Array, ...]:
    """A NaN is left out of the range, and becomes 0."""
    low, high = (function.reduce(values, None, initial=np.float32(0)) for function in (np.fmin, np.fmax))
    scale = (high - low) / np.float32(255) if high > low else np.float32(1)
    zero = _to_byte(np.rint(-low / scale))
    return _to_byte(np.rint(values / scale) + zero), np.asarray(scale), zero


def _subtract_limits(node: Node) -> Iterator[str]:
    values, zero = node.input(0), node.input(1)
    require(zero.dtype == values.dtype, "its zero point has another type than its values")
    if zero.volume != 1 or node.output.dtype != np.int16:
        yield "several zero points, or an output that is not int16"


def _subtract(node: Node, values: Array, zero: Array) -> Array:
    return np.asarray(values.astype(np.int16) - zero.reshape(()))


OPERATORS = (
    Operator(
        "DYNAMIC_QUANTIZE",
        1,
        _quantize_shapes,
        _quantize_limits,
        _quantize,
        types=("float32",),
        notes="To uint8, over the input's own range. The scale and the zero point are further outputs.",
        onnx=("DynamicQuantizeLinear-11",),
    ),
    Operator(
        "SUBTRACT_ZERO_POINT",
        2,
        same_shape,
        _subtract_limits,
        _subtract,
        types=tuple(np.dtype(each).name for each in BYTE_TYPES),
        notes="To int16, for a layer with int32 outputs. The zero point may be computed.",
        onnx=("ConvInteger-10", "MatMulInteger-10"),
    ),
)
