"""Puts the stored values of a sparse tensor in their places."""

import math
from typing import Any

import numpy as np
import tflite

from nnrig.frontends.damage import DamageError
from nnrig.frontends.tflite.options import enum_name
from nnrig.frontends.tflite.vectors import vector
from nnrig.graph import Array, Shape


def sparse_places(name: str, shape: Shape, sparsity: Any) -> Array:
    """For each stored value in turn, its position among the dense tensor's."""

    def require(condition: object) -> None:
        if not condition:
            raise DamageError(f"the indices of the sparse tensor '{name}' do not suit its shape")

    count = len(shape) + sparsity.BlockMapLength()
    require(sparsity.TraversalOrderLength() == sparsity.DimMetadataLength() == count <= 2 * len(shape))
    order, blocked = (vector(sparsity, field).tolist() for field in ("TraversalOrder", "BlockMap"))
    require(sorted(order) == list(range(count)))
    levels = [sparsity.DimMetadata(level) for level in range(count)]
    # A blocked axis becomes two: its blocks, and after the tensor's own axes, the cells of a block.
    sizes, strides = list(shape), [math.prod(shape[axis + 1 :]) for axis in range(len(shape))]
    for axis in blocked:
        block = levels[order.index(len(sizes))].DenseSize()
        require(0 <= axis < len(shape) and block > 0 and sizes[axis] % block == 0)
        sizes, strides = [*sizes, block], [*strides, strides[axis]]
        sizes[axis], strides[axis] = sizes[axis] // block, strides[axis] * block

    places = np.zeros(1, np.int64)
    for level, axis in zip(levels, order, strict=True):
        if level.Format() == tflite.DimensionType.DENSE:
            require(level.DenseSize() == sizes[axis])
            places = (places[:, None] + np.arange(sizes[axis]) * strides[axis]).ravel()
            continue
        ends, indices = _indices(level, "ArraySegments"), _indices(level, "ArrayIndices")
        counts = np.diff(ends)
        require(len(ends) == len(places) + 1 and ends[0] == 0 and ends[-1] == len(indices))
        require(((counts >= 0) & (counts <= sizes[axis])).all() and ((indices >= 0) & (indices < sizes[axis])).all())
        places = np.repeat(places, counts) + indices * strides[axis]
    return places


def _indices(level: Any, field: str) -> Array:
    stored, kind = getattr(level, field)(), enum_name(tflite.SparseIndexVector, getattr(level, f"{field}Type")())
    if not stored or not hasattr(tflite, kind):
        return np.zeros(0, np.int64)
    table = getattr(tflite, kind)()
    table.Init(stored.Bytes, stored.Pos)
    return vector(table, "Values").astype(np.int64)
