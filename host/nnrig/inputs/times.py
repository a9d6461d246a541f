"""Puts the rows of a signal in the order of their times, and checks those against the rate."""

import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime
from functools import lru_cache
from itertools import pairwise

import numpy as np

from nnrig.errors import InputError
from nnrig.graph import Array
from nnrig.inputs.headings import TICKS_A_SECOND, is_time, words_of
from nnrig.inputs.numerals import is_missing, is_number, read_numbers
from nnrig.inputs.table import Table
from nnrig.wording import short_name

_DAY = 86_400
_FIRST_DAY = datetime(1800, 1, 1)
_CLOCK = re.compile(
    r"T?(?<!\d)(\d{1,4}):(\d\d?)(?::(\d\d?))?(?:[.,:](\d+))?\s*([AP]M)?\s*(?:Z|UTC|GMT)?\s*(?:([-+]\d\d):?(\d\d)?$)?",
    re.I,
)
_DATE_FORMS = (
    *("", "%Y %m %d", "%d %m %Y", "%m %d %Y", "%d %m %y", "%m %d %y", "%y %m %d", "%m %d", "%d %m", "%b %d"),
    *(form.replace("%b", month) for form in ("%d %b %Y", "%b %d %Y", "%d %b %y", "%Y %b %d") for month in ("%b", "%B")),
    *("%a %b %d %Y", "%a %d %b %Y", "%Y%m%d", "%Y %m", "%Y %m %d %H %M %S", "%Y %m %d %H %M %S %f"),
)
_ROWS_FOR_A_RATE = 20
_RATE_TOLERANCE = 1.25


def in_time_order(table: Table, channels: Sequence[int], values: Array, rate: float | None, advice: str) -> Array:
    """`values` has a row for each of the table's. Those that come newest first are turned round.

    `advice` is added to each error.
    """
    columns = [at for at in range(table.width) if at not in channels and _holds_times(table, at)]
    doubtful = [at for at in columns if table.headings[at : at + 1] == ["T"]]  # It may be a temperature.
    columns = [at for at in columns if at not in doubtful] or doubtful
    if not columns or len(values) < 2:
        return values
    lines, texts = _cells_of(table, columns)
    times = {at: seconds for at in columns if (seconds := _times(table, at, lines, texts[at], advice)) is not None}
    # A date decides before a time of day, and that before a count.
    ranked = sorted(times, key=lambda at: (table.is_numeric[at], not table.is_numeric[at] and times[at][0] < _DAY))
    direction = np.zeros(max(len(lines) - 1, 0))
    for at in ranked:
        direction = np.where(direction, direction, np.sign(np.diff(times[at])))
    back, forward = np.flatnonzero(direction < 0), np.flatnonzero(direction > 0)
    # A single step back among equal times is more likely a counter that started again.
    if len(back) and (len(forward) or len(back) == 1 < len(direction) or columns == doubtful):
        at = back[0] + 1
        earlier, later = (short_name(" ".join(texts[each][row] for each in ranked)) for row in (at - 1, at))
        raise InputError(
            f"{table.name}, {table.row_word} {lines[at]}: the time goes back from {earlier} to {later}. "
            f"Sort the rows, or give each recording a file.{advice}"
        )
    if rate and len(lines) == len(values) >= _ROWS_FOR_A_RATE:
        for at in ranked:
            _check_rate(table, at, times[at], rate, advice)
    return values[::-1] if len(back) else values


def _holds_times(table: Table, at: int) -> bool:
    if table.headings and is_time(table.headings[at]):
        return True
    first = "".join(table.start[0][1][at : at + 1]).strip('"')
    is_dated = bool(re.match(r"\d{4}-\d\d-\d\d", first)) or (":" in first and not any(table.is_numeric[:at]))
    is_alone = not any(map(is_time, table.headings))
    return is_alone and is_dated and any(_seconds(first, form) is not None for form in _DATE_FORMS)


def _cells_of(table: Table, columns: Sequence[int]) -> tuple[list[int], dict[int, list[str]]]:
    """Of the rows that have a time in each of the columns that are not empty."""
    lines, texts = list[int](), {at: list[str]() for at in columns}
    used = [at for at in columns if any(any(cells[at : at + 1]) for _, cells in table.start)]
    for line, cells in table.rows():
        own = [cells[at].strip('"') if at < len(cells) else "" for at in used]
        if all(own) and not any(map(is_missing, own)):
            lines.append(line)
            for at, cell in zip(used, own, strict=True):
                texts[at].append(cell)
    return lines, texts


def _times(table: Table, at: int, lines: list[int], texts: list[str], advice: str) -> Array | None:
    """Seconds, if they are dates or times of day. None if the column holds something else."""
    if not texts:
        return None
    if is_number(texts[0]):
        mark = ","
        with suppress(InputError):  # Either mark keeps the order of numbers that leave it in doubt.
            mark = table.decimal_mark([at])
        if all(map(is_number, texts)):
            return read_numbers(texts, mark)
        readings = [np.array([0 if is_number(text) else None for text in texts], float)]
    else:
        forms = [form for form in _DATE_FORMS if _seconds(texts[0], form) is not None]
        readings = [_over_midnight(np.array([_seconds(text, form) for text in texts], float)) for form in forms]
    if not readings:
        _check_seems_to_rise(table, lines, texts, advice)
        return None
    # Of 01/02 and 02/02, as days or as months: samples lie close together.
    best = min(readings, key=lambda each: (np.isnan(each).sum(), np.nansum(np.abs(np.diff(each)))))
    if np.isnan(best).any():
        row = int(np.argmax(np.isnan(best)))
        raise InputError(
            f"{table.name}, {table.row_word} {lines[row]}: '{short_name(texts[row])}' is not a time like "
            f"'{short_name(texts[0])}'. Correct or remove it.{advice}"
        )
    return best


def _check_seems_to_rise(table: Table, lines: list[int], texts: list[str], advice: str) -> None:
    """Times in an unknown form are too doubtful to turn a signal round, but their numbers can show that it may be."""
    numbers = ([float(each.replace(",", ".")) for each in re.findall(r"\d+(?:[.,]\d+)?", text)] for text in texts)
    for row, (earlier, later) in enumerate(pairwise(numbers), 1):
        if later < earlier:
            raise InputError(
                f"{table.name}, {table.row_word} {lines[row]}: the time seems to go back from "
                f"{short_name(texts[row - 1])} to {short_name(texts[row])}. Sort the rows, or write the times as "
                f"numbers.{advice}"
            )


def _seconds(text: str, form: str) -> float | None:
    """Of a date in that form, a time of day, or both."""
    clock = _CLOCK.search(text)
    rest = f"{text[: clock.start()]} {text[clock.end() :]}" if clock else text
    day = _day(rest, form)
    if day is None or not clock:
        return day if form else None
    hours, minutes, seconds, fraction, half, zone, zone_minutes = clock.groups()
    if fraction and not seconds:  # A spreadsheet's minutes and seconds.
        hours, minutes, seconds = "0", hours, minutes
    hour = int(hours) % 12 + 12 * (half.upper() == "PM") if half else int(hours)
    offset = 3600 * int(zone) + 60 * int(zone[0] + (zone_minutes or "0")) if zone else 0
    return day + 3600 * hour + 60 * int(minutes) + float(f"{seconds or 0}.{fraction or 0}") - offset


@lru_cache(1 << 10)
def _day(text: str, form: str) -> float | None:
    try:
        day = datetime.strptime(" ".join(re.findall(r"\d+|[^\W\d_]{2,}", text)), form)
    except ValueError:
        return None
    return (day - _FIRST_DAY).total_seconds() if form else 0


def _over_midnight(seconds: Array) -> Array:
    """A time of day that falls by more than half a day is the next day's."""
    if not ((seconds >= 0) & (seconds < _DAY)).all():
        return seconds
    return np.asarray(seconds + _DAY * np.cumsum(np.diff(seconds, prepend=seconds[0]) < -_DAY / 2))


def rate_by_times(table: Table, channels: Sequence[int]) -> float | None:
    """Rows a second, if the table says."""
    columns = [at for at in range(table.width) if at not in channels and _holds_times(table, at)]
    lines, texts = _cells_of(table, columns) if columns else ([], {})
    times = {at: seconds for at in columns if (seconds := _times(table, at, lines, texts[at], "")) is not None}
    return next((rates[0] for at, seconds in times.items() if (rates := _rates(table, at, seconds))), None)


def _rates(table: Table, at: int, times: Array) -> list[float]:
    """Only where the file says what its times count. Gaps or a coarse clock spoil one estimate, and not both."""
    units = [TICKS_A_SECOND[word] for word in words_of("".join(table.headings[at : at + 1])) if word in TICKS_A_SECOND]
    if table.is_numeric[at] and not units:
        return []
    steps = np.abs(np.diff(times)) / (units[-1] if table.is_numeric[at] else 1)
    if np.count_nonzero(steps) < _ROWS_FOR_A_RATE - 1:
        return []
    return [float(1 / step) for step in (steps.mean(), np.median(steps)) if step]


def _check_rate(table: Table, at: int, times: Array, rate: float, advice: str) -> None:
    rates = _rates(table, at, times)
    if rates and not any(1 / _RATE_TOLERANCE < found / rate < _RATE_TOLERANCE for found in rates):
        raise InputError(
            f"{table.name} has {rates[-1]:.4g} rows a second by its times, and the app's rate is {rate:g}. "
            f"Resample it, or correct 'rate'.{advice}"
        )
