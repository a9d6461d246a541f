"""dense_shared_s8: its packed weights do not depend on the layer, so layers that share them store them once."""

import math
from fractions import Fraction

import numpy as np

from nnrig.graph import Array, Node
from nnrig.kernels.convolution.int8_layer import int8_layer, is_int8, wide_weights
from nnrig.kernels.record import Kernel, per_mac
from nnrig.kernels.step import Lowered, Scratch, Step, constant, params
from nnrig.kernels.wide import format_fields, pack_for_dot
from nnrig.nnm.format import round_up
from nnrig.ops.convolution.definition import channel_scales
from nnrig.ops.fixed_point import wrap_int32


def _weight_scales(node: Node) -> tuple[Array, Array]:
    """Fractions of 32 bits, of which the last 8 are 0, and exponents."""
    weights = node.input(1)
    assert weights.quantization
    fractions, exponents = np.frexp(np.resize(weights.quantization.scales, weights.shape[0]).astype(np.float64))
    return (fractions * 2**32).astype(np.int64), exponents.astype(np.int64)


def _ratio(node: Node) -> tuple[int, int]:
    """What the weights' scales are multiplied by: a fraction of 64 bits, and an exponent."""
    ratio = Fraction(float(np.ravel(channel_scales(node))[0])) / Fraction(node.input(1).scale)
    exponent = math.frexp(ratio)[1]
    return min(round(ratio * Fraction(2) ** (64 - exponent)), 2**64 - 1), exponent


def _finds_multipliers(node: Node) -> bool:
    """Repeats the kernel's arithmetic."""
    channels, (fractions, exponents) = int8_layer(node).channels, _weight_scales(node)
    if not channels.multipliers.all() or np.abs(exponents).max() > 127:
        return False
    ratio, shift = _ratio(node)
    products = fractions.astype(object) * ratio >> 32
    is_small = (products >> 63 == 0).astype(np.int64)
    multipliers = ((products << is_small.astype(object) >> 32) + 1) >> 1
    return bool(((multipliers == channels.multipliers) & (exponents + shift - is_small == channels.shifts)).all())


def _refusal(node: Node) -> str | None:
    return wide_weights(node) or (None if _finds_multipliers(node) else "it would round a multiplier otherwise")


def _lower(node: Node) -> Lowered:
    layer, (ratio, shift), (fractions, exponents) = int8_layer(node), _ratio(node), _weight_scales(node)
    channels, rows = layer.channels, layer.filters.reshape(len(layer.filters), -1)
    block = params(
        "NNDenseSharedS8",
        inputs=rows.shape[1],
        outputs=len(rows),
        input=format_fields(layer.input),
        range=(channels.output_zero, *channels.output_range),
        ratio_high=ratio >> 32,
        ratio_low=ratio % 2**32,
        ratio_shift=shift,
    )
    tables = ((fractions | exponents & 0xFF).astype("<u4"), wrap_int32(channels.biases).astype("<i4"))
    scratch = Scratch(2 * round_up(rows.shape[1]) + 4 * min(round_up(len(rows)), constant("NN_DENSE_SHARED_BATCH")))
    buffers = (layer.input, pack_for_dot(rows), *(each.tobytes() for each in tables), layer.output, scratch)
    return layer.with_flips(node, Step("dense_shared_s8", block, buffers))


def _takes(node: Node) -> bool:
    return is_int8(node) and int8_layer(node).window.pixels == 1


KERNELS = (
    Kernel(
        "dense_shared_s8",
        ("FULLY_CONNECTED",),
        _lower,
        per_mac(2.1, 65),
        1300,
        takes=_takes,
        refusal=_refusal,
        is_for_shared_weights=True,
    ),
)
