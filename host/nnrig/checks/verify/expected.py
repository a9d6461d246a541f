"""What each layer must give, on the values that the other side really had.

The reference goes on from each value that it has found right. Rounding therefore does not add up from layer to layer,
and a float that lies on the edge of a comparison or a quantisation step is on the same side of it for both.
"""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from nnrig.checks.rounding.bounds import RECURRENT, WEIGHTED, Arithmetic, Operands
from nnrig.checks.rounding.noise import TRIALS, Noise
from nnrig.checks.rounding.ranges import Range, first_holding, widening
from nnrig.graph import Array, Graph, Node, Tensor
from nnrig.ops import reference
from nnrig.targets import LayerTrace

_DEEPEST_BYPASS = 3
"""From the variance of a normalisation back to its input."""


@dataclass(frozen=True)
class Expected:
    values: Array
    allowed: Range


class Reference:
    """Call it on each sample in turn: it carries the state.

    With `isolate` it goes on from wrong values too. `reads` has the names that each tensor's step on the target reads.
    """

    def __init__(
        self,
        graph: Graph,
        arithmetic: Arithmetic | None = None,
        isolate: bool = False,
        reads: Mapping[str, Collection[str]] | None = None,
    ) -> None:
        self._graph, self._isolate = graph, isolate
        self._noise = Noise(graph, arithmetic or Arithmetic())
        self._bypassed = _bypassed(graph, reads) if reads else set()
        if graph.slide:  # A run shows only some frames of a layer. The others bring the rounding of earlier runs.
            self._bypassed = {tensor.name for tensor in graph.flowing}
        self.memory: reference.Memory = {}

    def __call__(self, inputs: Sequence[Array], seen: Sequence[LayerTrace]) -> dict[str, Expected]:
        """For each tensor that was seen, by name."""
        traces = defaultdict(list)
        for trace in seen:
            traces[trace.tensor.name].append(trace)
        trials, expected = _Trials(self._noise, traces.keys() - self._bypassed), {}

        def settled(tensor: Tensor, ours: Array) -> Array:
            if not (own := traces.get(tensor.name)):
                return ours
            allowed = first_holding(trials.ranges(tensor, ours), lambda found: all(_held(found, x).all() for x in own))
            expected[tensor.name] = Expected(ours, allowed)
            # A tensor may be seen in two layouts, or band by band.
            for trace in reversed(own):
                ours = _adopted(ours, trace, True if self._isolate else _held(allowed, trace))
            return ours

        def run(node: Node, operands: Operands) -> tuple[Array, ...]:
            trials.note(node, operands)
            return tuple(map(settled, node.outputs, map(np.asarray, reference.run_node(node, operands))))

        for _ in reference.trace(self._graph, inputs, self.memory, run=run):
            pass
        return expected


class _Trials:
    """Of one sample. They start from the nearest `known` tensors, so they span only layers that were fused."""

    def __init__(self, noise: Noise, known: Collection[str]) -> None:
        self._noise, self._known = noise, known
        self._makers: dict[Tensor, Node] = {}
        self._operands: dict[Node, Operands] = {}
        self._order: dict[Node, int] = {}
        self._moved: set[Tensor] = set()
        self._values: list[dict[Tensor, Array]] = [{} for _ in range(TRIALS)]

    def note(self, node: Node, operands: Operands) -> None:
        self._makers |= dict.fromkeys(node.outputs, node)
        self._operands[node], self._order[node] = operands, len(self._order)
        if self._moved_inputs(node) or not self._noise.is_silent(node, moved_inputs=False):
            self._moved.update(tensor for tensor in node.outputs if tensor.name not in self._known)

    def ranges(self, tensor: Tensor, centre: Array) -> Iterator[Range]:
        node = self._makers[tensor]
        count = TRIALS if self._moved_inputs(node) or self._noise.hides_sums(node) else 0
        trials = (self._value(tensor, trial) for trial in range(count))
        return widening(centre, lambda: self._noise.bound(node, self._operands[node], centre), trials)

    def _moved_inputs(self, node: Node) -> list[Tensor]:
        return [tensor for tensor in node.given_inputs if tensor in self._moved]

    def _value(self, tensor: Tensor, trial: int) -> Array:
        values, needed, waiting = self._values[trial], set(), [tensor]
        while waiting:
            if (each := waiting.pop()) not in values and (node := self._makers[each]) not in needed:
                needed.add(node)
                waiting += self._moved_inputs(node)
        for node in sorted(needed, key=self._order.__getitem__):
            moved = self._moved_inputs(node)
            pairs = zip(node.inputs, self._operands[node], strict=True)
            operands = [values[source] if source and source in moved else exact for source, exact in pairs]
            values.update(zip(node.outputs, self._noise.run(node, operands, trial, 0, bool(moved)), strict=True))
        return np.asarray(values[tensor])


def _bypassed(graph: Graph, reads: Mapping[str, Collection[str]]) -> set[str]:
    """Tensors that exist on the target, but that some step works out again for itself, as a normalisation its mean."""
    makers = {tensor: node for node in graph.nodes for tensor in node.outputs}
    found: set[str] = set()
    for tensor, last in makers.items():
        if tensor.name not in reads:
            continue
        waiting, visited = [(each, 0) for each in last.given_inputs], set()
        while waiting:
            each, depth = waiting.pop()
            node = makers.get(each)
            if not node or each in visited or each.name in reads[tensor.name]:
                continue
            visited.add(each)
            if each.name in reads:
                if each.dtype.kind != "f" or depth == _DEEPEST_BYPASS or node.operator in (*WEIGHTED, *RECURRENT):
                    continue
                found.add(each.name)
                depth += 1
            waiting += [(source, depth) for source in node.given_inputs]
    return found


def _held(allowed: Range, trace: LayerTrace) -> Array:
    return allowed.viewed(trace.tensor.view).holds(trace.values)


def _adopted(ours: Array, trace: LayerTrace, where: Array | bool) -> Array:
    """With the trace's values in those places."""
    view = trace.tensor.view
    if not view:
        return np.where(where, trace.values, ours)
    shown = view(ours)
    taken = (shown != trace.values) & where
    if not taken.any():
        return ours
    numbers, settled = np.arange(ours.size).reshape(ours.shape), np.array(ours)
    if ours.dtype.kind == "f":
        settled.flat[view(numbers)[taken]] = trace.values[taken]
        return settled
    # A view of integers may also shift them and change their type, so ask it for one bit of their places at a time.
    blank, bits = view(np.zeros_like(ours)), range(ours.size.bit_length())
    places = np.sum([(view((numbers >> bit & 1).astype(ours.dtype)) != blank)[taken] << bit for bit in bits], axis=0)
    settled.flat[places] = settled.flat[places] + (trace.values[taken].astype(np.int64) - shown[taken])
    return settled
