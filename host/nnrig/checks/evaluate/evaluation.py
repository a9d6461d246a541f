"""`evaluate`, and what it finds."""

import warnings
from collections import Counter
from dataclasses import dataclass, replace
from itertools import islice
from typing import ClassVar

import numpy as np

from nnrig.checks.evaluate import single_score
from nnrig.checks.evaluate.dataset import Example
from nnrig.checks.evaluate.journal import Journal
from nnrig.checks.evaluate.source import Source
from nnrig.checks.evaluate.tally import Tally
from nnrig.checks.result import Cell, Table
from nnrig.checks.verify.difference import errors_of, tolerance_for
from nnrig.device import Progress, no_progress
from nnrig.errors import ClippingWarning, InputError, TargetError
from nnrig.graph import Array, Graph, Tensor
from nnrig.processing.predicted_class import PredictedClass, class_beside_scores
from nnrig.processing.tensor_bytes import dequantized
from nnrig.targets import DeviceTarget, Model, Session, Target
from nnrig.targets.identity import code_id
from nnrig.targets.reference import ReferenceTarget
from nnrig.wording import count_of

_BAD_SHOWN = 10
_WIDEST_MATRIX = 20
_ALL_BAD = 200
"""So many bad examples with no good one mean that the data is not for this model."""


@dataclass(frozen=True)
class Goals:
    """The least shares that pass, from 0 to 1."""

    accuracy: float | None = None
    agreement: float | None = None

    def __post_init__(self) -> None:
        if wrong := [share for share in (self.accuracy, self.agreement) if share is not None and not 0 <= share <= 1]:
            raise InputError(f"A goal of {wrong[0]:g} cannot be met or missed. Give a share from 0 to 1, such as 0.95.")


@dataclass(frozen=True)
class Evaluation:
    kind: ClassVar[str] = "eval"
    model: str
    target: str
    classes: tuple[str, ...]
    tally: Tally
    top_k: int
    has_reference: bool
    goals: Goals
    notes: tuple[str, ...]
    threshold: float | None = None
    """Where a single score was cut."""

    @property
    def total(self) -> int:
        """All the samples of the set. Every share is of these, so that a bad one counts as wrong."""
        return self.tally.position

    @property
    def samples(self) -> int:
        """Those that were judged."""
        return self.tally.scored

    @property
    def right(self) -> int:
        return sum(count for (label, answer), count in self.tally.confusion.items() if label == answer)

    @property
    def accuracy(self) -> float:
        return self.right / self.total

    @property
    def top_k_accuracy(self) -> float:
        return self.tally.in_top / self.total

    @property
    def agreement(self) -> float | None:
        """The share of samples on which the reference picks the same class."""
        return self.tally.same_answer / self.total if self.has_reference else None

    @property
    def objections(self) -> list[str]:
        figures = {"accuracy": self.accuracy, "agreement": self.agreement or 0}
        return [
            f"The {name} of {self.model} is {share:.2%}, below its goal of {goal:.2%}."
            for name, share in figures.items()
            if (goal := getattr(self.goals, name)) is not None and share < goal
        ]

    @property
    def passed(self) -> bool:
        return not self.objections

    def summary(self) -> str:
        tally, samples = self.tally, count_of(self.total, "sample")
        top = f", top-{self.top_k} {self.top_k_accuracy:.2%}" if 1 < self.top_k < len(self.classes) else ""
        lines = [f"{self.model} on {self.target}: accuracy {self.accuracy:.2%}{top}, over {samples}."]
        if self.has_reference:
            advice = " `nnrig verify` finds the layer." * (tally.same_outputs < self.samples)
            lines.append(
                f"The reference picks the same class for {tally.same_answer:,} of them, "
                f"and gives the same outputs for {tally.same_outputs:,}.{advice}"
            )
        if tally.clipped:
            lines.append(f"In {count_of(tally.clipped, 'sample')}, values were clipped. Check how they are normalised.")
        if bad := self.total - self.samples:
            lines += [
                f"Counted {count_of(bad, 'bad sample')} as wrong, beside {self.right:,} right of {self.samples:,}:",
                *(f"  {n}: {why}" for n, why in tally.bad[:_BAD_SHOWN]),
            ]
            lines += [f"  and {bad - _BAD_SHOWN:,} more; --json lists them."] * (bad > _BAD_SHOWN)
        return "\n".join([*self.objections, *lines, *self.notes])

    def table(self) -> Table:
        """The confusion matrix, with a row for each label. With many classes, each one's commonest mistake."""
        confusion, count = self.tally.confusion, len(self.classes)
        labelled, answered, mistaken = Counter[int](), Counter[int](), dict[int, str]()
        for (label, answer), times in confusion.most_common():
            labelled[label] += times
            answered[answer] += times
            if label != answer:
                mistaken.setdefault(label, self.classes[answer])
        rows: list[list[Cell]] = []
        for label in range(count) if count <= _WIDEST_MATRIX else sorted(labelled):
            right = confusion[label, label]
            shares: list[Cell] = [100 * right / n if n else "" for n in (labelled[label], answered[label])]
            answers: list[Cell] = [confusion[label, answer] for answer in range(min(count, _WIDEST_MATRIX))]
            rest = answers if count <= _WIDEST_MATRIX else [mistaken.get(label, "")]
            rows.append([self.classes[label], labelled[label], *shares, *rest])
        headings = [f"as {name}" for name in self.classes] if count <= _WIDEST_MATRIX else ["most often taken for"]
        return Table(["class", "samples", "recall %", "precision %", *headings], rows)

    def details(self) -> dict[str, object]:
        cells = sorted(self.tally.confusion.items())
        return {
            "samples": self.samples,
            "accuracy": self.accuracy,
            "top_k": self.top_k,
            "top_k_accuracy": self.top_k_accuracy,
            "agreement": self.agreement,
            "same_outputs": self.tally.same_outputs / self.total if self.has_reference else None,
            "classes": self.classes,
            "confusion": [{"label": label, "answer": answer, "count": count} for (label, answer), count in cells],
            "bad_samples": self.total - self.samples,
            "bad": [{"name": name, "reason": reason} for name, reason in self.tally.bad],
        }


def evaluate(
    model: Model,
    target: Target,
    source: Source,
    progress: Progress = no_progress,
    *,
    top_k: int = 5,
    stream: bool = False,
    reference: bool = True,
    resume: bool = True,
    goals: Goals | None = None,
) -> Evaluation:
    """Holds one sample at a time. The counts are saved as it goes, and the same call later goes on from them.

    `stream` lets the model's state carry from sample to sample.
    """
    goals, reference = goals or Goals(), reference and isinstance(model.source, Graph)
    if goals.agreement is not None and not reference:
        raise InputError("Agreement needs the reference. Give the source model, without --no-reference.")
    file = model.compile("host").file
    has_state = any(layer.operator == "STATE" for layer in file.layers)
    scores = model.outputs[source.output]
    is_probability = source.classify.activation == "sigmoid" or single_score.ends_in_probability(file, source.output)
    predicted = class_beside_scores(file, source.output) if source.takes_own_class else None
    is_cut = scores.volume == 1 and not predicted
    is_cut_open = is_cut and source.threshold is None and not is_probability
    sessions = [each.load(model, progress) for each in (target, ReferenceTarget())[: 1 + reference]]
    code = _code_of(target)

    def counted(source: Source, until_logit: bool) -> tuple[Tally, int]:
        """And how many of its samples an earlier run had counted."""
        settings = target.name, code, source.fingerprint, source.threshold, top_k, stream, reference, model.profile
        journal = Journal([settings, file.blob], (layer.operator for layer in file.layers))
        # The state in the middle of a stream is lost with the run, so a stream starts again.
        tally = journal.read() if resume and code and not (stream and has_state) else Tally()
        first = tally.position
        for example in islice(source.dataset.examples(), first, None):
            progress("Evaluating", tally.position, source.count)
            if model.slide and not (stream or example.windowed):
                raise InputError(
                    f"{model.name} takes one frame a run, and a reset before each sample would leave its window empty. "
                    "Add --stream, or evaluate whole windows on the source model without --slide."
                )
            try:
                for session in sessions if has_state and not (stream and tally.position) else ():
                    session.reset()
                _score(example, source, sessions, scores, predicted, top_k, tally)
            except TargetError as error:
                journal.save(tally)
                raise TargetError(f"{error}\nThat was at {example.name}. Run the same command to go on.") from error
            tally.position += 1
            if (not tally.scored and tally.position >= _ALL_BAD) or (until_logit and single_score.shows_a_logit(tally)):
                break
            journal.save_if_due(tally)
        journal.remove()
        return tally, first

    tally, resumed = counted(source, is_cut_open)
    notes = [*source.dataset.notes, source.classes.note]
    if is_cut_open and single_score.shows_a_logit(tally):
        source = replace(source, threshold=single_score.FOR_LOGIT)
        tally, resumed = counted(source, False)
        notes.append(f"The single score goes down to {tally.lowest:.3g}, so it was cut at 0, as a logit.")
    elif is_cut_open:
        single_score.check_probability(model.name, tally)
        notes.append("The single score was cut at 0.5; `--threshold` sets another cut.")
    progress("Evaluating", source.count, source.count)
    if not tally.scored:
        name, reason = tally.bad[0]
        raise InputError(
            f"None of the first {tally.position:,} samples of {source.path} can be judged. {name}: {reason}."
        )
    notes.append(f"Resumed after sample {resumed:,}." if resumed else None)
    kept, cut = tuple(filter(None, notes)), _cut_of(source) if is_cut else None
    return Evaluation(model.name, target.name, source.classes.names, tally, top_k, reference, goals, kept, cut)


def _code_of(target: Target) -> str | None:
    """The reference is Python, which the journal looks after."""
    if isinstance(target, DeviceTarget):
        return code_id(target.device)
    return "reference" if isinstance(target, ReferenceTarget) else None


def _score(
    example: Example,
    source: Source,
    sessions: list[Session],
    scores: Tensor,
    predicted: PredictedClass | None,
    top_k: int,
    tally: Tally,
) -> None:
    try:
        with warnings.catch_warnings(record=True, action="always", category=ClippingWarning) as caught:
            inputs = example.read()
        label = source.classes.index_of(example.label)
    except InputError as error:
        tally.add_bad(example.name, str(error))
        return
    windows = list(zip(*inputs, strict=True)) if example.windowed else [tuple(inputs)]

    def judged(session: Session) -> tuple[Array, list[int]]:
        outputs = [session.run(each).outputs for each in windows]
        by_window = np.stack([each[source.output] for each in outputs])
        best = predicted.index_of(outputs[0][0]) if predicted and len(outputs) == 1 else None
        return by_window, sorted(_ranking(by_window, scores, source), key=lambda index: index != best)

    (ours, ranking), *theirs = map(judged, sessions)
    if not ranking:
        tally.add_bad(example.name, "the model's scores for it are NaN or infinite")
        return
    if scores.volume == 1:
        score = _mean_scores(ours, scores, source)[1].item()
        tally.lowest, tally.highest = min(tally.lowest, score), max(tally.highest, score)
        tally.between_cuts += single_score.FOR_LOGIT < score <= single_score.FOR_PROBABILITY
    tally.confusion[label, ranking[0]] += 1
    tally.in_top += int(label in ranking[:top_k])
    tally.clipped += any(each.category is ClippingWarning for each in caught or ())
    for expected, their_ranking in theirs:
        tally.same_answer += int(their_ranking[:1] == ranking[:1])
        tally.same_outputs += int(np.abs(errors_of(expected, ours)).max() <= tolerance_for(expected))


@np.errstate(invalid="ignore")
def _ranking(by_window: Array, tensor: Tensor, source: Source) -> list[int]:
    """The classes, best first by their mean score; the earlier wins a tie. Empty if the scores pick none."""
    outputs = dequantized(by_window, tensor).reshape(len(by_window), -1)
    if not np.isfinite(outputs.max(axis=1)).all():  # minus infinity is sound for a class that is ruled out
        return []
    scores = _mean_scores(by_window, tensor, source)
    if tensor.volume == 1:
        return [1, 0] if scores[1] > np.float32(_cut_of(source)) else [0, 1]
    # An activation keeps the order of the outputs, but its rounding can make scores equal.
    return list(np.lexsort([-outputs.mean(axis=0, dtype=np.float64), -scores]).tolist())


def _cut_of(source: Source) -> float:
    return single_score.FOR_PROBABILITY if source.threshold is None else source.threshold


def _mean_scores(by_window: Array, tensor: Tensor, source: Source) -> Array:
    return np.asarray(np.mean(list(map(source.classify.scores, dequantized(by_window, tensor))), 0, np.float64))
