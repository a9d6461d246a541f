"""The steps `fir` and `biquad`. Each takes its coefficients, or designs them with SciPy."""

from dataclasses import replace
from functools import lru_cache
from typing import Annotated, ClassVar, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from nnrig.errors import InputError
from nnrig.ops.processing.filters import BiquadOptions, FirOptions, Section, biquad, fir
from nnrig.processing.item import Item
from nnrig.processing.step import ModelInfo, Preprocess
from nnrig.processing.steps.series import rate_of, samples_of

MAX_TAPS = 4096
MAX_ORDER = 16
_Hertz = Annotated[float, Field(gt=0)]
_Cutoff = float | tuple[float, float]


class _Filter(Preprocess):
    type: Literal["lowpass", "highpass", "bandpass", "bandstop"] | None = None
    cutoff: _Hertz | tuple[_Hertz, _Hertz] | None = None

    def _check_keys(self, given: str, size: str) -> None:
        design = {"type", "cutoff", size}
        if self.model_fields_set not in ({given}, design):
            raise ValueError(f"give either '{given}', or 'type', 'cutoff' and '{size}'.")
        if self.type and self.type.startswith("band") != (isinstance(self.cutoff, tuple)):
            raise ValueError("'cutoff' is one frequency, or [low, high] for a band.")
        if isinstance(self.cutoff, tuple) and self.cutoff[0] >= self.cutoff[1]:
            raise ValueError("'cutoff' is an empty band. Give [low, high].")

    def _design(self, item: Item) -> tuple[str, _Cutoff, float]:
        assert self.type and self.cutoff
        if np.max(self.cutoff) >= (rate := rate_of(item, self.name)) / 2:
            raise InputError(
                f"The step '{self.name}' has a cutoff of {rate / 2:g} Hz, half the rate, or more. Lower it."
            )
        return self.type, self.cutoff, rate


@lru_cache
def _windowed_sinc(length: int, kind: str, cutoff: _Cutoff, rate: float) -> tuple[float, ...]:
    from scipy import signal

    return tuple(signal.firwin(length, cutoff, pass_zero=kind, fs=rate).tolist())


@lru_cache
def _butterworth(order: int, kind: str, cutoff: _Cutoff, rate: float) -> list[list[float]]:
    from scipy import signal

    return list(signal.butter(order, cutoff, kind, output="sos", fs=rate).tolist())


class Fir(_Filter):
    name: ClassVar[str] = "fir"
    taps: Annotated[tuple[float, ...], Field(min_length=1, max_length=MAX_TAPS)] = ()
    length: Annotated[int, Field(ge=1, le=MAX_TAPS)] = 1

    @model_validator(mode="after")
    def _one_way(self) -> Self:
        self._check_keys("taps", "length")
        if self.type in ("highpass", "bandstop") and self.length % 2 == 0:
            raise ValueError(f"a {self.type} filter has an odd 'length'. Add 1.")
        return self

    def options(self, item: Item) -> FirOptions:
        return FirOptions(self.taps or _windowed_sinc(self.length, *self._design(item)))

    def apply(self, item: Item, model: ModelInfo) -> Item:
        samples = samples_of(item, self.name)
        return replace(item, values=fir(self.options(item), samples))


class Biquad(_Filter):
    name: ClassVar[str] = "biquad"
    sections: Annotated[
        tuple[tuple[float, float, float, float, float, float], ...], Field(min_length=1, max_length=MAX_ORDER)
    ] = ()
    """b0, b1, b2, a0, a1 and a2 of each, as SciPy has them."""
    order: Annotated[int, Field(ge=1, le=MAX_ORDER)] = 1

    @model_validator(mode="after")
    def _one_way(self) -> Self:
        self._check_keys("sections", "order")
        if not all(a0 for *_, a0, _, _ in self.sections):
            raise ValueError("a section's a0 is 0. Give b0, b1, b2, a0, a1 and a2 of each.")
        return self

    def options(self, item: Item) -> BiquadOptions:
        given = self.sections or _butterworth(self.order, *self._design(item))
        sections = tuple((b0 / a0, b1 / a0, b2 / a0, a1 / a0, a2 / a0) for b0, b1, b2, a0, a1, a2 in given)
        if not all(map(_is_stable, sections)):
            advice = "Check the signs of a1 and a2" if self.sections else "Move the cutoff from the end of the range"
            raise InputError(f"The step 'biquad' is unstable in float32: its output would grow for ever. {advice}.")
        return BiquadOptions(sections)

    def apply(self, item: Item, model: ModelInfo) -> Item:
        samples = samples_of(item, self.name)
        return replace(item, values=biquad(self.options(item), samples))


@np.errstate(over="ignore")
def _is_stable(section: Section) -> bool:
    """Poles on the circle pass, as an integrator has one."""
    a1, a2 = np.array(section[3:], np.float32).tolist()
    return bool(abs(a2) <= 1 and abs(a1) <= 1 + a2)
