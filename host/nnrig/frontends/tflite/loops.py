"""Writes out each turn of a WHILE whose end follows from constants, as in Keras's recurrent layers."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from nnrig.errors import UnsupportedError
from nnrig.frontends.tflite.open_shapes import OpenAxes, settled_outputs
from nnrig.graph import Graph, Node, Tensor, same_quantization
from nnrig.ops.movement.joining import ConcatenationOptions

MAX_UNROLLED_OPERATORS = 30_000
_TENSORS_PER_OPERATOR = 32
"""An operator with more counts as several."""


@dataclass(frozen=True)
class Subgraph:
    """As the file has it: no size is settled, and nothing is computed."""

    graph: Graph
    open_axes: OpenAxes


@dataclass(frozen=True)
class _Rows:
    """A tensor that is not put together until a layer reads it.

    A loop collects its results by cutting a tensor in two and joining the halves around a new row, at every turn.
    """

    rows: tuple[tuple[Tensor, int], ...]
    """Each is an index along the first axis of a tensor."""


_Value = Tensor | _Rows


class Unroller:
    def __init__(self, model: str, unique: Callable[[str], str]) -> None:
        self._model, self._unique = model, unique
        self._operators = 0
        self._name = ""
        self._nodes: list[Node] = []
        self._open_axes: dict[Tensor, tuple[int, ...]] = {}

    def unroll(self, loop: Node, condition: Subgraph, body: Subgraph) -> tuple[list[Node], list[Tensor]] | None:
        """The nodes of all turns, and the values after the last. None if only a run can tell how many turns it has."""
        self._name, self._nodes = loop.name, []
        self._spend(len(body.graph.nodes))
        values: list[_Value] = list(loop.given_inputs)
        while True:
            [going] = self._run(condition, values)
            if isinstance(going, _Rows) or going.data is None:
                return None
            if not going.data.all():
                return self._nodes, [self._tensor(value) for value in values]
            values = self._run(body, values)

    def _spend(self, operators: int, tensors: int = 0) -> None:
        self._operators += operators + tensors // _TENSORS_PER_OPERATOR
        if self._operators > MAX_UNROLLED_OPERATORS:
            raise UnsupportedError(
                f"The loops of {self._model} unroll to over {MAX_UNROLLED_OPERATORS:,} operators, which is the limit. "
                "Export it for a shorter sequence, or for one step at a time with --tie-state."
            )

    def _run(self, subgraph: Subgraph, inputs: Sequence[_Value]) -> list[_Value]:
        self._spend(1, len(inputs))
        values = dict(zip(subgraph.graph.inputs, inputs, strict=True))
        for node in subgraph.graph.nodes:
            self._spend(1, len(node.inputs) + len(node.outputs))
            operands = [tensor and values.get(tensor, tensor) for tensor in node.inputs]
            if rows := _cut(node, operands, subgraph.open_axes) or _joined(node, operands):
                values[node.output] = rows
                continue
            copies = {tensor: self._copy(tensor) for tensor in node.outputs}
            self._open_axes |= {copies[each]: subgraph.open_axes[each] for each in copies if each in subgraph.open_axes}
            tensors = tuple(self._tensor(operand) if operand else None for operand in operands)
            turn = replace(node, inputs=tensors, outputs=tuple(copies.values()))
            turn = replace(turn, outputs=settled_outputs(turn, self._open_axes))
            if turn.output.data is None:
                self._nodes.append(turn)
            values.update(zip(node.outputs, turn.outputs, strict=True))
        return [values.get(tensor, tensor) for tensor in subgraph.graph.outputs]

    def _copy(self, tensor: Tensor) -> Tensor:
        return replace(tensor, name=self._unique(self._name), data=None)

    def _tensor(self, value: _Value) -> Tensor:
        if isinstance(value, Tensor):
            return value
        self._spend(1, len(value.rows))
        parts = tuple(self._row(*row) for row in value.rows)
        if not parts:
            return Tensor(self._unique(self._name), (0,), np.dtype(np.float32), data=np.zeros(0, np.float32))
        whole = replace(self._copy(parts[0]), shape=(len(parts), *parts[0].shape[1:]))
        self._nodes.append(Node("CONCATENATION", parts, (whole,), ConcatenationOptions()))
        return whole

    def _row(self, tensor: Tensor, index: int) -> Tensor:
        if tensor.shape[0] == 1:
            return tensor
        self._spend(1)
        row = replace(self._copy(tensor), shape=(1, *tensor.shape[1:]))
        bounds = np.array([(index, *(0 for _ in row.shape[1:])), row.shape], np.int32)
        begin, size = (Tensor(self._unique(self._name), each.shape, each.dtype, data=each) for each in bounds)
        self._nodes.append(Node("SLICE", (tensor, begin, size), (row,)))
        return row


def _rows_for(node: Node, value: _Value | None) -> tuple[tuple[Tensor, int], ...] | None:
    """None unless the node would take these rows as they are."""
    if isinstance(value, Tensor) and value.shape and value.shape[0] <= MAX_UNROLLED_OPERATORS:
        value = _Rows(tuple((value, index) for index in range(value.shape[0])))
    if not isinstance(value, _Rows) or (value.rows and not same_quantization(value.rows[0][0], node.output)):
        return None
    return value.rows


def _cut(node: Node, operands: Sequence[_Value | None], open_axes: OpenAxes) -> _Rows | None:
    """A SLICE of whole rows, whose count changes from turn to turn."""
    if node.operator != "SLICE" or len(operands) != 3 or 0 not in open_axes.get(node.output, ()):
        return None
    rows = _rows_for(node, operands[0])
    bounds = [each.data for each in operands[1:] if isinstance(each, Tensor) and each.data is not None]
    if not rows or [(each.dtype.kind, each.shape) for each in bounds] != [("i", (len(rows[0][0].shape),))] * 2:
        return None
    (first, *begins), (count, *sizes) = (each.tolist() for each in bounds)
    end = len(rows) if count == -1 else first + count
    whole = not any(begins) and all(size in (-1, full) for size, full in zip(sizes, rows[0][0].shape[1:], strict=True))
    return _Rows(rows[first:end]) if whole and 0 <= first <= end <= len(rows) else None


def _joined(node: Node, operands: Sequence[_Value | None]) -> _Rows | None:
    plain = node.operator == "CONCATENATION" and node.options == ConcatenationOptions()
    if not plain or not any(isinstance(each, _Rows) for each in operands):
        return None
    rows: tuple[tuple[Tensor, int], ...] = ()
    for operand in operands:
        part = _rows_for(node, operand)
        if part is None or len(rows := rows + part) > MAX_UNROLLED_OPERATORS:
            return None
    return _Rows(rows)
