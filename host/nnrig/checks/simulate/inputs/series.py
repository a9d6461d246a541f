"""Follows a model's inputs through the tape of a microphone, an accelerometer or an ADC."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from nnrig.checks.simulate.findings import Problem
from nnrig.checks.simulate.inputs.causes import FLAT, best_fit, cause_of
from nnrig.checks.simulate.inputs.windows import Search, Windowing
from nnrig.checks.simulate.recordings import Recording, Tape
from nnrig.errors import InputError
from nnrig.graph import Array, Tensor
from nnrig.processing.app import App
from nnrig.processing.item import Item
from nnrig.processing.steps.series import AudioSource, SignalSource
from nnrig.samples.media import content_of
from nnrig.sim.events import FeedState, Lost

SAME_RATE = 0.0200001
_OLDEST_SECONDS = 2
"""A window may have ended so long before its run, or two of its lengths."""
_OVERLAPPING = 0.75
_RUN_IN = 1 << 14
"""Samples for a filter to settle."""


@dataclass(frozen=True)
class Match:
    start: float | None = None
    """In the recording."""
    item: Item | None = None
    problem: Problem | None = None


def _counted_as_lost(count: int) -> Problem:
    return Problem("lost", f"{count:,} samples were lost. Take them in an interrupt, or give them more buffers.")


class SeriesFollower:
    def __init__(self, app: App, tensor: Tensor, tape: Tape, tolerance: float) -> None:
        """Raises InputError if the app cannot read the tape."""
        assert isinstance(app.source, AudioSource | SignalSource)
        self.tape, self._app, self._source, self._tolerance = tape, app, app.source, tolerance
        self._signals: dict[Recording, Array] = {}
        first = tape.recordings[0][1]
        example = Item(first.given.name, self._read(first, 0, 1), rate=self._source.rate, start=first.rows)
        self._windowing, self._channels = Windowing(app, tensor, example), example.values.shape[1]
        self._starts: list[int] = []
        """Of the last two windows that were found, on the tape."""
        self._lag = 0
        self._is_certain = False
        self._previous: tuple[Array, int] | None = None
        """The last input, and the tape's position then."""
        self._overdue_from: int | None = None
        """The position at which that input first was not the newest window."""

    def is_full(self, state: FeedState) -> bool:
        """Whether the sensor has given a whole window yet."""
        has_other_rest = self.tape.is_late and isinstance(self._source, SignalSource)
        return state.samples >= self._windowing.length * (2 if has_other_rest else 1)

    def match(self, given: Array, state: FeedState, goes_on: bool, losses: Sequence[Lost]) -> Match | None:
        """With `goes_on`, the model has state, so its windows must follow each other. None if no window gives it."""
        first, search = self._search(given, state)
        length, hop, earlier = self._windowing.length, self._windowing.hop, self._starts
        likely = [start + step for start in earlier[-1:] for step in (hop, start - earlier[0]) if step]
        likely += [state.position - self._lag - length, state.position // hop * hop - length]
        place = search.find(start - first for start in dict.fromkeys(likely))
        was_certain, self._is_certain = self._is_certain, False
        if place is None:
            return None
        start = first + place
        problem = self._wrong_rate(state, exactly=True) or self._lost_unseen(state, losses)
        problem = self._standstill(search, start, state) or problem
        if goes_on and was_certain and (gap := start - earlier[-1] - hop):
            kind = "lost" if gap > 0 else "repeated"
            problem = Problem(kind, f"{abs(gap):,} samples are {kind} since its last run, and the model has state.")  # type: ignore[arg-type]
        self._starts, self._lag = [*earlier[-1:], start], state.position - start - length
        self._is_certain = np.ptp(search.given, axis=0).max() > 4 * search.allowance(search.given)
        began = self.tape.at(start + length - 1)[0]
        return Match((start - began) / (self._source.rate or 1), problem=problem)

    def explain(self, given: Array, state: FeedState, lost: int) -> Problem:
        """`lost` is how many samples the sensor has counted as lost in the last window or two."""
        if problem := self._wrong_rate(state, exactly=False):
            return problem
        first, search = self._search(given, state)
        recording = self.tape.at(state.position - 1)[1]
        names, others = self._channel_names(recording), {}
        if isinstance(self._source, AudioSource) and self._channels < recording.channels:
            rows = self._rows(first, first + len(search.samples), raw=True)
            others = {f"channel {at + 1}": self._windowing.filtered(rows[:, [at]]) for at in range(recording.channels)}
        if found := cause_of(search, given, state.unit, names, others):
            return found
        if lost:
            return _counted_as_lost(lost)
        if state.clipped:
            return Problem("range", f"{state.clipped:,} values were beyond the sensor's range. Set a wider one.")
        expected = search.expected(best_fit(search).place)
        errors = np.abs(search.given - expected).max(axis=1)
        wrong = np.flatnonzero(errors > search.allowance(expected))
        rows_of = f"rows {wrong.min(initial=len(errors)):,} to {wrong.max(initial=0):,} of {len(errors):,}"
        return Problem(
            "input",
            f"the nearest window differs in {rows_of}, by up to {errors.max():.3g} where values reach "
            f"{np.abs(expected).max():.3g}. Compare the firmware's processing with the app's steps, or raise "
            "--input-tolerance.",
        )

    def reach(self, state: FeedState) -> int:
        """How many rows back a window may start."""
        length = self._windowing.length
        return length + max(2 * length, int(_OLDEST_SECONDS * (self._source.rate or state.rate)))

    def _lost_unseen(self, state: FeedState, losses: Sequence[Lost]) -> Problem | None:
        """Silence that is lost leaves no trace. But where windows overlap, each sample should have been in one."""
        since = self._previous[1] if self._previous else state.position
        gaps = [each for each in losses if since < each.position <= state.position]
        lost = sum(each.samples for each in gaps)
        if not gaps or state.position - since - lost > _OVERLAPPING * self._windowing.length:
            return None
        if any(np.ptp(self._rows(each.position - each.samples, each.position), axis=0).any() for each in gaps):
            return None
        return _counted_as_lost(lost)

    def _standstill(self, search: Search, start: int, state: FeedState) -> Problem | None:
        """An old window, or an old silence, is found for a while after the firmware has stopped taking new samples."""
        length, previous, self._previous = self._windowing.length, self._previous, (search.given, state.position)
        is_flat, lag = not np.ptp(search.given, axis=0).any(), state.position - start - length
        is_same = previous and np.array_equal(previous[0], search.given)
        if not (
            previous
            and is_same
            and (state.position - previous[1] <= length if is_flat else [start] == self._starts[-1:])
        ):
            self._overdue_from = None
        if self._overdue_from is None and not search.holds(search.expected(search.last)):
            self._overdue_from = state.position
        is_overdue = self._overdue_from is not None and state.position - self._overdue_from > 1.1 * max(
            length, self._windowing.hop
        )
        if is_flat and length > 1 and (is_overdue or (start < 0 and self.is_full(state) and lag > length / 4)):
            return FLAT
        return (
            Problem("repeated", "it is repeated from earlier runs. Write the input anew each time.")
            if is_overdue
            else None
        )

    def _wrong_rate(self, state: FeedState, exactly: bool) -> Problem | None:
        """A file with no rate plays at the sensor's, so its windows are right at any."""
        rate = self._source.rate
        if not (rate and state.rate) or abs(state.rate / rate - 1) <= SAME_RATE:
            return None
        if exactly and self.tape.at(state.position - 1)[1].rate:
            return None
        return Problem(
            "rate", f"the rate is wrong: {state.part} samples at {state.rate:,.5g} Hz, and the app's is {rate:,g}."
        )

    def _search(self, given: Array, state: FeedState) -> tuple[int, Search]:
        """And the row of the tape at which it starts."""
        length = self._windowing.length
        # A ring buffer may hold zeros at first, but not only those.
        first = max(state.position - self.reach(state), 1 - length if self.is_full(state) else -length)
        run_in = min(_RUN_IN, max(first, 0)) if self._windowing.before else 0
        rows = self._rows(first - run_in, state.position)
        is_sound = isinstance(self._source, AudioSource)
        if state.resolution > 1 / 32768 or (state.resolution and not is_sound):
            rows = np.rint(rows / state.resolution) * state.resolution
        samples = self._windowing.filtered(rows.astype(np.float32))[run_in:]
        rounding = 0 if is_sound else state.resolution
        return first, Search(self._windowing, self._windowing.real(given), samples, self._tolerance, rounding)

    def _rows(self, start: int, stop: int, raw: bool = False) -> Array:
        width = self.tape.at(stop - 1)[1].channels if raw else self._channels
        pieces = [np.zeros((max(min(stop, 0) - start, 0), width), np.float32)]
        for recording, first, end in self.tape.pieces(start, stop):
            held = min(first, recording.rows - 1)
            rows = recording.read(held, end) if raw else self._read(recording, held, end)
            mode = "constant" if recording.kind is AudioSource else "edge"
            rows = np.pad(rows, ((0, end - first), (0, 0)), mode)[min(first - held, 1) :][: end - first]  # type: ignore[call-overload]
            pieces.append(rows[:, np.arange(width) % rows.shape[1]])
        return np.concatenate(pieces)

    def _read(self, recording: Recording, start: int, stop: int) -> Array:
        """As the app reads it."""
        if not isinstance(self._source, recording.kind):
            raise InputError(f"the app does not read files like {recording.given.name}")
        if isinstance(self._source, AudioSource):
            if recording.rate != self._source.rate:
                raise InputError(f"it plays at another app's {recording.rate:,} Hz")
            return self._source.channels_of(recording.read(start, stop), recording.given.name)
        if recording not in self._signals:
            self._signals[recording] = self._source.read(content_of(recording.given), self._app.model).values
        return self._signals[recording][start:stop]

    def _channel_names(self, recording: Recording) -> list[str]:
        columns = self._source.columns if isinstance(self._source, SignalSource) else ()
        if columns and all(isinstance(column, str) for column in columns):
            return list(map(str, columns))
        if self._channels == 3 == recording.channels and not columns and isinstance(self._source, SignalSource):
            return ["x", "y", "z"]
        return [f"channel {at + 1}" for at in range(self._channels)] if self._channels > 1 else ["the samples"]
