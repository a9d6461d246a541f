"""Turns the unrolled steps of a float LSTM or GRU back into one layer. Keras exports them as loops of arithmetic."""

from collections.abc import Sequence

import numpy as np

from nnrig.compiler.passes.recurrence.cells import find_cell
from nnrig.compiler.passes.recurrence.chains import Step, chains_of
from nnrig.compiler.passes.recurrence.sums import Tracer
from nnrig.compiler.passes.recurrence.writing import STEPS, constant_of, span_of, with_sequences
from nnrig.graph import Graph, Node, Shape, Tensor
from nnrig.ops.recurrent import GruOptions, LstmOptions, lstm_inputs
from nnrig.ops.weights import weight_rows

_FLOAT = np.dtype(np.float32)


def roll_recurrences(graph: Graph, kept: frozenset[str]) -> Graph:
    """Leaves the arithmetic, for `remove_dead_nodes` to judge."""
    if not {"LOGISTIC", "TANH"} <= {node.operator for node in graph.nodes}:
        return graph
    tracer = Tracer(graph)
    ends = (node.output for node in graph.nodes if node.operator in ("ADD", "MUL") and node.output.dtype == _FLOAT)
    writers: dict[Tensor, list[Node]] = {}
    sequences: dict[tuple[Tensor, ...], Tensor] = {}
    for chain in chains_of(filter(None, (find_cell(tracer, tensor) for tensor in ends))):
        nodes, outputs = _layer(chain), tuple(step.cell.output for step in chain)
        sequence, *states = nodes[-1].outputs
        sequences[outputs] = sequence
        for at, tensor in enumerate(outputs[:-1]):
            writers[tensor] = span_of(sequence, at * tensor.volume, tensor)
        writers[outputs[0]][:0] = nodes
        for tensor, state in zip((outputs[-1], chain[-1].cell.after), states, strict=False):
            writers[tensor] = [Node("RESHAPE", (state,), (tensor,))]
    return with_sequences(graph, tracer, writers, sequences)


def _layer(chain: Sequence[Step]) -> list[Node]:
    """The last node is the recurrent one."""
    first, last = chain[0], chain[-1]
    name, (batch, depth), units = last.cell.output.name, first.row.positions.shape, last.cell.output.shape[-1]

    def computed(role: str, shape: Shape) -> Tensor:
        return Tensor(f"{name}/{role}", shape, _FLOAT)

    def state(role: str, before: Tensor | None) -> Tensor:
        return computed(role, before.shape if before else (batch, units))

    biases = [constant_of(name, each.bias.astype(_FLOAT)) for each in last.cell.sums]
    rows, sequence = computed("rows", (len(chain), batch, depth)), computed(STEPS, (len(chain), batch, units))
    outputs = (sequence, state("hidden", first.hidden))
    if last.cell.operator == "GRU":
        zeros = np.zeros(2 * units, _FLOAT)
        bias = constant_of(name, np.concatenate([*(each.values for each in biases[:3]), zeros, biases[3].values]))
        inputs = (rows, weight_rows(last.weights), weight_rows(last.recurrent), bias, first.hidden)
        layer = Node("GRU", inputs, outputs, GruOptions(time_major=True, linear_before_reset=True))
    else:
        operands = lstm_inputs(rows, last.weights, last.recurrent, biases, first.hidden, first.cell.before)
        layer = Node(
            last.cell.operator, operands, (*outputs, state("cell", first.cell.before)), LstmOptions(time_major=True)
        )
    return [*span_of(first.row.tensor, int(first.row.positions.flat[0]), rows), layer]
