"""Says what a layer computes from the values of a tensor, and from the mean and the variance of their groups.

Each result is a sum of terms with constant factors, so the order in which a framework spells a formula does not matter.
"""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from itertools import product
from typing import NamedTuple

import numpy as np

from nnrig.graph import Array, Node, Shape, Tensor
from nnrig.ops.locality import RESHAPES

MOVES = (*RESHAPES, "TRANSPOSE")
AVERAGES = ("MEAN", "AVERAGE_POOL_2D")
_MAX_DEGREE = 2
_POWERS = {"SQUARE": 2, "SQRT": 0.5, "RSQRT": -0.5, "RECIPROCAL": -1}


class Term(NamedTuple):
    """The powers in a product. The gain is 1 / sqrt(variance + epsilon)."""

    value: int = 0
    mean: int = 0
    variance: int = 0
    gain: int = 0


ONE, VALUE, MEAN, VARIANCE = Term(), Term(value=1), Term(mean=1), Term(variance=1)
_MEANS = {0: [ONE], 1: [MEAN], 2: [VARIANCE, Term(mean=2)]}
"""The mean of each power of the values."""


class UnknownError(Exception):
    """The layer computes something else."""


@dataclass(frozen=True)
class Formula:
    terms: dict[Term, Array] = field(default_factory=dict)
    """Their factors broadcast to the tensor's shape. No terms is zero."""
    groups: Array | None = None
    """For each element, the number of the group that it speaks of. None for a constant."""
    places: Array | None = None
    """For each element, where its value lies in the original tensor. None if only statistics went into it."""
    epsilon: float | None = None

    def number(self, term: Term) -> float:
        """The factor of a term, which must be the same for all elements."""
        factor = self.terms.get(term, np.zeros(()))
        _require(factor.min() == factor.max())
        return float(factor.min())


_MINUS_ONE = Formula({ONE: np.array(-1.0)})


def averaged_axes(node: Node) -> tuple[int, ...] | None:
    """Those of a float layer that takes a mean. Keras's ONNX exporter writes some as a pool over a whole image."""
    if node.operator not in AVERAGES or node.output.dtype != np.float32:
        return None
    shape, options = node.input().shape, node.options
    if node.operator == "MEAN":
        return tuple(sorted({int(axis) % len(shape) for axis in node.input(1).values.flat})) if shape else None
    return (1, 2) if (options.filter, options.padding, options.activation) == (shape[1:3], "VALID", "NONE") else None


def mover(node: Node) -> Callable[[Array], Array]:
    """What one of the MOVES does to an array that broadcasts to its input."""

    def move(array: Array) -> Array:
        whole = np.broadcast_to(array, node.input().shape)
        if node.operator == "TRANSPOSE":
            return whole.transpose(node.input(1).values.ravel())
        return whole.reshape(node.output.shape)

    return move


def evaluate(node: Node, known: Mapping[Tensor, Formula]) -> Formula:
    """Before the layer's own activation. Raises UnknownError."""
    operator = node.operator
    _require([each.dtype for each in node.outputs] == [np.float32])
    if operator in _BINARY:
        operands = (_operand(node.input(at), known) for at in (0, 1))
        return _BINARY[operator](*(_spread(each, node.output.shape) for each in operands))
    _require(node.optional_input(0) in known)
    first = known[node.input()]
    if operator in MOVES:
        return _moved(first, mover(node))
    if (axes := averaged_axes(node)) is not None:
        return _mean(first, axes, node.output.shape)
    if operator in _POWERS:
        return _power(first, _POWERS[operator])
    if operator == "NEG":
        return _times(first, _MINUS_ONE)
    _require(operator == "RELU")
    return rectified(first)


def rectified(formula: Formula) -> Formula:
    """Only a variance is known not to be negative."""
    _require(set(formula.terms) == {VARIANCE} and formula.number(VARIANCE) > 0)
    return formula


def _require(condition: object) -> None:
    if not condition:
        raise UnknownError


def _operand(tensor: Tensor, known: Mapping[Tensor, Formula]) -> Formula:
    if tensor in known:
        return known[tensor]
    _require(tensor.data is not None)
    return _sum_of([(ONE, tensor.values.astype(np.float64))], Formula())


def _sum_of(terms: Iterable[tuple[Term, Array]], like: Formula) -> Formula:
    total: dict[Term, Array] = {}
    for term, factor in terms:
        total[term] = np.asarray(total.get(term, 0) + factor)
        _require(sum(map(abs, term)) <= _MAX_DEGREE and np.isfinite(total[term].astype(np.float32)).all())
    return replace(like, terms={term: factor for term, factor in total.items() if factor.any()})


def _moved(formula: Formula, move: Callable[[Array], Array]) -> Formula:
    terms = {term: factor.reshape(()) if factor.size == 1 else move(factor) for term, factor in formula.terms.items()}
    groups, places = (None if each is None else move(each) for each in (formula.groups, formula.places))
    return Formula(terms, groups, places, formula.epsilon)


def _spread(formula: Formula, shape: Shape) -> Formula:
    """Statistics may be repeated; values may not."""
    if formula.groups is None:
        return formula
    groups = np.broadcast_to(formula.groups, shape)
    _require(formula.places is None or formula.places.size == groups.size)
    return replace(formula, groups=groups, places=None if formula.places is None else formula.places.reshape(shape))


def _common(a: Formula, b: Formula) -> Formula:
    """Two operands must speak of the same groups, values and gain."""
    shared = {}
    for name in ("groups", "places", "epsilon"):
        ours, theirs = getattr(a, name), getattr(b, name)
        _require(ours is None or theirs is None or np.array_equal(ours, theirs))
        shared[name] = theirs if ours is None else ours
    return Formula(**shared)


def _plus(a: Formula, b: Formula) -> Formula:
    return _sum_of([*a.terms.items(), *b.terms.items()], _common(a, b))


def _minus(a: Formula, b: Formula) -> Formula:
    return _plus(a, _times(b, _MINUS_ONE))


def _times(a: Formula, b: Formula) -> Formula:
    pairs = product(a.terms.items(), b.terms.items())
    return _sum_of(((Term(*np.add(s, t).tolist()), f * g) for (s, f), (t, g) in pairs), _common(a, b))


def _power(base: Formula, exponent: float) -> Formula:
    if exponent == 2:
        return _times(base, base)
    if exponent == -1:
        _require(len(base.terms) == 1)
        [(term, factor)] = base.terms.items()
        _require(term == Term(gain=term.gain))
        return _sum_of([(Term(gain=-term.gain), 1 / factor)], base)
    weight, offset = base.number(VARIANCE), base.number(ONE)
    _require(abs(exponent) == 0.5 and set(base.terms) <= {VARIANCE, ONE} and weight > 0 and offset >= 0)
    root = Term(gain=int(-2 * exponent)), np.asarray(weight**exponent)
    return _sum_of([root], replace(base, epsilon=offset / weight))


def _raised(base: Formula, exponent: Formula) -> Formula:
    _require(exponent.groups is None)
    return _power(base, exponent.number(ONE))


def _maximum(a: Formula, b: Formula) -> Formula:
    _require(not (a.terms and b.terms))
    return rectified(_plus(a, b))


def _mean(formula: Formula, axes: tuple[int, ...], shape: Shape) -> Formula:
    """Each result must be over the whole of one group."""
    if formula.groups is None or formula.places is None:
        raise UnknownError
    groups = formula.groups.min(axes, keepdims=True)
    _require((formula.groups == groups).all() and groups.size == groups.max() + 1)
    terms = (
        (Term(*np.add(term._replace(value=0), mean).tolist()), np.asarray(formula.number(term)))
        for term in formula.terms
        for mean in _MEANS[term.value]
    )
    return _sum_of(terms, Formula(groups=groups.reshape(shape), epsilon=formula.epsilon))


_BINARY: dict[str, Callable[[Formula, Formula], Formula]] = {
    "ADD": _plus,
    "SUB": _minus,
    "MUL": _times,
    "DIV": lambda a, b: _times(a, _power(b, -1)),
    "POW": _raised,
    "MAXIMUM": _maximum,
    "SQUARED_DIFFERENCE": lambda a, b: _power(_minus(a, b), 2),
}
ARITHMETIC = frozenset({*_BINARY, *_POWERS, "NEG"})
