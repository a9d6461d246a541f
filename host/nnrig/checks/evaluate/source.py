"""Opens a labelled set by its path."""

import hashlib
import math
import os
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from nnrig.checks.evaluate.archive import labelled_archive
from nnrig.checks.evaluate.classes import Classes, classes_in, classes_named, count_labels
from nnrig.checks.evaluate.dataset import Dataset
from nnrig.checks.evaluate.dataset import Reading as Reading
from nnrig.checks.evaluate.folder import TABLES, labelled_folder, labels_file_in
from nnrig.checks.evaluate.journal import stamp_of
from nnrig.checks.evaluate.rows import labelled_rows
from nnrig.errors import InputError
from nnrig.inputs.folders import files_under
from nnrig.inputs.labels import read_labels
from nnrig.processing.steps.classify import Classify, is_scores, scores_index
from nnrig.targets import Model


@dataclass(frozen=True)
class Source:
    path: Path
    dataset: Dataset
    classes: Classes
    output: int
    """The model's output that holds the scores."""
    classify: Classify
    count: int
    fingerprint: str
    """Changes with the files, and with how they are read."""
    threshold: float | None = None
    takes_own_class: bool = False
    """Whether a class that the model predicts in output 0 counts, whatever its scores say."""


def read_dataset(path: Path, model: Model, reading: Reading, output: int | None = None) -> Source:
    """Goes through the labels once. A model with a single score has two classes."""
    app = model.app
    classify = next((step for step in app.postprocess if isinstance(step, Classify)), Classify()) if app else Classify()
    takes_own_class = output is None and reading.threshold is None
    if output is None:
        output = app.model.output_index(classify.output) if app else scores_index(model.outputs)
    if app and reading.pixel_range:
        raise InputError("The app's steps say what black and white are. Drop --pixel-range.")
    if not 0 <= output < len(model.outputs):
        raise InputError(f"{model.name} has no output {output}. `nnrig inspect` lists them.")
    scores = model.outputs[output]
    if not is_scores(scores):
        raise InputError(f"'{scores.name}' is {scores.describe()}, not a score for each class. Evaluate a classifier.")
    if reading.threshold is not None and scores.volume > 1:
        raise InputError(f"--threshold is for a single score, and '{scores.name}' has {scores.volume:,}. Drop it.")
    if not math.isfinite(reading.threshold or 0):
        raise InputError(f"A threshold of {reading.threshold} tells no classes apart. Give 0 for a logit, or 0.5.")
    width = max(scores.volume, 2)
    dataset = _open(path, model, width, reading)
    own = model.labels if len(model.labels) == width else ()
    file = reading.labels or (None if own else labels_file_in(path))
    names = read_labels(file, width) if file else own
    if not (uses := count_labels(example.label for example in dataset.examples())):
        raise InputError(f"{path} holds no samples. Check the path.")
    kind = dataset.label_kind
    classes = classes_named(names, uses, kind, bool(file)) if names else classes_in(uses, kind, width)
    _check_no_class_is_unread(dataset, classes, uses)
    digest = hashlib.sha256(repr((reading, classes, output, takes_own_class)).encode(errors="replace"))
    for file in files_under(path) if path.is_dir() else [path]:
        digest.update(os.fsencode(f"{file.absolute()} {stamp_of(file)}"))
    count, fingerprint = uses.total(), digest.hexdigest()
    return Source(path, dataset, classes, output, classify, count, fingerprint, reading.threshold, takes_own_class)


def _check_no_class_is_unread(dataset: Dataset, classes: Classes, labels: Iterable[str]) -> None:
    """Such as `dog.xlsx` beside `cat.csv`, or a link to a folder that is gone."""
    present = {at for label in labels for at in classes.named(label)}
    for path in dataset.unread:
        if set(classes.named(path.name.partition(".")[0])) - present:
            raise InputError(
                f"{path} is named after a class that has no samples, and none can be read from it. "
                "Make it a folder of samples, or a CSV file with a row for each; or move it away."
            )


def _open(path: Path, model: Model, classes: int, reading: Reading) -> Dataset:
    if path.is_dir():
        return labelled_folder(path, model, reading)
    if not path.is_file():
        raise InputError(f"The data {path} is missing. Give a .npz, a .csv or a folder.")
    if path.suffix.lower() in TABLES:
        return labelled_rows(path, model.inputs, classes, reading)
    if path.suffix.lower() == ".npz":
        return labelled_archive(path, model.inputs, classes)
    raise InputError(f"{path} is no .npz, .csv or folder. Save the samples and their labels as one of those.")
