"""UPDATE_ND, SCATTER_ND and DYNAMIC_UPDATE_SLICE: a table, with some of its values replaced."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from nnrig.graph import Array, Node, Shape, describe_shape, same_quantization
from nnrig.ops.axes import axis_of, integers
from nnrig.ops.movement.gather import CHECKED
from nnrig.ops.movement.indices import Addressing, Indices
from nnrig.ops.operator import ANY_TYPE, Operator, require
from nnrig.ops.views import require_one_type

REDUCTIONS: dict[str, np.ufunc] = {"ADD": np.add, "MUL": np.multiply, "MAX": np.maximum, "MIN": np.minimum}


@dataclass(frozen=True)
class ScatterOptions:
    axis: int = 0
    """The first that the indices address."""
    batch_dims: int = 0
    reduction: str = ""
    """One of REDUCTIONS. With none, an update replaces its row, and of several the last one stays."""


def scatter_addressing(node: Node) -> Addressing:
    if node.operator == "SCATTER_ND":
        return Addressing.of(tuple(integers(node, 2)), node.input(0), 0, 0, False, has_depth=True)
    shape, options = node.input().shape, node.options
    return Addressing.of(shape, node.input(1), axis_of(options.axis, len(shape)), options.batch_dims, True, True)


def _shapes(node: Node) -> list[Shape]:
    is_new, picked = node.operator == "SCATTER_ND", scatter_addressing(node).picked
    updates = node.input(1 if is_new else 2)
    require(updates.shape == picked, f"its updates are {describe_shape(updates.shape)}, not {describe_shape(picked)}")
    require_one_type(updates, node.output, *([] if is_new else [node.input()]))
    return [tuple(integers(node, 2)) if is_new else node.input().shape]


def _update_limits(node: Node) -> Iterator[str]:
    yield from scatter_addressing(node).indices.limits()
    reduction = node.options.reduction
    require(not reduction or reduction in REDUCTIONS, f"its reduction is '{reduction.lower()}'")
    if not same_quantization(node.input(), node.input(2)):
        yield "updates on another scale than the table's"
    if reduction in ("ADD", "MUL") and node.output.quantization:
        yield "sums or products of quantised values"


def _scattered(node: Node, table: Array, indices: Array, updates: Array, reduction: str) -> Array:
    addressing = scatter_addressing(node)
    result, places = addressing.blocks(table.copy()), addressing.places(node, indices)
    if reduction:
        REDUCTIONS[reduction].at(result, places, addressing.blocks(updates))
    else:
        result[places] = addressing.blocks(updates)
    return result.reshape(table.shape)


def _update(node: Node, table: Array, indices: Array, updates: Array, *unused: Array) -> Array:
    return _scattered(node, table, indices, updates, node.options.reduction)


def _scatter(node: Node, indices: Array, updates: Array, *unused: Array) -> Array:
    return _scattered(node, np.zeros(node.output.shape, updates.dtype), indices, updates, "ADD")


def slice_places(node: Node) -> Indices:
    """Of the update's first corner. A constant one is moved until the update fits, as TFLite defines it."""
    table, update, corner = node.input(0), node.input(1), node.input(2)
    room = np.subtract(table.shape, update.shape)
    if corner.data is not None:
        corner = replace(corner, data=np.clip(corner.data, 0, room))
    return Indices(corner, tuple((room + 1).tolist()), from_end=False)


def _slice_shapes(node: Node) -> list[Shape]:
    table, update = node.input(0).shape, node.input(1).shape
    fits = len(table) == len(update) and all(inner <= outer for inner, outer in zip(update, table, strict=True))
    require(fits, f"an update of {describe_shape(update)} does not fit into {describe_shape(table)}")
    require(node.input(2).shape == (len(table),), "it has not one start for each axis")
    require_one_type(node.input(0), node.input(1), node.output)
    return [table]


def _update_slice(node: Node, table: Array, update: Array, corner: Array, *unused: Array) -> Array:
    places, result = slice_places(node), table.copy()
    [row] = places.rows(node, corner if places.tensor.data is None else places.tensor.data)
    starts = np.unravel_index(row, places.sizes)
    result[tuple(slice(start, start + size) for start, size in zip(starts, update.shape, strict=True))] = update
    return result


OPERATORS = (
    Operator(
        "UPDATE_ND",
        3,
        _shapes,
        _update_limits,
        _update,
        types=ANY_TYPE,
        notes=f"In place, where nothing reads the old table afterwards. {CHECKED}",
        onnx=("ScatterND", "ScatterElements", "TensorScatter-24"),
    ),
    Operator(
        "SCATTER_ND",
        3,
        _shapes,
        lambda node: scatter_addressing(node).indices.limits(),
        _scatter,
        types=("float32", "int8", "uint8", "int32", "int64", "bool"),
        typed_input=1,
        constant_inputs=(2,),
        notes=CHECKED,
    ),
    Operator(
        "DYNAMIC_UPDATE_SLICE",
        3,
        _slice_shapes,
        lambda node: slice_places(node).limits(),
        _update_slice,
        types=ANY_TYPE,
        notes=f"In place, where nothing reads the old table afterwards. {CHECKED}",
    ),
)
