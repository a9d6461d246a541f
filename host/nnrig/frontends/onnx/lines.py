"""Layers that only scale and shift the channels of a convolution or a Gemm, and so can be part of its weights."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from nnrig.frontends.onnx.builder import Builder, Operand
from nnrig.frontends.onnx.layer import Layer, ObstacleError
from nnrig.graph import Array, Quantization, Tensor
from nnrig.ops.lines import Line
from nnrig.ops.weights import centred, real_values

LINES = ("Add", "BatchNormalization", "Div", "Mul", "Sub")


def line_of(layer: Layer, source: str, constants: Mapping[str, Array], rank: int, channels: int) -> Line | None:
    """What the layer does to axis 1 of `source`, if it only scales and shifts it."""
    is_first, names = layer.inputs[0] == source, [name for name in layer.inputs if name != source]
    if layer.operator not in LINES or not names or not all(name in constants for name in names):
        return None
    others = [constants[name].astype(np.float64) for name in names]
    if layer.operator == "BatchNormalization":
        if not is_first or [each.shape for each in others] != [(channels,)] * 4 or layer.integer("training_mode", 0):
            return None
        gain, offset, mean, variance = others
        return Line.of_batch_norm(gain, offset, mean, variance, layer.real("epsilon", 1e-5))
    shape = (1,) * (rank - others[0].ndim) + others[0].shape
    if len(others) > 1 or len(shape) > rank or others[0].size != shape[1] or shape[1] not in (1, channels):
        return None
    return Line.of_arithmetic(layer.operator.upper(), others[0], channels, is_first)


def weight_axis(layer: Layer, weights: Tensor) -> int | None:
    """The one that counts the output channels, if a line can be folded into them."""
    if layer.operator == "Gemm":
        is_plain = layer.real("alpha", 1) == layer.real("beta", 1) == 1 and len(weights.shape) == 2
        return int(not layer.integer("transB", 0)) if is_plain else None
    if len(weights.shape) < 3 or (layer.operator == "ConvTranspose" and layer.integer("group", 1) > 1):
        return None
    return {"Conv": 0, "ConvTranspose": 1}.get(layer.operator)


@np.errstate(all="ignore")
def folded_into_scales(b: Builder, line: Line, axis: int, weights: Tensor, bias: Operand) -> list[Tensor]:
    """Integer weights keep their steps, so that the layer is still the one that was trained."""
    old, channels = weights.quantization, weights.shape[axis]
    if not old or (old.per_channel and old.axis != axis) or (bias and (bias.data is None or bias.shape != (channels,))):
        raise ObstacleError("with weights or a bias that do not follow its channels")
    signs = np.where(line.factors < 0, -1, 1).reshape([-1 if at == axis else 1 for at in range(len(weights.shape))])
    steps, scales = centred(weights, weights.values) * signs, (old.scales * np.abs(line.factors)).astype(np.float32)
    offsets = (real_values(bias, bias.values) if bias else 0) * line.factors + line.offsets
    if not (np.isfinite([scales, offsets]).all() and scales.all() and -128 <= steps.min() <= steps.max() <= 127):
        raise ObstacleError("with a factor that its weights cannot take up")
    quantization = Quantization(scales, np.zeros(channels, np.int64), axis)
    scaled = replace(weights, dtype=np.dtype(np.int8), quantization=quantization, data=steps.astype(np.int8))
    return [scaled, b.constant(offsets, np.float32)]
