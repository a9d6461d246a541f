"""The sources `audio` and `signal`, and the steps that cut and turn what they read: rows of samples, by channel."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Annotated, ClassVar, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from nnrig.errors import InputError
from nnrig.files.access import Content
from nnrig.graph import Array, describe_shape
from nnrig.inputs.signal import check_same_columns, read_signal
from nnrig.inputs.sound import LEAST_RATE, MOST_RATE, check_length, decode_wav, resampled
from nnrig.processing.item import Item
from nnrig.processing.step import ModelInfo, Preprocess, Source
from nnrig.wording import count_of

MAX_WINDOW = 1 << 24
Count = Annotated[int, Field(ge=1, le=MAX_WINDOW, strict=True)]


class AudioSource(Source):
    name: ClassVar[str] = "audio"
    suffixes: ClassVar[tuple[str, ...]] = (".wav",)
    rate: Annotated[int, Field(ge=LEAST_RATE, le=MOST_RATE)]
    channel: Literal["mix", "all"] | Count = "mix"
    """Their mean, all of them, or one by its number from 1."""
    full_scale: Annotated[float, Field(gt=0)] | None = None
    """Of files that hold floats."""

    def read(self, file: Content, model: ModelInfo) -> Item:
        samples, rate = decode_wav(file, self.full_scale)
        samples = self.channels_of(samples, file.name)
        check_length(file, samples.size * self.rate // rate)
        return Item(file.name, resampled(samples, rate, self.rate), rate=self.rate)

    def channels_of(self, samples: Array, file: str) -> Array:
        if isinstance(self.channel, str):
            return samples.mean(axis=1, keepdims=True) if self.channel == "mix" else samples
        if self.channel > samples.shape[1]:
            channels = count_of(samples.shape[1], "channel")
            raise InputError(f"{file} has {channels}, and the app reads number {self.channel}. Mend 'channel'.")
        return samples[:, self.channel - 1, None]


class SignalSource(Source):
    name: ClassVar[str] = "signal"
    suffixes: ClassVar[tuple[str, ...]] = (".csv", ".tsv", ".txt", ".json", ".jsonl")
    rate: Annotated[float, Field(gt=0)] | None = None
    columns: tuple[Count | str, ...] = ()
    channels: Count | None = None
    key: str = ""
    """Where the samples lie in a JSON file, with dots between the names."""
    use_time: bool = True
    """Whether a column of times sets the order of the rows, and is checked against `rate`."""

    @model_validator(mode="after")
    def _one_count(self) -> Self:
        if self.columns and self.channels not in (None, len(self.columns)):
            raise ValueError(f"'columns' names {len(self.columns)}, and 'channels' is {self.channels}. Remove one.")
        return self

    def read(self, file: Content, model: ModelInfo) -> Item:
        values = read_signal(file, self.columns, self.channels, self.key, self.rate, self.use_time)
        return Item(file.name, values, rate=self.rate)

    def check_together(self, files: Iterable[Content]) -> None:
        check_same_columns(files, self.columns, self.channels, self.key)


def samples_of(item: Item, step: str) -> Array:
    if item.layout or item.values.ndim != 2:
        raise InputError(
            f"The step '{step}' needs the samples of a recording or a signal. "
            "Set 'kind' in [input], and put it before any spectra."
        )
    return item.values


def rate_of(item: Item, step: str) -> float:
    if not item.rate:
        raise InputError(f"The step '{step}' works in hertz, and the signal has no rate. Set 'rate' in [input].")
    return item.rate


class Window(Preprocess):
    name: ClassVar[str] = "window"
    length: Count
    hop: Count | None = None
    """By default, windows do not overlap."""
    pad: bool = False
    """Fills a last, partial window with zeros. Otherwise those samples are left out."""

    def apply(self, item: Item, model: ModelInfo) -> Iterator[Item]:
        samples, hop = samples_of(item, self.name), self.hop or self.length
        if len(samples) < self.length and not self.pad:
            raise InputError(
                f"{item.name} has {count_of(len(samples), 'sample')}, and a window takes {self.length:,}. "
                "Give a longer file, or set pad = true."
            )
        spare = len(samples) - self.length
        for first in range(0, min(max(spare + hop, 1), len(samples)) if self.pad else spare + 1, hop):
            part = samples[first : first + self.length]
            values = np.pad(part, ((0, self.length - len(part)), (0, 0)))
            yield replace(item, values=values, start=(item.start or 0) + first / (item.rate or 1))


class Transpose(Preprocess):
    name: ClassVar[str] = "transpose"
    axes: tuple[int, ...]

    def apply(self, item: Item, model: ModelInfo) -> Item:
        if item.layout:
            raise InputError("The step 'transpose' is not for pictures. Use 'layout'.")
        if sorted(self.axes) != list(range(item.values.ndim)):
            raise InputError(
                f"The step 'transpose' gets {describe_shape(item.values.shape)} values. "
                f"Give each of the axes 0 to {item.values.ndim - 1} once."
            )
        return replace(item, values=item.values.transpose(self.axes))
