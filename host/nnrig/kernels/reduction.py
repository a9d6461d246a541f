"""sum_quantized, reduce_f32, reduce_integer and arg_extreme."""

import math
from functools import partial
from typing import Any

import numpy as np

from nnrig.graph import Node, Tensor
from nnrig.kernels.movement.copying import copy_step, temporary
from nnrig.kernels.record import Kernel, is_float, is_integer, per_input
from nnrig.kernels.step import Lowered, Overlap, Step, constant, params
from nnrig.nnm.format import datatype_number
from nnrig.ops.axes import around
from nnrig.ops.reduction import (
    REDUCTIONS,
    ArgOptions,
    arg_axis,
    reduced_axes,
    reduced_count,
    sum_factor,
    sums_quantized,
)


def _gathered(node: Node) -> tuple[list[Step], Tensor, dict[str, int]]:
    """The kernels reduce one stretch of axes. Others are first moved to the front."""
    source, axes = node.input(), reduced_axes(node)
    long = [axis for axis, size in enumerate(source.shape) if size > 1]
    reduced = [axis for axis in long if axis in axes]
    first, last = (reduced[0], reduced[-1]) if reduced else (0, -1)
    if all(axis in axes for axis in long if first <= axis <= last):
        outer, inner = math.prod(source.shape[:first]), math.prod(source.shape[last + 1 :])
        return [], source, {"outer": outer, "along": reduced_count(node), "inner": inner}
    order = [*axes, *(axis for axis in range(len(source.shape)) if axis not in axes)]
    moved = temporary(source, (reduced_count(node), node.output.volume))
    return [copy_step(source, moved, lambda values: values.transpose(order))], moved, around(moved.shape, 0)


def _reduce(kernel: str, struct: str, node: Node, **fields: Any) -> Lowered:
    output, (steps, source, sizes) = node.output, _gathered(node)
    block = params(struct, sizes=sizes, type=datatype_number(output.dtype), **fields)
    return [*steps, Step(kernel, block, (source, output), (Overlap(source, output),))]


def sum_fields(node: Node) -> dict[str, Any]:
    """What turns a sum of quantised inputs into the output."""
    bias, limits = -reduced_count(node) * node.input().zero_point % 2**32, np.iinfo(node.output.dtype)
    output = {"zero": node.output.zero_point, "low": limits.min, "high": limits.max}
    return {"bias": bias, "factor": sum_factor(node), "output": output}


def _lower_sum(node: Node) -> Lowered:
    return _reduce("sum_quantized", "NNSumQuantized", node, **sum_fields(node))


def _sum_cycles(node: Node) -> float:
    each, each_output = (1.3, 30) if node.output.dtype == np.int8 and node.output.volume >= 8 else (3.5, 70)
    return (8 if node.output.dtype == np.int16 else each) * node.input().volume + each_output * node.output.volume


def _lower_plain(kernel: str, node: Node) -> Lowered:
    function = constant(f"NN_{REDUCTIONS[node.operator][1]}")
    return _reduce(kernel, "NNReduce", node, function=function, mean=node.operator == "MEAN")


def _lower_arg(node: Node) -> Lowered:
    source, output = node.input(), node.output
    block = params(
        "NNArgExtreme",
        sizes=around(source.shape, arg_axis(node)),
        type=datatype_number(source.dtype),
        output_type=datatype_number(output.dtype),
        least=node.operator == "ARG_MIN",
        last=(node.options or ArgOptions()).last,
    )
    return [Step("arg_extreme", block, (source, output))]


KERNELS = (
    Kernel("sum_quantized", REDUCTIONS, _lower_sum, _sum_cycles, 1900, takes=sums_quantized),
    Kernel("reduce_f32", REDUCTIONS, partial(_lower_plain, "reduce_f32"), per_input(23), 650, takes=is_float),
    Kernel(
        "reduce_integer",
        REDUCTIONS,
        partial(_lower_plain, "reduce_integer"),
        per_input(63),
        2000,
        takes=lambda node: is_integer(node) and not sums_quantized(node),
    ),
    Kernel("arg_extreme", ("ARG_MAX", "ARG_MIN"), _lower_arg, per_input(68), 950),
)
