"""Opens a labelled set by its path."""

import hashlib
import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from nnrig.errors import InputError
from nnrig.graph import Tensor
from nnrig.harness.evaluate.archive import labelled_archive
from nnrig.harness.evaluate.classes import Classes, classes_in
from nnrig.harness.evaluate.dataset import Dataset
from nnrig.harness.evaluate.dataset import Reading as Reading
from nnrig.harness.evaluate.folder import TABLES, files_under, labelled_folder
from nnrig.harness.evaluate.rows import labelled_rows
from nnrig.labels import read_labels
from nnrig.targets import Model


@dataclass(frozen=True)
class Source:
    path: Path
    dataset: Dataset
    classes: Classes
    output: int
    """The model's output that holds the scores."""
    count: int
    fingerprint: str
    """Changes with the files, and with how they are read."""


def read_dataset(path: Path, model: Model, reading: Reading, output: int = 0) -> Source:
    """Goes through the labels once. A model with a single score has two classes."""
    if not 0 <= output < len(model.outputs):
        raise InputError(f"{model.name} has no output {output}. `nnrig inspect` lists them.")
    scores = model.outputs[output]
    if sum(size > 1 for size in scores.shape) > 1 or not (scores.quantization or scores.dtype.kind == "f"):
        raise InputError(f"'{scores.name}' is {scores.describe()}, not a score for each class. Evaluate a classifier.")
    width = max(scores.volume, 2)
    dataset = _open(path, model.inputs, width, reading)
    count = 0

    def labels() -> Iterator[str]:
        nonlocal count
        for example in dataset.examples():
            count += 1
            yield example.label

    names = reading.labels or next(filter(Path.is_file, [path / "labels.txt"]), None)
    if names:
        classes, count = Classes(read_labels(names, width)), sum(1 for _ in dataset.examples())
    else:
        classes = classes_in(labels(), width)
    if not count:
        raise InputError(f"{path} holds no samples. Check the path.")
    digest = hashlib.sha256(repr((reading, classes.names, output)).encode(errors="replace"))
    for file in filter(Path.exists, files_under(path) if path.is_dir() else [path]):
        digest.update(os.fsencode(f"{file.absolute()} {file.stat().st_size} {file.stat().st_mtime_ns}"))
    return Source(path, dataset, classes, output, count, digest.hexdigest())


def _open(path: Path, inputs: Sequence[Tensor], classes: int, reading: Reading) -> Dataset:
    if path.is_dir():
        return labelled_folder(path, inputs, reading)
    if not path.is_file():
        raise InputError(f"The data {path} is missing. Give a .npz, a .csv or a folder.")
    if path.suffix.lower() in TABLES:
        return labelled_rows(path, inputs, classes, reading)
    if path.suffix.lower() == ".npz":
        return labelled_archive(path, inputs, classes)
    raise InputError(f"{path} is no .npz, .csv or folder. Save the samples and their labels as one of those.")
