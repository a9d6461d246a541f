"""What a source and a step are: a pydantic model of their options, with the code that applies them."""

import difflib
from abc import abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Annotated, ClassVar

from pydantic import (
    BaseModel,
    ConfigDict,
    PlainValidator,
    ValidationInfo,
    ValidatorFunctionWrapHandler,
    field_validator,
)

from nnrig.errors import InputError
from nnrig.files.access import Content
from nnrig.graph import Tensor
from nnrig.processing.answer import Answer
from nnrig.processing.item import Item
from nnrig.wording import count_of


def _load(name: object, info: ValidationInfo) -> Content:
    if isinstance(name, Content):
        return name
    if not isinstance(name, str) or not info.context:
        raise ValueError("should be the name of a file")
    content: Content = info.context["load"](name)
    return content


StepFile = Annotated[Content, PlainValidator(_load)]
"""An option that names a file beside the app file. It has `name` and `data`, and is embedded with the app."""


@dataclass(frozen=True)
class ModelInfo:
    name: str
    input: Tensor
    outputs: tuple[Tensor, ...]
    labels: tuple[str, ...] = ()
    class_values: tuple[int, ...] = ()
    """If the model picks a class in output 0, beside its scores in output 1: what stands for each class."""

    def label(self, index: int) -> str:
        return (self.labels[index] if 0 <= index < len(self.labels) else "") or str(index)

    def check_label(self, index: int) -> None:
        """For a model whose shapes do not tell how many classes it has."""
        if index >= len(self.labels) > 0:
            raise InputError(
                f"{self.name} gives class {index:,}, and the app has {count_of(len(self.labels), 'label')}. "
                "Give one for each class, from 0."
            )

    def output_index(self, wanted: int | str) -> int:
        """Of the output with this index or name."""
        names = [tensor.name for tensor in self.outputs]
        if isinstance(wanted, int) and 0 <= wanted < len(names):
            return wanted
        if isinstance(wanted, str) and wanted in names:
            return names.index(wanted)
        nearest = difflib.get_close_matches(str(wanted), names, n=1, cutoff=0)[0]
        raise InputError(f"{self.name} has no output {wanted!r}. Give 0 to {len(names) - 1}, or a name: '{nearest}'.")


class Options(BaseModel):
    """The keys of one table of an app file."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    @field_validator("*", mode="wrap")
    @classmethod
    def _no_truth_as_number(cls, given: object, validate: ValidatorFunctionWrapHandler) -> object:
        value = validate(given)
        if isinstance(given, bool) and not isinstance(value, bool):
            raise ValueError("should be a number")
        return value


class Part(Options):
    name: ClassVar[str]
    """What an app file calls it."""

    def check(self, model: ModelInfo) -> None:
        """Raises InputError, when the app is read, if these options cannot work with this model."""


class Source(Part):
    """Reads one kind of file. It is the table `[input]`, whose `kind` is its name."""

    suffixes: ClassVar[tuple[str, ...]]
    """Of the files that it reads in a folder, in lower case."""

    @abstractmethod
    def read(self, file: Content, model: ModelInfo) -> Item: ...

    def check_together(self, files: Iterable[Content]) -> None:
        """Raises InputError if files that are given together disagree in what their values mean."""


class Preprocess(Part):
    reads: ClassVar[tuple[str, ...]] = ()
    """Which of an item's `region` and `landmarks` it uses. Those that no step uses are refused."""

    @abstractmethod
    def apply(self, item: Item, model: ModelInfo) -> Item | Iterable[Item]:
        """Several items, such as sliding windows, each go through the remaining steps and the model."""


class Postprocess(Part):
    def class_count(self, model: ModelInfo) -> int | None:
        """How many labels the app must have, if the outputs tell."""
        return None

    @abstractmethod
    def apply(self, answer: Answer, model: ModelInfo) -> Answer:
        """Returns the answer with what this step adds or changes: use `dataclasses.replace`."""
