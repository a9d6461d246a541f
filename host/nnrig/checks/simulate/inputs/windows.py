"""What an app's steps make of any window of a recording, and the search for the one that the firmware took."""

import heapq
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from nnrig.errors import InputError
from nnrig.graph import Array, Tensor
from nnrig.processing.app import App, fits
from nnrig.processing.item import Item
from nnrig.processing.steps.series import MAX_WINDOW, Window
from nnrig.processing.tensor_bytes import dequantized

_PLACES_IN_FRAME = 4
_TRIED = 6
_LEAST_ROWS_FOR_FFT = 32


class Windowing:
    """Its values are real numbers, by row and feature. A row is a sample, or a spectrogram's frame."""

    def __init__(self, app: App, tensor: Tensor, example: Item) -> None:
        """Raises InputError if no window of such a recording suits the model."""
        self._app, self.tensor, self._example = app, tensor, example
        at = next((at for at, step in enumerate(app.preprocess) if isinstance(step, Window)), None)
        window = None if at is None else app.preprocess[at]
        self.before, self._after = (
            (app.preprocess[:at], app.preprocess[at + 1 :]) if at is not None else ((), app.preprocess)
        )
        self.length = window.length if isinstance(window, Window) else self._length_that_fits()
        self.hop = (isinstance(window, Window) and window.hop) or self.length
        self._shape = self._made(self._blank(self.length)).shape
        if not fits(replace(example, values=np.empty(self._shape)), tensor):
            raise InputError(
                f"the app's steps make {self._shape} values of it, and the model takes {tensor.describe()}"
            )
        longer = self._shape
        with suppress(InputError):
            longer = self._made(self._blank(2 * self.length + 1)).shape
        self._axis = next((at for at, size in enumerate(longer) if size != self._shape[at]), None)
        self.keeps_samples = self._axis is not None and longer[self._axis] == 2 * self.length + 1
        """Whether each row comes from one sample, so that the steps can run on a whole stretch at once."""
        steps = (getattr(step, "frame_step", None) for step in self._after)
        self.frame_step: int | None = next(filter(None, steps), None) if self._axis is not None else None
        limits = np.iinfo(tensor.dtype) if tensor.dtype.kind in "iu" else None
        ends = [dequantized(np.full(tensor.shape, end), tensor) for end in (limits.min, limits.max)] if limits else []
        self.range = (float(ends[0].min()), float(ends[1].max())) if limits else (-np.inf, np.inf)
        self.step = (self.range[1] - self.range[0]) / (limits.max - limits.min) if limits else 0

    def filtered(self, samples: Array) -> Array:
        """By the steps that come before the window."""
        return next(iter(self._app.through(self.before, replace(self._example, values=samples)))).values

    def expected(self, samples: Array) -> Array:
        made = self._made(samples)
        made = dequantized(made, self.tensor) if made.dtype == self.tensor.dtype else made
        return np.clip(self._rows(made), *self.range)

    def real(self, given: Array) -> Array:
        """Of the model's input."""
        return self._rows(dequantized(given, self.tensor).reshape(self._shape))

    def _rows(self, values: Array) -> Array:
        values = values[None] if self._axis is None else np.moveaxis(values, self._axis, 0)
        return np.nan_to_num(values.reshape(len(values), -1).astype(np.float64), nan=1e30, posinf=1e30, neginf=-1e30)

    def _blank(self, length: int) -> Array:
        return np.zeros((length, self._example.values.shape[1]), np.float32)

    def _made(self, samples: Array) -> Array:
        item = replace(self._example, values=samples.astype(np.float32))
        return next(iter(self._app.through(self._after, item))).values

    def _length_that_fits(self) -> int:
        """Of an app that takes whole files: this one's, or else the least."""

        def volume(length: int) -> int:
            try:
                return self._made(self._blank(length)).size
            except InputError:
                return 0

        if (own := int(self._example.start or 0)) <= MAX_WINDOW >> 4 and own and volume(own) == self.tensor.volume:
            return own
        low, high = 0, 1
        while volume(high) < self.tensor.volume and high < MAX_WINDOW:
            low, high = high, 2 * high
        while high - low > 1:
            low, high = (middle, high) if volume(middle := (low + high) // 2) < self.tensor.volume else (low, middle)
        return high


@dataclass(frozen=True)
class Search:
    """For one input, in the stretch of a recording that it can have come from. Places count from its start."""

    windowing: Windowing
    given: Array
    samples: Array
    tolerance: float
    """A share of the largest value."""
    resolution: float = 0
    """What the sensor's rounding may add to a sample."""

    @property
    def last(self) -> int:
        return len(self.samples) - self.windowing.length

    def window(self, place: int) -> Array:
        return self.samples[place : place + self.windowing.length]

    def expected(self, place: int) -> Array:
        return self.windowing.expected(self.window(place))

    def allowance(self, expected: Array) -> float:
        return float(self.tolerance * np.abs(expected).max() + 1.001 * self.windowing.step + self._rounding)

    def holds(self, expected: Array) -> bool:
        return bool(np.abs(self.given - expected).max() <= self.allowance(expected))

    def find(self, likely: Iterable[int] = ()) -> int | None:
        """The place of a window that gives the input."""
        for places in (likely, self._nearest()):
            for place in places:
                if 0 <= place <= self.last and self.holds(self.expected(place)):
                    return place
        return None

    @cached_property
    def whole(self) -> Array:
        """Of a windowing that keeps samples."""
        return self.windowing.expected(self.samples)

    @property
    def stride(self) -> int:
        """Between places that are near enough to each other for a spectrum to change little."""
        return max((self.windowing.frame_step or self.windowing.length // 8) // _PLACES_IN_FRAME, 1)

    def likenesses(self) -> Iterator[tuple[float, int]]:
        """Of the input and the windows at each stride, whatever their level, and those places.

        A spectrogram of the whole stretch holds many windows' frames, but for their edges and their peak.
        """
        given, step = centred(self.given), self.windowing.frame_step
        if not step:
            for place in range(self.last, -1, -self.stride):
                yield likeness(self.given, self.expected(place)), place
            return
        for phase in range(0, min(step, self.last + 1), self.stride):
            first = (self.last - phase) % step
            whole = self.windowing.expected(self.samples[first:])
            whole = whole - whole.mean(axis=0)
            spreads = sliding_sums(np.square(whole), len(given)) - np.square(sliding_sums(whole, len(given))) / len(
                given
            )
            scores = matched_products(whole, given) / (
                np.sqrt(np.abs(spreads.sum(axis=1))) * np.linalg.norm(given) + 1e-9
            )
            yield from zip(scores.tolist(), range(first, self.last + 1, step), strict=False)

    @cached_property
    def _rounding(self) -> float:
        if not self.resolution:
            return 0
        window = self.window(self.last)
        signs = (np.ones(len(window)), (-1) ** np.arange(len(window)))
        moved = (self.windowing.expected(window + self.resolution * sign[:, None]) for sign in signs)
        return max(float(np.abs(each - self.expected(self.last)).max()) for each in moved)

    def _nearest(self) -> Iterator[int]:
        if self.windowing.keeps_samples:
            errors = squared_errors(self.whole, self.given)
            yield int(np.flatnonzero(errors <= errors.min() + 1e-9 * errors.max())[-1])
            yield from np.argsort(errors)[:4].tolist()
            return
        known: dict[int, float] = {}

        def error(place: int) -> float:
            if place not in known:
                known[place] = float(np.square(self.given - self.expected(place)).sum())
            return known[place]

        # A window that is mostly silence has little shape, and is most likely the latest.
        for place in (*(place for _, place in heapq.nlargest(_TRIED, self.likenesses())), self.last):
            yield self.descend(place, error)
        best = min(known, key=error)
        yield min(range(max(best - self.stride, 0), min(best + self.stride, self.last) + 1), key=error)

    def descend(self, place: int, error: Callable[[int], float]) -> int:
        """From a coarse place to the best one nearby."""
        stride = self.stride
        while stride > 1:
            stride = -(-stride // 2)
            place = min((at for at in (place, place - stride, place + stride) if 0 <= at <= self.last), key=error)
        return place


def sliding_sums(values: Array, length: int) -> Array:
    sums = np.cumsum(np.concatenate([np.zeros_like(values[:1]), values]), axis=0)
    return np.asarray(sums[length:] - sums[:-length])


def sliding_products(whole: Array, part: Array) -> Array:
    """By place, column of `part` and column of `whole`: the sum of their products."""
    if len(part) < _LEAST_ROWS_FOR_FFT:
        return np.asarray(np.einsum("pjr,ri->pij", sliding_window_view(whole, len(part), axis=0), part))
    size = 1 << len(whole).bit_length()
    spectra = np.fft.rfft(whole, size, axis=0)[:, None] * np.fft.rfft(part, size, axis=0).conj()[:, :, None]
    return np.fft.irfft(spectra, size, axis=0)[: len(whole) - len(part) + 1]


def matched_products(whole: Array, part: Array) -> Array:
    """By place: the sum over all columns, each with its own."""
    return np.asarray(sum(sliding_products(whole[:, [at]], part[:, [at]])[:, 0, 0] for at in range(part.shape[1])))


def squared_errors(whole: Array, part: Array) -> Array:
    """By place."""
    squares = sliding_sums(np.square(whole).sum(axis=1), len(part)) + np.square(part).sum()
    return np.asarray(squares - 2 * matched_products(whole, part))


def centred(values: Array) -> Array:
    return np.asarray(values - values.mean(axis=0) if len(values) > 1 else values - values.mean())


def likeness(one: Array, other: Array) -> float:
    """Their correlation."""
    one, other = centred(one), centred(other)
    return float((one * other).sum() / (np.linalg.norm(one) * np.linalg.norm(other) + 1e-30))
