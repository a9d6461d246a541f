"""One step of a QUANTIZED_GRU or a QUANTIZED_LSTM in TFLite's int16 operators, which give exactly its results.

The quantiser writes these into the body of a loop, and the compiler finds them there.
"""

from dataclasses import dataclass

from nnrig.ops.recurrent.quantized import GATE_BITS, GATES, GRU, SUM_BITS


@dataclass(frozen=True, eq=False)
class Term:
    """The result of an operator. A name among its operands stands for a tensor that the step is given."""

    operator: str
    operands: tuple["Operand", ...]
    bits: int
    """Fractional ones."""
    parts: int = 1
    """How many results the operator has."""


@dataclass(frozen=True, eq=False)
class Piece:
    """One of the results of a SPLIT."""

    whole: Term
    index: int


ONE_BITS = GATE_BITS - 1
"""Of the constant `one`."""


def _sums(operator: str) -> list[list[Piece]]:
    """Over the inputs and over the hidden state, by gate."""
    sides = (("x", "weights", "bias"), ("hidden", "recurrent", "recurrent_bias"))
    products = (Term("FULLY_CONNECTED", side, SUM_BITS) for side in sides)
    splits = (Term("SPLIT", ("axis", each), SUM_BITS, GATES[operator]) for each in products)
    return [[Piece(each, gate) for gate in range(each.parts)] for each in splits]


def _opened(first: "Operand", second: "Operand", curve: str = "LOGISTIC") -> Term:
    return Term(curve, (Term("ADD", (first, second), SUM_BITS),), GATE_BITS)


def _carried(keep: Term, old: str, admit: Term, candidate: Term, bits: int) -> Term:
    return Term("ADD", (Term("MUL", (keep, old), bits), Term("MUL", (admit, candidate), bits)), bits)


def spelt_step(operator: str, hidden_bits: int, carried_bits: int) -> list[Term]:
    """The new hidden state, and an LSTM's new cell."""
    x, h = _sums(operator)
    if operator == GRU:
        keep, reset = _opened(x[0], h[0]), _opened(x[1], h[1])
        candidate = _opened(x[2], Term("MUL", (reset, h[2]), SUM_BITS), "TANH")
        return [_carried(keep, "hidden", Term("SUB", ("one", keep), GATE_BITS), candidate, carried_bits)]
    admit, keep, release = (_opened(x[gate], h[gate]) for gate in (0, 1, 3))
    cell = _carried(keep, "cell", admit, _opened(x[2], h[2], "TANH"), carried_bits)
    return [Term("MUL", (release, Term("TANH", (cell,), GATE_BITS)), hidden_bits), cell]


Operand = Term | Piece | str
