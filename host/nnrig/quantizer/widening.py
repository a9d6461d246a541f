"""Finds the fewest layers that must be wider for a ruined model to work, by writing it and running it."""

import math
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from itertools import count

from nnrig.device import Progress
from nnrig.errors import UnsupportedError
from nnrig.quantizer.judging import Errors, Judge
from nnrig.quantizer.network import Layer, Network, Precision, Rule, readers_of
from nnrig.quantizer.parts import Part
from nnrig.quantizer.planning import Candidate, Planner
from nnrig.quantizer.precisions import Choice

Goals = Mapping[Part, float]
"""The most error that each part may have."""
Widths = Mapping[Layer, Precision]
_FLOAT: Precision = "float32"
_MOST_TRIALS = 64
"""After these, the layers that are still under suspicion stay wide."""
_FEWEST_STEPS = 6
_LONGEST_SOFTMAX = 128
"""In a longer row, the mean probability is under two steps of an int8 softmax."""
_INT16_SLACK = 0.02
"""Layers without weights become float and not int16 if that takes more than this off an error."""


def meets(errors: Errors, goals: Goals) -> bool:
    return all(error <= goals.get(part, error) for part, error in errors.items())


def with_moves_before(network: Network, names: Collection[str]) -> list[Layer]:
    """The layers that make these tensors, back through those that only move values, up to the first that compute."""
    needed, found = set(names), []
    for layer in reversed(network.layers):
        if not needed.isdisjoint(layer.outputs):
            found.append(layer)
            needed.update(layer.inputs if layer.rule is Rule.MOVES else ())
    return found


class Widening:
    """Holds the best model so far, and its errors."""

    def __init__(self, planner: Planner, judge: Judge, start: Candidate, progress: Progress) -> None:
        self._planner, self._network, self._judge, self._progress = planner, planner.network, judge, progress
        self._trials, self._tried = count(), dict[frozenset[tuple[Layer, Precision]], Errors]()
        self.best, self.errors = start, judge.errors(start.model.graph)

    def part_outputs(self, least: float) -> None:
        """Parts of an output that err by over `least` stop sharing a scale, if that halves an error."""
        harmed = [part for part, error in self.errors.items() if error > least]
        ending = with_moves_before(self._network, [part.tensor for part in harmed])
        moves = [each for each in self._narrow() if each in ending and each.rule is Rule.MOVES]
        if any(len(each.inputs) > 1 for each in moves):
            self._halve(moves, harmed)

    def free_long_softmaxes(self, least: float) -> None:
        """Attention over many keys gets a wider softmax, if that halves an error of over `least`."""
        harmed = [part for part, error in self.errors.items() if error > least]
        rows = {each.name: each.shape[-1] for each in self._network.graph.flowing if each.shape}
        softmaxes = (each for each in self._narrow() if each.operator.upper() == "SOFTMAX")
        ending = with_moves_before(self._network, [each.name for each in self._network.graph.outputs])
        long = [each for each in softmaxes if each not in ending and rows.get(each.outputs[0], 0) > _LONGEST_SOFTMAX]
        if harmed and long:
            self._halve(long, harmed, "its rows are too long for probabilities in steps of 1/256")

    def feed_starved(self, least: float) -> None:
        """Tensors whose values mostly get next to no steps become int16, if that halves an error of over `least`.

        A recording that is loud and then quiet gives such tensors, and so does a spectrum.
        """
        harmed = [part for part, error in self.errors.items() if error > least]
        widths: Widths = dict.fromkeys(self._starved() if harmed else (), "int16")
        if widths and any(self._errors(widths)[part] < self.errors[part] / 2 for part in harmed):
            self._keep(widths, f"most values there would otherwise get under {_FEWEST_STEPS} steps")

    def reach(self, goals: Goals, suspicion: Mapping[Layer, float], reason: str = "") -> bool:
        """Whether any widening meets the goals. Of several ways, it takes the one with the likeliest suspects."""
        suspects = self._ordered(suspicion)
        # A float layer with weights is several times as slow as an int16 one, so it is the last resort.
        for widths in (_with_integer_weights(suspects), dict.fromkeys(suspects, _FLOAT)):
            if meets(self._errors(widths), goals):
                self._take(self._fewest(widths, goals), goals, reason)
                return True
        return False

    def _halve(self, layers: Iterable[Layer], harmed: Iterable[Part], reason: str = "") -> None:
        """Widens these layers if that halves the error of one of those parts."""
        floats: Widths = dict.fromkeys(layers, _FLOAT)
        wide = self._errors(floats)
        if helped := {part: self.errors[part] / 2 for part in harmed if wide[part] < self.errors[part] / 2}:
            self._take(floats, helped, reason)

    def _fewest(self, widths: Widths, goals: Goals) -> Widths:
        last = len(self._tried) + _MOST_TRIALS

        def suffices(layers: Sequence[Layer]) -> bool:
            return len(self._tried) < last and meets(self._errors({each: widths[each] for each in layers}), goals)

        return {layer: widths[layer] for layer in _needed([], list(widths), suffices)}

    def _starved(self) -> list[Layer]:
        """The layers with weights that read or write such a tensor, and those that such tensors lead to from them."""
        spreads, masks = self._planner.statistics.spreads, self._planner.masks
        names = {name for name, spread in spreads.items() if name not in masks and spread.typical_steps < _FEWEST_STEPS}
        touched = {
            layer: names.intersection((*layer.inputs, *layer.outputs))
            for layer, choice in self.best.choices.items()
            if choice.precision == "int8" and "int16" not in layer.obstacles and not layer.fixed
        }
        reached = set[str]().union(*(own for layer, own in touched.items() if layer.weights))
        for layer in (*touched, *reversed(touched)):
            reached |= touched[layer] if reached & touched[layer] else set()
        return [layer for layer, own in touched.items() if own & reached and layer.rule is not Rule.MOVES]

    def _narrow(self) -> list[Layer]:
        return [layer for layer, choice in self.best.choices.items() if choice.precision != "float32"]

    def _ordered(self, suspicion: Mapping[Layer, float]) -> list[Layer]:
        """A tensor is only as fine as its writer and its readers, so these are suspects together."""
        readers, ranks = readers_of(self._network.layers), dict(suspicion)
        passed_on = dict(suspicion)
        for layer in self._network.layers:
            for reader in (each for name in layer.outputs for each in readers[name]):
                ranks[reader] = max(ranks.get(reader, 0), passed_on.get(layer, 0))
                if reader.rule is Rule.MOVES:
                    passed_on[reader] = ranks[reader]
        return sorted(self._narrow(), key=lambda layer: -ranks.get(layer, 0))

    def _take(self, widths: Widths, goals: Goals, reason: str = "") -> None:
        """All in int16 if that is nearly as good, unless the floats would be next to float ends anyway."""
        part = max(goals, key=lambda each: self.errors[each] / goals[each])
        reason = reason or f"{part.name} would otherwise be off by {self.errors[part]:.0%}"
        near = {each: min(goal, self._errors(widths)[each] + _INT16_SLACK) for each, goal in goals.items()}
        narrower: list[Widths] = [dict.fromkeys(widths, "int16"), _with_integer_weights(widths)]
        if self._planner.has_integer_ends or any(layer.rule is Rule.WEIGHS for layer in widths):
            widths = next((each for each in narrower if meets(self._errors(each), near)), widths)
        self._keep(widths, reason)

    def _keep(self, widths: Widths, reason: str) -> None:
        self.best, self.errors = self._write(widths, reason), self._errors(widths)
        self._tried.clear()

    def _write(self, widths: Widths, reason: str = "") -> Candidate:
        choices = {layer: Choice(precision, reason, is_widened=True) for layer, precision in widths.items()}
        return self._planner.write({**self.best.widened, **choices})

    def _errors(self, widths: Widths) -> Errors:
        if (key := frozenset(widths.items())) not in self._tried:
            done = next(self._trials)
            self._progress("Widening", done, max(done + 1, _MOST_TRIALS))
            try:
                self._tried[key] = self._judge.errors(self._write(widths).model.graph)
            except UnsupportedError:  # Such as an ONNX file whose opset cannot be raised to one with int16.
                self._tried[key] = dict.fromkeys(self.errors, math.inf)
        return self._tried[key]


def _with_integer_weights(layers: Iterable[Layer]) -> Widths:
    return {layer: "int16" if layer.rule is Rule.WEIGHS else "float32" for layer in layers}


def _needed(wide: list[Layer], suspects: list[Layer], suffices: Callable[[Sequence[Layer]], bool]) -> list[Layer]:
    """Those of `suspects` that are needed besides `wide`, given that all together suffice. Earlier ones go first."""
    if wide and suffices(wide):
        return []
    if len(suspects) <= 1:
        return suspects
    early, late = suspects[: len(suspects) // 2], suspects[len(suspects) // 2 :]
    of_late = _needed(wide + early, late, suffices)
    return _needed(wide + of_late, early, suffices) + of_late
