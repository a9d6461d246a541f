"""Why an input is no window of the recording. Each usual mistake is made on purpose, to see if it gives it."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import permutations, product

import numpy as np

from nnrig.checks.simulate.findings import Problem
from nnrig.checks.simulate.inputs.jumps import jumps_in
from nnrig.checks.simulate.inputs.windows import Search, centred, likeness, sliding_products, sliding_sums
from nnrig.graph import Array

_ALIKE = 0.95
"""The correlation from which two windows count as the same but for their scale."""
_MOST_PERMUTED, _LEAST_CHANGES = 4, 20
_RATIOS = (2, 1 / 2, 3, 1 / 3, 4, 1 / 4)
FLAT = Problem("input", "it is the same in every sample. Check that the sensor is read, and the input written.")


@dataclass(frozen=True)
class Fit:
    """The window that is most like the input, whatever their scales."""

    likeness: float
    place: int


def best_fit(search: Search) -> Fit:
    given = centred(search.given)
    if search.last < 0 or not given.any():
        return Fit(0, max(search.last, 0))
    if search.windowing.keeps_samples and len(given) > 1:
        whole = search.whole - search.whole.mean(axis=0)
        spreads = sliding_sums(np.square(whole), len(given)) - np.square(sliding_sums(whole, len(given))) / len(given)
        spreads = np.sqrt(np.maximum(spreads, 1e-9 * spreads.max() + 1e-30))
        norms = np.linalg.norm(given, axis=0)
        # Each of the input's channels may be any of the recording's.
        scores = (np.abs(sliding_products(whole, given)) / spreads[:, None]).max(axis=2) @ norms / (norms @ norms)
        place = int(np.flatnonzero(scores >= scores.max() - 1e-6)[-1])
        return Fit(float(scores[place]), place)
    place = search.descend(max(search.likenesses())[1], lambda place: -likeness(given, search.expected(place)))
    return Fit(likeness(given, search.expected(place)), place)


def cause_of(
    search: Search, given: Array, unit: float, names: Sequence[str], others: dict[str, Array]
) -> Problem | None:
    """`given` is the input as the model got it. `others` are channels of the recording that the app does not take."""
    fit = best_fit(search)
    if np.ptp(search.given, axis=0).max() == 0 and len(search.given) > 1:
        return FLAT
    for name, samples in others.items():
        if replace(search, samples=samples).find() is not None:
            return Problem("channels", f"it is the recording's {name}, which is the wrong channel.")
    found = _moved_channels(search, fit, names) or _other_scale(search, fit, names) or _clipped(search, unit)
    if found := found or _other_bits(search, given):
        return found
    likely = max(_distortions(search, unit), key=lambda each: each[0], default=(0, None))
    if likely[0] > max(fit.likeness, _ALIKE):
        return likely[1]
    return (
        _doubled(search)
        or jumps_in(search, fit.place)
        or (likely[1] if likely[0] > max(fit.likeness + 0.1, 0.7) else None)
    )


def _doubled(search: Search) -> Problem | None:
    """Whatever else is wrong."""
    changes = np.flatnonzero(np.diff(search.given, axis=0).any(axis=1))
    if search.windowing.keeps_samples and len(changes) > _LEAST_CHANGES and np.diff(changes).min() > 1:
        return Problem("rate", "the rate is wrong: each sample is repeated, as when both slots of a frame are taken.")
    return None


def _moved_channels(search: Search, fit: Fit, names: Sequence[str]) -> Problem | None:
    count = search.samples.shape[1]
    if count > _MOST_PERMUTED:
        return None
    orders = [(order, signs) for signs in product((1, -1), repeat=count) for order in permutations(range(count))]
    for order, signs in sorted(orders, key=lambda each: each[1].count(-1))[1:]:
        other = replace(search, samples=search.samples[:, order] * np.array(signs))
        is_cheap = search.windowing.keeps_samples and len(search.samples) < 1 << 13
        if other.holds(other.expected(fit.place)) or ((is_cheap or -1 not in signs) and other.find() is not None):
            if order == tuple(range(count)):
                inverted = ", ".join(name for name, sign in zip(names, signs, strict=True) if sign < 0)
                return Problem("channels" if count > 1 else "scale", f"the sign of {inverted} is inverted.")
            taken = ", ".join("-" * (sign < 0) + names[at] for at, sign in zip(order, signs, strict=True))
            return Problem("channels", f"its axes or channels are swapped: it has {taken} for {', '.join(names)}.")
    if count > 1 and search.windowing.keeps_samples:
        for shape in (search.given.shape[::-1], search.given.shape):
            if replace(search, given=search.given.reshape(shape).T.reshape(search.given.shape)).find() is not None:
                return Problem("channels", "its axes are swapped: it has channels where the model takes samples.")
    return None


def _other_scale(search: Search, fit: Fit, names: Sequence[str]) -> Problem | None:
    if fit.likeness < 0.8:
        return None
    expected, given, (low, high) = search.expected(fit.place), search.given, search.windowing.range
    if not search.windowing.keeps_samples and (found := _other_level(search, fit.place)):
        return found
    margin = search.windowing.step / 2
    usable = (np.minimum(given, expected) > low + margin) & (np.maximum(given, expected) < high - margin)
    groups = [slice(None), *(slice(at, at + 1) for at in range(given.shape[1]))]
    for parts in (groups[:1], groups[1:] if search.windowing.keeps_samples and len(groups) > 2 else []):
        lines = [_line(expected[:, part][usable[:, part]], given[:, part][usable[:, part]]) for part in parts]
        gains, offsets = np.array(lines).T if lines else (1, 0)
        fitted = expected * gains + offsets
        allowance = search.allowance(given) + np.abs(gains) * (search.allowance(0 * expected))
        if not lines or not (np.abs(given - fitted) <= allowance)[usable].all() or not usable.any():
            continue
        for at in np.argsort(-np.abs(given - expected).max(axis=0))[:1].tolist() if len(lines) > 1 else [0]:
            (gain, offset), whose = lines[at], f" of {names[at]}" if len(lines) > 1 else ""
            has_offset = abs(offset) > np.max(allowance)
            if abs(gain - 1) <= search.tolerance and has_offset:
                return Problem("offset", f"the values{whose} have an offset of {offset:+.4g}.")
            plus = f", with an offset of {offset:+.4g}" * bool(has_offset)
            return Problem("scale", f"the scale is wrong: the values{whose} are {gain:.3g} times the right ones{plus}.")
    return None


def _line(x: Array, y: Array) -> tuple[float, float]:
    """Its slope and offset. Through a constant, it goes through 0 if it can."""
    if not len(x):
        return 1, 0
    if np.ptp(x) <= 1e-9:
        return (float(y.mean() / x.mean()), 0) if x.any() else (1, float(y.mean()))
    gain, offset = np.polyfit(x, y, 1)
    return float(gain), float(offset)


def _other_level(search: Search, place: int) -> Problem | None:
    """Of the samples before a spectrum."""
    window = search.window(place)
    plain = np.abs(search.expected(place) - search.given).mean()

    def best(changed: Callable[[float], Array], low: float, high: float) -> float | None:
        def error(amount: float) -> float:
            return float(np.abs(search.windowing.expected(changed(amount)) - search.given).mean())

        for _ in range(4):
            amounts = np.linspace(low, high, 17)
            amount = min(amounts, key=error)
            low, high = amount - (high - low) / 16, amount + (high - low) / 16
        return float(amount) if error(amount) < min(0.3 * plain, search.allowance(search.given)) else None

    if (octaves := best(lambda amount: window * 2**amount, -24, 24)) is not None:
        return Problem("scale", f"the scale is wrong: the samples are {2**octaves:.3g} times the right ones.")
    if (octaves := best(lambda amount: window + 2**amount, -14, 2)) is not None:
        return Problem("offset", f"the samples have an offset of about {2**octaves:.2g}.")
    return None


def _clipped(search: Search, unit: float) -> Problem | None:
    limit = 32768 * unit
    if 0 < limit < np.abs(search.samples).max():
        other = replace(search, samples=np.clip(search.samples, -limit, limit))
        if other.find() is not None:
            return Problem("range", f"the sensor clips it at {limit:.3g}. Set a wider range in the sensor.")
    return None


def _other_bits(search: Search, given: Array) -> Problem | None:
    if given.dtype.kind not in "iu":
        return None
    flipped = given ^ np.array(1 << 8 * given.itemsize - 1).astype(given.dtype)
    if replace(search, given=search.windowing.real(flipped)).find() is not None:
        return Problem("offset", "it has an offset of half its range: unsigned values are taken for signed ones.")
    return None


def _distortions(search: Search, unit: float) -> Iterator[tuple[float, Problem]]:
    """Mistakes that cannot be repeated exactly, and how like the input each makes the recording."""
    if unit:
        counts = np.clip(np.rint(search.samples / unit), -32768, 32767).astype(np.int16)
        swapped = replace(search, samples=counts.byteswap() * unit)
        yield (
            best_fit(swapped).likeness,
            Problem("byte order", "the byte order is wrong: the two bytes of each sample are swapped."),
        )
    for ratio in _RATIOS:
        fits = []
        for phase in range(int(max(ratio, 1))) if search.windowing.keeps_samples else [0]:
            rows = np.arange(phase, len(search.samples), ratio).astype(int)
            rows = rows[-(search.windowing.length + search.last // 2) :] if ratio < 1 else rows
            padded = np.pad(search.samples[rows], ((max(search.windowing.length - len(rows), 0), 0), (0, 0)))
            fits.append(best_fit(replace(search, samples=padded)).likeness)
        how = (
            f"only one sample in {ratio:g}, and the rest are lost"
            if ratio > 1
            else f"each sample repeated {1 / ratio:g} times"
        )
        yield max(fits), Problem("rate", f"the rate is wrong: it has {how}.")
