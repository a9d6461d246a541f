"""quantize_s16 and arithmetic_s16: short forms for int16 tensors whose zero points are 0."""

import numpy as np

from nnrig.graph import Node, Tensor
from nnrig.kernels.fields import broadcast_fields, row_length
from nnrig.kernels.overlaps import in_place
from nnrig.kernels.record import Kernel, per_output
from nnrig.kernels.step import Lowered, Step, params
from nnrig.ops.activation import quantized_range
from nnrig.ops.elementwise.arithmetic import activation_of, rescales_values
from nnrig.ops.elementwise.conversion import QuantizeOptions
from nnrig.ops.elementwise.quantized_arithmetic import arithmetic_factors
from nnrig.ops.fixed_point import split_scale

_SIGNS = {"ADD": (1, 1), "SUB": (1, -1), "MUL": (0, 0)}


def _is_plain_int16(tensor: Tensor) -> bool:
    quantization = tensor.quantization
    return bool(tensor.dtype == np.int16 and quantization and not quantization.per_channel and not tensor.zero_point)


def _takes_quantize(node: Node) -> bool:
    return node.input().dtype == np.float32 and _is_plain_int16(node.output) and 2**-100 < node.output.scale < 2**100


def _lower_quantize(node: Node) -> Lowered:
    source, output, ties_to_even = node.input(), node.output, (node.options or QuantizeOptions()).ties_to_even
    block = params("NNQuantizeS16", count=output.volume, scale=output.scale, ties_to_even=ties_to_even)
    return [Step("quantize_s16", block, (source, output), in_place(output, source))]


def _shrink_fields(factor: float) -> dict[str, int]:
    """For a factor of at most a half, which is exact on a sum's operand however it is split."""
    multiplier, shift = map(int, split_scale(factor))
    if multiplier and not shift:
        multiplier, shift = 2**31 - 1, -1
    return {"multiplier": multiplier, "half": (1 << -shift) // 2, "shift": -shift}


def _lower_arithmetic(node: Node) -> Lowered:
    factors, output = arithmetic_factors(node), node.output
    operands = zip(node.given_inputs[:2], _SIGNS[node.operator], strict=True)
    (fine, fine_sign), (coarse, coarse_sign) = sorted(operands, key=lambda each: each[0].scale)
    low, high = quantized_range(activation_of(node), output)
    block = params(
        "NNArithmeticS16",
        broadcast=broadcast_fields(fine.shape, coarse.shape),
        first=_shrink_fields(min(factors.first, factors.second)),
        result=_shrink_fields(factors.result),
        signs=[fine_sign, coarse_sign],
        low=low,
        high=high,
    )
    return [Step("arithmetic_s16", block, (fine, coarse, output), in_place(output, fine, coarse))]


def _arithmetic_cycles(node: Node) -> float:
    return node.output.volume * ((26 if node.operator == "MUL" else 46) + 70 / row_length(node))


def _takes_arithmetic(node: Node) -> bool:
    return rescales_values(node) and all(map(_is_plain_int16, (*node.given_inputs[:2], node.output)))


def _large_factor(node: Node) -> str | None:
    return None if split_scale(arithmetic_factors(node).result)[1] < 0 else "its output's scale is too fine"


KERNELS = (
    Kernel("quantize_s16", ("QUANTIZE",), _lower_quantize, per_output(15), 1550, takes=_takes_quantize),
    Kernel(
        "arithmetic_s16",
        _SIGNS,
        _lower_arithmetic,
        _arithmetic_cycles,
        1750,
        takes=_takes_arithmetic,
        refusal=_large_factor,
    ),
)
