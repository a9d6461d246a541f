"""Decides when a model is ruined, has it widened, and says so if that does not help."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

from nnrig.device import Progress
from nnrig.processing.app import App
from nnrig.processing.steps.classify import Classify
from nnrig.processing.steps.detect import Ssd
from nnrig.quantizer.accuracy import Scoring
from nnrig.quantizer.judging import Errors, Judge
from nnrig.quantizer.measuring import Deviations, relative
from nnrig.quantizer.network import FLOAT, Layer, Rule
from nnrig.quantizer.planning import Candidate, Planner
from nnrig.quantizer.precisions import Choice
from nnrig.quantizer.report import Accuracy
from nnrig.quantizer.widening import Goals, Widening, with_moves_before
from nnrig.wording import layer_label, listed

_COARSEST_LOGIT = 1
"""One such step takes a sigmoid from 0.5 to 0.73."""
_ACCURACY_PER_ERROR = 0.15
"""With an error of 20% allowed, a classifier may lose 3 points."""
_FEWEST_LOST = 5
"""Fewer answers are lost by chance, where scores nearly tie."""
_ROUNDS, _TIGHTER = 3, 3


@dataclass(frozen=True)
class Outcome:
    candidate: Candidate
    errors: Errors
    accuracy: Accuracy | None
    failure: str


@dataclass(frozen=True)
class Repair:
    planner: Planner
    judge: Judge
    measure: Callable[[Candidate], Deviations]
    scoring: Scoring | None
    progress: Progress

    def run(self, start: Candidate, app: App | None) -> Outcome:
        most = self.planner.options.max_error / 100
        if app and (coarse := dict(self._coarse_logits(app, start))):
            start = self.planner.write(coarse)
        search = Widening(self.planner, self.judge, start, self.progress)
        search.free_long_softmaxes(most / 4)
        search.feed_starved(most / 4)
        search.part_outputs(most / 2)
        if ruined := {part: error for part, error in search.errors.items() if error > most}:
            worst = max(ruined, key=ruined.__getitem__)
            if not self._widen(search, {part: most / 2 if part in ruined else most for part in search.errors}):
                return self._failed(search, None, f"{worst.name} is off by {ruined[worst]:.0%}")
        for left in reversed(range(_ROUNDS + 1)):
            accuracy = self.scoring.accuracy(search.best.model) if self.scoring else None
            if not accuracy or not _has_lost(accuracy, most * _ACCURACY_PER_ERROR):
                break
            fall = f"from {accuracy.before:.2%} to {accuracy.after:.2%}"
            goals = {part: error / _TIGHTER for part, error in search.errors.items() if error}
            if not (left and goals and self._widen(search, goals, f"the accuracy would otherwise fall {fall}")):
                return self._failed(search, accuracy, f"its accuracy falls {fall}")
        return Outcome(search.best, search.errors, accuracy, "")

    def _widen(self, search: Widening, goals: Goals, reason: str = "") -> bool:
        """Whether the goals are met by a model that is still worth having."""
        before = search.best
        suspicion = self._added_errors(before)
        harmed = [part.tensor for part, error in search.errors.items() if error > goals.get(part, error)]
        suspicion |= dict.fromkeys(with_moves_before(self.planner.network, harmed), 1.0)
        if not search.reach(goals, suspicion, reason):
            return False
        had, has = (list(_integer_layers(each)) for each in (before, search.best))
        return _weighs(has) if _weighs(had) else bool(has)

    def _added_errors(self, candidate: Candidate) -> dict[Layer, float]:
        found = self.measure(candidate)
        added = {name: each for name, each in found.added.items() if name not in found.only_rounding}
        layers = self.planner.network.layers
        results = {layer: (*layer.outputs, *layer.new_states) for layer in layers}
        return {layer: relative([added[name] for name in results[layer] if name in added]) or 0 for layer in layers}

    def _failed(self, search: Widening, accuracy: Accuracy | None, harm: str) -> Outcome:
        added = self._added_errors(search.best)
        layers = list(search.best.widened) or sorted(added, key=lambda layer: -added[layer])[:3]
        names = listed([f"'{layer_label(layer.name)}'" for layer in layers])
        failure = (
            f"Quantising ruins {self.planner.network.graph.name}: {harm}, and no model with integer weights does well "
            f"enough. The layers at fault are {names}. Use the float model, calibrate with samples like those that "
            "it will meet, or accept the error with a larger --max-error."
        )
        return Outcome(search.best, search.errors, accuracy, failure)

    def _coarse_logits(self, app: App, start: Candidate) -> Iterator[tuple[Layer, Choice]]:
        """A detector's logits for empty places lie far below 0, and leave few steps for the scores that matter."""
        for step in app.postprocess:
            if isinstance(step, Classify | Ssd) and step.activation != "none":
                at = step.output_indices(app.model)[1] if isinstance(step, Ssd) else app.model.output_index(step.output)
                if (form := start.plan.forms.get(name := app.model.outputs[at].name, FLOAT)).scale > _COARSEST_LOGIT:
                    reason = f"the app's {step.activation} would otherwise get steps of {form.scale:.2g}"
                    choice = Choice("int16" if form.scale < 64 and form.dtype == "int8" else "float32", reason, True)
                    ending = with_moves_before(self.planner.network, [name])
                    yield from ((layer, choice) for layer in _integer_layers(start) if layer in ending)


def _integer_layers(candidate: Candidate) -> Iterator[Layer]:
    return (layer for layer, choice in candidate.choices.items() if choice.precision != "float32")


def _weighs(layers: Iterable[Layer]) -> bool:
    return any(layer.rule is Rule.WEIGHS for layer in layers)


def _has_lost(accuracy: Accuracy, most: float) -> bool:
    loss = accuracy.before - accuracy.after
    return loss > most and round(loss * accuracy.samples) >= _FEWEST_LOST
