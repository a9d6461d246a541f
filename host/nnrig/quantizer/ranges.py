"""Chooses the range that a tensor's integers span, and the form that has that range."""

import math
from typing import Literal

import numpy as np

from nnrig.graph import Array
from nnrig.quantizer.network import Form, Precision, Range
from nnrig.quantizer.statistics import Spread

Method = Literal["minmax", "percentile", "mse"]
_SHARES = np.geomspace(1, 1 / 64, 97)
"""Of each end of the whole range, for `mse` to try."""
_WORTH_CLIPPING = 0.9
"""A smaller gain is within the noise of the samples, and would move whole pixel values off the steps."""
_NARROWEST = 1e-12


def chosen_range(spread: Spread, method: Method, percentile: float, precision: Precision) -> Range:
    if method == "percentile":
        return _percentile_range(spread, percentile)
    return _mse_range(spread) if method == "mse" and precision == "int8" else (spread.low, spread.high)


def _percentile_range(spread: Spread, percentile: float) -> Range:
    spare = spread.counts.sum() * (1 - percentile / 100)
    first, last = (int(np.argmax(np.cumsum(counts) > spare)) for counts in (spread.counts, spread.counts[::-1]))
    return float(np.clip(spread.edges[first], spread.low, 0)), float(np.clip(spread.edges[-1 - last], 0, spread.high))


def _mse_range(spread: Spread) -> Range:
    """Rounding errs by a twelfth of a squared step on average, and clipping by the square of what it cuts off."""
    used = np.flatnonzero(spread.counts)
    centres, counts = (spread.edges[used] + spread.edges[used + 1]) / 2, spread.counts[used]
    lows, highs = spread.low * _SHARES[:, None], spread.high * _SHARES[:, None]

    def clipping(cut: Array) -> Array:
        return np.asarray(np.maximum(cut, 0) ** 2 @ counts)

    rounding = counts.sum() * ((highs.T - lows) / 255) ** 2 / 12
    errors = rounding + clipping(lows - centres)[:, None] + clipping(centres - highs)
    best = np.unravel_index(errors.argmin(), errors.shape) if errors.min() < _WORTH_CLIPPING * errors[0, 0] else (0, 0)
    return float(lows[best[0], 0]), float(highs[best[1], 0])


def is_empty(span: Range) -> bool:
    return span[1] - span[0] < _NARROWEST


def form_for(span: Range, precision: Precision) -> Form:
    """The range includes 0, which gets an exact step. int16 is symmetric, as its kernels need."""
    low, high = (-1, 1) if is_empty(span) else span
    if precision == "int16":
        return Form(precision, float(np.float32(max(-low, high) / 32767)))
    # The zero point is whole. The nearer one is not always the better: it may leave a short end far too few steps.
    ideal = -low / (high - low) * 255
    choices = np.clip([math.floor(ideal), math.ceil(ideal)], int(low < 0), 255 - (high > 0)).tolist()
    scale, below = min((max(-low / max(each, 1), high / max(255 - each, 1)), each) for each in choices)
    return Form(precision, float(np.float32(scale)), below - 128)
