"""Turns the steps of an LSTM or a GRU that `ops/recurrent/spelling.py` spells out in int16 back into one layer."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from nnrig.compiler.passes.recurrence.sums import Part, Tracer
from nnrig.compiler.passes.recurrence.writing import STEPS, span_of, with_sequences
from nnrig.graph import Graph, Node, Tensor, same_quantization
from nnrig.ops.convolution.definition import rounding_of
from nnrig.ops.recurrent.quantized import GATES, QuantizedRecurrenceOptions, bits_of, lifted_scale
from nnrig.ops.recurrent.spelling import ONE_BITS, Operand, Piece, spelt_step
from nnrig.ops.registry import input_obstacles, obstacles_of

_CONSTANTS = ("weights", "recurrent", "bias", "recurrent_bias")


@dataclass(frozen=True, eq=False)
class _Step:
    operator: str
    constants: Sequence[Tensor]
    row: Part
    before: Sequence[Tensor]
    after: Sequence[Tensor]
    output: Tensor
    """The hidden state, on the scale of the sequence."""


def roll_integer_recurrences(graph: Graph, kept: frozenset[str]) -> Graph:
    """Leaves the arithmetic, for `remove_dead_nodes` to judge. The first step's must not have been folded."""
    if not any(node.operator == "TANH" and node.output.dtype == np.int16 for node in graph.nodes):
        return graph
    tracer, chains = Tracer(graph), dict[Tensor, list[_Step]]()
    for step in _steps(graph, tracer):
        goes_on = step.before[0] in chains and _follows(step, chains[step.before[0]][-1])
        chains[step.after[0]] = [*(chains.pop(step.before[0]) if goes_on else ()), step]
    writers: dict[Tensor, list[Node]] = {}
    sequences: dict[tuple[Tensor, ...], Tensor] = {}
    for chain in chains.values():
        *reading, layer = _layer(chain)
        if not chain[0].row.is_span or input_obstacles(layer) or obstacles_of(layer):
            continue
        outputs = tuple(step.output for step in chain)
        sequences[outputs] = layer.output
        writers |= {each: span_of(layer.output, at * each.volume, each) for at, each in enumerate(outputs)}
        for tensor, state in zip(chain[-1].after, layer.outputs[1:], strict=True):
            writers[tensor] = [Node("RESHAPE", (state,), (tensor,))]
        # Of all that is replaced, this comes first.
        writers[outputs[0] if len(chain) > 1 else chain[0].after[-1]][:0] = [*reading, layer]
    return with_sequences(graph, tracer, writers, sequences)


def _steps(graph: Graph, tracer: Tracer) -> Iterator[_Step]:
    """A step ends in a QUANTIZE of its hidden state."""
    makers = {tensor: node for node in graph.nodes for tensor in node.outputs}
    for node in graph.nodes:
        if node.operator != "QUANTIZE" or (hidden := node.input()).dtype != np.int16 or hidden not in makers:
            continue
        squashed = makers.get(makers[hidden].inputs[-1] or hidden)
        cell = squashed.input() if squashed and squashed.operator == "TANH" else hidden
        for operator in GATES if cell.quantization and cell.scale > 0 < hidden.scale else ():
            terms, found = spelt_step(operator, bits_of(hidden), bits_of(cell)), dict[Operand, Tensor]()
            if _matches(terms[0], hidden, makers, found) and _has_plain_operands(found):
                before = [found[name] for name in ("hidden", "cell") if name in found]
                row = tracer.part(_unlifted(found["x"], makers))
                yield _Step(
                    operator, [found[n] for n in _CONSTANTS], row, before, [found[t] for t in terms], node.output
                )


def _is_fixed(tensor: Tensor, bits: int) -> bool:
    return (
        tensor.dtype == np.int16 and bool(tensor.quantization) and (tensor.scale, tensor.zero_point) == (2.0**-bits, 0)
    )


def _matches(wanted: Operand, tensor: Tensor, makers: Mapping[Tensor, Node], found: dict[Operand, Tensor]) -> bool:
    """Notes in `found` what each operand is."""
    if wanted in found or isinstance(wanted, str):
        return found.setdefault(wanted, tensor) is tensor
    term, index = (wanted.whole, wanted.index) if isinstance(wanted, Piece) else (wanted, 0)
    node, found[wanted] = makers.get(tensor), tensor
    return bool(
        node
        and (node.operator, len(node.outputs), len(node.given_inputs))
        == (term.operator, term.parts, len(term.operands))
        and node.outputs[index] is tensor
        and _is_fixed(tensor, term.bits)
        and getattr(node.options, "activation", "NONE") == "NONE"
        and (node.operator != "FULLY_CONNECTED" or rounding_of(node) == "LONG")
        and all(_matches(*pair, makers, found) for pair in zip(term.operands, node.given_inputs, strict=True))
    )


def _has_plain_operands(found: Mapping[Operand, Tensor]) -> bool:
    """Nothing is broadcast but the constant 1, and the sums are split into gates."""
    x, hidden, axis, one = found["x"], found["hidden"], found["axis"], found.get("one")
    shapes = {each.shape for name, each in found.items() if isinstance(name, Piece) or name == "cell"}
    return (
        shapes == {hidden.shape}
        and len(hidden.shape) == len(x.shape) == 2
        and len(found["weights"].shape) == len(found["recurrent"].shape) == 2
        and (x.shape[0], x.shape[1], hidden.shape[1]) == (hidden.shape[0], *(found[n].shape[1] for n in _CONSTANTS[:2]))
        and all(len(found[name].shape) == 1 for name in _CONSTANTS[2:])
        and axis.values.item() in (1, -1)
        and (not one or (not one.shape and _is_fixed(one, ONE_BITS) and one.data == 2**ONE_BITS))
    )


def _unlifted(x: Tensor, makers: Mapping[Tensor, Node]) -> Tensor:
    """The layer takes int8 as it is."""
    source = node.input() if (node := makers.get(x)) and node.operator == "QUANTIZE" else x
    return source if source.dtype == np.int8 and x.scale == lifted_scale(source.dtype, source.scale) else x


def _follows(step: _Step, previous: _Step) -> bool:
    return (
        (step.constants, step.before) == (previous.constants, previous.after)
        and same_quantization(step.output, previous.output)
        and step.row.follows(previous.row)
    )


def _layer(chain: Sequence[_Step]) -> list[Node]:
    """The last node is the recurrent one."""
    first, last = chain[0], chain[-1]

    def computed(role: str, like: Tensor, *shape: int) -> Tensor:
        return Tensor(f"{last.output.name}/{role}", shape, like.dtype, like.quantization)

    rows = computed("rows", first.row.tensor, len(chain), *first.row.positions.shape)
    states = (computed(role, each, *each.shape) for role, each in zip(("hidden", "cell"), last.after, strict=False))
    outputs = (computed(STEPS, last.output, len(chain), *last.output.shape), *states)
    layer = Node(first.operator, (rows, *first.constants, *first.before), outputs, QuantizedRecurrenceOptions(True))
    return [*span_of(first.row.tensor, int(first.row.positions.flat[0]), rows), layer]
