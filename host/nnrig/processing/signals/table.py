"""Rows of a signal, whichever file they came from, and the choice of their columns."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any

import numpy as np

from nnrig.errors import InputError
from nnrig.files import Content
from nnrig.graph import Array
from nnrig.wording import count_of, listed, short_name

Column = int | str
"""Its heading, or its number from 1."""
_Row = tuple[int, list[Any]]
_NO_CHANNEL = re.compile(
    r"(|#|t|ts|time|timestamp|date|datetime|seconds|millis|id|index|row|label|class|unnamed: \d+)"
    r"([ _]?[(\[].*|[ _][mun]?s)?"
)
_ROWS_AT_ONCE = 4096


@dataclass(frozen=True)
class Table:
    headings: list[str]
    """Empty if there are none."""
    is_numeric: list[bool]
    rows: Iterator[_Row]
    numbers: Callable[[Sequence[Any]], Array]
    row_word: str


def chosen_columns(file: Content, table: Table, columns: Sequence[Column]) -> list[int]:
    """By default, those of numbers that are not headed as a time, an index or a label."""
    chosen = [_find(file, table, column) for column in columns] or [
        at
        for at, is_numeric in enumerate(table.is_numeric)
        if is_numeric and not (table.headings and _NO_CHANNEL.fullmatch(table.headings[at].casefold()))
    ]
    if not chosen:
        raise InputError(f"{file} has no column of samples. Check it, or name its 'columns' in [input].")
    return chosen


def _find(file: Content, table: Table, column: Column) -> int:
    if isinstance(column, int) and column <= len(table.is_numeric):
        return column - 1
    for spelt in (str, str.casefold):
        if len(found := [at for at, each in enumerate(table.headings) if spelt(each) == spelt(str(column))]) == 1:
            return found[0]
    known = listed(list(map(short_name, table.headings)), 12) or f"{len(table.is_numeric)}, with no headings"
    raise InputError(f"{file} has no single column {column!r}; it has {known}. Mend 'columns' in [input].")


def values_of(file: Content, table: Table, chosen: Sequence[int]) -> Array:
    blocks = iter(lambda: list(islice(table.rows, _ROWS_AT_ONCE)), [])
    return np.concatenate([_block(file, table, rows, chosen) for rows in blocks])


def _block(file: Content, table: Table, rows: Sequence[_Row], chosen: Sequence[int]) -> Array:
    width, last = len(table.is_numeric), max(chosen)
    try:
        for _, cells in rows:
            if not last < len(cells) <= width:
                raise InputError(f"it has {count_of(len(cells), 'value')}, and other rows have {width}")
        values = table.numbers([cells[at] for _, cells in rows for at in chosen])
        if not (np.abs(values) <= np.finfo(np.float32).max).all():
            raise InputError("a value is NaN, infinite or too large for float32")
        return values.astype(np.float32).reshape(len(rows), -1)
    except InputError as error:
        for row in rows if len(rows) > 1 else ():
            _block(file, table, [row], chosen)
        raise InputError(f"{file}, {table.row_word} {rows[0][0]}: {error}. Mend or remove it.") from None
