"""Proves from a layer's weights that the short form of rescaling, in `rescale.h`, is exact for it."""

from fractions import Fraction

import numpy as np

from nnrig.graph import Array
from nnrig.ops.convolution.channels import Channels
from nnrig.ops.fixed_point import multiply_q31

INEXACT = "a channel's scale is too large for the short rescaling, or its sum could overflow"

_UNSATURATED = 512
"""At a scale of a half or more, a larger sum saturates."""
_LARGEST_LIFT = 1 << 29


def rescales_of(channels: Channels) -> Array | None:
    """An NNRescale of four words per channel, for sums of raw inputs; None unless all are provably exact."""
    least, greatest = channels.sum_range()
    if not channels.is_monotonic().all() or (greatest - least).max() >= 2**30:
        return None
    right = np.maximum(-channels.shifts, 1)
    rounding = (1 << (right - 1)) + (channels.output_zero << right)
    extremes = np.array([least, greatest])
    before_shift = multiply_q31(extremes, channels.multipliers) + rounding
    largest = np.abs(extremes).max(0)
    usual = (channels.shifts < 0) & (largest < 2**30) & (np.abs(before_shift) < 2**31 - 1).all(0)
    rescales = np.array([2 * channels.raw_biases, channels.multipliers, rounding, right])

    # A channel with a tiny scale and a large bias overflows that form, but has at most two outputs.
    # With no multiplier and no shift, the kernel takes one off `rounding` just where the sum is negative.
    highest = channels.outputs(greatest)
    if (stepped := ~usual & (highest - channels.outputs(least) <= 1)).any():
        nothing, biases = np.zeros_like(highest), channels.raw_biases - _first_sum_giving(channels, highest)
        rescales = np.where(stepped, [2 * biases, nothing, highest, nothing], rescales)

    for channel in np.flatnonzero(~usual & ~stepped):
        can_lift = not channels.shifts[channel] and largest[channel] < 2**30 - _LARGEST_LIFT
        if not (found := can_lift and _lift(int(channels.multipliers[channel]))):
            return None
        rescales[0, channel] += 2 * found[0]
        rescales[2:, channel] = channels.output_zero - found[1], 0
    return rescales.T.astype("<u4")


def _lift(multiplier: int) -> tuple[int, int] | None:
    """A scale from a half to 1 is rounded only once, so a negative sum must not get the kernel's second rounding.

    This finds what makes every sum that matters positive, and raises all their outputs alike; and by how much.
    """
    fractions = (2 * np.arange(-_UNSATURATED, _UNSATURATED + 1) * multiplier + 2**31) % 2**32
    for limit in range(10, _LARGEST_LIFT.bit_length()):
        period = Fraction(multiplier, 2**31).limit_denominator(1 << limit).denominator
        lift = period * (2 * _UNSATURATED // period + 1)
        raised, error = divmod(2 * lift * multiplier + int(fractions.min()), 2**32)
        if error < 2**32 - np.ptp(fractions):
            return lift, raised
    return None


def upward_rescales(channels: Channels, headroom: int) -> Array:
    """For a kernel whose ties round up, and whose sums are shifted up by `headroom` bits.

    Each channel gets a bias, a multiplier, an addend and a shift; the shift is -1 if none would be exact. The output is
    `(addend + ((sum + bias) * multiplier >> 32)) >> shift`. With ties going up, the two roundings are one, whose offset
    is a multiple of 2**30. The addend gives its high word, and a power of two more in the bias gives the rest.
    """
    extremes, multipliers = np.array(channels.sum_range()), channels.multipliers
    right = np.clip(-channels.shifts, 1, 23)
    quarters = (1 + ((2 * channels.output_zero + 1) << right)) << headroom
    twos = np.maximum(multipliers & -multipliers, 1)
    odd = multipliers // twos
    sign = np.where(quarters % 4 == 0, 0, np.where((quarters - odd) % 4 == 0, 1, -1))
    addends = (quarters - sign * odd) // 4
    sums = (extremes << headroom) + sign * (2**30 // twos)
    totals = addends + (sums.clip(-(2**31), 2**31) * multipliers >> 32)
    is_exact = (channels.shifts == -right) & (np.abs([*sums, *totals]) < 2**31).all(0)
    biases = (channels.raw_biases << headroom) + sign * (2**30 // twos)
    varying = [biases, multipliers, addends, np.where(is_exact, right - 1 + headroom, -1)]
    lowest, highest = map(channels.outputs, extremes)
    return np.where(lowest == highest, [0 * lowest, 0 * lowest, lowest, 0 * lowest], varying).T


def _first_sum_giving(channels: Channels, wanted: Array) -> Array:
    low, high = channels.sum_range()
    while (low < high).any():
        middle = (low + high) >> 1
        reached = channels.outputs(middle) >= wanted
        low, high = np.where(reached, low, middle + 1), np.where(reached, middle, high)
    return low
