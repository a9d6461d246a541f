"""Operators that take parts of a tensor: SLICE, STRIDED_SLICE, REVERSE_V2, SPLIT, SPLIT_V and UNPACK."""

import itertools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from types import EllipsisType
from typing import Any

import numpy as np

from nnrig.graph import Array, Node, Origin, Shape, Tensor
from nnrig.ops.axes import axis_of, integers
from nnrig.ops.operator import ANY_TYPE, MalformedError, Operator, TfliteOptions, no_limits, require
from nnrig.ops.views import View, part, require_one_type


@dataclass(frozen=True)
class StridedSliceOptions:
    """Bit i of a mask belongs to entry i of the inputs `begin`, `end` and `strides`."""

    begin_mask: int = 0
    end_mask: int = 0
    ellipsis_mask: int = 0
    new_axis_mask: int = 0
    shrink_axis_mask: int = 0
    offset: bool = False
    """`end` counts from `begin`."""


@dataclass(frozen=True)
class UnpackOptions:
    axis: int = 0


def view_operator(
    name: str, inputs: int, views: Callable[[Node], list[View]], source: int = 0, **declared: Any
) -> Operator:
    """An operator whose outputs are the `views` of input number `source`. Its other inputs are constants."""

    def shapes(node: Node) -> list[Shape]:
        require_one_type(node.input(source), *node.outputs)
        return [view(np.empty(node.input(source).shape, bool)).shape for view in views(node)]

    def reference(node: Node, *operands: Array) -> tuple[Array, ...]:
        return tuple(view(operands[source]).copy() for view in views(node))

    constants = tuple(index for index in range(inputs) if index != source)
    declared |= {"types": ANY_TYPE, "typed_input": source, "constant_inputs": constants}
    return Operator(name, inputs, shapes, no_limits, reference, **declared)


def _indexed(*index: slice | int | EllipsisType | None) -> View:
    # With an ellipsis, even a single element comes as a view.
    complete = index if ... in index else (*index, ...)

    def view(values: Array) -> Array:
        try:
            return values[complete]
        except IndexError as error:
            raise MalformedError(f"its indices do not suit its input ({error})") from None

    return view


def _slice(node: Node) -> list[View]:
    shape = node.input().shape
    spans = []
    for begin, size, whole in zip(integers(node, 1, len(shape)), integers(node, 2, len(shape)), shape, strict=True):
        end = whole if size == -1 else begin + size
        require(0 <= begin <= end <= whole, f"it takes {begin} to {end} of {whole} elements")
        spans.append(slice(begin, end))
    return [_indexed(*spans)]


def _strided_slice(node: Node) -> list[View]:
    options: StridedSliceOptions = node.options or StridedSliceOptions()
    count = node.input(1).volume
    require(count <= 32, f"it has {count:,} indices")
    index: list[slice | int | EllipsisType | None] = []
    for at, (begin, end, stride) in enumerate(zip(*(integers(node, i, count) for i in (1, 2, 3)), strict=True)):
        require(stride, "a stride is 0")
        start = None if options.begin_mask >> at & 1 else begin
        stop = None if options.end_mask >> at & 1 else end + (start or 0) * options.offset
        if options.ellipsis_mask >> at & 1:
            index.append(...)
        elif options.new_axis_mask >> at & 1:
            index.append(None)
        elif options.shrink_axis_mask >> at & 1:
            index.append(start or 0)
        else:
            index.append(slice(start, stop, stride))
    return [_indexed(*index)]


def _reverse(node: Node) -> list[View]:
    rank = len(node.input().shape)
    axes = {axis_of(axis, rank) for axis in integers(node, 1)}
    return [_indexed(*(slice(None, None, -1 if axis in axes else 1) for axis in range(rank)))]


def _parts(axis: int, sizes: list[int], whole: int) -> list[View]:
    require(sum(sizes) == whole and min(sizes) >= 0, f"its parts do not add up to {whole}")
    return [part(axis, slice(*span)) for span in itertools.pairwise([0, *itertools.accumulate(sizes)])]


def _split(node: Node) -> list[View]:
    shape, count = node.input(1).shape, len(node.outputs)
    axis = axis_of(integers(node, 0, 1)[0], len(shape))
    return _parts(axis, [shape[axis] // count] * count, shape[axis])


def _split_by_sizes(node: Node) -> list[View]:
    shape, sizes = node.input().shape, integers(node, 1, len(node.outputs))
    axis = axis_of(integers(node, 2, 1)[0], len(shape))
    rest = shape[axis] - sum(sizes) - 1
    return _parts(axis, [rest if size == -1 else size for size in sizes], shape[axis])


def _unpack(node: Node) -> list[View]:
    shape = node.input().shape
    axis = axis_of(node.options.axis, len(shape))
    require(shape[axis] == len(node.outputs), f"it has {len(node.outputs)} outputs for {shape[axis]} parts")
    return [_indexed(*[slice(None)] * axis, index) for index in range(shape[axis])]


def picked_ranges(node: Node) -> tuple[range, ...]:
    """Of a SLICE or STRIDED_SLICE; of another layer, none."""
    is_slice = node.operator in ("SLICE", "STRIDED_SLICE")
    return ranges_of(VIEWS[node.operator](node)[0], node.input().shape) if is_slice else ()


def ranges_of(view: View, shape: Shape) -> tuple[range, ...]:
    """The positions that one of the `VIEWS` takes along each axis; none if it reverses any."""
    ranges = []
    for grid in np.indices(shape, sparse=True):
        picked = view(np.broadcast_to(grid, shape))
        positions = picked[tuple(slice(None) if stride else 0 for stride in picked.strides)].ravel().tolist()
        ranges.append(range(positions[0], positions[-1] + 1, positions[1] - positions[0] if positions[1:] else 1))
    return tuple(ranges) if all(each.step > 0 for each in ranges) else ()


def sliced(source: Tensor, ranges: Sequence[range], output: Tensor, origin: Origin | None = None) -> Node:
    """The layer that takes these positions along each axis."""
    bounds = np.array([(each.start, each[-1] + 1, each.step) for each in ranges], np.int32).T
    constants = (
        Tensor(f"{output.name}/{name}", values.shape, values.dtype, data=values)
        for name, values in zip(("begin", "end", "strides"), bounds, strict=True)
    )
    return Node("STRIDED_SLICE", (source, *constants), (output,), StridedSliceOptions(), origin)


VIEWS = {
    "SLICE": _slice,
    "STRIDED_SLICE": _strided_slice,
    "REVERSE_V2": _reverse,
    "SPLIT": _split,
    "SPLIT_V": _split_by_sizes,
    "UNPACK": _unpack,
}
OPERATORS = (
    view_operator("SLICE", 3, _slice),
    view_operator(
        "STRIDED_SLICE",
        4,
        _strided_slice,
        onnx=("Slice",),
        tflite=TfliteOptions("StridedSliceOptions", StridedSliceOptions),
    ),
    view_operator("REVERSE_V2", 2, _reverse),
    view_operator("SPLIT", 2, _split, source=1),
    view_operator("SPLIT_V", 3, _split_by_sizes, onnx=("Split",)),
    view_operator("UNPACK", 1, _unpack, tflite=TfliteOptions("UnpackOptions", UnpackOptions)),
)
