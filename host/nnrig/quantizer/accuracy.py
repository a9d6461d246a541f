"""A classifier's accuracy on a labelled set, before and after."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

from nnrig.device import Progress
from nnrig.errors import InputError
from nnrig.graph import Array
from nnrig.harness.evaluate import Evaluation, Reading, evaluate, read_dataset
from nnrig.harness.evaluate.dataset import Example
from nnrig.harness.evaluate.source import Source
from nnrig.quantizer.measuring import stored_as
from nnrig.targets import Model, open_target


def read_labelled(path: Path, model: Model, labels: Path | None, output: int) -> Source:
    """Unlike `eval`, this refuses a label that the model lacks: it would bend both figures."""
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


def score(model: Model, source: Source, stream: bool, progress: Progress) -> Evaluation:
    """`source` was read for the float model, so that both models get the same real values."""

    def read(example: Example) -> list[Array]:
        return list(map(stored_as, model.inputs, example.read()))

    def examples() -> Iterator[Example]:
        return (replace(example, read=partial(read, example)) for example in source.dataset.examples())

    converted = replace(source, dataset=replace(source.dataset, examples=examples))
    with open_target("native") as target:
        return evaluate(model, target, converted, progress, stream=stream, reference=False, resume=False)
