"""conv_small_s8, conv_small_s4 and depthwise_small_s8: exact at any scale, with little code and small tables."""

from functools import partial

import numpy as np

from nnrig.graph import Array, Node
from nnrig.kernels.convolution.geometry import CONVOLUTIONS, is_depthwise
from nnrig.kernels.convolution.int8_layer import int8_layer, is_int8, wide_weights
from nnrig.kernels.convolution.nibbles import for_dot
from nnrig.kernels.convolution.packing import by_group, in_blocks, padded
from nnrig.kernels.convolution.panel import Panel, as_words
from nnrig.kernels.overlaps import output_lead
from nnrig.kernels.record import Kernel
from nnrig.kernels.step import Lowered, Overlap, Scratch, Step, params
from nnrig.nnm.format import WORD
from nnrig.ops.convolution.channels import Channels
from nnrig.ops.fixed_point import wrap_int32
from nnrig.ops.window import Axis

_FINISH = 34
"""Cycles, from a sum to its output."""
_MOST_NIBBLES = 2**31 // (128 * 0xF0)
"""So many products of an input and a nibble, which lies high in its byte, fit in an int32."""


def _has_nibbles(node: Node) -> bool:
    layer = int8_layer(node)
    return layer.has_nibbles and layer.filters[0].size <= _MOST_NIBBLES


def _table(channels: Channels, biases: Array) -> bytes:
    pairs = np.stack([wrap_int32(biases), channels.multipliers], axis=1)
    return pairs.astype("<i4").tobytes() + channels.shifts.astype(np.int8).tobytes()


def _output_fields(channels: Channels) -> dict[str, int]:
    low, high = channels.output_range
    return {"zero": channels.output_zero, "low": low, "high": high}


def _lower_conv(node: Node) -> Lowered:
    panel = Panel.of(node, turns=True)
    layer, channels = panel.layer, panel.layer.channels
    block = params("NNConvSmallS8", panel=panel.fields(), output=_output_fields(channels))
    filters = padded(panel.weights().reshape(panel.groups, -1, panel.pairs, 2), 1, WORD)
    if _has_nibbles(node):
        nibbles, least = for_dot(filters.reshape(-1, 2 * panel.pairs))
        name, weights = "conv_small_s4", by_group(len(nibbles), least, nibbles)
    else:
        name, weights = "conv_small_s8", as_words(filters).tobytes()
    buffers = (layer.input, weights, _table(channels, channels.raw_biases), layer.output, Scratch(panel.tile_size))
    return layer.with_flips(node, Step(name, block, buffers, panel.overlaps(1, either_way=False)))


def _conv_cycles(node: Node) -> float:
    panel = Panel.of(node, turns=True)
    window = panel.layer.window
    tiles = window.pixels // 2 * (40 + 27 * panel.pairs) + window.pixels % 2 * (40 + 22 * panel.pairs)
    dots = panel.groups * -(-window.output_channels // panel.groups // WORD) * tiles
    return 300 + dots + window.pixels * (panel.groups * panel.pixel_cycles() + _FINISH * window.output_channels)


def _lower_depthwise(node: Node) -> Lowered:
    layer = int8_layer(node).turned()
    channels, window = layer.channels, layer.window
    block = params(
        "NNDepthwiseSmallS8", window=window.fields(), input_zero=channels.input_zero, output=_output_fields(channels)
    )
    weights = np.moveaxis(in_blocks(layer.filters, WORD), 1, -1).tobytes()
    buffers = (layer.input, weights, _table(channels, channels.biases), layer.output)
    overlap = Overlap(layer.input, layer.output, output_lead(window, read_ahead=0))
    return layer.with_flips(node, Step("depthwise_small_s8", block, buffers, (overlap,)))


def _taps_inside(axis: Axis) -> float:
    """On average."""
    first = np.maximum(-(axis.starts // axis.dilation), 0)
    end = np.minimum(-((axis.starts - axis.input) // axis.dilation), axis.filter)
    return float(np.maximum(end - first, 0).mean())


def _depthwise_cycles(node: Node) -> float:
    window = int8_layer(node).turned().window
    block = 60 + WORD * _FINISH + _taps_inside(window.y) * (8 + 18 * _taps_inside(window.x))
    return window.pixels * (150 + -(-window.output_channels // WORD) * block)


def _takes_depthwise(node: Node) -> bool:
    if not (is_int8(node) and is_depthwise(node)):
        return False
    window = int8_layer(node).window
    return window.input_channels == window.output_channels >= WORD


def _takes_conv(has_nibbles: bool, node: Node) -> bool:
    return is_int8(node) and not _takes_depthwise(node) and _has_nibbles(node) == has_nibbles


KERNELS = (
    Kernel(
        "conv_small_s8",
        CONVOLUTIONS,
        _lower_conv,
        _conv_cycles,
        2250,
        takes=partial(_takes_conv, False),
        refusal=wide_weights,
    ),
    Kernel("conv_small_s4", CONVOLUTIONS, _lower_conv, _conv_cycles, 2900, takes=partial(_takes_conv, True)),
    Kernel(
        "depthwise_small_s8",
        CONVOLUTIONS,
        _lower_depthwise,
        _depthwise_cycles,
        1250,
        takes=_takes_depthwise,
        refusal=wide_weights,
    ),
)
