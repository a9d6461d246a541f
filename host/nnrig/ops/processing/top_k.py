"""The largest values along the last axis."""

import numpy as np

from nnrig.graph import Array


def top_k(values: Array, count: int) -> tuple[Array, Array]:
    """The values, largest first, and their int32 indices. Of equal ones the earlier wins; NaN comes last."""
    order = np.argsort(-values.astype(np.float64), axis=-1, kind="stable")[..., :count]
    return np.take_along_axis(values, order, -1), order.astype(np.int32)
