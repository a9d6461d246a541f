"""Registers the custom operator SoftClip: `nnrig verify MODEL --custom examples/custom/soft_clip.py`."""

from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

import nnrig.rt as rt


def soft_clip(layer: Any, x: NDArray[np.float32]) -> NDArray[np.float32]:
    return np.asarray(x / (1 + np.abs(x) / layer.options.values["limit"]))


rt.register_operator("SoftClip", soft_clip, source=Path(__file__).with_suffix(".c"))
