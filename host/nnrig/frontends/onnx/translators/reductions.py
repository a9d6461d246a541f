"""Reductions over axes, ArgMax, ArgMin and TopK."""

import math
from functools import partial

import numpy as np

from nnrig.frontends.onnx.builder import Builder, Operand, element_type
from nnrig.frontends.onnx.layer import Layer
from nnrig.frontends.onnx.translators.operands import Translators, axes_of, axis_of, integers, listed
from nnrig.graph import Tensor
from nnrig.ops.axes import resized
from nnrig.ops.operator import require
from nnrig.ops.reduction import ArgOptions, ReduceOptions
from nnrig.ops.sums import CumsumOptions

_REDUCTIONS = {
    "ReduceL1": ("ABS", "SUM", ""),
    "ReduceL2": ("SQUARE", "SUM", "SQRT"),
    "ReduceLogSum": ("", "SUM", "LOG"),
    "ReduceMax": ("", "REDUCE_MAX", ""),
    "ReduceMean": ("", "MEAN", ""),
    "ReduceMin": ("", "REDUCE_MIN", ""),
    "ReduceProd": ("", "REDUCE_PROD", ""),
    "ReduceSum": ("", "SUM", ""),
    "ReduceSumSquare": ("SQUARE", "SUM", ""),
}
"""What each does to the elements, with them, and to the result."""
_ON_BOOL = {"REDUCE_MAX": "REDUCE_ANY", "REDUCE_MIN": "REDUCE_ALL"}


def _axes(layer: Layer, x: Tensor, which: Operand) -> list[int]:
    axes = axes_of(listed(layer, "axes", which), x)
    return axes if axes or layer.integer("noop_with_empty_axes", 0) else list(range(len(x.shape)))


def reduced(b: Builder, operator: str, x: Tensor, axes: list[int], keep_dims: bool = True) -> Tensor:
    if not axes:
        return x
    if operator not in _ON_BOOL:
        return b.compute(operator, x, b.indices(axes), options=ReduceOptions(keep_dims))
    operator = _ON_BOOL[operator] if x.dtype == np.bool else operator
    return b.move(operator, x, b.indices(axes), options=ReduceOptions(keep_dims))


def _reduce(b: Builder, layer: Layer, x: Tensor, which: Operand = None) -> Tensor:
    before, operator, after = _REDUCTIONS[layer.operator]
    x = b.compute(before, x) if before else x
    y = reduced(b, operator, x, _axes(layer, x, which), bool(layer.integer("keepdims", 1)))
    return b.compute(after, y) if after else y


def _log_sum_exp(b: Builder, layer: Layer, x: Tensor, which: Operand = None) -> Tensor:
    axes = _axes(layer, x, which)
    largest = reduced(b, "REDUCE_MAX", x, axes)
    total = reduced(b, "SUM", b.compute("EXP", b.compute("SUB", x, largest)), axes)
    y = b.compute("ADD", b.compute("LOG", total), largest)
    return y if layer.integer("keepdims", 1) else b.reshape(y, np.delete(x.shape, axes).tolist())


def _arg(operator: str, b: Builder, layer: Layer, x: Tensor) -> Tensor:
    axis, options = axis_of(layer.integer("axis", 0), x), ArgOptions(bool(layer.integer("select_last_index", 0)))
    y = b.convert(operator, element_type(np.int64), x, b.indices(axis), options=options)
    return b.reshape(y, (*y.shape[:axis], 1, *y.shape[axis:])) if layer.integer("keepdims", 1) else y


def _hardmax(b: Builder, layer: Layer, x: Tensor) -> Tensor:
    """Older opsets take all the axes from this one on as a row."""
    axis = axis_of(layer.integer("axis", -1 if layer.opset >= 13 else 1), x)
    rows = x if layer.opset >= 13 else b.reshape(x, (*x.shape[:axis], math.prod(x.shape[axis:])))
    best = b.convert("ARG_MAX", element_type(np.int32), rows, b.indices(axis), options=ArgOptions())
    b.storage.reserve(rows.shape[axis : axis + 1], best.dtype)
    places = b.constant(np.arange(rows.shape[axis]).reshape(-1, *[1] * (len(best.shape) - axis)), np.int32)
    is_best = b.convert("EQUAL", element_type(bool), b.reshape(best, resized(rows.shape, axis, 1)), places)
    return b.reshape(b.convert("CAST", element_type(x.dtype), is_best), x.shape)


def _top_k(b: Builder, layer: Layer, x: Tensor, count: Operand = None) -> list[Tensor]:
    """The results are always sorted, which `sorted=0` allows too."""
    axis, counts = axis_of(layer.integer("axis", -1), x), integers(count, "k") if count else [layer.integer("k")]
    require(len(counts) == 1, f"it has {len(counts)} values for k")

    def best_largest(values: Tensor) -> Tensor:
        """Its own inverse. Integers are complemented, since the least one has no negative."""
        if layer.integer("largest", 1):
            return values
        if values.dtype.kind == "f":
            return b.compute("NEG", values)
        return b.compute("SUB", b.constant(~np.zeros((), values.dtype)), values)

    rows = b.move_axis(best_largest(x), axis, -1)
    values, indices = b.emit("TOPK_V2", (rows, b.indices(counts[0])), None, (rows, element_type(np.int32)))
    indices = b.convert("CAST", element_type(np.int64), b.move_axis(indices, -1, axis))
    return [best_largest(b.move_axis(values, -1, axis)), indices]


def _cumsum(b: Builder, layer: Layer, x: Tensor, axis: Tensor) -> Tensor:
    options = CumsumOptions(bool(layer.integer("exclusive", 0)), bool(layer.integer("reverse", 0)))
    return b.compute("CUMSUM", x, b.indices(integers(axis, "an axis")), options=options)


TRANSLATORS: Translators = {
    **dict.fromkeys(_REDUCTIONS, _reduce),
    "ArgMax": partial(_arg, "ARG_MAX"),
    "ArgMin": partial(_arg, "ARG_MIN"),
    "CumSum": _cumsum,
    "Hardmax": _hardmax,
    "ReduceLogSumExp": _log_sum_exp,
    "TopK": _top_k,
}
