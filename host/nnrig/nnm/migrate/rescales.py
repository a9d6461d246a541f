"""Turns the weights and the NNRescale of conv_s8 and depthwise_s8 back into channels.

An NNRescale is four words: the bias, doubled and with the input's zero point folded in; the multiplier; half a step
plus the output's zero point, both before the shift; and the shift. With no shift it is a stepped channel, which gives
its third word, or one less where its biased sum is negative.
"""

from dataclasses import replace

import numpy as np

from nnrig.graph import Array
from nnrig.ops.convolution.channels import Channels
from nnrig.ops.fixed_point import multiply_q31, requantize, split_scale, wrap_int32

RESCALE_SIZE = 16
_LARGEST_SUM = 2**31 - 264
"""A little within what `Channels.is_monotonic` allows."""


def widened(weights: Array, offsets: int) -> Array:
    """`offsets` holds twice the int16 that was added to each byte."""
    offset = (offsets + 0x8000) % 0x10000 - 0x8000
    if offsets >> 16 != offsets & 0xFFFF or not -127 <= offset <= 128:
        raise ValueError("the zero point of a layer's weights is out of range")
    return np.asarray(weights.astype(np.int16) + offset)


def channels_of(filters: Array, rescales: Array, input_zero: int) -> Channels:
    """`rescales` is [channel, byte]. The kernels only saturated: a call of clamp_s8 followed for an activation."""
    doubled, multipliers, roundings, right = np.ascontiguousarray(rescales).view("<i4").astype(np.int64).T
    is_stepped = right == 0
    if right.min() < 0 or right.max() > 31 or multipliers[is_stepped].any():
        raise ValueError("a multiplier stands for no scale")
    biases = wrap_int32(doubled + 2 * input_zero * filters.sum(axis=(1, 2, 3), dtype=np.int64)) >> 1
    # The third word may have wrapped, but not its sum with a product.
    products = multiply_q31(biases, multipliers)
    zeros = ((wrap_int32(roundings + products) - products) >> right)[~is_stepped]
    if len(set(zeros.tolist())) > 1:
        raise ValueError("a layer's channels have different zero points")
    output_zero = int(zeros[0]) if len(zeros) else int(roundings[0])
    channels = Channels(filters, biases, multipliers, -right, input_zero, output_zero, (-128, 127))
    return _with_steps(channels, is_stepped, roundings) if is_stepped.any() else channels


def _with_steps(channels: Channels, is_stepped: Array, highest: Array) -> Channels:
    """Gives each stepped channel a scale so fine that all its sums lie within a quantisation step of its threshold.

    Where int32 is too small for that, the source's steps were no wider, so its activation cut off the rest, and the
    clamp_s8 that follows still does.
    """
    least, greatest = channels.sum_range()
    if (np.abs(highest + 0.5) > 128)[is_stepped].any() or np.abs([least, greatest])[:, is_stepped].max() > 2**30:
        raise ValueError("a channel's output is out of range")
    is_constant = is_stepped & ((least >= 0) | (greatest < 0))
    steps = np.where(is_stepped, highest - (greatest < 0) - channels.output_zero, 0)
    widest = (_LARGEST_SUM - np.where(steps > 0, greatest, -least)) / np.abs(steps - 0.5)
    width = np.where(is_stepped & ~is_constant, np.minimum(np.maximum(greatest, -least) + 8, widest), 4)
    multipliers, shifts = split_scale(1 / width)

    low, high = np.full_like(steps, -(2**31)), np.full_like(steps, 2**31 - 1)
    while (low < high).any():
        middle = (low + high) >> 1
        reached = requantize(middle, multipliers, shifts) >= steps
        low, high = np.where(reached, low, middle + 1), np.where(reached, middle, high)
    return replace(
        channels,
        filters=np.where(is_constant[:, None, None, None], 0, channels.filters),
        biases=np.where(is_constant, 0, channels.biases) + np.where(is_stepped, low, 0),
        multipliers=np.where(is_stepped, multipliers, channels.multipliers),
        shifts=np.where(is_stepped, shifts, channels.shifts),
    )
