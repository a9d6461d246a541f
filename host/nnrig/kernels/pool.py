"""average_pool_s8 and max_pool_s8; pool_f32 and pool_wide for all the rest."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from nnrig.graph import Node
from nnrig.kernels.elementwise.clamp import clamp_steps
from nnrig.kernels.overlaps import band_overlap
from nnrig.kernels.record import Kernel, is_float, is_integer
from nnrig.kernels.step import Lowered, Step, constant, params
from nnrig.kernels.wide import channel_fields, format_fields, output_fields
from nnrig.ops.activation import real_range
from nnrig.ops.pool import changes_scale, counted_taps, margins_of, pool_scale, pool_window

_KINDS = {"MAX_POOL_2D": "MAXIMUM", "AVERAGE_POOL_2D": "AVERAGE", "L2_POOL_2D": "L2"}


def _step(kernel: str, block: bytes, node: Node) -> Step:
    return Step(kernel, block, (node.input(), node.output), (band_overlap(node, pool_window(node), 1),))


def refusal_s8(node: Node) -> str | None:
    window = pool_window(node)
    if window.y.dilation > 1 or window.x.dilation > 1 or np.any(margins_of(node)):
        return "it is dilated, or counts its padding"
    if not all(counted_taps(axis, (0, 0)).all() for axis in (window.y, window.x)):
        return "a window lies wholly in the padding"
    return "its output has another scale" if changes_scale(node) else None


def _lower_s8(kernel: str, node: Node) -> Lowered:
    step = _step(kernel, params("NNWindow", **pool_window(node).fields()), node)
    return [step, *clamp_steps(node.options.activation, node.output)]


def _pool_fields(node: Node) -> dict[str, Any]:
    y, x = margins_of(node)
    return {"window": pool_window(node).fields(), "kind": constant(f"NN_POOL_{_KINDS[node.operator]}"), "y": y, "x": x}


def _lower_f32(node: Node) -> Lowered:
    block = params("NNPoolF32", pool=_pool_fields(node), bounds=real_range(node.options.activation))
    return [_step("pool_f32", block, node)]


def _lower_wide(node: Node) -> Lowered:
    block = params(
        "NNPoolWide",
        pool=_pool_fields(node),
        input=format_fields(node.input()),
        output=output_fields(node.output, node.options.activation),
        rescales=int(changes_scale(node)),
        rescale=channel_fields(pool_scale(node)),
    )
    return [_step("pool_wide", block, node)]


def _per_cell(cycles: float, each_output: float) -> Callable[[Node], float]:
    return lambda node: node.output.volume * (each_output + cycles * math.prod(node.options.filter))


def _int8_record(name: str, operator: str, cycles: Callable[[Node], float], code: int) -> Kernel:
    def takes(node: Node) -> bool:
        return bool(node.output.dtype == np.int8)

    return Kernel(name, (operator,), partial(_lower_s8, name), cycles, code, takes=takes, refusal=refusal_s8)


KERNELS = (
    _int8_record("average_pool_s8", "AVERAGE_POOL_2D", _per_cell(1.7, 30), 1400),
    _int8_record("max_pool_s8", "MAX_POOL_2D", _per_cell(2, 12), 1100),
    Kernel("pool_f32", _KINDS, _lower_f32, _per_cell(12, 60), 1800, takes=is_float),
    Kernel("pool_wide", _KINDS, _lower_wide, _per_cell(16, 120), 2600, takes=is_integer),
)
