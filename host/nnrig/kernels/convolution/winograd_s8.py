"""winograd_s8 and winograd_s4: filters three taps wide, in half the multiplications.

The weights are transformed as they are needed.
"""

from dataclasses import dataclass
from functools import partial

import numpy as np

from nnrig.graph import Array, Node
from nnrig.kernels.convolution.geometry import CONVOLUTIONS, group_count
from nnrig.kernels.convolution.int8_layer import Int8Layer, inexact_rescale, int8_layer, is_int8
from nnrig.kernels.convolution.nibbles import LIFTED, for_unpacking
from nnrig.kernels.convolution.packing import as_bytes, by_group, in_blocks
from nnrig.kernels.record import Kernel
from nnrig.kernels.step import Lowered, Overlap, Scratch, Step, constant, params
from nnrig.nnm.format import WORD

_BLOCK = 4
_ENOUGH_TILES = 64
"""In a panel. By now, transforming the weights costs 3% of multiplying by them."""
_LARGEST_SUM = 2**31 // 8
"""The kernel holds eight times a sum before its last division."""


@dataclass(frozen=True)
class _Strips:
    layer: Int8Layer
    rows: int
    least_tiles: int
    """In a panel, if the layer has them."""

    @staticmethod
    def of(most_rows: int, node: Node) -> "_Strips":
        layer = int8_layer(node).turned()
        heights = range(1, min(most_rows, layer.window.y.output) + 1)
        return min((_Strips(layer, rows, most_rows) for rows in heights), key=_Strips.cycles)

    @property
    def pairs(self) -> int:
        """Of one pixel."""
        return -(-self.layer.window.input_channels // WORD) * 2

    def corners(self) -> tuple[Array, ...]:
        """Each strip's batch, y and x, in the kernel's order."""
        window = self.layer.window
        ys, xs = np.arange(0, window.y.output, self.rows), np.arange(0, window.x.output, constant("NN_WINOGRAD_WIDTH"))
        return tuple(each.ravel() for each in np.meshgrid(np.arange(window.batches), ys, xs, indexing="ij"))

    def lead(self) -> int:
        """So that no twin's outputs overwrite what a later one reads."""
        window, (batch, y, x) = self.layer.window, self.corners()
        down, across = window.y, window.x
        last_row = batch * down.output + np.minimum(y + self.rows, down.output) - 1
        ends = last_row * across.output + np.minimum(x + constant("NN_WINOGRAD_WIDTH"), across.output)
        first_row = batch * down.input + np.clip(y - down.padding, 0, down.input)
        starts = first_row * across.input + np.clip(x - across.padding, 0, across.input)
        written = np.maximum.accumulate(ends)[1:-1:2] * window.output_channels
        still_needed = np.minimum.accumulate(starts[::-1])[::-1][2::2] * window.input_channels
        return int((written - still_needed).max(initial=0))

    def weights(self) -> tuple[bytes, int]:
        """With the offsets that restore them."""
        layer = self.layer
        assert layer.rescales is not None
        depth = layer.window.input_channels
        words = in_blocks(np.moveaxis(layer.filters, 3, 0), WORD)
        words[-1, : -depth % WORD] = 0
        # From [word, half, parity, channel, row, tap].
        filters = words.reshape(-1, 2, 2, *words.shape[2:]).transpose(3, 4, 0, 2, 5, 1)
        blocks = in_blocks(filters, _BLOCK)
        taps = blocks.reshape(len(blocks), 2, 2, -1, 3, 2).transpose(0, 3, 1, 4, 5, 2)
        rescales = in_blocks(layer.rescales, _BLOCK)
        if layer.has_nibbles:
            nibbles = for_unpacking(taps.swapaxes(2, 3).reshape(len(blocks), -1, 2, 2, 2))
            return by_group(len(blocks), *nibbles, rescales), LIFTED
        stored, offsets = as_bytes(taps)
        return by_group(len(blocks), stored, rescales), offsets

    def cycles(self) -> float:
        window = self.layer.window
        heights = np.minimum(window.y.output - self.corners()[1], self.rows)
        tiles = int(np.maximum.reduceat(heights, np.arange(0, len(heights), 2)).sum())
        gathering = (heights + window.y.filter - 1).sum() * (100 + 50 * self.pairs)
        pairs = window.y.filter * self.pairs
        transforming = -(-tiles // (2 * self.least_tiles)) * pairs * (120 if self.layer.has_nibbles else 100)
        block = transforming + 90 * len(heights) + tiles * (300 + 102 * pairs) + heights.sum() * 300
        return float(gathering + -(-window.output_channels // _BLOCK) * block)


def _name(has_nibbles: bool) -> str:
    return "winograd_s4" if has_nibbles else "winograd_s8"


def _lower(most_rows: int, node: Node) -> Lowered:
    strips = _Strips.of(most_rows, node)
    layer, (weights, weight_offsets), point_size = strips.layer, strips.weights(), WORD * constant("NN_WINOGRAD_POINTS")
    window, overlap = layer.window, Overlap(layer.input, layer.output, strips.lead())
    twin_size = (strips.rows + window.y.filter - 1) * strips.pairs * 2 * point_size
    room = (window.y.filter * strips.pairs + 2) * _BLOCK * point_size
    all_twins = -(-len(strips.corners()[0]) // 2)

    def fitted(scratch: int) -> Step:
        panels = -(-all_twins // min((scratch - room) // twin_size, -(-_ENOUGH_TILES // strips.rows)))
        twins = -(-all_twins // panels)
        block = params(
            "NNWinogradS8",
            window=window.fields(),
            weight_offsets=weight_offsets,
            rows=strips.rows,
            twins=twins,
            input_zero=layer.input.zero_point,
        )
        buffers = (layer.input, weights, layer.output, Scratch(room + twins * twin_size))
        return Step(_name(layer.has_nibbles), block, buffers, (overlap,), fitted)

    return layer.with_clamp(node, fitted(room + min(-(-most_rows // strips.rows), all_twins) * twin_size))


def _takes(has_nibbles: bool, node: Node) -> bool:
    if not is_int8(node) or int8_layer(node).has_nibbles != has_nibbles or group_count(node) > 1:
        return False
    window = int8_layer(node).turned().window
    is_plain = all(axis.stride == 1 and axis.reach == axis.filter for axis in (window.y, window.x))
    return is_plain and window.x.filter == 3 and min(window.input_channels, window.output_channels) >= WORD


def _refusal(node: Node) -> str | None:
    if 128 * np.abs(int8_layer(node).filters.astype(np.int32)).sum(axis=(1, 2, 3)).max() >= _LARGEST_SUM:
        return "its sums could overflow"
    return inexact_rescale(node)


def _record(most_rows: int, has_nibbles: bool) -> Kernel:
    return Kernel(
        _name(has_nibbles),
        CONVOLUTIONS,
        partial(_lower, most_rows),
        lambda node: _Strips.of(most_rows, node).cycles(),
        4250 if has_nibbles else 3100,
        takes=partial(_takes, has_nibbles),
        refusal=_refusal,
        form=f"from {most_rows} tiles",
    )


KERNELS = tuple(_record(most_rows, has_nibbles) for has_nibbles in (False, True) for most_rows in (8, 2))
