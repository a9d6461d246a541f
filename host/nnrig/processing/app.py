"""An app file and its model, together: files become inputs, and outputs become answers."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace

import numpy as np

from nnrig.errors import InputError, NnrigError
from nnrig.files.access import Content
from nnrig.graph import Array, Graph, Shape, Tensor, describe_shape
from nnrig.inputs.document import Document
from nnrig.inputs.labels import read_labels
from nnrig.inputs.validation import Place
from nnrig.nnm.extras import APP_RESOURCE, Extras
from nnrig.processing.answer import Answer
from nnrig.processing.app_file import AppFile
from nnrig.processing.item import Box, Item, Points
from nnrig.processing.step import ModelInfo, Part, Postprocess, Preprocess, Source
from nnrig.processing.steps.classify import Classify
from nnrig.processing.tensor_bytes import dequantized, typed_values
from nnrig.wording import count_of, listed


@dataclass(frozen=True)
class App:
    model: ModelInfo
    source: Source
    preprocess: tuple[Preprocess, ...]
    postprocess: tuple[Postprocess, ...]
    file: AppFile | None = None
    """None for the app that is assumed for a bare model."""

    def extras_over(self, earlier: Extras) -> Extras:
        """A compiled model's, with this app in place of any other."""
        others = tuple(each for each in earlier.resources if each.name.partition("/")[0] != APP_RESOURCE)
        labels = self.model.labels if self.model.labels != earlier.labels else ()
        ours = Extras(labels, resources=self.file.resources() if self.file else ())
        return ours.over(replace(earlier, resources=others))

    def inputs(self, file: Content, region: Box | None = None, landmarks: Points = ()) -> Iterator[tuple[Item, Array]]:
        """Each sample as the steps left it, and in the shape and the type of the model's input."""
        return map(self.fed, self.items(file, region, landmarks))

    def items(self, file: Content, region: Box | None = None, landmarks: Points = ()) -> Iterator[Item]:
        """At least one."""
        for hint, given in (("region", region), ("landmarks", landmarks)):
            if given and not any(hint in step.reads for step in self.preprocess):
                raise InputError(f"No step of this app uses the {hint}. {self._advice_on(hint)}, or leave that out.")
        with naming(self.source, file.name):
            whole = replace(self.source.read(file, self.model), region=region, landmarks=landmarks)
        count = 0
        for item in self.through(self.preprocess, whole):
            count += 1
            yield item
        if not count:
            raise InputError(f"The app's steps make no sample of {file}. Check that it is long enough.")

    def _advice_on(self, hint: str) -> str:
        return f"Add the step '{'align' if hint == 'landmarks' else hint}'"

    def fed(self, item: Item) -> tuple[Item, Array]:
        return item, fitted(item, self.model.input)

    def through(self, steps: Sequence[Preprocess], whole: Item) -> Iterable[Item]:
        items: Iterable[Item] = [whole]
        for step in steps:
            items = self._through(step, items)
        return items

    def _through(self, step: Preprocess, items: Iterable[Item]) -> Iterator[Item]:
        for item in items:
            with naming(step, item.name):
                made = step.apply(item, self.model)
                for each in [made] if isinstance(made, Item) else made:
                    if not isinstance(each, Item):
                        raise TypeError(f"it gave {type(each).__name__} in place of an Item")
                    yield each

    def answer(self, item: Item, outputs: Sequence[Array], time: int = 0) -> Answer:
        values = tuple(map(dequantized, outputs, self.model.outputs))
        answer = Answer(item, tuple(outputs), values, time=time)
        for step in self.postprocess:
            with naming(step, item.name):
                answer = self._after(step, answer)
                if not isinstance(answer, Answer):
                    raise TypeError(f"it gave {type(answer).__name__} in place of an Answer")
        return answer

    def _after(self, step: Postprocess, answer: Answer) -> Answer:
        return step.apply(answer, self.model)


def model_info(name: str, inputs: Sequence[Tensor], outputs: Sequence[Tensor]) -> ModelInfo:
    if len(inputs) != 1:
        raise InputError(
            f"{name} has {count_of(len(inputs), 'input')}, and a file feeds one. "
            "Keep states on the device with --tie-state or an app's [compile] table, or give arrays in a .npz."
        )
    return ModelInfo(name, inputs[0], tuple(outputs))


def bind(
    file: AppFile, name: str, inputs: Sequence[Tensor], outputs: Sequence[Tensor], own_labels: tuple[str, ...]
) -> App:
    """Checks the steps and the labels against the model, whose own labels serve if the file names none."""
    document = file.document
    with at_place(document, ("model",)):
        model = model_info(name, inputs, outputs)
    with at_place(document, ("input", "kind")):
        file.source.check(model)
    count = None
    for key, steps in {"preprocess": file.preprocess, "postprocess": file.postprocess}.items():
        for at, step in enumerate(steps):
            with at_place(document, (key, at, "step")), naming(step, name):
                step.check(model)
                count = (step.class_count(model) if isinstance(step, Postprocess) else None) or count
    with at_place(document, ("labels",)):
        given, background = file.labels, has_background(file.postprocess)
        labels = read_labels(given, count, background=background) if isinstance(given, Content) else given or own_labels
        if labels and count and len(labels) != count:
            raise InputError(
                f"There are {len(labels):,} labels ({listed(labels)}), and the model has {count:,} classes. "
                "Give one for each."
            )
    return App(replace(model, labels=labels), file.source, file.preprocess, file.postprocess, file)


def has_background(steps: Sequence[Postprocess]) -> bool:
    """Whether class 0 may go without a name, as a detector's or a segmenter's does."""
    return not any(isinstance(step, Classify) for step in steps)


def check_source(app: App, file: AppFile, graph: Graph) -> None:
    """What only a source model's layers show."""
    for at, step in enumerate(app.postprocess):
        if isinstance(step, Classify):
            with at_place(file.document, ("postprocess", at, "step")):
                step.check_source(graph, app.model)


@contextmanager
def at_place(document: Document, place: Place) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise document.error(place, str(error)) from error


@contextmanager
def naming(part: Part, subject: str) -> Iterator[None]:
    """A step may be anybody's code, with any fault."""
    try:
        yield
    except (NnrigError, Warning):
        raise
    except Exception as error:
        raise InputError(
            f"The step {type(part).__module__}.{type(part).__name__} failed on {subject}: {error!r}. "
            "Check its options, and the steps before it."
        ) from error


def _sizes(shape: Shape) -> list[int]:
    return [size for size in shape if size != 1]


def fits(item: Item, tensor: Tensor) -> bool:
    wanted = _sizes(tensor.shape)
    return _sizes(item.values.shape) == wanted or [item.values.size] == wanted


def fitted(item: Item, tensor: Tensor) -> Array:
    values = item.values
    if not fits(item, tensor):
        step = "layout" if sorted(_sizes(values.shape)) == sorted(_sizes(tensor.shape)) else "resize"
        advice = f"Add or mend the step '{step}'" if item.layout else "Check the steps' sizes"
        raise InputError(
            f"The app's steps make {describe_shape(values.shape)} values of {item.name}, and the model takes "
            f"{describe_shape(tensor.shape)}. {advice}."
        )
    values = values.reshape(tensor.shape)
    if values.dtype == tensor.dtype:
        return values
    if values.dtype == np.uint8 and tensor.dtype == np.int8:
        return (values ^ 0x80).view(np.int8)
    return typed_values(values.astype(np.float32), tensor)
