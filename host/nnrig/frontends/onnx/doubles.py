"""float64 runs as float32. Constants keep their precision until a layer on the device reads them."""

from dataclasses import replace
from typing import Any

import numpy as np

from nnrig.graph import Tensor

_FLOAT = np.finfo(np.float32)


def narrow_type(dtype: np.dtype[Any]) -> np.dtype[Any]:
    return _FLOAT.dtype if dtype == np.float64 else dtype


def narrowed(tensor: Tensor) -> Tensor:
    """A finite constant stays finite, and one that is not 0 stays so: masks and epsilons count on that."""
    if tensor.dtype != np.float64:
        return tensor
    if (data := tensor.data) is not None:
        in_range = np.copysign(np.clip(np.abs(data), _FLOAT.tiny, _FLOAT.max), data)
        data = np.where(np.isfinite(data) & (data != 0), in_range, data).astype(np.float32)
    return replace(tensor, dtype=_FLOAT.dtype, data=data)
