"""conv_f32, depthwise_f32 and dense_f32; and for 4-bit weights, conv_f32_s4 and dense_f32_s4."""

from functools import partial

from nnrig.graph import Node, Tensor
from nnrig.kernels.convolution.geometry import (
    CONVOLUTIONS,
    group_count,
    is_depthwise,
    is_one_dot_product,
    with_taps_along_x,
)
from nnrig.kernels.matrix import float_buffer, matrix_fields, pack_matrix
from nnrig.kernels.matrix_s4 import BlockMatrix, block_matrix
from nnrig.kernels.overlaps import band_overlap
from nnrig.kernels.record import Kernel, is_float, per_mac
from nnrig.kernels.step import Lowered, Scratch, Step, constant, params
from nnrig.nnm.format import round_up
from nnrig.ops.activation import real_range
from nnrig.ops.convolution.definition import window_of
from nnrig.ops.weights import real_values

_LONG_BAND, _SHORT_BAND = 96, 24
"""Pixels per widening of the weights. The output must start a band ahead of the input."""


def _bias(node: Node) -> Tensor | bytes:
    return float_buffer(node.optional_input(2), window_of(node).output_channels)


def _nibbles(node: Node) -> BlockMatrix | None:
    return block_matrix(node.input(1)) if group_count(node) == 1 else None


def _lower_conv(longest_band: int, node: Node) -> Lowered:
    window, weights, nibbles = with_taps_along_x(window_of(node)), node.input(1), _nibbles(node)
    rows, band = weights.volume // window.output_channels, min(longest_band, window.pixels)
    packed = None if weights.data is None or nibbles else pack_matrix(weights)
    fields = {
        "window": window.fields(),
        "weights": packed.fields if packed else matrix_fields("F32", rows, window.output_channels),
        "transposed": int(weights.data is None),
        "groups": group_count(node),
        "band": band,
        "bounds": real_range(node.options.activation),
    }
    scratch = Scratch(4 * (rows * constant("NN_CONV_F32_CHANNELS") + rows // window.y.filter))
    others, overlaps = (_bias(node), node.output, scratch), (band_overlap(node, window, band),)
    if nibbles:
        block = params("NNConvF32S4", conv=fields, weights=nibbles.fields)
        return [Step("conv_f32_s4", block, (node.input(), nibbles.data, *others), overlaps)]
    buffers = (node.input(), packed.data if packed else weights, *others)
    return [Step("conv_f32", params("NNConvF32", **fields), buffers, overlaps)]


def _conv_cycles(band: int, node: Node) -> float:
    """It computes whole tiles of four pixels."""
    pixels = window_of(node).pixels
    return per_mac(2.9 * round_up(pixels, 4) / pixels + 9 / min(band, pixels), 20)(node)


def _lower_depthwise(node: Node) -> Lowered:
    window, weights = with_taps_along_x(window_of(node)), node.input(1)
    if node.operator == "DEPTHWISE_CONV_2D":
        by_tap = float_buffer(weights, 0)
    else:
        by_tap = real_values(weights, weights.values).reshape(window.output_channels, -1).T.astype("<f4").tobytes()
    block = params("NNDepthwiseF32", window=window.fields(), bounds=real_range(node.options.activation))
    overlap = band_overlap(node, window, window.x.output)
    return [Step("depthwise_f32", block, (node.input(), by_tap, _bias(node), node.output), (overlap,))]


def _lower_dense(node: Node) -> Lowered:
    nibbles, bounds = _nibbles(node), real_range(node.options.activation)
    kernel, struct = ("dense_f32_s4", "NNDenseF32S4") if nibbles else ("dense_f32", "NNDenseF32")
    matrix = nibbles or pack_matrix(node.input(1))
    block = params(struct, weights=matrix.fields, batches=window_of(node).pixels, bounds=bounds)
    return [Step(kernel, block, (node.input(), matrix.data, _bias(node), node.output))]


def _is_by_tap(node: Node) -> bool:
    return node.operator == "DEPTHWISE_CONV_2D" or (node.input(1).data is not None and is_depthwise(node))


def _takes_conv(has_nibbles: bool, node: Node) -> bool:
    return is_float(node) and not _is_by_tap(node) and bool(_nibbles(node)) == has_nibbles


def _takes_dense(has_nibbles: bool, node: Node) -> bool:
    window, is_plain = window_of(node), node.input(1).data is not None and group_count(node) == 1
    return _takes_conv(has_nibbles, node) and is_plain and is_one_dot_product(window)


KERNELS = (
    *(
        Kernel(
            name,
            CONVOLUTIONS,
            partial(_lower_conv, band),
            partial(_conv_cycles, band),
            code,
            takes=partial(_takes_conv, has_nibbles),
            form=f"in bands of {band}",
        )
        for name, has_nibbles, code in (("conv_f32", False, 4200), ("conv_f32_s4", True, 4800))
        for band in (_LONG_BAND, _SHORT_BAND)
    ),
    Kernel(
        "depthwise_f32",
        CONVOLUTIONS,
        _lower_depthwise,
        per_mac(5.5, 5),
        2400,
        takes=lambda node: is_float(node) and _is_by_tap(node),
    ),
    Kernel("dense_f32", CONVOLUTIONS, _lower_dense, per_mac(6.3, 20), 2400, takes=partial(_takes_dense, False)),
    Kernel("dense_f32_s4", CONVOLUTIONS, _lower_dense, per_mac(8, 40), 1550, takes=partial(_takes_dense, True)),
)
