"""add_s8, difference_s8 and multiply_s8; a table beside a single constant; and arithmetic_quantized for any scales."""

import numpy as np

from nnrig.graph import Node, Tensor
from nnrig.kernels.elementwise.clamp import clamp_steps
from nnrig.kernels.elementwise.lookup import lookup_step, table_record
from nnrig.kernels.fields import broadcast_fields, factor_fields, output_rescale_fields, rescale_fields, row_length
from nnrig.kernels.overlaps import in_place
from nnrig.kernels.record import Kernel, per_output
from nnrig.kernels.step import Lowered, Overlap, Step, constant, params
from nnrig.nnm.format import datatype_number
from nnrig.ops.activation import quantized_range
from nnrig.ops.elementwise.arithmetic import activation_of, rescales_values
from nnrig.ops.elementwise.quantized_arithmetic import arithmetic_factors, reference

_OPERATORS = ("ADD", "SUB", "MUL", "DIV", "SQUARED_DIFFERENCE", "PRELU")
_DIFFERENCES = ("SUB", "SQUARED_DIFFERENCE")
_TABLE_PAYS_FROM = 128
"""Elements. For fewer, the time that it saves is not worth its flash."""
_LARGEST_FAST_FACTOR = 0.4


def _is_one_constant(tensor: Tensor) -> bool:
    return tensor.data is not None and tensor.volume == 1


def _takes_table(node: Node) -> bool:
    is_long = node.output.dtype.itemsize == 1 and node.output.volume >= _TABLE_PAYS_FROM
    return rescales_values(node) and is_long and any(map(_is_one_constant, node.given_inputs[:2]))


def _lower_table(node: Node) -> Lowered:
    first, second, output, activation = node.input(0), node.input(1), node.output, activation_of(node)
    if _is_one_constant(second):
        return [lookup_step(first, output, lambda values: reference(node, values, second.values, activation))]
    return [lookup_step(second, output, lambda values: reference(node, first.values, values, activation))]


def add_steps(node: Node) -> list[Step]:
    fine, coarse = sorted(node.given_inputs[:2], key=lambda tensor: tensor.scale)
    output, headroom, common_scale = node.output, constant("NN_ADD_HEADROOM"), 2 * coarse.scale
    block = params(
        "NNAddS8",
        broadcast=broadcast_fields(fine.shape, coarse.shape),
        first=rescale_fields(fine.scale / common_scale, -fine.zero_point << headroom),
        sum=rescale_fields(common_scale / ((1 << headroom) * output.scale), -coarse.zero_point << (headroom - 1)),
        output_zero=output.zero_point,
    )
    overlaps = tuple(Overlap(tensor, output) for tensor in (fine, coarse) if tensor.size == output.size)
    return [Step("add_s8", block, (fine, coarse, output), overlaps), *clamp_steps(activation_of(node), output)]


def _coarse_first(node: Node) -> list[int]:
    """The operands' indices. Of two with one scale, the larger comes first."""
    return sorted(range(2), key=lambda at: (node.input(at).scale, node.input(at).volume), reverse=True)


def _lower_difference(node: Node) -> Lowered:
    order, output, factors = _coarse_first(node), node.output, arithmetic_factors(node)
    (coarse, fine), squared = map(node.input, order), node.operator == "SQUARED_DIFFERENCE"
    sign = 1 if squared else -2 if order[0] else 2
    coarse_factor = sign << (factors.headroom - 1)
    block = params(
        "NNDifferenceS8",
        broadcast=broadcast_fields(coarse.shape, fine.shape),
        squared=squared,
        headroom=factors.headroom,
        fine=rescale_fields(fine.scale / (2 * coarse.scale), -fine.zero_point << factors.headroom),
        factors=[coarse_factor % 2**32, -sign % 2**32],
        offset=-coarse.zero_point * coarse_factor % 2**32,
        result=output_rescale_fields(factors.result, output),
    )
    step = Step("difference_s8", block, (coarse, fine, output), in_place(output, coarse, fine))
    return [step, *clamp_steps(activation_of(node), output)]


def _difference_cycles(node: Node) -> float:
    shape = broadcast_fields(*(node.input(at).shape for at in _coarse_first(node)))
    each = 9.5 if [strides[:1] for strides in shape["strides"]] == [[1], [0]] else 24
    return float(node.output.volume * (each + 70 / shape["shape"][0]))


def _odd_factor(node: Node) -> str | None:
    is_usual = output_rescale_fields(arithmetic_factors(node).result, node.output)
    return None if is_usual else "its output's scale is too far from its inputs'"


def _lower_multiply(node: Node) -> Lowered:
    first, second, output = node.input(0), node.input(1), node.output
    block = params(
        "NNMultiplyS8",
        broadcast=broadcast_fields(first.shape, second.shape),
        product=rescale_fields(arithmetic_factors(node).result, 0),
        zeros=[first.zero_point, second.zero_point, output.zero_point],
    )
    step = Step("multiply_s8", block, (first, second, output), in_place(output, first, second))
    return [step, *clamp_steps(activation_of(node), output)]


def _multiply_cycles(node: Node) -> float:
    return node.output.volume * (9.5 + 45 / row_length(node))


def _lower_any(node: Node) -> Lowered:
    first, second, output, factors = node.input(0), node.input(1), node.output, arithmetic_factors(node)
    low, high = quantized_range(activation_of(node), output)
    block = params(
        "NNArithmeticQuantized",
        broadcast=broadcast_fields(first.shape, second.shape),
        function=constant(f"NN_{node.operator}"),
        type=datatype_number(output.dtype),
        second_type=datatype_number(second.dtype),
        zeros=[first.zero_point, second.zero_point],
        headroom=factors.headroom,
        first=factor_fields(factors.first),
        second=factor_fields(factors.second),
        result=factor_fields(factors.result),
        output={"zero": output.zero_point, "low": low, "high": high},
    )
    return [Step("arithmetic_quantized", block, (first, second, output), in_place(output, first, second))]


def _is_int8(node: Node) -> bool:
    return rescales_values(node) and bool(node.output.dtype == np.int8)


def _large_factor(node: Node) -> str | None:
    return None if arithmetic_factors(node).result < _LARGEST_FAST_FACTOR else "its output's scale is too fine"


KERNELS = (
    table_record(_OPERATORS, _lower_table, takes=_takes_table),
    Kernel("add_s8", ("ADD",), add_steps, per_output(26), 750, takes=_is_int8, refusal=_large_factor),
    Kernel(
        "difference_s8", _DIFFERENCES, _lower_difference, _difference_cycles, 1200, takes=_is_int8, refusal=_odd_factor
    ),
    Kernel("multiply_s8", ("MUL",), _lower_multiply, _multiply_cycles, 1550, takes=_is_int8, refusal=_large_factor),
    Kernel("arithmetic_quantized", _OPERATORS, _lower_any, per_output(100), 3450, takes=rescales_values),
)
