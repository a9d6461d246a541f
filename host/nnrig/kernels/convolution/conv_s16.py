"""conv_s16: int16 inputs on the tiles of the int8 kernels, with weights of 8 or 4 bits."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from nnrig.graph import Array, Node
from nnrig.kernels.convolution.geometry import CONVOLUTIONS, group_count, with_taps_along_x
from nnrig.kernels.convolution.nibbles import LIFTED, fits_nibbles, for_unpacking
from nnrig.kernels.convolution.packing import as_bytes, by_group, padded
from nnrig.kernels.convolution.panel import as_words
from nnrig.kernels.convolution.wide import centred_rows, channels_of, output_of
from nnrig.kernels.overlaps import band_overlap
from nnrig.kernels.record import Kernel
from nnrig.kernels.step import Lowered, Scratch, Step, constant, params
from nnrig.nnm.format import WORD
from nnrig.ops.convolution.definition import window_of

_MOST_TILES = 32
"""By now, widening the weights once per panel costs 3% of multiplying by them."""
_FEWEST_TILES, _ENOUGH_TILES, _CHEAP = 3, 8, 3072
"""A panel has at least the first, and up to the second if they take so few bytes."""


@dataclass(frozen=True)
class _Sizes:
    pairs: int
    blocks: int
    tiles: int
    """In the whole output."""

    @staticmethod
    def of(node: Node) -> "_Sizes":
        window = window_of(node)
        return _Sizes(
            -(-node.input(1).volume // window.output_channels // WORD) * 2,
            -(-window.output_channels // constant("NN_CONV_S16_BLOCK")),
            -(-window.pixels // constant("NN_CONV_S16_TILE")),
        )

    @property
    def tile_size(self) -> int:
        """With its sums."""
        return WORD * constant("NN_CONV_S16_TILE") * (self.pairs + constant("NN_CONV_S16_BLOCK"))

    def least_tiles(self, is_frugal: bool) -> int:
        return 1 if is_frugal else max(min(_CHEAP // self.tile_size, _ENOUGH_TILES), _FEWEST_TILES)


def _pack(rows: Array) -> tuple[bytes, int]:
    """With the offsets that restore the weights."""
    block = constant("NN_CONV_S16_BLOCK")
    filled = padded(padded(rows, 0, block), 1, WORD)
    words = as_words(filled.reshape(len(filled) // block, block, -1, 2))
    if fits_nibbles(rows):
        return by_group(len(words), *for_unpacking(words)), LIFTED
    stored, offsets = as_bytes(words)
    return stored.tobytes(), offsets


def _lower(is_frugal: bool, node: Node) -> Lowered:
    window, rows, sizes = with_taps_along_x(window_of(node)), centred_rows(node), _Sizes.of(node)
    (weights, offsets), channels, overlap = _pack(rows), channels_of(node), band_overlap(node, window, 1)
    room, tile_size = WORD * constant("NN_CONV_S16_BLOCK") * sizes.pairs, sizes.tile_size
    fields = {"window": window.fields(), "output": output_of(node), "has_nibbles": fits_nibbles(rows)}

    def fitted(scratch: int) -> Step:
        panels = -(-sizes.tiles // min((scratch - room) // tile_size, _MOST_TILES))
        tiles = -(-sizes.tiles // panels)
        packed = params("NNConvS16", weight_offsets=offsets, tiles=tiles, **fields)
        buffers = (node.input(), weights, channels, node.output, Scratch(room + tiles * tile_size))
        return Step("conv_s16", packed, buffers, (overlap,), fitted)

    return [fitted(room + sizes.least_tiles(is_frugal) * tile_size)]


def _cycles(is_frugal: bool, node: Node) -> float:
    window, sizes = with_taps_along_x(window_of(node)), _Sizes.of(node)
    gathering = window.pixels * (90 + 40 * window.y.filter + 4 * sizes.pairs)
    panels = -(-sizes.tiles // (2 * sizes.least_tiles(is_frugal)))
    block = panels * (350 + 18 * sizes.pairs) + sizes.tiles * (35 + 16.8 * sizes.pairs)
    return gathering + sizes.blocks * block + 17 * node.output.volume


def _takes(node: Node) -> bool:
    return node.input().dtype == np.int16 and node.input(1).data is not None and group_count(node) == 1


def _refusal(node: Node) -> str | None:
    rows = centred_rows(node)
    if np.abs(rows).sum(axis=1).max() >= 2**16:
        return "its sums could exceed 32 bits"
    return "less their zero points, its weights span over 8 bits" if np.ptp(np.append(rows, 0)) > 255 else None


KERNELS = tuple(
    Kernel(
        "conv_s16",
        CONVOLUTIONS,
        partial(_lower, is_frugal),
        partial(_cycles, is_frugal),
        4250,
        takes=_takes,
        refusal=_refusal,
        form="from one tile" if is_frugal else "",
    )
    for is_frugal in (False, True)
)
