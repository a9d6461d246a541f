"""conv_panel_s8 and conv_panel_s4: gather a panel of pixels, and multiply it by four channels at a time."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from nnrig.graph import Array, Node
from nnrig.kernels.convolution.geometry import CONVOLUTIONS, is_depthwise
from nnrig.kernels.convolution.int8_layer import Int8Layer, inexact_rescale, int8_layer, is_int8
from nnrig.kernels.convolution.nibbles import for_unpacking
from nnrig.kernels.convolution.packing import as_bytes, by_group, in_blocks
from nnrig.kernels.convolution.panel import Panel, as_words
from nnrig.kernels.convolution.rescales import upward_rescales
from nnrig.kernels.record import Kernel
from nnrig.kernels.step import Lowered, Scratch, Step, constant, params
from nnrig.nnm.format import round_up
from nnrig.ops.convolution.definition import window_of
from nnrig.ops.window import UNIT_AXIS, Axis

_MOST_TILES = 32
"""By now, fetching the weights once per panel costs 2% of multiplying by them."""
_LEAST_TILES_TO_COPY = 4
_LEAST_TILES_TO_UNPACK = 4
_FLASH_CACHE = 128
"""The fewest bytes of data that a Cortex-M4's flash keeps at hand. Weights that fit are read where they lie."""
_PANEL_CYCLES = 900
"""To start one. Most go to fetching code, since gathering and multiplying do not fit the cache together."""
_CHEAP = 512


def _packed(blocks: Array) -> Array | None:
    """From [block, channel, pair, half]. None if two weights do not fit an int16, or a high channel's sum 24 bits."""
    high, low = blocks[:, :2].astype(np.int32), blocks[:, 2:]
    shared = 256 * high + low
    if blocks.dtype != np.int8 or shared.min() < -(2**15) or 128 * np.abs(high).sum(axis=(2, 3)).max() >= 2**23:
        return None
    return np.asarray(shared.swapaxes(1, 2).astype("<i2"))


def _has_nibbles(layer: Int8Layer) -> bool:
    """Whether its weights fit 4 bits, and can be packed once they are unpacked."""
    return layer.has_nibbles and 128 * np.abs(layer.filters).sum(axis=(1, 2, 3), dtype=np.int64).max() < 2**23


def _rectified(layer: Int8Layer, groups: int) -> Array | None:
    """[block, channel]: what its sum starts from, and its multiplier, addend and shift."""
    if not layer.is_rectified:
        return None
    block = constant("NN_CONV_BLOCK")
    high, low = (in_blocks(upward_rescales(layer.channels, headroom), block, groups) for headroom in (8, 0))
    both = np.concatenate([high[:, :2], low[:, 2:]], axis=1)
    both[:, :2, 0] += both[:, 2:, 0]
    return both.astype("<u4") if (both[..., 3] >= 0).all() else None


def _pack(panel: Panel) -> tuple[bytes, str, int]:
    """The weights, their NNConvForm, and the offsets that restore them."""
    layer, block = panel.layer, constant("NN_CONV_BLOCK")
    assert layer.rescales is not None
    blocks, rescales = (in_blocks(each, block, panel.groups) for each in (panel.weights(), layer.rescales))
    if (packed := _packed(blocks)) is not None:
        low_and_high = np.stack([blocks[:, 2:], blocks[:, :2]], axis=-1).swapaxes(1, 2)
        stored = for_unpacking(low_and_high, lift=0) if _has_nibbles(layer) else (packed,)
        if (short := _rectified(layer, panel.groups)) is None:
            return by_group(len(blocks), *stored, rescales), "PACKED", 0
        return by_group(len(blocks), short[..., 0], *stored, short[..., 1:]), "RECTIFIED", 0
    words, offsets = as_bytes(as_words(blocks))
    return by_group(len(blocks), words, rescales), "WIDENED", offsets


def _blocks(panel: Panel) -> int:
    """Of one group."""
    return -(-panel.layer.window.output_channels // panel.groups // constant("NN_CONV_BLOCK"))


def _tile_cycles(panel: Panel) -> float:
    is_unrolled = panel.pairs in (4, 8) and not _has_nibbles(panel.layer)
    return _blocks(panel) * ((70 if is_unrolled else 82) + 15.8 * panel.pairs)


def _least_tiles(panel: Panel, unit: int) -> int:
    """A multiple of `unit`. Unless that is 1, enough to make a panel worth starting, if they take few bytes."""
    enough = min(int(8 * _PANEL_CYCLES / _tile_cycles(panel)), _CHEAP // panel.tile_size) if unit > 1 else 1
    enough = max(enough, _LEAST_TILES_TO_UNPACK * unit // 2) if _has_nibbles(panel.layer) else enough
    return min(max(enough // unit, 1) * unit, panel.tiles)


def _lower(turns: bool, unit: int, node: Node) -> Lowered:
    panel = Panel.of(node, turns)
    layer, (weights, form, weight_offsets), overlaps = panel.layer, _pack(panel), panel.overlaps(unit, True)
    assert layer.rescales is not None
    block_size = 8 * panel.pairs + constant("NN_CONV_BLOCK") * layer.rescales[0].nbytes
    has_nibbles = _has_nibbles(layer)
    least_room = block_size + 8 * panel.pairs if form == "WIDENED" else constant("NN_CONV_SPARE")
    least_room = block_size if has_nibbles else least_room

    def fitted(backwards: bool, scratch: int) -> Step:
        beside_copy = min((scratch - block_size) // panel.tile_size, panel.tiles)
        pays = form != "WIDENED" and block_size > _FLASH_CACHE and beside_copy >= _LEAST_TILES_TO_COPY
        copies = has_nibbles or pays
        room = block_size if copies else least_room
        most = min((scratch - room) // panel.tile_size, _MOST_TILES) // unit * unit
        panels = -(-panel.tiles // max(most, 1))
        tiles = min(round_up(-(-panel.tiles // panels), unit), panel.tiles)
        block = params(
            "NNConvPanelS8",
            panel=panel.fields(),
            weight_offsets=weight_offsets,
            tiles=tiles,
            form=constant(f"NN_CONV_{form}"),
            copies=copies,
            backwards=backwards,
        )
        buffers = (layer.input, weights, layer.output, Scratch(room + tiles * panel.tile_size))
        return Step(
            "conv_panel_s4" if has_nibbles else "conv_panel_s8", block, buffers, overlaps, partial(fitted, backwards)
        )

    least = least_room + _least_tiles(panel, unit) * panel.tile_size
    return layer.with_clamp(node, replace(fitted(False, least), backwards=fitted(True, least)))


def _inside(axis: Axis) -> int:
    """How many outputs have their whole filter inside the image."""
    return int(((axis.starts >= 0) & (axis.starts + axis.reach <= axis.input)).sum())


def _cycles(turns: bool, unit: int, node: Node) -> float:
    panel = Panel.of(node, turns)
    window, tile = panel.layer.window, constant("NN_PANEL_TILE")
    across = max(_inside(window.x) - window.x.padding % tile, 0) // tile * tile
    rows = window.batches * window.y.output * bool(across)
    in_tiles = rows * across
    each = 20 + panel.runs * (10 + 7 * (panel.run // 4) + 12 * (panel.run % 4))
    gathering = 250 * rows + in_tiles * each + (window.pixels - in_tiles) * (60 + panel.pixel_cycles())
    least = _least_tiles(panel, unit)
    starting = -(-panel.tiles // (least * unit**2)) * _PANEL_CYCLES
    fetching = -(-panel.tiles // (8 * unit)) * _blocks(panel) * (150 + 11 * panel.pairs)
    return panel.groups * (gathering + starting + fetching + panel.tiles * _tile_cycles(panel))


def _records(form: str, turns: bool, unit: int, takes: Callable[[Node], bool]) -> Iterator[Kernel]:
    def takes_bits(has_nibbles: bool, node: Node) -> bool:
        return takes(node) and _has_nibbles(int8_layer(node)) == has_nibbles

    lower, cycles = partial(_lower, turns, unit), partial(_cycles, turns, unit)
    for name, has_nibbles, code in (("conv_panel_s8", False, 7100), ("conv_panel_s4", True, 5800)):
        yield Kernel(
            name,
            CONVOLUTIONS,
            lower,
            cycles,
            code,
            takes=partial(takes_bits, has_nibbles),
            refusal=inexact_rescale,
            form=form,
        )


def _takes(node: Node) -> bool:
    return is_int8(node) and not is_depthwise(node)


KERNELS = (
    *_records("", True, 2, _takes),
    *_records("from one tile", True, 1, _takes),
    # Shape profiles store weights once, and in another profile the layer may be wider.
    *_records("as for any width", False, 2, lambda node: _takes(node) and window_of(node).x == UNIT_AXIS),
)
