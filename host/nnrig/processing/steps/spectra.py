"""The steps `spectrum`, `log-mel` and `mfcc`. Each gives [channel, frame, feature]."""

import math
from dataclasses import replace
from typing import Annotated, ClassVar, Literal, Self

from pydantic import Field, model_validator

from nnrig.errors import InputError
from nnrig.ops.operator import MalformedError
from nnrig.ops.processing.mel import MelOptions
from nnrig.ops.processing.spectrogram import LogOptions, SpectrogramOptions, Taper, spectrogram, spectrogram_shape
from nnrig.processing.item import Item
from nnrig.processing.step import ModelInfo, Preprocess
from nnrig.processing.steps.series import Count, rate_of, samples_of

_Log = Literal["none", "natural", "log10", "decibels"]
_Positive = Annotated[float, Field(ge=1e-37, le=1e37)]
_OFFSET = 1e-6
_MAX_BANDS = 1024


class Spectrum(Preprocess):
    name: ClassVar[str] = "spectrum"
    frame_length: Count | None = None
    """By default, all the samples are one frame."""
    frame_step: Count | None = None
    fft_length: Count | None = None
    window: Taper = "hann"
    symmetric: bool = False
    padding: Literal["none", "zeros", "reflect"] = "none"
    peak: Literal["none", "largest", "magnitude"] = "none"
    remove_mean: bool = False
    gain: _Positive = 1
    power: Literal[1, 2] = 1
    log: _Log = "none"
    log_offset: _Positive | None = None
    log_floor: _Positive | None = None
    log_span: _Positive | None = None

    @model_validator(mode="after")
    def _log_is_taken(self) -> Self:
        if self.log == "none" and (self.log_offset or self.log_floor or self.log_span):
            raise ValueError("'log_offset', 'log_floor' and 'log_span' need a logarithm. Set 'log'.")
        return self

    def _fft_length(self, frame_length: int) -> int:
        return frame_length

    def _options(self, item: Item) -> SpectrogramOptions:
        length = self.frame_length or len(item.values)
        factor = {"log10": 1 / math.log(10), "decibels": 20 / self.power / math.log(10)}.get(self.log, 1)
        offset = self.log_offset or (0 if self.log_floor else _OFFSET)
        log = LogOptions(offset, self.log_floor or 0, factor, self.log_span or math.inf)
        return SpectrogramOptions(
            length,
            self.frame_step or length,
            self.fft_length or self._fft_length(length),
            self.window,
            self.symmetric,
            self.padding,
            self.peak,
            self.remove_mean,
            self.gain,
            squared=self.power == 2,
            log=None if self.log == "none" else log,
        )

    def options(self, item: Item) -> SpectrogramOptions:
        shape = samples_of(item, self.name).shape
        try:
            spectrogram_shape(options := self._options(item), *shape)
        except MalformedError as error:
            raise InputError(
                f"The step '{self.name}' cannot work on {item.name}: {error}. Check its sizes, and the step 'window'."
            ) from error
        return options

    def apply(self, item: Item, model: ModelInfo) -> Item:
        return replace(item, values=spectrogram(self.options(item), item.values), rate=None)


class LogMel(Spectrum):
    name: ClassVar[str] = "log-mel"
    frame_length: Count
    frame_step: Count
    log: _Log = "natural"
    bands: Annotated[int, Field(ge=1, le=_MAX_BANDS)]
    low: float = 0
    high: float | None = None
    """By default, half the rate."""
    mel_scale: Literal["htk", "slaney"] = "htk"
    triangles: Literal["mel", "hertz"] = "mel"
    equal_area: bool = False

    def _fft_length(self, frame_length: int) -> int:
        return 1 << (frame_length - 1).bit_length()

    def _options(self, item: Item) -> SpectrogramOptions:
        rate = rate_of(item, self.name)
        high = rate / 2 if self.high is None else self.high
        mel = MelOptions(rate, self.bands, self.low, high, self.mel_scale, self.triangles, self.equal_area)
        return replace(super()._options(item), mel=mel)


class Mfcc(LogMel):
    name: ClassVar[str] = "mfcc"
    coefficients: Count
    orthonormal: bool = False

    def _options(self, item: Item) -> SpectrogramOptions:
        return replace(super()._options(item), coefficients=self.coefficients, orthonormal=self.orthonormal)
