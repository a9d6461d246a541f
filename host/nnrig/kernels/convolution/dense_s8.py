"""dense_s8 and dense_s4: one row at a time, with two or four channels' weights in each int16."""

from functools import partial

import numpy as np

from nnrig.graph import Array, Node
from nnrig.kernels.convolution.geometry import CONVOLUTIONS, group_count, is_one_dot_product
from nnrig.kernels.convolution.int8_layer import Int8Layer, inexact_rescale, int8_layer, is_int8, wide_weights
from nnrig.kernels.convolution.nibbles import for_dot
from nnrig.kernels.convolution.packing import by_group, padded
from nnrig.kernels.record import Kernel, per_mac
from nnrig.kernels.step import Lowered, Step, constant, params
from nnrig.nnm.format import WORD

_MOST_ROWS = 8
"""Each call of dense_s8 takes an entry in the file, and for more rows conv_panel_s8 is faster."""


def _takes(has_nibbles: bool, node: Node) -> bool:
    if not is_int8(node) or int8_layer(node).has_nibbles != has_nibbles or group_count(node) > 1:
        return False
    window = int8_layer(node).window
    if window.pixels == 1:
        return all(axis.filter == axis.input == axis.reach and not axis.padding for axis in (window.y, window.x))
    return window.pixels <= _MOST_ROWS and is_one_dot_product(window)


def _shared(layer: Int8Layer) -> Array:
    """[two channels, input]"""
    rows = layer.filters.reshape(len(layer.filters), -1).astype(np.int32)
    rows = padded(padded(rows, 0, constant("NN_DENSE_GROUP")), 1, WORD)
    return np.asarray(rows[0::2] + 256 * rows[1::2])


def _refusal(node: Node) -> str | None:
    layer = int8_layer(node)
    if layer.window.pixels > 1 and (layer.filters[0].size % WORD or len(layer.filters) % WORD):
        return "it has several rows, which are not whole words"
    if reason := inexact_rescale(node) or wide_weights(node):
        return reason
    return "two of its weights do not fit one int16" if _shared(layer).min() < -(2**15) else None


def _lower(node: Node) -> Lowered:
    layer = int8_layer(node)
    assert layer.rescales is not None
    shared = _shared(layer)
    words = shared.shape[1] // WORD
    # From [group, two channels, word, half, parity of the byte] to the order in which the kernel reads.
    ordered = shared.reshape(-1, 2, words, 2, 2).transpose(0, 2, 1, 4, 3).astype("<i2")
    block = params("NNDenseS8", input_words=words, output_channels=len(layer.filters))
    weights = by_group(len(ordered), ordered, padded(layer.rescales, 0, constant("NN_DENSE_GROUP")))
    step = Step("dense_s8", block, (layer.input, weights, layer.output)).row_by_row(layer.window.pixels)
    return layer.with_clamp(node, step)


def _lower_s4(node: Node) -> Lowered:
    layer = int8_layer(node)
    assert layer.rescales is not None
    nibbles, least = for_dot(padded(layer.filters.reshape(len(layer.filters), -1), 1, WORD))
    even_then_odd = nibbles.reshape(len(nibbles), -1, 2, 2).swapaxes(2, 3)
    block = params("NNDenseS4", input_words=even_then_odd.shape[1], output_channels=len(layer.filters))
    weights = by_group(len(nibbles), even_then_odd, least, padded(layer.rescales, 0, WORD))
    step = Step("dense_s4", block, (layer.input, weights, layer.output)).row_by_row(layer.window.pixels)
    return layer.with_clamp(node, step)


KERNELS = (
    Kernel("dense_s8", CONVOLUTIONS, _lower, per_mac(1.8, 22), 950, takes=partial(_takes, False), refusal=_refusal),
    Kernel("dense_s4", CONVOLUTIONS, _lower_s4, per_mac(1.95, 38), 1750, takes=partial(_takes, True), refusal=_refusal),
)
