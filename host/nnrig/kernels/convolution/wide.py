"""conv_wide, depthwise_wide, dense_wide and dense_wide_s4."""

from functools import partial

import numpy as np
from numpy.typing import ArrayLike

from nnrig.graph import Array, Node
from nnrig.kernels.convolution.geometry import (
    CONVOLUTIONS,
    group_count,
    is_depthwise,
    is_one_dot_product,
    with_taps_along_x,
)
from nnrig.kernels.convolution.nibbles import fits_nibbles, for_dot
from nnrig.kernels.convolution.packing import padded
from nnrig.kernels.overlaps import band_overlap
from nnrig.kernels.record import Kernel, is_integer, per_mac
from nnrig.kernels.step import Lowered, Scratch, Step, constant, params
from nnrig.kernels.wide import channel_table, format_fields, output_fields, pack_for_dot
from nnrig.nnm.format import datatype_number, round_up
from nnrig.ops.convolution.definition import as_filters, channel_scales, rounding_of, window_of
from nnrig.ops.weights import centred

_LEAST_PIXELS, _MOST_PIXELS = 8, 32
_MOST_NIBBLES = 2**31 // (15 << 15)
"""So many products of an int16 and a nibble fit in an int32."""


def centred_rows(node: Node) -> Array:
    """The weights less their zero points, as [channel, input]."""
    filters = as_filters(node, centred(node.input(1), node.input(1).values))
    return filters.reshape(len(filters), -1).astype(np.int16)


def channels_of(node: Node, weight_zeros: ArrayLike = 0) -> bytes:
    bias = node.optional_input(2)
    return channel_table(channel_scales(node), rounding_of(node), bias.values.ravel() if bias else 0, weight_zeros)


def output_of(node: Node) -> dict[str, object]:
    return output_fields(node.output, node.options.activation, rounding_of(node))


def _zero_points(node: Node) -> Array:
    quantization = node.input(1).quantization
    assert quantization
    return quantization.zero_points


def _ends(node: Node) -> dict[str, object]:
    return {"input": format_fields(node.input()), "output": output_of(node)}


def _lower_depthwise(node: Node) -> Lowered:
    window = with_taps_along_x(window_of(node))
    weights = centred_rows(node).T.astype("<i2").tobytes()
    block = params("NNDepthwiseWide", window=window.fields(), **_ends(node))
    overlap = band_overlap(node, window, window.x.output)
    return [Step("depthwise_wide", block, (node.input(), weights, channels_of(node), node.output), (overlap,))]


def _lower_dense(node: Node) -> Lowered:
    filters: Array = as_filters(node, node.input(1).values)
    offset = -128 if filters.dtype == np.uint8 else 0
    rows = filters.reshape(len(filters), -1).astype(np.int16) + offset
    return _dense("dense_wide", node, pack_for_dot(rows), _zero_points(node) + offset)


def _lower_dense_s4(node: Node) -> Lowered:
    rows = centred_rows(node)
    nibbles, least = for_dot(rows)
    return _dense("dense_wide_s4", node, padded(nibbles, 1, 4).tobytes(), -least[: len(rows)])


def _dense(kernel: str, node: Node, weights: bytes, zeros: Array) -> Lowered:
    inputs = node.input(1).volume // node.output.volume
    block = params("NNDenseWide", inputs=inputs, outputs=node.output.volume, **_ends(node))
    buffers = (node.input(), weights, channels_of(node, zeros), node.output, Scratch(2 * round_up(inputs)))
    return [Step(kernel, block, buffers)]


def _lower_conv(node: Node) -> Lowered:
    window, groups = with_taps_along_x(window_of(node)), group_count(node)
    weights, channels = node.input(1), channels_of(node, _zero_points(node))
    filters = weights if weights.data is None else as_filters(node, weights.values).tobytes()
    multiple = constant("NN_CONV_WIDE_STEP")
    column_size = 2 * round_up(weights.volume // window.output_channels, multiple)
    overlaps = (band_overlap(node, window, 1 if groups == 1 else _MOST_PIXELS),)

    def fitted(scratch: int) -> Step:
        panel = min((scratch // column_size - 2) // 2 * 2, _MOST_PIXELS, round_up(window.pixels, 2))
        block = params(
            "NNConvWide",
            window=window.fields(),
            groups=groups,
            weight_type=datatype_number(weights.dtype),
            panel=panel,
            **_ends(node),
        )
        buffers = (node.input(), filters, channels, node.output, Scratch((2 + panel) * column_size))
        return Step("conv_wide", block, buffers, overlaps, fitted)

    return [fitted((2 + _LEAST_PIXELS) * column_size)]


def _conv_cycles(node: Node) -> float:
    window = window_of(node)
    depth = round_up(node.input(1).volume // window.output_channels, constant("NN_CONV_WIDE_STEP"))
    pixels, channels = round_up(window.pixels, 2), round_up(window.output_channels // group_count(node), 2)
    gathering = pixels * (window.y.filter * window.x.filter * 60 + 8 * depth)
    return group_count(node) * (
        gathering + channels * depth * (2.5 * pixels + 8 * -(-pixels // 16)) + 90 * pixels * channels
    )


def _depthwise_cycles(node: Node) -> float:
    window = window_of(node)
    if node.input().dtype == np.int16 and window.input_channels == window.output_channels:
        return per_mac(3.5, 35 + 5 * window.y.filter + 90 / window.x.output)(node)
    return per_mac(11, 100)(node) + window.pixels * (100 + 40 * window.y.filter * window.x.filter)


def _is_constant(node: Node) -> bool:
    return is_integer(node) and node.input(1).data is not None


def _takes_dense(has_nibbles: bool, node: Node) -> bool:
    window = window_of(node)
    if not (_is_constant(node) and group_count(node) == window.pixels == 1 and is_one_dot_product(window)):
        return False
    rows = centred_rows(node)
    return (rows.shape[1] <= _MOST_NIBBLES and fits_nibbles(rows)) == has_nibbles


def _too_many_taps(node: Node) -> str | None:
    window, most = window_of(node), constant("NN_DEPTHWISE_WIDE_MAX_TAPS")
    return f"its filter has over {most} taps" if window.y.filter * window.x.filter > most else None


def _takes_conv(node: Node) -> bool:
    """It would gather a panel for each channel of a depthwise layer."""
    return is_integer(node) and not (_is_constant(node) and is_depthwise(node) and not _too_many_taps(node))


KERNELS = (
    Kernel("conv_wide", CONVOLUTIONS, _lower_conv, _conv_cycles, 2950, takes=_takes_conv),
    Kernel(
        "depthwise_wide",
        CONVOLUTIONS,
        _lower_depthwise,
        _depthwise_cycles,
        3300,
        takes=lambda node: _is_constant(node) and is_depthwise(node),
        refusal=_too_many_taps,
    ),
    Kernel("dense_wide", CONVOLUTIONS, _lower_dense, per_mac(2.5, 130), 1700, takes=partial(_takes_dense, False)),
    Kernel("dense_wide_s4", CONVOLUTIONS, _lower_dense_s4, per_mac(2.2, 130), 1950, takes=partial(_takes_dense, True)),
)
