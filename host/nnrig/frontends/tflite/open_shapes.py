"""Settles the sizes that a converter left open, and the arithmetic on shapes that it wrote for their sake.

The file gives every open size as 1, also where a batch of 1 leads to another number, as after SPACE_TO_BATCH_ND.
"""

import math
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace

import numpy as np

from nnrig.graph import Node, Shape, Tensor
from nnrig.ops.axes import axis_of, integers
from nnrig.ops.operator import MalformedError, require
from nnrig.ops.reference import run_node
from nnrig.ops.registry import OPERATORS, input_obstacles, obstacles_of

OpenAxes = Mapping[Tensor, tuple[int, ...]]
_LARGEST_SHAPE_TENSOR = 64
_ON_SCALARS = ("CAST", "ADD", "SUB", "MUL", "DIV", "NEG")


def settled_outputs(node: Node, open_axes: OpenAxes) -> tuple[Tensor, ...]:
    """With their true shapes; as constants, if they are shape arithmetic. An unsound node is left for the check."""
    try:
        if any(tensor in open_axes for tensor in node.outputs) and not input_obstacles(node):
            shapes = _true_shapes(node, open_axes)
            require(len(shapes) == len(node.outputs), "it has too few or too many outputs")
            outputs = zip(node.outputs, shapes, strict=True)
            node = replace(
                node, outputs=tuple(replace(t, shape=shape) if t in open_axes else t for t, shape in outputs)
            )
        if _is_shape_arithmetic(node) and not input_obstacles(node) and not obstacles_of(node):
            results = run_node(node, [tensor.data if tensor else None for tensor in node.inputs])
            return tuple(replace(t, data=np.asarray(data)) for t, data in zip(node.outputs, results, strict=True))
    except MalformedError:
        pass
    return node.outputs


def float_scalars(node: Node) -> dict[Tensor, Tensor]:
    """The node's output as a constant, if it is one float that follows from constants. A RANGE may need it so."""
    is_known = all(tensor.data is not None and tensor.volume == 1 for tensor in node.given_inputs)
    with suppress(MalformedError), np.errstate(all="ignore"):
        is_scalar = not node.output.shape and node.output.dtype == np.float32 and node.operator in _ON_SCALARS
        if is_known and is_scalar and not input_obstacles(node) and not obstacles_of(node):
            [value] = run_node(node, [tensor.data if tensor else None for tensor in node.inputs])
            return {node.output: replace(node.output, data=np.asarray(value))}
    return {}


def _is_shape_arithmetic(node: Node) -> bool:
    def is_small(tensor: Tensor) -> bool:
        return tensor.dtype.name in ("int32", "int64", "bool") and 0 < tensor.volume <= _LARGEST_SHAPE_TENSOR

    known = node.operator == "SHAPE" or all(tensor.data is not None for tensor in node.given_inputs)
    return known and "VARIABLE" not in node.operator and all(map(is_small, node.outputs))


def _true_shapes(node: Node, open_axes: OpenAxes) -> list[Shape]:
    """The shape rules of these operators trust the declared shape."""
    shape, declared, asked = node.input().shape, node.output.shape, node.optional_input(1)
    if node.operator in ("RESHAPE", "BROADCAST_TO") and asked and asked.data is not None:
        return [_completed(tuple(integers(node, 1)), node.input().volume)]
    if node.operator == "EXPAND_DIMS" and asked and asked.data is not None:
        axis = axis_of(integers(node, 1, 1)[0], len(shape) + 1)
        return [(*shape[:axis], 1, *shape[axis:])]
    if node.operator in ("RESHAPE", "SQUEEZE", "EXPAND_DIMS"):
        # The open axes stay in their order, or become one.
        axes, sizes = open_axes[node.output], [shape[axis] for axis in open_axes.get(node.input(), ())]
        moved = dict(zip(axes, sizes if len(sizes) == len(axes) > 1 else [-1], strict=False))
        return [_completed(tuple(moved.get(axis, size) for axis, size in enumerate(declared)), node.input().volume)]
    if node.operator == "FULLY_CONNECTED" and len(declared) == len(shape) > 2:
        return [(*shape[:-1], declared[-1])]
    return list(OPERATORS[node.operator].shapes(node))


def _completed(shape: Shape, volume: int) -> Shape:
    require(shape.count(-1) <= 1 and all(size > 0 or size == -1 for size in shape), "it asks for no sound shape")
    return tuple(volume // -math.prod(shape) if size == -1 else size for size in shape)
