"""`evaluate`, and what it finds."""

import hashlib
import time
import warnings
from collections import Counter
from dataclasses import dataclass
from itertools import islice
from typing import ClassVar

import numpy as np

from nnrig.device import Progress, no_progress
from nnrig.errors import InputError, TargetError
from nnrig.graph import Array, Graph, Tensor
from nnrig.harness.evaluate.dataset import Example
from nnrig.harness.evaluate.source import Source
from nnrig.harness.evaluate.tally import MOST_BAD_NAMED, Tally, saved_tally
from nnrig.harness.result import Cell, Table
from nnrig.harness.verify.difference import errors_of, tolerance_for
from nnrig.processing.tensor_bytes import ClippingWarning, dequantized
from nnrig.targets import Model, Session, Target
from nnrig.targets.reference import ReferenceTarget
from nnrig.toolchain.paths import cache_dir
from nnrig.wording import count_of

SAVE_SECONDS = 1.0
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

    @property
    def samples(self) -> int:
        return self.tally.scored

    @property
    def accuracy(self) -> float:
        return sum(count for (label, answer), count in self.tally.confusion.items() if label == answer) / self.samples

    @property
    def top_k_accuracy(self) -> float:
        return self.tally.in_top / self.samples

    @property
    def agreement(self) -> float | None:
        """The share of samples on which the reference picks the same class."""
        return self.tally.same_answer / self.samples if self.has_reference else None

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
        tally, samples = self.tally, count_of(self.samples, "sample")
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
        if bad := tally.position - self.samples:
            lines += [
                f"Left out {count_of(bad, 'bad sample')}:",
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
            "same_outputs": self.tally.same_outputs / self.samples if self.has_reference else None,
            "classes": self.classes,
            "confusion": [{"label": label, "answer": answer, "count": count} for (label, answer), count in cells],
            "bad_samples": self.tally.position - self.samples,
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
    settings = target.name, source.fingerprint, top_k, stream, reference, model.profile
    run = repr(settings).encode(errors="replace") + file.blob
    journal = cache_dir() / "evaluations" / f"{hashlib.sha256(run).hexdigest()[:20]}.json"
    # The state in the middle of a stream is lost with the run, so a stream starts again.
    tally = saved_tally(journal) if resume and not (stream and has_state) else Tally()
    notes = [*source.dataset.notes, source.classes.note, tally.position and f"Resumed after sample {tally.position:,}."]

    sessions = [each.load(model, progress) for each in (target, ReferenceTarget())[: 1 + reference]]
    saved_at = time.monotonic()
    for example in islice(source.dataset.examples(), tally.position, None):
        progress("Evaluating", tally.position, source.count)
        try:
            for session in sessions if has_state and not stream else ():
                session.reset()
            _score(example, source, sessions, model.outputs[source.output], top_k, tally)
        except TargetError as error:
            tally.save(journal)
            raise TargetError(f"{error}\nThat was at {example.name}. Run the same command to go on.") from error
        tally.position += 1
        if not tally.scored and tally.position >= _ALL_BAD:
            break
        if time.monotonic() - saved_at >= SAVE_SECONDS:
            tally.save(journal)
            saved_at = time.monotonic()
    progress("Evaluating", source.count, source.count)
    journal.unlink(missing_ok=True)
    if not tally.scored:
        name, reason = tally.bad[0]
        raise InputError(
            f"None of the first {tally.position:,} samples of {source.path} can be used. {name}: {reason}."
        )
    kept = tuple(note for note in notes if isinstance(note, str))
    return Evaluation(model.name, target.name, source.classes.names, tally, top_k, reference, goals, kept)


def _score(example: Example, source: Source, sessions: list[Session], scores: Tensor, top_k: int, tally: Tally) -> None:
    try:
        with warnings.catch_warnings(record=True, action="always", category=ClippingWarning) as caught:
            inputs = example.read()
        label = source.classes.index_of(example.label)
    except InputError as error:
        if len(tally.bad) < MOST_BAD_NAMED:
            tally.bad.append([example.name, str(error).rstrip(".")])
        return
    windows = list(zip(*inputs, strict=True)) if example.windowed else [tuple(inputs)]
    ours, *theirs = (np.stack([session.run(each).outputs[source.output] for each in windows]) for session in sessions)
    ranking = _ranking(ours, scores, source)
    tally.confusion[label, int(ranking[0])] += 1
    tally.in_top += int(label in ranking[:top_k])
    tally.clipped += any(each.category is ClippingWarning for each in caught or ())
    for expected in theirs:
        tally.same_answer += int(_ranking(expected, scores, source)[0] == ranking[0])
        tally.same_outputs += int(np.abs(errors_of(expected, ours)).max() <= tolerance_for(expected))


def _ranking(by_window: Array, tensor: Tensor, source: Source) -> Array:
    """The classes, best first by their mean score; the earlier wins a tie."""
    windows, classify = dequantized(by_window, tensor), source.classify
    keys = [-np.mean(list(map(key, windows)), axis=0, dtype=np.float64) for key in (classify.merits, classify.scores)]
    return np.asarray(np.lexsort(keys))
