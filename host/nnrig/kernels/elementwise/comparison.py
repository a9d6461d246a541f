"""compare, and copy_where for SELECT."""

import math

import numpy as np

from nnrig.graph import Node, Shape, Tensor
from nnrig.kernels.elementwise.arithmetic import operand
from nnrig.kernels.fields import broadcast_fields, factor_fields
from nnrig.kernels.movement.copying import copy_step
from nnrig.kernels.overlaps import in_place
from nnrig.kernels.record import Kernel
from nnrig.kernels.step import Lowered, Step, constant, params
from nnrig.nnm.format import datatype_number
from nnrig.ops.elementwise.comparison import COMPARISONS, comparison_factors, condition_shape
from nnrig.ops.elementwise.quantized import is_quantized
from nnrig.ops.views import spread_to

_LONGEST_RUN = 255


def _compare_step(name: str, first: Tensor, second: Tensor, output: Tensor) -> Step:
    scaled = [tensor for tensor in (first, second) if is_quantized(tensor)]
    block = params(
        "NNCompare",
        broadcast=broadcast_fields(first.shape, second.shape),
        type=datatype_number(first.dtype),
        true_if=sum(constant(f"NN_IS_{order}") for order in COMPARISONS[name][1]),
        quantized=bool(scaled),
        zeros=[tensor.zero_point for tensor in scaled],
        factors=list(map(factor_fields, comparison_factors(first, second))),
    )
    return Step("compare", block, (first, second, output), in_place(output, first, second))


def _by_runs(node: Node) -> tuple[list[Shape], int]:
    """The shapes of the condition, the values and the output, counted in runs of so many bytes.

    A run has one condition, as a token's place in a cache does.
    """
    output = node.output
    shapes = [(1,) * (len(output.shape) - len(each)) + each for each in (condition_shape(node), node.input(1).shape)]
    condition, values = shapes
    cut = max((at + 1 for at, size in enumerate(output.shape) if (condition[at], values[at]) != (1, size)), default=0)
    inner = math.prod(output.shape[cut:])
    run = max(each for each in range(1, _LONGEST_RUN // output.dtype.itemsize + 1) if inner % each == 0)
    in_runs = [(*condition[:cut], 1), (*values[:cut], inner // run), (*output.shape[:cut], inner // run)]
    return in_runs, run * output.dtype.itemsize


def _select_cycles(node: Node) -> float:
    size = _by_runs(node)[1]
    return node.output.size * (0.75 + (10 if size == 1 else 25) / size)


def _lower_select(node: Node) -> Lowered:
    condition, then, otherwise, output = node.input(0), node.input(1), node.input(2), node.output
    shapes, size = _by_runs(node)
    block = params("NNCopyWhere", broadcast=broadcast_fields(*shapes), element_size=size)
    return [copy_step(otherwise, output, spread_to(output.shape)), Step("copy_where", block, (condition, then, output))]


def _lower_compare(node: Node) -> Lowered:
    if node.operator == "LOGICAL_NOT":
        return [_compare_step("EQUAL", node.input(), operand(node.output, 0), node.output)]
    return [_compare_step(node.operator, node.input(0), node.input(1), node.output)]


def _compare_cycles(node: Node) -> float:
    return node.output.volume * (25 if node.input().dtype == np.int64 else 100)


KERNELS = (
    Kernel("compare", (*COMPARISONS, "LOGICAL_NOT"), _lower_compare, _compare_cycles, 1250),
    Kernel("copy_where", ("SELECT", "SELECT_V2"), _lower_select, _select_cycles, 950),
)
