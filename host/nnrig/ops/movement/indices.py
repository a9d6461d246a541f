"""How indices address a table, for the operators that gather and scatter."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from nnrig.errors import BadIndexError
from nnrig.graph import Array, Node, Shape, Tensor
from nnrig.ops.operator import require

INDEXED = ("GATHER", "GATHER_ND", "EMBEDDING_LOOKUP", "UPDATE_ND", "SCATTER_ND", "DYNAMIC_UPDATE_SLICE")


@dataclass(frozen=True)
class Indices:
    """Each index has one coordinate for each of `sizes`."""

    tensor: Tensor
    sizes: Shape
    from_end: bool
    """A negative coordinate counts from the end. Otherwise it is out of range."""

    def __post_init__(self) -> None:
        require(self.sizes and self.tensor.volume % len(self.sizes) == 0, "its indices do not suit its table")

    @property
    def count(self) -> int:
        return self.tensor.volume // len(self.sizes)

    def limits(self) -> Iterator[str]:
        if self.tensor.dtype.name not in ("int16", "int32", "int64"):
            yield f"{self.tensor.dtype.name} indices"
        elif self.tensor.data is not None:
            stray = self._stray(self.tensor.data)
            require(not stray, f"it has {stray}")

    def rows(self, node: Node, values: Array) -> Array:
        """The number of each index's row, if those axes were one."""
        if stray := self._stray(values):
            operator = node.origin.operator if node.origin else node.operator
            raise BadIndexError.at(f"layer '{node.name}' ({operator})", stray)
        return np.asarray(np.ravel_multi_index(tuple(self._coordinates(values).T), self.sizes, "wrap"))

    def _coordinates(self, values: Array) -> Array:
        return values.astype(np.int64).reshape(-1, len(self.sizes))

    def _stray(self, values: Array) -> str:
        coordinates, lowest = self._coordinates(values), np.negative(self.sizes) * self.from_end
        for row, axis in np.argwhere((coordinates < lowest) | (coordinates >= self.sizes))[:1]:
            return f"the index {coordinates[row, axis]}, outside {lowest[axis]} to {self.sizes[axis] - 1}"
        return ""


@dataclass(frozen=True)
class Addressing:
    """A table as [batches, outer, along, inner], where the indices of each batch pick rows of the third axis."""

    indices: Indices
    batches: int
    outer: int
    inner: int
    picked: Shape
    """Of the rows that are read or written."""

    @staticmethod
    def of(table: Shape, indices: Tensor, axis: int, shared: int, from_end: bool, has_depth: bool) -> "Addressing":
        """The table and the indices share `shared` axes. With `has_depth`, the indices' last axis holds coordinates."""
        require(indices.shape or not has_depth, "its indices are a scalar")
        listed, end = (indices.shape[:-1], axis + indices.shape[-1]) if has_depth else (indices.shape, axis + 1)
        require(0 <= shared <= axis and table[:shared] == listed[:shared], "its batch axes do not match")
        require(end <= len(table), f"its indices address {end} axes of {len(table)}")
        sizes = (math.prod(each) for each in (table[:shared], table[shared:axis], table[end:]))
        picked = (*table[:axis], *listed[shared:], *table[end:])
        batches, outer, inner = sizes
        return Addressing(Indices(indices, table[axis:end], from_end), batches, outer, inner, picked)

    def blocks(self, values: Array) -> Array:
        """A table, or its picked rows, on four axes."""
        return values.reshape(self.batches, self.outer, -1, self.inner)

    def places(self, node: Node, indices: Array) -> tuple[Array, Array, Array]:
        """As numpy indexes the `blocks` of a table."""
        rows = self.indices.rows(node, indices).reshape(self.batches, 1, -1)
        return np.arange(self.batches)[:, None, None], np.arange(self.outer)[:, None], rows
