"""Splits a model's outputs into the parts that are judged apart, such as a detector's boxes and its scores."""

import math
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from nnrig.graph import Array, Graph, Node, Tensor
from nnrig.ops.reference import run_node
from nnrig.quantizer.statistics import Spread
from nnrig.wording import layer_label, listed

_MOVING = {"CONCATENATION", "EXPAND_DIMS", "GATHER", "PACK", "RESHAPE", "SLICE", "SPLIT", "SPLIT_V", "SQUEEZE"}
_MOVING |= {"STRIDED_SLICE", "TILE", "TRANSPOSE", "UNPACK"}
_RANKING = ("ARG_MAX", "ARG_MIN", "DETECTION_POSTPROCESS", "NMS", "TOPK_V2")
_PROBABILITIES = ("LOGISTIC", "SOFTMAX")
_LEAST_PROBABILITY = 2**-9
"""Errors in smaller ones count as shares of this, so that a class which never occurs is not ruined by being 0."""
_NEAR_TIES = 1 / 16
"""The share of samples in which a sound softmax may be far off, since two of its classes nearly tie."""
_MOST_SIZE_PER_SPREAD = 2.5
"""Values that lie close together far from 0 are judged by how much they vary."""
_FEWEST_VARYING = 8
_GAP, _WIDEST_GROUP, _SMALL = 2, 16, 8
"""Ratios of sizes: between groups, within one that has another below it, and from the largest to one that is judged."""
_CHANCE = 0.02


@dataclass(frozen=True, eq=False)
class Part:
    tensor: str
    name: str
    expected: Array
    """The whole tensor, with the samples along a first axis."""
    chosen: Array
    size: float
    """What its error is a share of."""
    spared: int
    """So many of the worst samples do not count."""

    def error(self, found: Mapping[str, Array]) -> float:
        with np.errstate(all="ignore"):
            squares = np.square(found[self.tensor].astype(np.float64) - self.expected)
        sums = np.where(self.chosen, squares, 0).reshape(len(squares), -1).sum(axis=1)
        total = np.sort(sums)[: len(sums) - self.spared].sum()
        return math.sqrt(total / self.chosen.sum()) / self.size if np.isfinite(sums).all() else math.inf


def judged_tensors(graph: Graph) -> list[Tensor]:
    """The float outputs. For a class index, a sorted list or a yes or no, the scores that it is taken from."""
    makers = {tensor: node for node in graph.nodes for tensor in node.outputs}
    ranked: set[Tensor] = set()
    for node in graph.nodes:
        if node.operator in _RANKING or not ranked.isdisjoint(node.inputs):
            ranked.update(node.outputs)
    reached, judged = set(graph.outputs), []
    for tensor in filter(reached.__contains__, reversed(makers)):
        if tensor.dtype.kind == "f" and tensor not in ranked:
            judged.append(tensor)
        else:
            reached.update(makers[tensor].given_inputs)
    return judged[::-1]


def parts_of(graph: Graph, tensor: Tensor, values: Array) -> Iterator[Part]:
    """`values` are the float model's, for all samples. The first part is the whole tensor."""
    whole, is_finite = f"'{layer_label(tensor.name)}'", np.isfinite(values)

    def part(name: str, where: Array, size: float | None = None, spared: int = 0) -> Iterator[Part]:
        chosen = is_finite & where
        if size := (_size(values[chosen]) if size is None else size):
            yield Part(tensor.name, name, values, chosen, size, spared)

    sources, numbers = _sources(graph, tensor)
    likely = [at for at, node in sources.values() if node and node.operator in _PROBABILITIES]
    is_likely = np.isin(numbers, likely)
    if not is_likely.all():
        yield from part(whole, np.ones(tensor.shape, bool))
    if is_likely.any():
        name = whole if is_likely.all() else f"the probabilities in {whole}"
        size = max(_rms(values[is_finite & is_likely]), _LEAST_PROBABILITY)
        has_ties = all(node and node.operator == "SOFTMAX" for at, node in sources.values() if at in likely)
        yield from part(name, is_likely, size, math.ceil((len(values) - 1) * _NEAR_TIES) if has_ties else 0)
    for source, (at, _) in sources.items():
        if at not in likely and not (numbers == at).all():
            yield from part(f"what {whole} takes from '{layer_label(source.name)}'", numbers == at)
    spread = Spread()
    spread.add(values, may_be_masked=True)
    if spread.unmasked_low > spread.low:
        yield from part(f"the values of {whole} that are not masked", values >= spread.unmasked_low)
    for axis in range(len(tensor.shape)):
        for indices in _small_groups(values, is_finite & ~is_likely, axis + 1):
            where = np.isin(np.indices(tensor.shape, sparse=True)[axis], indices) & ~is_likely
            name = f"{'index' if len(indices) == 1 else 'indices'} {listed(indices)} of axis {axis} of {whole}"
            yield from part(name, where, _rms(values[is_finite & where]))


def _rms(values: Array) -> float:
    return math.sqrt(np.square(values, dtype=np.float64).mean()) if values.size else 0


def _size(values: Array) -> float:
    spread = float(values.std(dtype=np.float64)) if values.size >= _FEWEST_VARYING else 0
    is_constant = spread <= 2**-16 * _rms(values)
    return _rms(values) if is_constant else min(_rms(values), _MOST_SIZE_PER_SPREAD * spread)


def _sources(graph: Graph, tensor: Tensor) -> tuple[dict[Tensor, tuple[int, Node | None]], Array]:
    """The tensors that were only moved to make this one, each with a number and its maker; and each value's number."""
    makers = {each: node for node in graph.nodes for each in node.outputs}
    needed, moves = {tensor}, []
    for node in reversed(graph.nodes):
        has_fixed_places = all(each.data is not None or each.dtype.kind == "f" for each in node.given_inputs)
        if node.operator in _MOVING and has_fixed_places and not needed.isdisjoint(node.outputs):
            moves.append(node)
            needed.update(each for each in node.given_inputs if each.dtype.kind == "f")
    moved: Collection[Tensor] = {each for node in moves for each in node.outputs}
    leaves = sorted((each for each in needed if each not in moved), key=lambda each: each.name)
    numbers = {each: np.full(each.shape, at, each.dtype) for at, each in enumerate(leaves)}
    for node in reversed(moves):
        operands = [numbers.get(each, each.data) if each else None for each in node.inputs]
        numbers.update(zip(node.outputs, run_node(node, operands), strict=True))
    return {each: (at, makers.get(each)) for at, each in enumerate(leaves)}, numbers[tensor]


def _small_groups(values: Array, chosen: Array, axis: int) -> Iterator[Sequence[int]]:
    """The indices along an axis whose values are of a far smaller kind than the rest, such as another unit's.

    A logit may lie near 0 by chance, a feature may be rare, and many features may tail off. None makes a group.
    """
    rows = np.ma.masked_array(values.astype(np.float64), ~chosen).swapaxes(0, axis).reshape(values.shape[axis], -1)
    sizes, spreads = np.sqrt(np.square(rows).mean(axis=1).filled(0)), rows.std(axis=1).filled(0)
    is_common = 2 * np.count_nonzero(rows.filled(0), axis=1) > rows.count(axis=1)
    order = [at for at in np.argsort(-sizes).tolist() if is_common[at]]
    groups = [order[:1]]
    for at in order[1:]:
        top, last = sizes[groups[-1][0]], sizes[groups[-1][-1]]
        if last >= _GAP * sizes[at] and top <= _WIDEST_GROUP * last:
            groups.append([])
        groups[-1].append(at)
    for number, group in enumerate(groups[1:], 1):
        above, ratio = [at for each in groups[:number] for at in each], sizes[group[0]] / sizes[order[0]]
        varies_less = _SMALL * np.median(spreads[group]) < spreads[above].mean()
        is_unlikely = ratio * len(order) <= _CHANCE * len(group)
        is_tail = _WIDEST_GROUP * len(group) < len(order) and sizes[order[0]] > _SMALL * sizes[above[-1]]
        if ratio <= 1 / _SMALL and (varies_less or is_unlikely) and not is_tail:
            yield sorted(group)
