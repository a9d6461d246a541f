"""Finds float weights that are 4-bit integers times a scale for each block, and packs them as an NNMatrixS4.

The values decide, so it makes no difference how a format spells such weights, or that a pass has folded a factor
into them.
"""

from dataclasses import dataclass
from weakref import WeakKeyDictionary

import numpy as np

from nnrig.graph import Array, Tensor
from nnrig.kernels.convolution.packing import padded
from nnrig.kernels.step import constant
from nnrig.nnm.format import round_up
from nnrig.ops.weights import real_values

_LARGEST = 15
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
    def fields(self) -> dict[str, int]:
        return {"rows": self.rows, "columns": len(self.steps), "block": self.steps.shape[2]}

    @property
    def data(self) -> bytes:
        group, blocks = constant("NN_MATRIX_S4_GROUP"), self.steps.shape[1]
        steps, scales = (padded(each, 0, group) for each in (self.steps, self.scales))
        zeros = -steps.min(axis=2, keepdims=True, initial=0)
        nibbles = np.concatenate([zeros, steps + zeros], axis=2).reshape(len(steps) // group, group, -1)
        halfwords = nibbles[..., : blocks + self.rows].swapaxes(1, 2) @ 16 ** np.arange(group)
        data = scales.reshape(-1, group, blocks).swapaxes(1, 2).astype("<f4").tobytes()
        data += halfwords.astype("<u2").tobytes()
        return data.ljust(round_up(len(data)), b"\0")


_FOUND: WeakKeyDictionary[Tensor, BlockMatrix | None] = WeakKeyDictionary()
"""Each record asks again."""


def block_matrix(weights: Tensor) -> BlockMatrix | None:
    """With the longest blocks that lose nothing, if any do. The first axis of `weights` counts the columns."""
    if weights.data is None or weights.volume < _LEAST_WEIGHTS:
        return None
    if weights not in _FOUND:
        values = real_values(weights, weights.values).reshape(weights.shape[0], -1)
        rows = values.shape[1]
        sizes = sorted({rows, weights.shape[-1], *_BLOCKS}, reverse=True)
        likely = (size for size in sizes if _BLOCKS[-1] <= size <= rows and _in_blocks(values[:_TRIED_FIRST], size))
        _FOUND[weights] = next(filter(None, (_in_blocks(values, size) for size in likely)), None)
    return _FOUND[weights]


@np.errstate(all="ignore")
def _in_blocks(values: Array, size: int) -> BlockMatrix | None:
    """A block's largest weight is from 1 to 15 times its scale, so each of those is tried."""
    blocks = padded(values, 1, size).reshape(-1, size)
    largest = np.abs(blocks).max(axis=1)
    steps, scales = np.zeros(blocks.shape, np.int8), np.zeros(len(blocks), np.float32)
    left = np.flatnonzero(largest)
    for count in range(_LARGEST, 0, -1):
        tried = (largest[left, None] / count).astype(np.float32)
        found = np.rint(blocks[left] / tried)
        is_close = (np.abs(found * tried - blocks[left]) <= _ROUNDING * np.abs(blocks[left])).all(axis=1)
        fits = is_close & (found.max(axis=1, initial=0) - found.min(axis=1, initial=0) <= _LARGEST)
        steps[left[fits]], scales[left[fits]] = found[fits], tried[fits, 0]
        left = left[~fits]
    if len(left):
        return None
    return BlockMatrix(steps.reshape(len(values), -1, size), scales.reshape(len(values), -1), values.shape[1])
