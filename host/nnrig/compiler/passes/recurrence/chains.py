"""Joins cells that share their weights, and take one row of a sequence each, into the layer that they make up."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from nnrig.compiler.passes.recurrence.cells import Cell
from nnrig.compiler.passes.recurrence.sums import Part, Product
from nnrig.graph import Tensor, same_quantization

_INPUT_GATES = {"UNIDIRECTIONAL_SEQUENCE_LSTM": (0, 1, 2, 3), "GRU": (0, 1, 2)}
_RECURRENT_GATES = {"UNIDIRECTIONAL_SEQUENCE_LSTM": (0, 1, 2, 3), "GRU": (0, 1, 3)}
"""Which of a cell's sums have such a product."""


@dataclass(frozen=True, eq=False)
class Step:
    """A cell whose input is told apart from its hidden state."""

    cell: Cell
    row: Part
    hidden: Tensor | None
    """None if it is zero, and its products are folded away."""
    weights: Sequence[Tensor]
    recurrent: Sequence[Tensor]


def chains_of(cells: Iterable[Cell]) -> list[list[Step]]:
    """Each has two steps or more."""
    by_state: dict[Tensor, Cell] = {}
    chains: dict[Cell, list[Step]] = {}
    """By their last cells."""
    for cell in cells:
        by_state[cell.after] = cell
        previous = by_state.get(cell.before)
        if not previous or not (step := step_of(cell, _input_beside(cell, previous.output))):
            continue
        chain = chains.get(previous) or list(filter(None, [step_of(previous, step.row.tensor)]))
        if chain and step.hidden is previous.output and _follows(step, chain[-1]):
            del by_state[cell.before]  # No other cell may continue it too.
            chains.pop(previous, None)
            chains[cell] = [*chain, step]
    return list(chains.values())


def _input_beside(cell: Cell, hidden: Tensor) -> Tensor:
    sources = (product.source.tensor for product in cell.sums[0].products)
    return next((tensor for tensor in sources if tensor is not hidden), hidden)


def step_of(cell: Cell, sequence: Tensor) -> Step | None:
    ours: dict[bool, list[tuple[int, Product]]] = {True: [], False: []}
    for gate, each in enumerate(cell.sums):
        for product in each.products:
            ours[product.source.tensor is sequence].append((gate, product))
    inputs, recurrent = (
        _of_gates(ours[True], _INPUT_GATES[cell.operator]),
        _of_gates(ours[False], _RECURRENT_GATES[cell.operator]),
    )
    if not inputs or (ours[False] and not (recurrent and recurrent[0].source.is_whole)):
        return None
    hidden = recurrent[0].source.tensor if recurrent else None
    starts_at_zero = not hidden and cell.before.data is not None and not cell.before.data.any()
    if (hidden and hidden.volume != cell.output.volume) or (
        cell.operator == "GRU" and hidden is not cell.before and not starts_at_zero
    ):
        return None
    return Step(cell, inputs[0].source, hidden, [each.weights for each in inputs], [each.weights for each in recurrent])


def _of_gates(products: Sequence[tuple[int, Product]], gates: tuple[int, ...]) -> list[Product]:
    """Nothing, unless just these gates have one each, and all of the same values."""
    if tuple(gate for gate, _ in products) != gates:
        return []
    first, *others = (product.source for _, product in products)
    same = all(each.tensor is first.tensor and np.array_equal(each.positions, first.positions) for each in others)
    return [product for _, product in products] if same else []


def _follows(step: Step, previous: Step) -> bool:
    return (
        step.cell.operator == previous.cell.operator
        and step.row.follows(previous.row)
        and all(np.array_equal(a.bias, b.bias) for a, b in zip(step.cell.sums, previous.cell.sums, strict=True))
        and all(map(_same_weights, step.weights, previous.weights))
        and all(map(_same_weights, step.recurrent, previous.recurrent))
    )


def _same_weights(first: Tensor, second: Tensor) -> bool:
    return same_quantization(first, second) and np.array_equal(first.values, second.values)
