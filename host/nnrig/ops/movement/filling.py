"""Operators that make a tensor from a shape: SHAPE, FILL, RANGE and the like. Nearly always they are folded."""

import math
from collections.abc import Iterator

import numpy as np

from nnrig.graph import Array, Node, Shape
from nnrig.ops.axes import integers
from nnrig.ops.broadcast import broadcast_shape
from nnrig.ops.movement.padding import zero_of
from nnrig.ops.operator import ANY_TYPE, Operator, no_limits, require
from nnrig.ops.views import require_one_type


def _shape_limits(node: Node) -> Iterator[str]:
    if node.output.dtype.name not in ("int32", "int64"):
        yield f"a {node.output.dtype.name} output"


def shape_values(node: Node, *unused: Array | None) -> Array:
    return np.array(node.input().shape, node.output.dtype)


def _fill_shapes(node: Node) -> list[Shape]:
    require(node.input(1).volume == 1, "it has several values to fill with")
    require_one_type(node.input(1), node.output)
    return [tuple(integers(node, 0))]


def _range_shapes(node: Node) -> list[Shape]:
    require(all(each.volume == 1 for each in node.given_inputs[:3]), "its start, limit or step is not one number")
    require_one_type(*node.given_inputs[:3], node.output)
    start, limit, step = (each.values.ravel()[0] for each in node.given_inputs[:3])
    with np.errstate(all="ignore"):
        count = (limit - start) / step if start.dtype.kind == "f" else np.float64(int(limit) - int(start)) / step
    require(0 <= count < 2**31, "its steps do not lead from its start to its limit")
    return [(math.ceil(count),)]


def _range(node: Node, start: Array, limit: Array, step: Array, *unused: Array) -> Array:
    """TFLite adds the step again and again, which rounds otherwise than multiplying it."""
    terms = np.full(node.output.shape, step.ravel()[0])
    terms[0] = start.ravel()[0]
    return np.cumsum(terms, dtype=terms.dtype)


def _joint_shape(node: Node) -> Shape:
    return broadcast_shape(*(tuple(integers(node, at)) for at in range(2)))


def _zeros_shapes(node: Node) -> list[Shape]:
    require_one_type(node.input(), node.output)
    return [node.input().shape]


OPERATORS = (
    Operator(
        "SHAPE",
        1,
        lambda node: [(len(node.input().shape),)],
        _shape_limits,
        shape_values,
        types=ANY_TYPE,
        onnx=("Shape",),
    ),
    Operator(
        "FILL",
        2,
        _fill_shapes,
        no_limits,
        lambda node, shape, value, *unused: np.full(node.output.shape, value.ravel()[0]),
        types=ANY_TYPE,
        typed_input=1,
        constant_inputs=(0,),
        onnx=("ConstantOfShape",),
    ),
    Operator(
        "RANGE",
        3,
        _range_shapes,
        no_limits,
        _range,
        types=("float32", "int32", "int64"),
        constant_inputs=(0, 1, 2),
        notes="Its start, limit and step follow from constants and shapes.",
    ),
    Operator(
        "BROADCAST_ARGS",
        2,
        lambda node: [(len(_joint_shape(node)),)],
        _shape_limits,
        lambda node, *unused: np.array(_joint_shape(node), node.output.dtype),
        types=("int32", "int64"),
        constant_inputs=(0, 1),
        notes="Its inputs follow from constants and shapes.",
    ),
    Operator(
        "ZEROS_LIKE",
        1,
        _zeros_shapes,
        no_limits,
        lambda node, *unused: np.full(node.output.shape, zero_of(node.output).values),
        types=ANY_TYPE,
    ),
)
