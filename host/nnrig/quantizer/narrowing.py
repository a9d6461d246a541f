"""Gives 4-bit weights to as much of a working model as its outputs allow, and leaves the rest at 8 bits."""

import math
from bisect import bisect_left
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cache

from nnrig.device import Progress
from nnrig.graph import Graph
from nnrig.quantizer.accuracy import Scoring
from nnrig.quantizer.four_bits import Rounded
from nnrig.quantizer.judging import Judge
from nnrig.quantizer.network import Layer, Plan
from nnrig.quantizer.planning import Planner
from nnrig.quantizer.repair import Outcome
from nnrig.quantizer.report import Accuracy
from nnrig.quantizer.widening import Goals, meets

_ACCURACY_PER_ERROR = 0.05
"""With an error of 20% allowed, a classifier may lose one point."""
_MOST_FAST_FACTOR = {"int8": 0.99, "int16": 0.49}
"""From a sum of products to the output. Beyond it, a layer runs on a slower kernel."""


@dataclass(frozen=True)
class Narrowing:
    planner: Planner
    judge: Judge
    """On samples that the rounding has not seen."""
    scoring: Scoring | None
    progress: Progress

    def run(self, graph: Graph, start: Outcome, rounded: Mapping[Layer, Rounded]) -> Outcome:
        """`graph` is the float model that `rounded` belongs to, and `start` has 8-bit weights."""
        most = self.planner.options.max_error / 100
        errors = self.judge.errors(start.candidate.model.graph)
        goals = {part: max(min(math.hypot(error, most / 2), most), error) for part, error in errors.items()}
        fast = {layer: each for layer, each in rounded.items() if _stays_fast(start.candidate.plan, layer, each)}

        @cache
        def outcome(layers: tuple[Layer, ...]) -> Outcome:
            planner = replace(self.planner, four_bits={layer: rounded[layer].weights for layer in layers})
            candidate = planner.write(start.candidate.widened)
            return Outcome(candidate, self.judge.errors(candidate.model.graph), None, "")

        @cache
        def scored(layers: tuple[Layer, ...]) -> Outcome:
            model = outcome(layers).candidate.model
            return replace(outcome(layers), accuracy=self.scoring.accuracy(model) if self.scoring else None)

        def fails(layers: tuple[Layer, ...]) -> bool:
            if not meets(outcome(layers).errors, goals):
                return True
            return _loses(scored(layers).accuracy, start.accuracy, most * _ACCURACY_PER_ERROR)

        if fast and not fails(tuple(fast)):
            return scored(tuple(fast))
        ranked = self._ranked(graph, fast, goals)
        count = bisect_left(range(1, len(ranked) + 1), True, key=lambda count: fails(ranked[:count]))
        return scored(ranked[:count]) if count else start

    def _ranked(self, graph: Graph, rounded: Mapping[Layer, Rounded], goals: Goals) -> tuple[Layer, ...]:
        """First those that do the least harm for each byte that they save. None is too harmful by itself."""
        harms = {}
        for done, (layer, each) in enumerate(rounded.items()):
            self.progress("Trying 4 bits", done, len(rounded))
            nodes = tuple(each.after if node is each.before else node for node in graph.nodes)
            errors = self.judge.errors(replace(graph, nodes=nodes))
            if meets(errors, goals):
                shares = (error / goals[part] for part, error in errors.items() if goals.get(part))
                harms[layer] = max(shares, default=0) ** 2 / each.weights.steps.size
        self.progress("Trying 4 bits", len(rounded), len(rounded))
        return tuple(sorted(harms, key=harms.__getitem__))


def _stays_fast(plan: Plan, layer: Layer, rounded: Rounded) -> bool:
    source, output = plan.reads[layer][layer.inputs[0]], plan.forms[layer.outputs[0]]
    return bool(source.scale * rounded.weights.scales.max() / output.scale < _MOST_FAST_FACTOR[source.dtype])


def _loses(accuracy: Accuracy | None, with_8_bits: Accuracy | None, most: float) -> bool:
    if not accuracy or not with_8_bits:
        return False
    return accuracy.after < min(accuracy.before - most, with_8_bits.after)
