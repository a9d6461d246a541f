"""LayerNorm and RMSNorm of int8, in integers. TFLite has neither, so the arithmetic is nnrig's own.

A row's sum and its sum of squares are exact. Their root has 16 bits, so an output is the rounded real result, unless
that lies within a few hundredths of a step of halfway between two.
"""

import numpy as np

from nnrig.graph import Array, Tensor

MOST_DEPTH = 1 << 14
"""Of a row. A standardised value is at most its root."""
MOST_GAIN, MOST_BIAS = 4000, 1 << 19
"""In steps of the output."""
MOST_EPSILON = 1 << 62
_POWER_BITS, _STANDARD_BITS, _OUTPUT_BITS = 8, 23, 10
"""The fractional bits of each."""


def fixed_epsilon(epsilon: float, source: Tensor, depth: int) -> float:
    """In the units of a row's power, which is its mean square times the square of its length."""
    return epsilon * (depth / source.scale) ** 2 * (1 << _POWER_BITS)


def fixed_channels(scale: Array, bias: Array, output: Tensor) -> Array:
    """[channel, gain or bias], from the real ones. The bias also rounds, and adds the zero point."""
    gains = scale / output.scale * 2.0 ** (32 + _OUTPUT_BITS - _STANDARD_BITS)
    biases = (bias / output.scale + output.zero_point + 0.5) * 2**_OUTPUT_BITS
    return np.asarray(np.rint(np.stack([gains, biases], axis=1)), np.int64)


def standardized(rows: Array, zero_point: int | None, epsilon: int, channels: Array) -> Array:
    """Measures from the zero point, or without one from each row's mean."""
    x, depth = rows.astype(np.int64), rows.shape[1]
    sums = x.sum(axis=1, keepdims=True)
    centres = sums if zero_point is None else depth * zero_point
    powers = depth * np.square(x).sum(axis=1, keepdims=True) + centres * (centres - 2 * sums)
    powers = ((powers << _POWER_BITS) + epsilon) | 1
    pairs = (powers < 4 ** np.arange(1, 32)).sum(axis=1, keepdims=True)
    mantissas = powers << 2 * pairs >> 32 & 0xFFFFFFFF
    inverses = 0xFFFFFFFF // np.sqrt(mantissas).astype(np.int64) << 10
    standard = x * (depth * inverses >> 31 - pairs) - (centres * inverses >> 31 - pairs)
    gains, biases = channels.T
    steps = ((standard * gains + 2**31 >> 32) + biases) >> _OUTPUT_BITS
    return np.asarray(np.clip(steps, -128, 127), np.int8)
