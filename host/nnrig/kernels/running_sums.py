"""running_sums_s8: a global average that takes its input a band of rows at a time."""

from functools import partial

import numpy as np

from nnrig.graph import Node, Tensor
from nnrig.kernels.elementwise.clamp import clamp_steps
from nnrig.kernels.pool import refusal_s8
from nnrig.kernels.record import Kernel
from nnrig.kernels.reduction import sum_fields
from nnrig.kernels.step import Lowered, Step, constant, params
from nnrig.ops.pool import pool_window
from nnrig.ops.reduction import REDUCTIONS, reduced_axes, sums_quantized

_POOL = "AVERAGE_POOL_2D"


def summed_rows(node: Node) -> int | None:
    """If the layer adds up each int8 channel over the first rows along axis 1: how many."""
    if node.operator not in (_POOL, *REDUCTIONS) or not node.input().dtype == node.output.dtype == np.int8:
        return None
    shape = node.input().shape
    if len(shape) < 3 or shape[0] != 1 or node.output.volume != shape[-1]:
        return None
    if node.operator != _POOL:
        return shape[1] if sums_quantized(node) and len(shape) - 1 not in reduced_axes(node) else None
    y, x = pool_window(node).y, pool_window(node).x
    return None if refusal_s8(node) or y.is_padded or x.is_padded or x.filter != x.input else y.filter


def sums_of(node: Node) -> Tensor:
    return Tensor(node.output.name, (node.output.volume,), np.dtype(np.int32))


def band_record(band: Tensor, sums: Tensor, starts: bool, ends: bool) -> Kernel:
    """For that band of the layer's input. The compiler asks for it; it is no candidate for a whole layer."""
    cycles = 2 * band.volume + (40 if ends else 10) * sums.volume
    return Kernel(
        "running_sums_s8", (_POOL, *REDUCTIONS), partial(_lower, band, sums, starts, ends), lambda _: cycles, 1500
    )


def _lower(band: Tensor, sums: Tensor, starts: bool, ends: bool, node: Node) -> Lowered:
    sizes = {"pixels": band.volume // sums.volume, "channels": sums.volume, "starts": int(starts)}
    if not ends:
        block = params("NNRunningSumsS8", **sizes)
    elif node.operator == _POOL:
        count = pool_window(node).y.filter * pool_window(node).x.filter
        block = params("NNRunningSumsS8", **sizes, result=constant("NN_SUMS_AVERAGE"), count=count)
    else:
        block = params("NNRunningSumsS8", **sizes, result=constant("NN_SUMS_RESCALED"), **sum_fields(node))
    clamp = clamp_steps(node.options.activation, node.output) if ends and node.operator == _POOL else []
    return [Step("running_sums_s8", block, (band, sums, node.output)), *clamp]
