"""Products of matrices: matmul_* and matvec_s8; with a constant on the right, any kernel of FULLY_CONNECTED."""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from nnrig.graph import Node
from nnrig.kernels.fields import output_rescale_fields
from nnrig.kernels.matrix import float_buffer
from nnrig.kernels.record import NO_KERNEL, Kernel, is_float, is_integer, per_mac, per_output
from nnrig.kernels.step import Lowered, Scratch, Step, constant, params
from nnrig.kernels.wide import channel_table, format_fields, output_fields
from nnrig.nnm.format import round_up
from nnrig.ops.axes import resized
from nnrig.ops.convolution.definition import DenseOptions
from nnrig.ops.matmul import column_scales, matmul_rounding, matmul_sizes
from nnrig.ops.strided_matmul import StridedOptions, Walk, geometry_of
from nnrig.ops.weights import BYTE_TYPES

_DEEPEST = 1 << 13
"""The doubled sum of so many products of 9-bit numbers leaves room to rescale it."""
_BLOCK_SIZE, _LEAST_BLOCK_ROWS = 4096, 8


def _is_dense(node: Node) -> bool:
    right, (_, columns, depth) = node.input(1), matmul_sizes(node)
    narrow = is_float(node) or right.dtype in BYTE_TYPES
    return right.data is not None and right.volume == columns * depth and not node.options.adj_x and narrow


def _as_dense(node: Node) -> Node:
    right, (_, columns, depth) = node.input(1), matmul_sizes(node)
    values = (right.values if node.options.adj_y else right.values.mT).reshape(columns, depth)
    quantization = right.quantization and replace(right.quantization, axis=0)
    weights = replace(right, shape=values.shape, quantization=quantization, data=values)
    return Node("FULLY_CONNECTED", (node.input(), weights), node.outputs, DenseOptions())


def _steps(walk: Walk, by_columns: bool = False) -> dict[str, Any]:
    """An NNMatmulSteps."""
    line, depth = (walk.column, walk.row) if by_columns else (walk.row, walk.column)
    return {
        "batch": (0,) * (constant("NN_MATMUL_BATCH_AXES") - len(walk.batches)) + walk.batches,
        "line": line,
        "depth": depth,
    }


def _shape_fields(at: StridedOptions) -> dict[str, Any]:
    """An NNMatmul."""
    return {
        "batches": (1,) * (constant("NN_MATMUL_BATCH_AXES") - len(at.batches)) + at.batches,
        "rows": at.rows,
        "columns": at.columns,
        "depth": at.depth,
        "left": _steps(at.left),
        "right": _steps(at.right, by_columns=True),
    }


def _lower_f32(node: Node) -> Lowered:
    buffers = (node.input(0), float_buffer(node.input(1), 0), node.output)
    return [Step("matmul_f32", params("NNMatmul", **_shape_fields(geometry_of(node))), buffers)]


def _lower_wide(node: Node) -> Lowered:
    (left, right), output, rounding = node.given_inputs[:2], node.output, matmul_rounding(node)
    assert right.quantization
    block = params(
        "NNMatmulWide",
        shape=_shape_fields(geometry_of(node)),
        left=format_fields(left),
        right=format_fields(right),
        output=output_fields(output, rounding=rounding),
    )
    channels = channel_table(column_scales(node), rounding, weight_zeros=right.quantization.zero_points)
    scratch = Scratch(round_up(2 * matmul_sizes(node)[2] * (constant("NN_MATMUL_WIDE_COLUMNS") + 1)))
    return [Step("matmul_wide", block, (left, right, channels, output, scratch))]


def _is_int8(node: Node) -> bool:
    right = node.input(1).quantization
    return all(each.dtype == np.int8 for each in (*node.given_inputs[:2], node.output)) and not (
        right and right.per_channel
    )


def _rescale(node: Node) -> dict[str, int] | None:
    return output_rescale_fields(column_scales(node)[0], node.output)


def _int8_refusal(node: Node) -> str | None:
    at, least = geometry_of(node), constant("NN_MATMUL_S8_LEAST")
    if min(at.columns, at.depth) < least or at.depth > _DEEPEST:
        return f"it has fewer than {least} columns, or its sums have fewer than {least} terms or over {_DEEPEST:,}"
    if at.output.column != 1 or len(at.batches) > constant("NN_MATMUL_BATCH_AXES"):
        return "its matrices are scattered too far"
    return None if _rescale(node) else "its output's scale is too far from its products'"


def runs_strided(node: Node) -> bool:
    """Whether this product has a kernel that takes any strides."""
    return _is_int8(node) and not _int8_refusal(node)


def _with_heads_as_rows(at: StridedOptions) -> StridedOptions:
    """Single rows that share a matrix on the right, as grouped queries share their keys, become one matrix."""
    shared = [axis for axis, size in enumerate(at.batches) if size > 1 and not at.right.batches[axis]]
    if at.rows > 1 or not shared:
        return at
    axis = max(shared, key=at.batches.__getitem__)
    left, output = (replace(each, row=each.batches[axis]) for each in (at.left, at.output))
    return replace(at, batches=resized(at.batches, axis, 1), rows=at.batches[axis], left=left, output=output)


def _int8_step(kernel: str, node: Node, scratch: int, block_rows: int = 0) -> Step:
    (left, right), at = node.given_inputs[:2], _with_heads_as_rows(geometry_of(node))
    block = params(
        "NNMatmulS8",
        shape=_shape_fields(at),
        output=_steps(at.output),
        starts=[at.left.start, at.right.start],
        zeros=[left.zero_point, right.zero_point],
        rescale=_rescale(node),
        block_rows=block_rows,
    )
    return Step(kernel, block, (left, right, node.output, Scratch(scratch)))


def _line_size(at: StridedOptions) -> int:
    """Of a row or a column that is widened."""
    return 2 * round_up(at.depth)


def _block_rows(at: StridedOptions) -> int:
    """Each block widens the right matrix anew. They are of equal size, and as few as fit."""
    blocks = math.ceil(at.rows / max(_BLOCK_SIZE // _line_size(at), _LEAST_BLOCK_ROWS))
    return 2 * math.ceil(at.rows / blocks / 2)


def _lower_tiles(node: Node) -> Lowered:
    at = _with_heads_as_rows(geometry_of(node))
    return [_int8_step("matmul_s8", node, (4 + _block_rows(at)) * _line_size(at) + 16, _block_rows(at))]


def _tile_cycles(node: Node) -> float:
    at = _with_heads_as_rows(geometry_of(node))
    depth, groups, blocks = round_up(at.depth), math.ceil(at.columns / 4), math.ceil(at.rows / _block_rows(at))
    tiles = groups * math.ceil(at.rows / 2) * (8.4 * depth + 70)
    return 400 + math.prod(at.batches) * (
        200 + tiles + groups * blocks * (10 * depth + 150) + at.rows * (3 * depth + 30)
    )


def _lower_rows(node: Node) -> Lowered:
    return [_int8_step("matvec_s8", node, _line_size(geometry_of(node)))]


def _row_cycles(node: Node) -> float:
    at = _with_heads_as_rows(geometry_of(node))
    row = 150 + 7 * at.depth + math.ceil(at.columns / 4) * (9 * round_up(at.depth) + 65)
    return 400 + math.prod(at.batches) * (200 + at.rows * row)


def _reads_words(node: Node) -> bool:
    right = geometry_of(node).right
    return _is_int8(node) and 1 in (right.row, right.column)


_ANY_STRIDES = ("BATCH_MATMUL", "STRIDED_MATMUL")
_MATMUL = ("BATCH_MATMUL",)
KERNELS = (
    Kernel(NO_KERNEL, _MATMUL, lambda node, dense: [], per_output(0), 0, takes=_is_dense, via=_as_dense),
    Kernel("matmul_f32", _MATMUL, _lower_f32, per_mac(6.4, 16), 1300, takes=is_float),
    Kernel("matmul_wide", _MATMUL, _lower_wide, per_mac(7.8, 130), 1850, takes=is_integer),
    Kernel("matmul_s8", _ANY_STRIDES, _lower_tiles, _tile_cycles, 2500, takes=_is_int8, refusal=_int8_refusal),
    Kernel("matvec_s8", _ANY_STRIDES, _lower_rows, _row_cycles, 2000, takes=_reads_words, refusal=_int8_refusal),
)
