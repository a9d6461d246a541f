"""All that is checked of one model's runs inside the firmware."""

import re
import warnings
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field

import numpy as np

from nnrig.boards.program import Program
from nnrig.checks.self_test import made_up_candidates
from nnrig.checks.simulate.findings import Inference, Problem
from nnrig.checks.simulate.inputs.check import InputCheck
from nnrig.checks.simulate.inputs.series import Match
from nnrig.checks.simulate.layers import LayerCheck, Wrong
from nnrig.checks.simulate.steps import Seen, StepTable
from nnrig.errors import ClippingWarning, InputError
from nnrig.graph import Array, Tensor
from nnrig.processing.answer import Finding
from nnrig.processing.item import Item
from nnrig.processing.steps.classify import is_scores
from nnrig.processing.tensor_bytes import dequantized
from nnrig.sim.events import Disorder, Lost, Run
from nnrig.targets import Model

_MOST_KEPT = 1024


@dataclass(frozen=True)
class Failure:
    """A run whose layers were wrong, with what is needed to look at it again."""

    table: StepTable
    run: Run
    wrong: Wrong
    previous_began: float | None


@dataclass
class InputUse:
    clipped: float = 0
    """The largest share of its values that lay at an end of its type, in any run."""
    first: bytes | None = None
    has_changed: bool = False
    has_varied: bool = False
    """Whether any two of its values have differed, in one run or in two."""


@dataclass
class ModelWatch:
    name: str
    model: Model
    program: Program
    tolerance: float
    saves_inputs: bool
    inferences: list[Inference] = field(default_factory=list)
    failure: Failure | None = None
    """The first."""
    blame: Problem | None = None
    """Its problem, once it has been looked at again."""
    saved: list[list[Array]] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.uses = [InputUse() for _ in self.model.inputs]
        profiles = self.model.at_each() if self.model.app else []
        self.input_checks = [InputCheck(each.app, each.inputs[0], self.tolerance) for each in profiles if each.app]
        self.last: tuple[Run, StepTable] | None = None
        self._layer_checks: dict[tuple[StepTable, int], LayerCheck] = {}
        self._began: dict[int, float] = {}
        tables = (each for each in self.program.symbols if re.fullmatch(r"input_\d+", each.name))
        self._self_tests = {self.program.read(each.address, each.size) for each in tables}
        # The compiler may have turned a small table into code.
        self._self_tests |= {each.tobytes() for array in made_up_candidates(self.model).arrays for each in array}

    def note_run(self, run: Run, table: StepTable, losses: Mapping[str, Sequence[Lost]]) -> Inference:
        profile, seen = table.compiled.file.profile, table.unpack(run.seen)
        model = self.model.at_each()[profile]
        if (key := (table, run.arena)) not in self._layer_checks:
            self._layer_checks[key] = LayerCheck(model.graph, table)
        layers = self._layer_checks[key]
        inputs, goes_on, wrong = layers.inputs(seen), layers.goes_on(seen), layers(seen)
        self.last = run._replace(seen=b""), table
        if wrong and not self.failure:
            self.failure = Failure(table, self.last[0], wrong, self._began.get(run.arena))
        self._began[run.arena] = run.began
        is_self_test, match = all(each.tobytes() in self._self_tests for each in inputs), None
        if not is_self_test:
            self._note_inputs(model.inputs, inputs)
            with warnings.catch_warnings(action="ignore", category=ClippingWarning):
                match = self.input_checks[profile](inputs[0], run.feeds, goes_on, losses) if model.app else None
        outputs, found = _outputs(table, seen), match or Match()
        return self._keep(
            Inference(
                self.name,
                run.began,
                round(run.ended - run.began, 9),
                wrong.problem if wrong else found.problem,
                _findings(model, outputs, found.item, table.compiled.file.extras.labels) if outputs else (),
                tuple(each.copy() if each.size <= _MOST_KEPT else each.ravel()[:0].copy() for each in outputs),
                found.start,
                bool(match),
                is_self_test,
            )
        )

    def note_disorder(self, event: Disorder, table: StepTable) -> Inference:
        due, called = (table.compiled.file.layer_name(table.steps[at].layer) for at in (event.due, event.called))
        what = f"it started again before {due} had run" if not event.called else f"it ran {called} when {due} was due"
        text = f"{what}. Call nn_context_step once for each layer, in order, and check what it returns."
        return self._keep(Inference(self.name, event.began, event.seconds - event.began, Problem("order", text)))

    def _keep(self, inference: Inference) -> Inference:
        self.inferences.append(inference)
        return inference

    def _note_inputs(self, tensors: Sequence[Tensor], inputs: Sequence[Array]) -> None:
        for use, tensor, values in zip(self.uses, tensors, inputs, strict=True):
            use.first = use.first or values.tobytes()
            use.has_changed |= values.tobytes() != use.first
            use.has_varied |= use.has_changed or bool((values != values.flat[0]).any())
            use.clipped = max(use.clipped, _clipped_share(tensor, values))
        if self.saves_inputs:
            self.saved.append([each.copy() for each in inputs])


def _clipped_share(tensor: Tensor, values: Array) -> float:
    """An end that stands for 0 is no limit."""
    if values.dtype.kind not in "iu":
        return float(np.mean(~np.isfinite(values))) if values.size else 0
    zero = tensor.zero_point if tensor.quantization else 0
    return float(np.isin(values, list({np.iinfo(values.dtype).min, np.iinfo(values.dtype).max} - {zero})).mean())


def _outputs(table: StepTable, seen: Seen) -> list[Array]:
    """Empty if a custom operator computes any after the last kernel."""
    by_name = {table.compiled.locations[at].tensor.name: values for at, values in seen.last.items()}
    outputs = [by_name.get(layer.tensor.name, layer.tensor.data) for layer in table.compiled.file.outputs]
    return [] if any(each is None for each in outputs) else [np.asarray(each) for each in outputs]


def _findings(model: Model, outputs: Sequence[Array], item: Item | None, labels: Sequence[str]) -> tuple[Finding, ...]:
    if model.app and model.app.postprocess:
        blank = np.zeros((1, 1, 1), np.uint8)
        with suppress(InputError):  # as for scores that a fault has spoilt
            return model.app.answer(item or Item("the input", blank, "hwc", (1, 1)), outputs).findings
    elif len(outputs) == 1 and outputs[0].size > 1 and is_scores(model.outputs[0]):
        scores, labels = dequantized(outputs[0], model.outputs[0]).ravel(), model.labels or labels
        best = int(scores.argmax())
        return (Finding(labels[best] if best < len(labels) else str(best), best, float(scores[best])),)
    return ()
