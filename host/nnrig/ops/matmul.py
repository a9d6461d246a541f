"""BATCH_MATMUL: products of the matrices on the last two axes, with the other axes broadcast."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from nnrig.graph import Array, Node, Shape, describe_shape
from nnrig.ops.activation import activate
from nnrig.ops.convolution.definition import operands
from nnrig.ops.fixed_point import wrap_int32
from nnrig.ops.operator import QUANTIZED, REAL, Operator, TfliteOptions, require, scale_limits
from nnrig.ops.rescaling import Rounding, rescale, rescale_limits
from nnrig.ops.weights import float_weight_limits, quantized_weight_limits


@dataclass(frozen=True)
class MatmulOptions:
    """Whether each operand's matrices are transposed first."""

    adj_x: bool = False
    adj_y: bool = False


def matmul_sizes(node: Node) -> tuple[int, int, int]:
    """Rows, columns and depth."""
    left, right = node.input(0).shape, node.input(1).shape
    require(min(len(left), len(right)) >= 2, "an operand has fewer than 2 dimensions")
    rows, depth = left[-2:][:: -1 if node.options.adj_x else 1]
    right_depth, columns = right[-2:][:: -1 if node.options.adj_y else 1]
    require(depth == right_depth, f"it multiplies rows of {depth:,} by columns of {right_depth:,}")
    return rows, columns, depth


def _shapes(node: Node) -> list[Shape]:
    (rows, columns, _), left, right = matmul_sizes(node), node.input(0).shape, node.input(1).shape
    pairs = zip(left[-3::-1], right[-3::-1], strict=False)
    require(
        all(a == b or 1 in (a, b) for a, b in pairs),
        f"{describe_shape(left)} and {describe_shape(right)} do not broadcast",
    )
    return [(*np.broadcast_shapes(left[:-2], right[:-2]), rows, columns)]


def _column_axis(node: Node) -> int:
    return len(node.input(1).shape) - (2 if node.options.adj_y else 1)


def matmul_rounding(node: Node) -> Rounding:
    return "LONG" if node.input().dtype == np.int16 else "TWICE"


def column_scales(node: Node) -> Array:
    quantization = node.input(1).quantization
    assert quantization
    products = node.input().scale * quantization.scales.astype(np.float64)
    return np.broadcast_to(products / node.output.scale, node.output.shape[-1])


def _limits(node: Node) -> Iterator[str]:
    left, right, output = node.input(0), node.input(1), node.output
    if left.dtype == output.dtype == np.float32:
        yield from float_weight_limits(right, _column_axis(node))
    elif any(tensor.dtype.name not in QUANTIZED for tensor in (left, right, output)):
        yield f"{left.dtype.name} and {right.dtype.name} operands, and {output.dtype.name} outputs"
    elif reasons := [*scale_limits(left, output), *quantized_weight_limits(right, _column_axis(node))]:
        yield from reasons
    elif any(t.dtype == np.int16 and t.quantization and t.quantization.zero_points.any() for t in (left, right)):
        yield "int16 operands whose zero point is not 0"
    else:
        yield from rescale_limits(column_scales(node), matmul_rounding(node))


def _reference(node: Node, left: Array, right: Array, *unused: Array) -> Array:
    left, right = operands(node, left, right)
    return outputs_from(node, (left.mT if node.options.adj_x else left) @ (right.mT if node.options.adj_y else right))


def outputs_from(node: Node, sums: Array) -> Array:
    if node.output.dtype == np.float32:
        return np.asarray(sums, np.float32)
    scaled = rescale(sums.astype(np.int64), column_scales(node), matmul_rounding(node))
    return activate(wrap_int32(scaled + node.output.zero_point), "NONE", node.output)


OPERATORS = (
    Operator(
        "BATCH_MATMUL",
        2,
        _shapes,
        _limits,
        _reference,
        lambda node: node.output.volume * matmul_sizes(node)[2],
        types=REAL,
        notes="Either operand may vary. A constant one on the right runs as FULLY_CONNECTED.",
        onnx=("MatMul", "Gemm", "QLinearMatMul"),
        tflite=TfliteOptions("BatchMatMulOptions", MatmulOptions),
    ),
)
