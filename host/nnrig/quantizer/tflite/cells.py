"""Finds the step of an LSTM or a GRU in the body of a WHILE, as Keras's recurrent layers are converted."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from nnrig.compiler.passes.recurrence.cells import find_cell
from nnrig.compiler.passes.recurrence.chains import step_of
from nnrig.compiler.passes.recurrence.sums import Tracer
from nnrig.errors import InputError, UnsupportedError
from nnrig.frontends import parse_model
from nnrig.graph import Array
from nnrig.ops.recurrent.quantized import GRU, LSTM
from nnrig.ops.weights import real_values
from nnrig.quantizer.tflite.writer import Operator, Subgraph, Tensor, write_model

_COLLECTING = ("CONCATENATION", "EXPAND_DIMS", "RESHAPE", "SLICE")


@dataclass(frozen=True)
class LoopCell:
    operator: str
    arithmetic: Sequence[Operator]
    """The body's operators that make up the step."""
    row: Tensor
    sequence: int
    """This and the next two are positions among the values that the loop carries."""
    states: Sequence[int]
    """The hidden state, and an LSTM's cell."""
    collected: int
    """The hidden states of all steps, or of the last."""
    matrices: Sequence[Array]
    """For the row and for the hidden state. So are `biases`."""
    biases: Sequence[Array]


def floats_among(tensors: Iterable[Tensor | None]) -> list[Tensor]:
    return [each for each in tensors if each and each.dtype == "float32"]


def find_loop_cell(body: Subgraph) -> LoopCell | None:
    """Besides the step, the body may only pick a row of the sequence, collect hidden states, and count."""
    makers = {tensor: operator for operator in body.operators for tensor in operator.outputs}
    ends = [each for each in floats_among(body.outputs) if each in makers and makers[each].name in ("ADD", "MUL")]
    rows = [each for each in floats_among(makers) if makers[each].name == "GATHER"]
    if len(rows) != 1 or not ends or (sequence := makers[rows[0]].inputs[0]) not in body.inputs:
        return None
    arithmetic, carried = _needed(body.operators, ends, rows), list(map(body.outputs.index, ends))
    if not (found := _step([*rows, *(body.inputs[at] for at in carried)], arithmetic, ends)):
        return None
    operator, order, matrices, biases = found
    states, at = [carried[each] for each in order], body.inputs.index(sequence)
    others = [n for n, each in enumerate(body.inputs) if each.dtype == "float32" and n not in (at, *states)]
    if len(others) != 1 or body.outputs[at] is not sequence:
        return None
    inner = {tensor for each in arithmetic for tensor in each.outputs} | {body.inputs[n] for n in states}
    unshared = (inner | {sequence, *rows}) - {body.outputs[states[0]]}
    rest = [each for each in body.operators if not any(each is other for other in (*arithmetic, makers[rows[0]]))]
    if body.outputs[others[0]] in unshared or not all(_collects(each, unshared) for each in rest):
        return None
    return LoopCell(operator, arithmetic, rows[0], at, states, others[0], matrices, biases)


def _collects(operator: Operator, unshared: Collection[Tensor]) -> bool:
    floats = floats_among([*operator.inputs, *operator.outputs])
    return not floats or (operator.name in _COLLECTING and all(t.data is None and t not in unshared for t in floats))


def _needed(operators: Sequence[Operator], ends: Iterable[Tensor], given: Collection[Tensor]) -> list[Operator]:
    wanted, found = set[Tensor | None](ends), []
    for operator in reversed(operators):
        if not wanted.isdisjoint(operator.outputs):
            found.append(operator)
            wanted.update(each for each in operator.inputs if each not in given)
    return found[::-1]


def _step(
    inputs: Sequence[Tensor], operators: Sequence[Operator], outputs: Sequence[Tensor]
) -> tuple[str, list[int], list[Array], list[Array]] | None:
    """Its inputs are the row and the old states. Gives the operator, the states' order, the matrices and the biases."""
    try:
        graph = parse_model(write_model(inputs, operators, outputs), "step")
    except (InputError, UnsupportedError):
        return None
    tracer, (row, *before) = Tracer(graph), graph.inputs
    cell = next(filter(None, (find_cell(tracer, each) for each in graph.outputs)), None)
    if not cell or not (step := step_of(cell, row)) or not step.row.is_whole or len(row.shape) != 2:
        return None
    pairs = list(dict.fromkeys([(step.hidden or row, cell.output), (cell.before, cell.after)]))
    carried = list(zip(before, graph.outputs, strict=True))
    if set(pairs) != set(carried) or any(each.shape != (row.shape[0], cell.output.shape[-1]) for each in before):
        return None
    matrices = [np.concatenate([real_values(w, w.values) for w in side]) for side in (step.weights, step.recurrent)]
    # A GRU's fourth sum is the candidate's recurrent one.
    sums, is_gru = [each.bias for each in cell.sums], cell.operator == "GRU"
    biases = [sums[:3], [0 * sums[0], 0 * sums[1], sums[3]]] if is_gru else [sums, [0 * each for each in sums]]
    return GRU if is_gru else LSTM, list(map(carried.index, pairs)), matrices, list(map(np.concatenate, biases))
