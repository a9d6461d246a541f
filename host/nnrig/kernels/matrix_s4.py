"""Finds float weights that are 4-bit integers times a scale for each block, and packs them as an NNMatrixS4.

The values decide, so it makes no difference how a format spells such weights, or that a pass has folded a factor
into them.
"""

from dataclasses import dataclass
from itertools import product
from weakref import WeakKeyDictionary

import numpy as np

from nnrig.graph import Array, Tensor
from nnrig.kernels.convolution.packing import padded
from nnrig.kernels.step import constant
from nnrig.nnm.format import round_up
from nnrig.ops.weights import real_values

_LARGEST, _MIDDLE = 15, 8
_BLOCKS = (256, 128, 64, 32, 16, 8)
_LEAST_WEIGHTS = 512
"""Fewer save less than a second kernel's code costs."""
_ROUNDING = 2.0**-21
"""The share by which a weight may miss its product: a few roundings of a float32."""
_TRIED_FIRST = 4
"""Columns. They turn down nearly all other weights, at next to no cost."""


@dataclass(frozen=True)
class BlockMatrix:
    steps: Array
    """[column, block, row of the block], with zeros after the last row."""
    scales: Array
    rows: int

    @property
    def has_zeros(self) -> bool:
        return bool(self.steps.min() < -_MIDDLE or self.steps.max() >= _MIDDLE)

    @property
    def fields(self) -> dict[str, int]:
        return {
            "rows": self.rows,
            "columns": len(self.steps),
            "block": self.steps.shape[2],
            "has_zeros": self.has_zeros,
        }

    @property
    def data(self) -> bytes:
        group, blocks = constant("NN_MATRIX_S4_GROUP"), self.steps.shape[1]
        steps, scales = (padded(each, 0, group) for each in (self.steps, self.scales))
        zeros = -steps.min(axis=2, keepdims=True, initial=0)
        nibbles = np.concatenate([zeros, steps + zeros], axis=2) if self.has_zeros else steps + _MIDDLE
        by_group = nibbles.reshape(len(steps) // group, group, -1)[..., : self.rows + blocks * self.has_zeros]
        halfwords = by_group.swapaxes(1, 2) @ 16 ** np.arange(group)
        by_block = scales.reshape(-1, group, blocks).swapaxes(1, 2)
        data = b"".join([by_block.astype("<f4").tobytes(), halfwords.astype("<u2").tobytes()])
        return data.ljust(round_up(len(data)), b"\0")


_FOUND: WeakKeyDictionary[Tensor, BlockMatrix | None] = WeakKeyDictionary()
"""Each record asks again."""


def block_matrix(weights: Tensor) -> BlockMatrix | None:
    """For a layer's weights, whose first axis counts the columns."""
    if weights.data is not None and weights not in _FOUND:
        values = real_values(weights, weights.values).reshape(weights.shape[0], -1)
        _FOUND[weights] = in_blocks(values, weights.shape[-1])
    return _FOUND.get(weights)


def in_blocks(values: Array, depth: int, is_exact: bool = False) -> BlockMatrix | None:
    """With the longest blocks that lose nothing, if any do. `values` are [column, row].

    `depth` is one more length to try. With `is_exact`, each float32 product must equal its value.
    """
    rows = values.shape[1]
    sizes = sorted({rows, depth, *_BLOCKS}, reverse=True) if values.size >= _LEAST_WEIGHTS else ()
    likely = (size for size in sizes if _BLOCKS[-1] <= size <= rows and _split(values[:_TRIED_FIRST], size, is_exact))
    return next(filter(None, (_split(values, size, is_exact) for size in likely)), None)


@np.errstate(all="ignore")
def _split(values: Array, size: int, is_exact: bool) -> BlockMatrix | None:
    """A block's largest weight is from 1 to 15 times its scale, so each of those is tried, with its neighbours."""
    blocks = padded(values, 1, size).reshape(-1, size)
    largest = np.abs(blocks).max(axis=1)
    steps, scales = np.zeros(blocks.shape, np.int8), np.zeros(len(blocks), np.float32)
    left = np.flatnonzero(largest)
    for count, nudge in product(range(1, _LARGEST + 1), (0, 1, -1) if is_exact else (0,)):
        wanted = blocks[left]
        tried = ((largest[left, None] / count).astype(np.float32).view(np.int32) + nudge).view(np.float32)
        found = np.rint(wanted / tried).astype(np.float32)
        fits = (np.abs(found * tried - wanted) <= (0 if is_exact else _ROUNDING * np.abs(wanted))).all(axis=1)
        fits &= found.max(axis=1, initial=0) - found.min(axis=1, initial=0) <= _LARGEST
        steps[left[fits]], scales[left[fits]] = found[fits], tried[fits, 0]
        left = left[~fits]
    if len(left):
        return None
    turned = steps.max(axis=1) >= _MIDDLE  # With a negative scale, steps from -7 to 8 need no zero point.
    steps[turned], scales[turned] = -steps[turned], -scales[turned]
    return BlockMatrix(steps.reshape(len(values), -1, size), scales.reshape(len(values), -1), values.shape[1])
