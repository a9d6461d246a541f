"""Sequences whose lengths and positions are known when the model is read. Only their tensors reach the device."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import accumulate

import numpy as np

from nnrig.frontends.onnx.builder import Builder, Operand
from nnrig.frontends.onnx.layer import Layer, ObstacleError
from nnrig.frontends.onnx.translators.movement import concatenate, sliced
from nnrig.frontends.onnx.translators.operands import Translators, axis_of, integers
from nnrig.graph import Tensor
from nnrig.ops.operator import require

MAX_LENGTH = 4096


@dataclass(frozen=True, eq=False)
class TensorSequence(Tensor):
    """Passes for a constant, since no layer computes the list itself."""

    items: tuple[Tensor, ...] = ()


def _check_length(length: int) -> None:
    if length > MAX_LENGTH:
        raise ObstacleError(f"with a sequence of over {MAX_LENGTH:,} tensors")


def _sequence(items: Iterable[Tensor]) -> TensorSequence:
    listed = tuple(items)
    _check_length(len(listed))
    require(not any(isinstance(each, TensorSequence) for each in listed), "it puts a sequence in a sequence")
    return TensorSequence("", (), np.dtype(object), data=np.empty((), object), items=listed)


def _items(sequence: Tensor) -> list[Tensor]:
    require(isinstance(sequence, TensorSequence), "its input is no sequence")
    assert isinstance(sequence, TensorSequence)
    return list(sequence.items)


def _position(position: Operand, count: int, last: int) -> int:
    """`last` is the highest that is allowed, and the default."""
    found = integers(position, "a position") if position else [last]
    require(len(found) == 1 and -count <= found[0] <= last, f"its position lies outside its {count} tensors")
    return found[0]


def _split(b: Builder, layer: Layer, x: Tensor, given: Operand = None) -> Tensor:
    axis = axis_of(layer.integer("axis", 0), x)
    extent, sizes = x.shape[axis], integers(given, "sizes") if given else [1]
    if not (given and given.shape):
        require(sizes[0] > 0, "its parts are empty")
        _check_length(extent // sizes[0])
        sizes = [min(sizes[0], extent - start) for start in range(0, extent, sizes[0])]
    require(min(sizes, default=0) >= 0 and sum(sizes) == extent, f"its parts do not make up {extent} cells")
    _check_length(len(sizes))
    parts = (sliced(b, x, {axis: range(end - size, end)}) for size, end in zip(sizes, accumulate(sizes), strict=True))
    if given or layer.integer("keepdims", 1):
        return _sequence(parts)
    return _sequence(b.reshape(part, (*x.shape[:axis], *x.shape[axis + 1 :])) for part in parts)


def _at(b: Builder, layer: Layer, sequence: Tensor, position: Tensor) -> Tensor:
    items = _items(sequence)
    return items[_position(position, len(items), len(items) - 1)]


def _insert(b: Builder, layer: Layer, sequence: Tensor, item: Tensor, position: Operand = None) -> Tensor:
    items = _items(sequence)
    items.insert(_position(position, len(items), len(items)), item)
    return _sequence(items)


def _erase(b: Builder, layer: Layer, sequence: Tensor, position: Operand = None) -> Tensor:
    items = _items(sequence)
    del items[_position(position, len(items), len(items) - 1)]
    return _sequence(items)


def _concat(b: Builder, layer: Layer, sequence: Tensor) -> Tensor:
    items, stacks = [each for each in _items(sequence) if each.volume], bool(layer.integer("new_axis", 0))
    if not items:
        raise ObstacleError("that gives an empty tensor")
    axis = axis_of(layer.integer("axis"), items[0], added=stacks)
    return concatenate(b, [b.reshape(x, (*x.shape[:axis], *[1] * stacks, *x.shape[axis:])) for x in items], axis)


TRANSLATORS: Translators = {
    "ConcatFromSequence": _concat,
    "SequenceAt": _at,
    "SequenceConstruct": lambda b, layer, *items: _sequence(items),
    "SequenceEmpty": lambda b, layer: _sequence(()),
    "SequenceErase": _erase,
    "SequenceInsert": _insert,
    "SequenceLength": lambda b, layer, sequence: b.constant(len(_items(sequence)), np.int64),
    "SplitToSequence": _split,
}
