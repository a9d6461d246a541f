"""Finds the single steps of an LSTM or a GRU that are spelt out in arithmetic."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from nnrig.compiler.passes.recurrence.sums import Sum, Tracer
from nnrig.graph import Tensor


@dataclass(frozen=True, eq=False)
class Cell:
    operator: str
    sums: tuple[Sum, ...]
    """An LSTM's input, forget, candidate and output gates.

    A GRU's update and reset gates, then the candidate's two halves: the plain one, and the one that is reset.
    """
    before: Tensor
    after: Tensor
    """What it carries past the gates: an LSTM's cell state, a GRU's hidden state."""
    output: Tensor


def find_cell(tracer: Tracer, output: Tensor) -> Cell | None:
    """The step whose hidden state is `output`."""
    for operator, matches in (("UNIDIRECTIONAL_SEQUENCE_LSTM", _lstm), ("GRU", _gru)):
        for terms, before, after in matches(tracer, output):
            sums = _sums(tracer, terms, output)
            if sums and before.volume == after.volume == output.volume:
                return Cell(operator, sums, tracer.whole(before), tracer.whole(after), output)
    return None


_Match = tuple[Sequence[Tensor], Tensor, Tensor]
"""The tensors that are to be sums, and the carried state before and after."""


def _sums(tracer: Tracer, terms: Sequence[Tensor], output: Tensor) -> tuple[Sum, ...]:
    sums = tuple(filter(None, (tracer.sum(term, output) for term in terms)))
    return sums if len(sums) == len(terms) else ()


def _gated(tracer: Tracer, tensor: Tensor) -> Iterator[tuple[Tensor, Tensor]]:
    """As sigmoid(first) * second."""
    for gate, value in tracer.operands(tensor, "MUL"):
        if gate.shape == value.shape:
            yield from ((argument, value) for (argument,) in tracer.operands(gate, "LOGISTIC"))


def _addends(tracer: Tracer, tensor: Tensor) -> Iterator[tuple[Tensor, ...]]:
    return (pair for pair in tracer.operands(tensor, "ADD") if pair[0].shape == pair[1].shape)


def _lstm(tracer: Tracer, output: Tensor) -> Iterator[_Match]:
    """after = sigmoid(forget) * before + sigmoid(admit) * tanh(candidate); output = sigmoid(show) * tanh(after)"""
    return (
        ((admit, forget, candidate, show), before, after)
        for show, squashed in _gated(tracer, output)
        for (after,) in tracer.operands(squashed, "TANH")
        for kept, added in _addends(tracer, after)
        for forget, before in _gated(tracer, kept)
        for admit, new in _gated(tracer, added)
        for (candidate,) in tracer.operands(new, "TANH")
    )


def _gru(tracer: Tracer, output: Tensor) -> Iterator[_Match]:
    """output = sigmoid(update) * before + (1 - sigmoid(update)) * tanh(plain + sigmoid(reset) * recalled)"""
    return (
        ((update, reset, plain, recalled), before, output)
        for kept, added in _addends(tracer, output)
        for update, before in _gated(tracer, kept)
        for rest, new in tracer.operands(added, "MUL")
        for one, gate in tracer.operands(rest, "SUB")
        if one.data is not None and (one.data == 1).all() and rest.shape == new.shape == gate.shape
        if (update,) in tracer.operands(gate, "LOGISTIC")
        for (candidate,) in tracer.operands(new, "TANH")
        for plain, remembered in _addends(tracer, candidate)
        for reset, recalled in _gated(tracer, remembered)
    )
