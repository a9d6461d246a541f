"""Softmax and the normalisations."""

import math
from functools import partial

import numpy as np

from nnrig.frontends.onnx.builder import Builder, Operand
from nnrig.frontends.onnx.layer import Layer, ObstacleError
from nnrig.frontends.onnx.translators.operands import Translators, axis_of, real_values
from nnrig.frontends.onnx.translators.reductions import reduced
from nnrig.graph import Tensor
from nnrig.ops.normalization import BatchNormOptions, LayerNormOptions
from nnrig.ops.operator import require
from nnrig.ops.softmax import SoftmaxOptions

_LEAST_FLOAT = 1.2e-38


def _softmax(operator: str, b: Builder, layer: Layer, x: Tensor) -> Tensor:
    axis = axis_of(layer.integer("axis", -1 if layer.opset >= 13 else min(1, len(x.shape) - 1)), x)
    if layer.opset < 13 and math.prod(x.shape[axis + 1 :]) > 1:
        # Older opsets take all the axes from this one on as a row.
        rows = b.reshape(x, (*x.shape[:axis], math.prod(x.shape[axis:])))
        return b.reshape(b.compute(operator, rows, options=SoftmaxOptions()), x.shape)
    return b.move_axis(b.compute(operator, b.move_axis(x, axis, -1), options=SoftmaxOptions()), -1, axis)


def _epsilon(layer: Layer) -> float:
    return layer.real("epsilon", 1e-5)


def _batch(b: Builder, layer: Layer, x: Tensor, *statistics: Tensor) -> Tensor:
    if layer.integer("training_mode", 0) or len(layer.outputs) > 1 or not layer.integer("spatial", 1):
        raise ObstacleError("in training mode", "Export the model in evaluation mode.")
    options = BatchNormOptions(min(1, len(x.shape) - 1), _epsilon(layer))
    return b.compute("BATCH_NORMALIZATION", x, *statistics, options=options)


def _in_integers(b: Builder, options: LayerNormOptions, x: Tensor, *constants: Operand) -> Tensor:
    assert b.target
    reals = (each and b.constant(real_values(each, "a scale or a bias"), np.float32) for each in constants)
    return b.convert("LAYER_NORMALIZATION", b.target, x, *reals, options=options)


def _layer(b: Builder, layer: Layer, x: Tensor, scale: Tensor, bias: Operand = None) -> list[Tensor]:
    axis = axis_of(layer.integer("axis", -1), x)
    options = LayerNormOptions(axis, _epsilon(layer))
    if b.target:
        return [_in_integers(b, options, x, scale, bias)]
    y = b.compute("LAYER_NORMALIZATION", x, scale, bias, options=options)
    if len(layer.outputs) == 1:
        return [y]
    axes = list(range(axis, len(x.shape)))
    mean = reduced(b, "MEAN", x, axes)
    return [y, mean, _inverse_rms(b, layer, b.compute("SUB", x, mean), axes)]


def _inverse_rms(b: Builder, layer: Layer, x: Tensor, axes: list[int]) -> Tensor:
    power = reduced(b, "MEAN", b.compute("SQUARE", x), axes)
    return b.compute("RSQRT", b.compute("ADD", power, b.constant(_epsilon(layer), x.dtype)))


def _rms(b: Builder, layer: Layer, x: Tensor, scale: Tensor) -> Tensor:
    axes = list(range(axis_of(layer.integer("axis", -1), x), len(x.shape)))
    if b.target:
        return _in_integers(b, LayerNormOptions(axes[0], _epsilon(layer), centred=False), x, scale)
    return b.compute("MUL", b.compute("MUL", x, _inverse_rms(b, layer, x, axes)), scale)


def _grouped(b: Builder, layer: Layer, x: Tensor, scale: Tensor, bias: Tensor) -> Tensor:
    """An instance is a group of one channel."""
    require(len(x.shape) > 1, "its input has no channels")
    batch, channels = x.shape[:2]
    groups = channels if layer.operator == "InstanceNormalization" else layer.integer("num_groups")
    require(0 < groups <= channels and scale.volume in (groups, channels), "its scales do not suit its groups")
    rows = b.reshape(x, (batch, groups, channels // groups, math.prod(x.shape[2:])))
    factors, offsets = (b.reshape(each, (groups, scale.volume // groups, 1)) for each in (scale, bias))
    y = b.compute("LAYER_NORMALIZATION", rows, factors, offsets, options=LayerNormOptions(2, _epsilon(layer)))
    return b.reshape(y, x.shape)


def _lp(b: Builder, layer: Layer, x: Tensor) -> Tensor:
    axes, order = [axis_of(layer.integer("axis", -1), x)], layer.integer("p", 2)
    require(order in (1, 2), f"its p is {order}")
    total = reduced(b, "SUM", b.compute("ABS" if order == 1 else "SQUARE", x), axes)
    norm = total if order == 1 else b.compute("SQRT", total)
    return b.compute("DIV", x, b.compute("MAXIMUM", norm, b.constant(_LEAST_FLOAT, x.dtype)))


TRANSLATORS: Translators = {
    "BatchNormalization": _batch,
    "GroupNormalization": _grouped,
    "InstanceNormalization": _grouped,
    "LayerNormalization": _layer,
    "LogSoftmax": partial(_softmax, "LOG_SOFTMAX"),
    "LpNormalization": _lp,
    "RMSNormalization": _rms,
    "Softmax": partial(_softmax, "SOFTMAX"),
}
