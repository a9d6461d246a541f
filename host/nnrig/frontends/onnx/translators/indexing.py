"""Gathers and scatters by coordinates or by element, and the update of a KV cache."""

import math

import numpy as np

from nnrig.frontends.onnx.builder import Builder, Operand
from nnrig.frontends.onnx.layer import Layer, ObstacleError
from nnrig.frontends.onnx.translators.movement import sliced
from nnrig.frontends.onnx.translators.operands import Translators, axis_of
from nnrig.graph import Tensor
from nnrig.ops.elementwise.arithmetic import ArithmeticOptions
from nnrig.ops.movement.gather import GatherOptions
from nnrig.ops.movement.scatter import ScatterOptions
from nnrig.ops.operator import require


def _gather_nd(b: Builder, layer: Layer, x: Tensor, indices: Tensor) -> Tensor:
    shared = layer.integer("batch_dims", 0)
    return b.move("GATHER_ND", x, indices, options=GatherOptions(shared, shared))


def _reached(b: Builder, x: Tensor, indices: Tensor, axis: int) -> Tensor:
    """The part of a table that element-wise indices can reach, for they may be shorter on the other axes."""
    require(len(x.shape) == len(indices.shape), "its indices have not as many axes as its table")
    others = {at: range(size) for at, size in enumerate(indices.shape) if at != axis}
    require(all(len(span) <= x.shape[at] for at, span in others.items()), "its indices are longer than its table")
    return sliced(b, x, others)


def _gather_elements(b: Builder, layer: Layer, x: Tensor, indices: Tensor) -> Tensor:
    axis, last = axis_of(layer.integer("axis", 0), x), len(x.shape) - 1
    table, picks = (b.move_axis(each, axis, -1) for each in (_reached(b, x, indices, axis), indices))
    return b.move_axis(b.move("GATHER", table, picks, options=GatherOptions(last, last)), -1, axis)


def _updated(b: Builder, layer: Layer, x: Tensor, indices: Tensor, updates: Tensor, axis: int, shared: int) -> Tensor:
    if not updates.volume:
        return x
    if b.target:
        x, updates = b.requantize(x, b.target), b.requantize(updates, b.target)
    elif x.quantization and x.dtype != updates.dtype:
        raise ObstacleError("with float and integer inputs")
    reduction = layer.text("reduction", "none").upper().removesuffix("NONE")
    if reduction == "MEAN":
        raise ObstacleError("with a reduction to the mean", "Add the updates up, and divide by their count.")
    return b.move("UPDATE_ND", x, indices, updates, options=ScatterOptions(axis, shared, reduction))


def _scatter_nd(b: Builder, layer: Layer, x: Tensor, indices: Tensor, updates: Tensor) -> Tensor:
    return _updated(b, layer, x, indices, updates, 0, 0)


def _scatter_elements(b: Builder, layer: Layer, x: Tensor, indices: Tensor, updates: Tensor) -> Tensor:
    axis = axis_of(layer.integer("axis", 0), x)
    require(indices.shape == updates.shape, "its indices and its updates differ in shape")
    x = b.requantize(x, b.target) if b.target else x
    table, picks, values = (b.move_axis(each, axis, -1) for each in (_reached(b, x, indices, axis), indices, updates))
    lines, count = math.prod(picks.shape[:-1]), picks.shape[-1]
    rows, values = b.reshape(table, (lines, table.shape[-1])), b.reshape(values, (lines, count))
    rows = _updated(b, layer, rows, b.reshape(picks, (lines, count, 1)), values, 1, 1)
    y = b.move_axis(b.reshape(rows, table.shape), -1, axis)
    return y if y.shape == x.shape else b.move("DYNAMIC_UPDATE_SLICE", x, y, b.indices([0] * len(x.shape)))


def _tensor_scatter(b: Builder, layer: Layer, cache: Tensor, update: Tensor, starts: Operand = None) -> Tensor:
    axis, mode = axis_of(layer.integer("axis", -2), cache), layer.text("mode", "linear")
    require(axis and len(update.shape) == len(cache.shape), "its axis is the batch's, or its update has other axes")
    require(mode in ("linear", "circular"), f"its mode is '{mode}'")
    batches, count = cache.shape[0], update.shape[axis]
    places = b.reshape(starts or b.constant(np.zeros(batches, np.int64)), (batches, 1, 1))

    def with_constant(operator: str, values: object) -> Tensor:
        return b.move(operator, places, b.constant(values, places.dtype), options=ArithmeticOptions())

    places = with_constant("ADD", np.arange(count)[:, None]) if count != 1 else places
    places = with_constant("FLOOR_MOD", cache.shape[axis]) if mode == "circular" else places
    return _updated(b, layer, cache, places, update, axis, 1)


SCATTERS: Translators = {
    "ScatterElements": _scatter_elements,
    "ScatterND": _scatter_nd,
    "TensorScatter": _tensor_scatter,
}
TRANSLATORS: Translators = {"GatherElements": _gather_elements, "GatherND": _gather_nd, **SCATTERS}
