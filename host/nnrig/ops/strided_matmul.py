"""STRIDED_MATMUL: a BATCH_MATMUL whose matrices lie anywhere in its tensors, as the heads of attention do."""

import math
from dataclasses import dataclass

import numpy as np

from nnrig.graph import Array, Node, Shape
from nnrig.ops.convolution.definition import operands
from nnrig.ops.matmul import matmul_sizes, outputs_from
from nnrig.ops.operator import Operator, no_limits


@dataclass(frozen=True)
class Walk:
    """Where the matrices lie in a tensor, counted in elements."""

    start: int
    batches: tuple[int, ...]
    """A step for each axis of batches, which is 0 where the matrices repeat."""
    row: int
    column: int

    def places(self, batches: Shape, rows: int, columns: int) -> Array:
        steps, indices = (*self.batches, self.row, self.column), np.indices((*batches, rows, columns), sparse=True)
        return np.asarray(self.start + sum(step * index for step, index in zip(steps, indices, strict=True)))


@dataclass(frozen=True)
class StridedOptions:
    batches: Shape
    rows: int
    columns: int
    depth: int
    left: Walk
    right: Walk
    output: Walk
    """It visits every element once."""

    @property
    def macs(self) -> int:
        return math.prod(self.batches) * self.rows * self.columns * self.depth


def _walk(shape: Shape, rank: int, transposed: bool = False) -> Walk:
    full = (1,) * (rank - len(shape)) + shape
    *batches, row, column = (math.prod(full[axis + 1 :]) * (size > 1) for axis, size in enumerate(full))
    return Walk(0, tuple(batches), *((column, row) if transposed else (row, column)))


def geometry_of(node: Node) -> StridedOptions:
    """Of either kind of product."""
    if isinstance(options := node.options, StridedOptions):
        return options
    shape, (left, right) = node.output.shape, node.given_inputs[:2]
    walks = _walk(left.shape, len(shape), options.adj_x), _walk(right.shape, len(shape), options.adj_y)
    return StridedOptions(shape[:-2], *matmul_sizes(node), *walks, _walk(shape, len(shape)))


def _reference(node: Node, left: Array, right: Array) -> Array:
    at: StridedOptions = node.options
    left, right = operands(node, left, right)
    left = left.ravel()[at.left.places(at.batches, at.rows, at.depth)]
    right = right.ravel()[at.right.places(at.batches, at.depth, at.columns)]
    sums = np.empty(node.output.volume)
    sums[at.output.places(at.batches, at.rows, at.columns)] = left @ right
    return outputs_from(node, sums.reshape(node.output.shape))


OPERATORS = (
    Operator(
        "STRIDED_MATMUL",
        2,
        lambda node: [node.output.shape],
        no_limits,
        _reference,
        lambda node: node.options.macs,
        notes="In no model: the compiler makes it of a BATCH_MATMUL and the slices, transposes and tiles around it.",
    ),
)
