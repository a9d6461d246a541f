"""Finds where an input leaves the recording and rejoins it: lost or repeated samples, or a ring not unrolled."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from nnrig.checks.simulate.findings import Problem
from nnrig.checks.simulate.inputs.windows import Search, squared_errors
from nnrig.graph import Array
from nnrig.wording import count_of

_MOST_ROWS_FOR_ALL_PLACES = 1024
_PIECES = 128
_MOST_WRONG_ROWS = 0.1


def jumps_in(search: Search) -> Problem | None:
    places, expected = _candidates(search)
    keeps_samples, length = search.windowing.keeps_samples, search.windowing.length
    errors = np.stack([np.abs(each - search.given).max(axis=1) for each in expected])
    errors /= max(search.allowance(search.given), 1e-30)
    costs = np.log1p(errors)
    path = _cheapest_path(costs, 1.5 if keeps_samples else 1)
    rows = np.arange(len(path))
    if keeps_samples:
        is_explained = (errors[path, rows] > 1).mean() <= _MOST_WRONG_ROWS and (errors[path, rows] > 1).sum() < (
            errors > 1
        ).sum(axis=1).min()
    else:
        is_explained = costs[path, rows].sum() < 0.7 * costs.sum(axis=1).min()
    at = np.flatnonzero(np.diff(path)) + 1
    sizes = np.diff(places[path])[at - 1]
    if not (is_explained and len(at)):
        return None
    about, first = "about " * (not keeps_samples), int(at[0]) * length // len(path)
    where = f"in {count_of(len(at), 'place')}, first at {about}sample {first:,} of the window"
    if len(at) == 1 and abs(sizes[0] + length) <= 0.02 * length * (not keeps_samples):
        text = f"its samples are out of order: the oldest comes at {about}sample {first:,}. Unroll the ring buffer."
        return Problem("repeated", text)
    lost, repeated = int(sizes[sizes > 0].sum()), int(-sizes[sizes < 0].sum())
    if repeated > 0.2 * lost:
        also = f", and {lost:,} lost" * bool(lost)
        text = f"{about}{count_of(repeated, 'sample')} repeated{also}, {where}. Check that it takes only new samples."
        return Problem("repeated", text)
    text = f"{about}{count_of(lost, 'sample')} lost, {where}. Take samples in an interrupt, or give them more buffers."
    return Problem("lost", text)


def _candidates(search: Search) -> tuple[Array, list[Array]]:
    """Places from which a part of the input may come, the latest first, and what the windows there give."""
    if not search.windowing.keeps_samples:
        return np.array(list(search.coarse)), list(search.coarse.values())
    length, given = search.windowing.length, search.given
    # A part of the input can come from the newest samples, though a whole window at that place would not fit.
    whole = np.pad(search.whole, ((0, length), (0, 0)), constant_values=np.inf)
    places = np.arange(search.last + length)[::-1]
    if length > _MOST_ROWS_FOR_ALL_PLACES:
        size = length // _PIECES
        starts = [at for at in range(0, length - size + 1, size) if np.ptp(given[at : at + size]) > 0] or [0]
        found = [int(squared_errors(search.whole, given[at : at + size]).argmin()) - at for at in starts]
        places = np.unique(np.maximum(found, 0))[::-1]
    windows = sliding_window_view(np.minimum(whole, 1e30), length, axis=0)
    return places, [windows[place].T for place in places]


def _cheapest_path(costs: Array, jump: float) -> Array:
    """For each row, a candidate. `costs` is by candidate and row."""
    costs = np.minimum(costs, 2 * jump).T
    totals, stays, bests = costs[0].copy(), np.ones(costs.shape, bool), np.zeros(len(costs), int)
    for row in range(1, len(costs)):
        bests[row] = totals.argmin()
        stays[row] = totals <= totals[bests[row]] + jump
        totals = np.where(stays[row], totals, totals[bests[row]] + jump) + costs[row]
    path = np.full(len(costs), totals.argmin())
    for row in range(len(costs) - 1, 0, -1):
        path[row - 1] = path[row] if stays[row, path[row]] else bests[row]
    return path
