"""Makes one layer of a float normalisation that a framework spelt out in means and arithmetic.

That saves time and RAM, and it removes tensors that hold nothing but rounding, on which no two runtimes agree: Keras
corrects a variance by the mean of the centred values, which is zero. Where the rest of the formula has to stay, that
mean becomes a constant.
"""

import heapq
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np

from nnrig.compiler.passes.constants import fold_constants
from nnrig.compiler.passes.normalization import algebra
from nnrig.compiler.passes.normalization.algebra import AVERAGES, MOVES, ONE, VALUE, Formula, Term, UnknownError
from nnrig.compiler.passes.rewriting import pinned_tensors, readers_of, substituted
from nnrig.graph import Array, Graph, Node, Tensor
from nnrig.ops.normalization import LayerNormOptions
from nnrig.ops.registry import OPERATORS

_SCALED_VALUE, _SCALED_MEAN = Term(value=1, gain=1), Term(mean=1, gain=1)


def fuse_normalizations(graph: Graph, kept: frozenset[str]) -> Graph:
    readers, pinned = readers_of(graph), pinned_tensors(graph, kept)
    order = {node: at for at, node in enumerate(graph.nodes)}
    moves = {node.output: node for node in graph.nodes if node.operator in MOVES}
    fused: dict[Node, Node] = {}
    zeros: dict[Tensor, Tensor] = {}
    for mean in graph.nodes:
        if (axes := algebra.averaged_axes(mean)) is None or not _reaches_arithmetic(mean.output, readers):
            continue
        known = _grouped_values(mean, axes, moves)
        for node, formula in _formulas(known, readers, order):
            if node.operator in AVERAGES and not formula.terms and pinned.isdisjoint(_decided_by(node, readers)):
                zeros[node.output] = replace(node.output, data=np.zeros(node.output.shape, np.float32))
            elif pinned.isdisjoint(node.given_inputs) and (layer := _as_one_layer(node, formula, known)):
                fused[node] = layer
    if not fused and not zeros:
        return graph
    nodes = (fused.get(node, node) for node in graph.nodes if zeros.keys().isdisjoint(node.outputs))
    return fold_constants(replace(graph, nodes=substituted(nodes, zeros)), kept)


def _reaches_arithmetic(tensor: Tensor, readers: Mapping[Tensor, Sequence[Node]]) -> bool:
    """Spares most pools the search, which needs arrays of their input's size."""
    waiting = list(readers.get(tensor, ()))
    while waiting:
        node = waiting.pop()
        if node.operator in algebra.ARITHMETIC:
            return True
        if node.operator in MOVES:
            waiting += readers.get(node.output, ())
    return False


def _decided_by(node: Node, readers: Mapping[Tensor, Sequence[Node]]) -> set[Tensor]:
    """The tensors that would be constants if its output were one."""
    decided, waiting = {node.output}, [node.output]
    while waiting:
        for reader in readers.get(waiting.pop(), ()):
            if all(each in decided or each.data is not None for each in reader.given_inputs):
                waiting += set(reader.outputs) - decided
                decided.update(reader.outputs)
    return decided


def _grouped_values(mean: Node, axes: tuple[int, ...], moves: Mapping[Tensor, Node]) -> dict[Tensor, Formula]:
    """The tensor that `mean` averages, as it was before any reshape or transpose."""
    source, chain = mean.input(), []
    while source in moves and moves[source].input().dtype == source.dtype:
        chain.append(moves[source])
        source = moves[source].input()
    places = moved = np.arange(source.volume, dtype=np.int32).reshape(source.shape)
    for node in reversed(chain):
        moved = algebra.mover(node)(moved)
    statistics = [1 if axis in axes else size for axis, size in enumerate(moved.shape)]
    groups = np.empty_like(places)
    groups.reshape(-1)[moved] = np.arange(mean.output.volume).reshape(statistics)
    return {source: Formula({VALUE: np.ones(())}, groups, places)}


def _formulas(
    known: dict[Tensor, Formula], readers: Mapping[Tensor, Sequence[Node]], order: Mapping[Node, int]
) -> Iterator[tuple[Node, Formula]]:
    """The layers that follow from the `known` tensors alone, to which they are added, up to a normalised one."""
    waiting = {order[node]: node for tensor in known for node in readers.get(tensor, ())}
    queue = sorted(waiting)
    while queue:
        node = waiting[heapq.heappop(queue)]
        with suppress(UnknownError), np.errstate(all="ignore"):
            formula = algebra.evaluate(node, known)
            if not _is_normalised(formula):
                known[node.output] = _activated(node, formula)
                for reader in readers.get(node.output, ()):
                    if order[reader] not in waiting:
                        waiting[order[reader]] = reader
                        heapq.heappush(queue, order[reader])
            yield node, formula


def _activation(node: Node) -> str:
    return getattr(node.options, "activation", "NONE")


def _activated(node: Node, formula: Formula) -> Formula:
    if _activation(node) not in ("NONE", "RELU"):
        raise UnknownError
    return algebra.rectified(formula) if _activation(node) == "RELU" else formula


def _is_normalised(formula: Formula) -> bool:
    terms = formula.terms
    return (
        set(terms) - {ONE} == {_SCALED_VALUE, _SCALED_MEAN} and not (terms[_SCALED_VALUE] + terms[_SCALED_MEAN]).any()
    )


def _as_one_layer(node: Node, formula: Formula, known: Mapping[Tensor, Formula]) -> Node | None:
    groups, output = formula.groups, node.output
    if not _is_normalised(formula) or groups is None or formula.places is None or formula.epsilon is None:
        return None
    alike = (tensor for tensor, each in known.items() if _holds_values(each, formula.places))
    source, statistics = next(alike, None), _least(groups)
    if not source or not output.shape or statistics.size != groups.max() + 1:
        return None

    def operand(term: Term, role: str, idle: float) -> Tensor | None:
        values = _least(formula.terms.get(term, np.array(idle))).astype(np.float32)
        return (
            Tensor(f"{output.name}/{role}", values.shape, values.dtype, data=values) if (values != idle).any() else None
        )

    axes = tuple(axis for axis, size in enumerate(statistics.shape) if size == 1)
    inputs = (source, operand(_SCALED_VALUE, "scale", 1), operand(ONE, "bias", 0))
    options = LayerNormOptions(epsilon=formula.epsilon, activation=_activation(node), rounded_mean=True)
    layer = replace(node, operator="LAYER_NORMALIZATION", inputs=inputs, options=options.over(axes, groups.ndim))
    return None if any(OPERATORS[layer.operator].limits(layer)) else layer


def _holds_values(formula: Formula, places: Array) -> bool:
    unchanged = set(formula.terms) == {VALUE} and bool((formula.terms[VALUE] == 1).all())
    return unchanged and formula.places is not None and np.array_equal(formula.places, places)


def _least(array: Array) -> Array:
    """The smallest array of this rank that broadcasts to this one."""
    for axis in range(array.ndim):
        first = array.take([0], axis)
        array = first if (array == first).all() else array
    return array
