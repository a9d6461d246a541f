"""Rounds weights to int8 unless they have 4 bits already, and their biases to the scale of the products."""

from dataclasses import replace

import numpy as np

from nnrig.graph import Array, Node
from nnrig.ops.convolution.definition import channel_axis
from nnrig.ops.fixed_point import round_half_away
from nnrig.ops.reference import run_node
from nnrig.quantizer.network import Form, FourBits, RoundedWeights, Weights
from nnrig.quantizer.statistics import WEIGHTED

_LARGEST_BIAS = {"int32": 2.0**29, "int64": 2.0**39}
"""These leave room for the products in the kernels' sums."""
_FINEST_EFFECT = 2.0**-12
"""In steps of the output, of one step of a weight times the input's whole range. Finer weights add nothing."""


def round_weights(
    weights: Weights,
    source: Form,
    output: Form,
    bias_type: type[np.signedinteger],
    correction: tuple[Node, Array] | None = None,
    four_bits: FourBits | None = None,
) -> RoundedWeights:
    """With the node and the mean of its input, the bias takes up what rounding adds to each channel on average."""
    values, axis, bias = weights.values, weights.axis, weights.bias
    largest = np.abs(values).max(tuple(at for at in range(values.ndim) if at != axis)).astype(np.float64).ravel()
    least = output.scale / source.scale * _FINEST_EFFECT / 2.0 ** np.iinfo(source.dtype).bits
    scales = np.maximum(four_bits.scales.astype(np.float64) if four_bits else largest / 127, least)
    if bias is not None:
        # Tiny weights beside a large bias get a coarser scale, so that the bias fits.
        for_bias = np.abs(bias.astype(np.float64)) / source.scale / _LARGEST_BIAS[np.dtype(bias_type).name]
        scales = np.maximum(scales, for_bias.max() if axis is None else for_bias)
    scales = scales.astype(np.float32)
    bias_scales = scales * np.float32(source.scale)
    if bias is not None:
        drift = four_bits.drift if four_bits else _drift(*correction, scales) if correction else 0
        bias = round_half_away((bias.astype(np.float64) - drift) / bias_scales).astype(bias_type)
    if four_bits:
        values = four_bits.steps * _along(axis or 0, values, four_bits.scales)
    steps = _steps(values, _along(axis or 0, values, scales)).astype(np.int8)
    return RoundedWeights(steps, scales, bias, bias_scales, 4 if four_bits else 8)


def _along(axis: int, values: Array, scales: Array) -> Array:
    return scales.reshape([-1 if at == axis else 1 for at in range(values.ndim)])


def _steps(values: Array, scales: Array) -> Array:
    return np.asarray(np.clip(round_half_away(values.astype(np.float64) / scales), -127, 127))


def _drift(node: Node, mean: Array, scales: Array) -> Array:
    """The layer is linear, so its mean error is what the weights' errors make of the mean input, padding included."""
    values = node.input(1).values
    scales = _along(channel_axis(node), values, scales)
    first, at = node.input().data, WEIGHTED[node.operator]
    errors = _steps(values, scales) * scales - values
    operands = [first, errors, mean] if at else [mean, errors]
    [result] = run_node(replace(node, options=replace(node.options, activation="NONE")), operands)
    return np.asarray(result.reshape(-1, result.shape[-1]).mean(axis=0, dtype=np.float64))
