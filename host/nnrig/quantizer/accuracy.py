"""A classifier's accuracy on a labelled set, before and after."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

from nnrig.checks.evaluate import Evaluation, Reading, evaluate, read_dataset
from nnrig.checks.evaluate.dataset import Example
from nnrig.checks.evaluate.source import Source
from nnrig.device import Progress
from nnrig.errors import InputError
from nnrig.graph import Array
from nnrig.processing.steps.classify import is_scores, scores_index
from nnrig.quantizer.calibration import Calibration
from nnrig.quantizer.measuring import stored_as
from nnrig.quantizer.report import Accuracy
from nnrig.targets import Model, open_target
from nnrig.wording import count_of


def find_labelled(
    model: Model, calibration: Calibration, path: Path | None, labels: Path | None, output: int | None
) -> Source | None:
    """The set at `path`; or else a classifier's calibration samples if they have labels, or its app's own set.

    Unlike `eval`, this refuses a label that the model lacks, which would bend both figures.
    """
    is_classifier = output is not None or is_scores(model.outputs[scores_index(model.outputs)])
    if not path and calibration.has_labels and is_classifier:
        path = calibration.paths[0]
    if not path and model.app_file and (own := model.app_file.settings.eval):
        path = model.app_file.path(own.data)
    if not path and labels:
        raise InputError("--labels names the classes, and no sample has a label. Give --test with a labelled set.")
    if not path:
        return None
    source = read_dataset(path, model, Reading(labels), output)
    for example in source.dataset.examples():
        try:
            source.classes.index_of(example.label)
        except InputError as error:
            raise InputError(
                f"{model.name} has {len(source.classes.names):,} classes, which {example.name} does not fit: {error}. "
                "Correct the labels, or give --labels with the model's classes in order."
            ) from error
    return source


class Scoring:
    def __init__(self, source: Model, labelled: Source, stream: bool, progress: Progress) -> None:
        self._score = partial(_score, source=labelled, stream=stream, progress=progress)
        self._data, self._before = labelled.path.name, self._score(source)
        self.notes = list(self._before.notes)
        """What was assumed about the set, and what was left out of it."""
        if bad := self._before.total - self._before.samples:
            name, reason = self._before.tally.bad[0]
            self.notes.append(f"The accuracy leaves out {count_of(bad, 'bad sample')}, such as {name}: {reason}.")

    def accuracy(self, result: Model) -> Accuracy:
        """Both figures are shares of the samples that the float model could judge."""
        count = self._before.samples
        return Accuracy(self._data, count, self._before.right / count, self._score(result).right / count)


def _score(model: Model, source: Source, stream: bool, progress: Progress) -> Evaluation:
    """`source` was read for the float model, so that both models get the same real values."""

    def read(example: Example) -> list[Array]:
        return list(map(stored_as, model.inputs, example.read()))

    def examples() -> Iterator[Example]:
        return (replace(example, read=partial(read, example)) for example in source.dataset.examples())

    converted = replace(source, dataset=replace(source.dataset, examples=examples))
    with open_target("native") as target:
        return evaluate(model, target, converted, progress, stream=stream, reference=False, resume=False)
