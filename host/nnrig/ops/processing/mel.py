"""Triangular mel bands. Each reads a few neighbouring bins, so only those weights are kept."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from nnrig.graph import Array

_KNEE_HERTZ, _KNEE_MEL, _LOG_STEP = 1000, 15, np.log(6.4) / 27
"""Slaney's scale is linear up to a knee, and logarithmic from there."""


@dataclass(frozen=True)
class MelOptions:
    """The defaults are TensorFlow's."""

    rate: float
    bands: int
    low: float
    high: float
    scale: Literal["htk", "slaney"] = "htk"
    triangles: Literal["mel", "hertz"] = "mel"
    """On which axis their sides are straight."""
    equal_area: bool = False


def _mel(options: MelOptions, hertz: ArrayLike) -> Array:
    knees = np.asarray(hertz) / _KNEE_HERTZ
    if options.scale == "htk":
        return np.asarray(1127 * np.log1p(np.asarray(hertz) / 700))
    return np.asarray(np.minimum(knees, 1) * _KNEE_MEL + np.log(np.maximum(knees, 1)) / _LOG_STEP)


def _hertz(options: MelOptions, mel: Array) -> Array:
    if options.scale == "htk":
        return np.asarray(700 * np.expm1(mel / 1127))
    return np.asarray(_KNEE_HERTZ * np.where(mel < _KNEE_MEL, mel / _KNEE_MEL, np.exp((mel - _KNEE_MEL) * _LOG_STEP)))


def mel_bands(options: MelOptions, fft_length: int) -> list[tuple[int, Array]]:
    """Each band's first bin, and its float32 weights from there on. A band between two bins has none."""
    low, high = _mel(options, [options.low, options.high])
    mels, bins = np.linspace(low, high, options.bands + 2), np.fft.rfftfreq(fft_length, 1 / options.rate)
    hertz = _hertz(options, mels)
    edges, places = (mels, _mel(options, bins)) if options.triangles == "mel" else (hertz, bins)
    bands = []
    for band in range(options.bands):
        height = 2 / (hertz[band + 2] - hertz[band]) if options.equal_area else 1
        first, end = np.searchsorted(places, edges[band], "right"), np.searchsorted(places, edges[band + 2])
        weights = np.interp(places[first:end], edges[band : band + 3], [0, height, 0])
        bands.append((int(first), weights.astype(np.float32)))
    return bands
