"""Functions of one element: five kernels for floats, tables for bytes, and four kernels for int16."""

from collections.abc import Callable
from typing import Any

from nnrig.graph import Array, Node
from nnrig.kernels.elementwise.arithmetic import arithmetic_step, clip_steps, operand
from nnrig.kernels.elementwise.conversion import piecewise_step
from nnrig.kernels.elementwise.lookup import lookup_step, table_record
from nnrig.kernels.fields import factor_fields
from nnrig.kernels.overlaps import in_place
from nnrig.kernels.record import Kernel, is_float, per_output
from nnrig.kernels.step import Alias, Buffer, Lowered, Step, constant, params
from nnrig.ops.elementwise import unary
from nnrig.ops.elementwise.functions import ANGULAR, HYPERBOLIC, call_of
from nnrig.ops.elementwise.quantized import is_quantized
from nnrig.ops.elementwise.quantized_unary import ROOT_BITS, linear_pieces, reference, root_factor, table_s16
from nnrig.ops.elementwise.sigmoid import is_prescribed, sigmoid_table, table_steps
from nnrig.ops.elementwise.unary import integer_range

_OPERATORS = [operator.name for operator in unary.OPERATORS]
_EXPONENTIAL = ("EXP", "LOGISTIC", "TANH", "ELU", "GELU_BY_TANH")
_LIBM = ("LOG", "SOFTPLUS", "ERF", "GELU", "SIN", "COS", "FLOOR", "CEIL", "ROUND")
_MAPS = {
    "map_exponential_f32": _EXPONENTIAL,
    "map_libm_f32": _LIBM,
    "map_hyperbolic_f32": (*HYPERBOLIC,),
    "map_angle_f32": (*ANGULAR,),
}
_ON_INTEGERS = {"ABS": ("PRELU", -1), "NEG": ("MUL", -1)}
"""The arithmetic that each is, with a constant."""


def _kernel_for(node: Node) -> str:
    """Floats have five, so that an export links only the part of libm that it is likely to need."""
    if is_float(node):
        return next((name for name, functions in _MAPS.items() if call_of(node).function in functions), "map_f32")
    if not is_quantized(node.output):
        return "arithmetic_integer"
    if node.output.dtype.itemsize == 1:
        return "lookup"
    if linear_pieces(node):
        return "piecewise"
    if is_prescribed(node):
        return "sigmoid_s16"
    return "rsqrt_s16" if node.operator == "RSQRT" else "interpolate_s16"


def _steps(node: Node, struct: str, *tables: Array, **fields: Any) -> Lowered:
    source, output = node.input(), node.output
    buffers: tuple[Buffer, ...] = (source, *(table.tobytes() for table in tables), output)
    return [Step(_kernel_for(node), params(struct, count=output.volume, **fields), buffers, in_place(output, source))]


def _lower_f32(node: Node) -> Lowered:
    call = call_of(node)
    return _steps(node, "NNMapF32", function=constant(f"NN_MAP_{call.function}"), a=call.a, b=call.b)


def _lower_integer(node: Node) -> Lowered:
    source, output = node.input(), node.output
    if node.operator in _ON_INTEGERS:
        name, factor = _ON_INTEGERS[node.operator]
        return [arithmetic_step(name, source, operand(output, factor), output)]
    return clip_steps(source, output, *integer_range(node)) or Alias(source)


def _lower_table(node: Node) -> Lowered:
    return [lookup_step(node.input(), node.output, lambda values: reference(node, values))]


def _lower_piecewise(node: Node) -> Lowered:
    pieces = linear_pieces(node)
    assert pieces
    return [piecewise_step(node.input(), node.output, *pieces)]


def _lower_sigmoid(node: Node) -> Lowered:
    multiplier, shift = table_steps(node)
    return _steps(
        node, "NNSigmoidS16", sigmoid_table(), multiplier=multiplier, shift=shift, tanh=node.operator == "TANH"
    )


def _lower_rsqrt(node: Node) -> Lowered:
    factor = factor_fields(root_factor(node))
    factor["shift"] = max(factor["shift"] - ROOT_BITS, -31)
    zeros = {"input_zero": node.input().zero_point, "output_zero": node.output.zero_point}
    return _steps(node, "NNRsqrtS16", factor=factor, **zeros)


def _record(name: str, lower: Callable[[Node], Lowered], cycles: float, code: int) -> Kernel:
    return Kernel(name, _OPERATORS, lower, per_output(cycles), code, takes=lambda node: _kernel_for(node) == name)


KERNELS = (
    _record("map_f32", _lower_f32, 20, 1200),
    _record("map_exponential_f32", _lower_f32, 160, 2300),
    _record("map_libm_f32", _lower_f32, 180, 9350),
    _record("map_hyperbolic_f32", _lower_f32, 200, 4000),
    _record("map_angle_f32", _lower_f32, 150, 5500),
    _record("arithmetic_integer", _lower_integer, 200, 2450),
    _record("piecewise", _lower_piecewise, 65, 600),
    _record("sigmoid_s16", _lower_sigmoid, 42, 450),
    _record("rsqrt_s16", _lower_rsqrt, 170, 750),
    _record("interpolate_s16", lambda node: _steps(node, "NNLookup", table_s16(node)), 25, 250),
    table_record(_OPERATORS, _lower_table, takes=lambda node: _kernel_for(node) == "lookup"),
)
