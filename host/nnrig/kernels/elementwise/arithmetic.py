"""arithmetic_f32, arithmetic_libm_f32 and arithmetic_integer."""

import numpy as np

from nnrig.graph import Array, Node, Tensor
from nnrig.kernels.fields import broadcast_fields, row_length
from nnrig.kernels.overlaps import in_place
from nnrig.kernels.record import Kernel, is_float, is_integer, per_output
from nnrig.kernels.step import Lowered, Step, constant, params
from nnrig.nnm.format import datatype_number
from nnrig.ops.activation import real_range
from nnrig.ops.elementwise import arithmetic
from nnrig.ops.elementwise.arithmetic import EXTREMES, activation_of, cutting_bounds, rescales_values

_NEEDING_LIBM = ("POW", "FLOOR_DIV", "FLOOR_MOD")


def operand(output: Tensor, values: Array | float) -> Tensor:
    """A constant that a lowering brings in."""
    data = np.asarray(values).astype(output.dtype)
    return Tensor(f"{output.name}/operand", data.shape, output.dtype, data=data)


def clip_steps(source: Tensor, output: Tensor, low: float, high: float) -> list[Step]:
    steps = []
    for function, bound in cutting_bounds(output.dtype, low, high).items():
        steps.append(arithmetic_step(function, source, operand(output, bound), output))
        source = output
    return steps


def arithmetic_step(function: str, first: Tensor, second: Tensor, output: Tensor, activation: str = "NONE") -> Step:
    """On floats, which `activation` applies to, or on plain integers."""
    kernel = "arithmetic_integer"
    if output.dtype == np.float32:
        kernel = "arithmetic_libm_f32" if function in _NEEDING_LIBM else "arithmetic_f32"
    low, high = real_range(activation)
    block = params(
        "NNArithmetic",
        broadcast=broadcast_fields(first.shape, second.shape),
        function=constant(f"NN_{function}"),
        type=datatype_number(output.dtype),
        low=low,
        high=high,
    )
    return Step(kernel, block, (first, second, output), in_place(output, first, second))


def _lower(node: Node) -> Lowered:
    output, activation = node.output, activation_of(node)
    function = EXTREMES.get(node.operator, node.operator)
    step = arithmetic_step(function, node.input(0), node.input(1), output, activation)
    return [step] if is_float(node) else [step, *clip_steps(output, output, *real_range(activation))]


def _is_plain_integer(node: Node) -> bool:
    return is_integer(node) and not rescales_values(node)


def _integer_cycles(node: Node) -> float:
    if node.operator not in ("MAXIMUM", "MINIMUM") or node.output.dtype != np.int8:
        return 200 * node.output.volume
    return node.output.volume * (4 + 100 / row_length(node))


_ALL = [operator.name for operator in arithmetic.OPERATORS]
KERNELS = (
    Kernel("arithmetic_f32", set(_ALL) - set(_NEEDING_LIBM), _lower, per_output(15), 1500, takes=is_float),
    Kernel("arithmetic_libm_f32", _NEEDING_LIBM, _lower, per_output(560), 4300, takes=is_float),
    Kernel("arithmetic_integer", _ALL, _lower, _integer_cycles, 2600, takes=_is_plain_integer),
)
