"""Normalize as CV-CUDA defines it: (x - base) * scale * global_scale + shift, in float32, with saturation."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from nnrig.graph import Array

TYPES = ("uint8", "int8", "uint16", "int16", "int32", "float32")


@dataclass(frozen=True)
class NormalizeOptions:
    global_scale: float = 1.0
    shift: float = 0.0
    epsilon: float = 0.0
    scale_is_stddev: bool = False
    """Multiplies by 1 / sqrt(scale² + epsilon) in place of the scale."""


@np.errstate(all="ignore")
def normalize(
    options: NormalizeOptions, values: Array, base: ArrayLike, scale: ArrayLike, dtype: DTypeLike | None = None
) -> Array:
    """`base` and `scale` broadcast to the values. The result has their type, or `dtype`.

    An integer result is the nearest one that its type holds, with ties to even; NaN becomes 0.
    """
    base, scale = np.asarray(base, np.float32), np.asarray(scale, np.float32)
    if options.scale_is_stddev:
        scale = 1 / np.sqrt(scale * scale + np.float32(options.epsilon))
    real = (values.astype(np.float32) - base) * scale * np.float32(options.global_scale) + np.float32(options.shift)
    wanted = values.dtype if dtype is None else np.dtype(dtype)
    if wanted.kind == "f":
        return np.asarray(real)
    limits = np.iinfo(wanted.name)
    return np.asarray(np.clip(np.nan_to_num(np.rint(real).astype(np.float64)), limits.min, limits.max), wanted)
