"""Finds where an input leaves the recording and rejoins it: lost or repeated samples, or a ring not unrolled."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from nnrig.checks.simulate.findings import Problem
from nnrig.checks.simulate.inputs.windows import Search, squared_errors
from nnrig.graph import Array
from nnrig.wording import count_of

_MOST_ROWS_FOR_ALL_PLACES = 1024
_PIECES = 128
_MOST_WRONG_ROWS = 0.1
_JUMP = 1.5
"""What one costs, beside about 0.7 for a row that is just wrong."""


def jumps_in(search: Search, nearest: int) -> Problem | None:
    """`nearest` is the place of the window that is most like the input."""
    is_exact, length = search.windowing.keeps_samples, search.windowing.length
    places = _by_samples(search) if is_exact else _by_frames(search, nearest)
    if places is None or not len(at := np.flatnonzero(np.diff(places)) + 1):
        return None
    sizes = np.diff(places)[at - 1]
    about, first = "about " * (not is_exact), int(at[0]) * length // len(places)
    where = f"in {count_of(len(at), 'place')}, first at {about}sample {first:,} of the window"
    if (np.abs(sizes + length) <= 0.02 * length * (not is_exact)).any():
        text = f"its samples are out of order: the oldest comes at {about}sample {first:,}. Unroll the ring buffer."
        return Problem("repeated", text)
    lost, repeated = int(sizes[sizes > 0].sum()), int(-sizes[sizes < 0].sum())
    if repeated > 0.2 * lost:
        also = f", and {lost:,} lost" * bool(lost)
        text = f"{about}{count_of(repeated, 'sample')} repeated{also}, {where}. Check that it takes only new samples."
        return Problem("repeated", text)
    text = f"{about}{count_of(lost, 'sample')} lost, {where}. Take samples in an interrupt, or give them more buffers."
    return Problem("lost", text)


def _by_samples(search: Search) -> Array | None:
    """For each row, the place of a window that has it there. None if too many rows are in none."""
    length, given = search.windowing.length, search.given
    # A part of the input can come from the newest samples, though a whole window at that place would not fit.
    whole = np.pad(search.whole, ((0, length), (0, 0)), constant_values=1e30)
    places = list(range(search.last + length))
    if length > _MOST_ROWS_FOR_ALL_PLACES:
        size = length // _PIECES
        starts = [at for at in range(0, length - size + 1, size) if np.ptp(given[at : at + size]) > 0] or [0]
        places = [max(int(squared_errors(search.whole, given[at : at + size]).argmin()) - at, 0) for at in starts]
    path, errors, plain = _follow(search, {place: whole[place : place + length] for place in places})
    wrong = (errors > 1).sum()
    return path if wrong <= _MOST_WRONG_ROWS * length and wrong < (plain > 1).sum() else None


def _by_frames(search: Search, nearest: int) -> Array | None:
    """Likewise, but a frame with a jump in it is like no other, so it need only be better than one window."""
    length, stride = search.windowing.length, search.stride
    padded = replace(search, samples=np.pad(search.samples, ((0, length), (0, 0))))
    near = (x for x in range(nearest % stride, padded.last, stride) if abs(x - nearest) <= length + stride)
    windows = {
        place: padded.expected(place) for place in (*near, *range(padded.last, max(search.last - length, 0), -stride))
    }
    rough, _, plain = _follow(search, windows)

    def refined(place: int) -> int:
        rows = rough == place
        return padded.descend(place, lambda at: float(np.abs(padded.expected(at) - search.given)[rows].sum()))

    path, errors, _ = _follow(search, {at: padded.expected(at) for at in map(refined, set(rough.tolist()))})
    return path if np.log1p(errors).sum() < 0.7 * np.log1p(plain).sum() else None


def _follow(search: Search, windows: Mapping[int, Array]) -> tuple[Array, Array, Array]:
    """Each row's place and its error, in allowances; and the errors of the best single window."""
    places = sorted(windows, reverse=True)
    errors = np.stack([np.abs(windows[place] - search.given).max(axis=1) for place in places])
    errors /= max(search.allowance(search.given), 1e-30)
    costs = np.minimum(np.log1p(errors), 2 * _JUMP).T
    totals, stays, bests = costs[0].copy(), np.ones(costs.shape, bool), np.zeros(len(costs), int)
    for row in range(1, len(costs)):
        bests[row] = totals.argmin()
        stays[row] = totals <= totals[bests[row]] + _JUMP
        totals = np.where(stays[row], totals, totals[bests[row]] + _JUMP) + costs[row]
    path = np.full(len(costs), totals.argmin())
    for row in range(len(costs) - 1, 0, -1):
        path[row - 1] = path[row] if stays[row, path[row]] else bests[row]
    return np.array(places)[path], errors[path, np.arange(len(path))], errors[costs.sum(axis=0).argmin()]
