"""What onnxruntime's `quantize_dynamic` writes: integer products between float layers, and their fused forms."""

from collections.abc import Callable, Sequence
from functools import reduce

import numpy as np

from nnrig.frontends.onnx.builder import UNIT_SCALE, Builder, Operand, element_type
from nnrig.frontends.onnx.layer import Layer
from nnrig.frontends.onnx.translators import convolution, recurrent
from nnrig.frontends.onnx.translators.matrices import matmul
from nnrig.frontends.onnx.translators.movement import sliced
from nnrig.frontends.onnx.translators.operands import Translators, known, real_values
from nnrig.graph import Array, Quantization, Tensor
from nnrig.ops.operator import require
from nnrig.ops.weights import BYTE_TYPES

_FLOAT, _BYTE = element_type(np.float32), element_type(np.uint8)
_EXACT_TERMS = 256
"""A float32 holds the sum of so many products of two differences of bytes."""


def _dynamic_quantize(b: Builder, layer: Layer, x: Tensor) -> list[Tensor]:
    return b.emit("DYNAMIC_QUANTIZE", [x], None, [_BYTE, _FLOAT, _BYTE])


def _require_bytes(*operands: Operand) -> None:
    require(all(each.dtype in BYTE_TYPES for each in operands if each), "an operand is neither int8 nor uint8")


def _with_zero_points(b: Builder, weights: Tensor, zero: Operand, axis: int) -> Tensor:
    """`axis` counts the output channels."""
    known(weights, "weights")
    zeros = known(zero, "a zero point of the weights").ravel().astype(np.int64) if zero else np.zeros(1, np.int64)
    require(weights.shape and len(zeros) in (1, weights.shape[axis]), "its zero points do not suit its weights")
    return b.relabel(weights, Quantization(np.ones(len(zeros), np.float32), zeros, axis))


def _sums(
    b: Builder, layer: Layer, product: Callable[..., object], x: Tensor, zero: Operand, weights: Tensor
) -> Tensor:
    """With all scales 1, a 16x8 layer puts out its sums as they are."""
    to = element_type(np.int16, UNIT_SCALE)
    centred = b.convert("SUBTRACT_ZERO_POINT", to, x, zero or b.constant(0, x.dtype))
    b.target = element_type(np.int32, UNIT_SCALE)
    sums = product(b, layer, centred, weights)
    b.target = None
    assert isinstance(sums, Tensor)
    return b.relabel(sums, None)


def _conv_integer(
    b: Builder, layer: Layer, x: Tensor, weights: Tensor, x_zero: Operand = None, weight_zero: Operand = None
) -> Tensor:
    _require_bytes(x, weights, x_zero, weight_zero)
    return _sums(b, layer, convolution.TRANSLATORS["Conv"], x, x_zero, _with_zero_points(b, weights, weight_zero, 0))


def _centred_floats(b: Builder, values: Tensor, zero: Operand) -> Tensor:
    floats = b.convert("CAST", _FLOAT, values)
    return b.compute("SUB", floats, b.convert("CAST", _FLOAT, zero)) if zero else floats


def _matmul_integer(
    b: Builder, layer: Layer, left: Tensor, right: Tensor, left_zero: Operand = None, right_zero: Operand = None
) -> Tensor:
    _require_bytes(left, right, left_zero, right_zero)
    is_constant = all(each.data is not None for each in (right, right_zero) if each)
    if is_constant and len(right.shape) == 2 and (not left_zero or left_zero.volume == 1):
        return _sums(b, layer, matmul, left, left_zero, _with_zero_points(b, right, right_zero, 1))

    axis = max(len(right.shape) - 2, 0)
    require(left.shape and left.shape[-1:] == right.shape[axis : axis + 1], "its matrices' sizes do not match")
    if left_zero and len(left_zero.shape) == 1 < len(left.shape):
        left_zero = b.reshape(left_zero, (left_zero.volume, 1))
    left, right, terms = _centred_floats(b, left, left_zero), _centred_floats(b, right, right_zero), left.shape[-1]
    parts = (range(first, min(first + _EXACT_TERMS, terms)) for first in range(0, terms, _EXACT_TERMS))
    pairs = ((sliced(b, left, {len(left.shape) - 1: part}), sliced(b, right, {axis: part})) for part in parts)
    sums = (b.convert("CAST", element_type(np.int32), matmul(b, layer, *pair)) for pair in pairs)
    return reduce(lambda total, part: b.compute("ADD", total, part), sums)


def _matmul_to_float(
    b: Builder,
    layer: Layer,
    left: Tensor,
    right: Tensor,
    left_scale: Tensor,
    right_scale: Tensor,
    left_zero: Operand = None,
    right_zero: Operand = None,
    bias: Operand = None,
) -> Tensor:
    sums = b.convert("CAST", _FLOAT, _matmul_integer(b, layer, left, right, left_zero, right_zero))
    y = b.compute("MUL", sums, b.compute("MUL", left_scale, right_scale))
    return b.compute("ADD", y, bias) if bias else y


def _dynamic_matmul(
    b: Builder, layer: Layer, x: Tensor, weights: Tensor, scale: Tensor, zero: Operand = None, bias: Operand = None
) -> Tensor:
    values, x_scale, x_zero = _dynamic_quantize(b, layer, x)
    return _matmul_to_float(b, layer, values, weights, x_scale, scale, x_zero, zero, bias)


def _recurrent_weights(steps: Tensor, scale: Operand, zero: Operand) -> tuple[Array, Array]:
    """Less their zero points, as LSTM's [direction, output, input]; and the scales, as [direction, output, 1]."""
    require(scale and zero and len(steps.shape) == 3, "its weights have no scale, no zero point or the wrong rank")
    assert scale and zero
    count, _, outputs = steps.shape
    require(
        steps.volume and {scale.volume, zero.volume} <= {count, count * outputs}, "its scales do not suit its weights"
    )
    scales, zeros = (real_values(each, "a scale or a zero point").reshape(count, -1, 1) for each in (scale, zero))
    return real_values(steps, "weights").swapaxes(1, 2) - zeros, np.broadcast_to(scales, (count, outputs, 1))


def _dynamic_lstm(
    b: Builder, layer: Layer, x: Tensor, weights: Tensor, again: Tensor, *rest: Operand
) -> Tensor | Sequence[Operand]:
    """Its inputs and its state are not rounded. Its weights stay bytes if int8 holds them without a zero point."""
    rest += (None,) * (9 - len(rest))
    _require_bytes(weights, again)
    both = _recurrent_weights(weights, *rest[5:7]), _recurrent_weights(again, *rest[7:])
    is_narrow = all(np.array_equal(steps, steps.clip(-128, 127)) for steps, _ in both)

    def stored(steps: Array, scales: Array) -> Tensor:
        if not is_narrow:
            return b.constant(steps * scales, np.float32)
        by_row = Quantization(scales.ravel().astype(np.float32), np.zeros(scales.size, np.int64), axis=1)
        return b.constant(steps, np.int8, by_row)

    matrices = [stored(*each) for each in both]
    return recurrent.TRANSLATORS["LSTM"](b, layer, x, *matrices, *rest[:5])


TRANSLATORS: Translators = {
    "ConvInteger": _conv_integer,
    "DynamicQuantizeLinear": _dynamic_quantize,
    "MatMulInteger": _matmul_integer,
    "com.microsoft.DynamicQuantizeLSTM": _dynamic_lstm,
    "com.microsoft.DynamicQuantizeMatMul": _dynamic_matmul,
    "com.microsoft.MatMulIntegerToFloat": _matmul_to_float,
}
