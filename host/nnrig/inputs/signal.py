"""Reads a signal from CSV or JSON: chooses its columns, and puts them and its rows in order."""

import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import islice, pairwise

import numpy as np
from numpy.typing import DTypeLike

from nnrig.errors import InputError
from nnrig.files.access import Content
from nnrig.graph import Array
from nnrig.inputs.cells import Row
from nnrig.inputs.headings import are_axes, axis_order, check_same_order, is_index, is_label, is_time
from nnrig.inputs.numerals import SHEET_ERROR, read_numbers
from nnrig.inputs.signal_json import json_table
from nnrig.inputs.table import Table, open_table
from nnrig.inputs.text import MAX_WHOLE, read_text
from nnrig.inputs.times import in_time_order, rate_by_times
from nnrig.wording import count_of, listed, short_name

Column = int | str
"""Its heading, or its number from 1."""
_ROWS_AT_ONCE = 4096
_SUMMARIES = ("total", "totals", "sum", "mean", "average", "avg", "min", "max")
_AS_THEY_COME = " To take the rows as they come, set use_time = false in the app's [input]."
_NAME_THEM = "Name the 'columns' in the app's [input], in the model's order."
_NUMBER_IN_DISGUISE = re.compile(
    r"([^\w#]*|.*[^\W\d]\s*[:=]\s*)[-+]?\d+([.,]\d+)?([eEdD][-+]?\d+)?(\s?[^\d\s]{1,3}|\s?\w+/\S+)?"
    rf'|"?0x[\da-fA-F]+"?|[\[{{]\.\.\.[\]}}]|N/?A|{SHEET_ERROR}'
)
"""Such as `5 V`, `x:1.5` or a list in JSON. A column of these is no column of notes."""


def read_signal(
    file: Content,
    columns: Sequence[Column] = (),
    channels: int | None = None,
    key: str = "",
    rate: float | None = None,
    use_time: bool = True,
) -> Array:
    """Float32 by sample and channel."""
    table, chosen = _open(file, columns, channels, key)
    values = values_of(table, chosen)
    is_list = table.row_word == "sample" and len(chosen) == 1
    if not table.headings and not columns and (len(values) == 1 or is_list) and values.size % (channels or 1) == 0:
        return values.reshape(-1, channels or 1)
    if channels not in (None, len(chosen)):
        shown = f" ({listed([short_name(table.headings[at]) for at in chosen])})" if table.headings else ""
        raise InputError(
            f"{file} has {count_of(len(chosen), 'column')}{shown}, and the app takes {channels}. {_NAME_THEM}"
        )
    return in_time_order(table, chosen, values, rate, _AS_THEY_COME) if use_time else values


def rate_of_signal(file: Content, columns: Sequence[Column], channels: int | None, key: str) -> float | None:
    """By its column of times, if it has one with a unit."""
    return rate_by_times(*_open(file, columns, channels, key))


def check_same_columns(files: Iterable[Content], columns: Sequence[Column], channels: int | None, key: str) -> None:
    """A file that cannot be read is left for `read_signal` to refuse."""

    def headed() -> Iterator[tuple[Content, list[str]]]:
        for file in files:
            with suppress(InputError):
                table, chosen = _open(file, columns, channels, key)
                yield file, [table.headings[at] for at in chosen if table.headings]

    if not _are_named(columns):
        check_same_order(headed(), "Name the 'columns' by heading in the app's [input], in the model's order.")


def _are_named(columns: Sequence[Column]) -> bool:
    return bool(columns) and all(isinstance(column, str) for column in columns)


def _open(file: Content, columns: Sequence[Column], channels: int | None, key: str) -> tuple[Table, list[int]]:
    """And the columns that are its channels."""
    if len(file.data) > MAX_WHOLE:
        raise InputError(f"{file} has {len(file.data):,} bytes; the limit is {MAX_WHOLE:,}. Cut it into parts.")
    if not (text := read_text(file)).strip():
        raise InputError(f"{file} is empty. Give a CSV or JSON file of samples.")
    if file.name.lower().endswith((".json", ".jsonl")) or re.match(r'\s*(\{|\[\s*[-\d\[{"])', text):
        table, key_orders = json_table(file, text, key)
    else:
        advice = "Give a CSV or JSON file with a row for each sample."
        names = [column for column in columns if isinstance(column, str)]
        table, key_orders = open_table(file, channels or len(columns) or None, advice, names), []
        if table.width == 1:
            _check_no_gap(table, text)
    chosen = [_find(table, column) for column in columns] or _default_columns(table, channels)
    if not _are_named(columns):
        _check_one_order(table, key_orders, chosen, are_numbered=bool(columns))
    return table, chosen


def _check_no_gap(table: Table, text: str) -> None:
    """A spreadsheet saves an empty cell of a single column as an empty line. Some programs put one after every row."""
    first = table.start[0][0]
    body = text.split("\n", first - 1)[-1]
    if (gap := re.search(r'\d"? *\n *\n\s*"?[-+.\d]', body)) and re.search(r'\d"? *\n *"?[-+.\d]', body):
        line = first + body.count("\n", 0, gap.start()) + 1
        raise InputError(f"{table.name}, line {line}: an empty line could be a missing sample. Fill or remove it.")


def channel_columns(table: Table) -> list[int]:
    """Those of numbers that are not headed as a time, an index or a label. An axis counts, whatever it holds."""
    axes = [at for at, heading in enumerate(table.headings) if heading.casefold() in ("x", "y", "z")]
    return [at for at in _data_columns(table) if table.is_numeric[at] or at in axes]


def _data_columns(table: Table) -> list[int]:
    others = {at for at, each in enumerate(table.headings) if is_time(each) or is_index(each) or is_label(each)}
    return [at for at in range(table.width) if at not in others]


def _default_columns(table: Table, channels: int | None) -> list[int]:
    if not (chosen := channel_columns(table)):
        raise InputError(f"{table.name} has no column of samples. Check it, or name its 'columns' in [input].")
    for at in sorted(set(_data_columns(table)) - set(chosen)):
        _check_notes(table, at, is_complete=channels == len(chosen))
    if not table.headings:
        return chosen
    return [chosen[at] for at in axis_order(table.name, [table.headings[at] for at in chosen], _NAME_THEM)]


def _check_notes(table: Table, at: int, is_complete: bool) -> None:
    """That a column of text can be left out."""
    cells = [cell for _, row in table.start for cell in row[at : at + 1] if cell]
    if cells and not is_complete and all(_NUMBER_IN_DISGUISE.fullmatch(cell[:100]) for cell in cells):
        raise InputError(
            f"{table.name} has '{short_name(cells[0])}' and the like in column {at + 1}. Write plain numbers there; "
            "or, to leave it out, name the other 'columns' in the app's [input]."
        )
    kinds, changes = list(dict.fromkeys(cells)), sum(one != other for one, other in pairwise(cells))
    if 2 * changes > len(table.start) >= 3 * len(kinds) and not any(re.match(r'"?\d', each) for each in kinds):
        raise InputError(
            f"{table.name} has rows of {listed(list(map(short_name, kinds)))} in turn. Give each sample one row; "
            "or, to take them as one signal, name the 'columns' in the app's [input]."
        )


def _find(table: Table, column: Column) -> int:
    if isinstance(column, int) and column <= table.width:
        return column - 1
    for spelt in (str, str.casefold):
        if len(found := [at for at, each in enumerate(table.headings) if spelt(each) == spelt(str(column))]) == 1:
            return found[0]
    known = listed(list(map(short_name, table.headings)), 12) or f"{table.width}, with no headings"
    raise InputError(f"{table.name} has no single column {column!r}; it has {known}. Correct 'columns' in [input].")


def _check_one_order(table: Table, key_orders: list[list[str]], chosen: list[int], are_numbered: bool) -> None:
    """Objects whose keys vary in order say nothing about the model's, unless the keys are axes."""
    names = [table.headings[at] for at in chosen] if key_orders else []
    orders = {tuple(name for name in order if name in names) for order in key_orders if set(names) <= set(order)}
    if len(orders) > 1 and (are_numbered or not are_axes(names)):
        one, other = (listed(list(map(short_name, order))) for order in sorted(orders)[:2])
        raise InputError(f"{table.name} has samples with the keys {one}, and others with {other}. {_NAME_THEM}")


def values_of(table: Table, chosen: Sequence[int], dtype: DTypeLike = np.float32) -> Array:
    """By row and column."""
    mark, rows = table.decimal_mark(chosen), table.rows()
    blocks, ending = [], list[Row]()
    while block := list(islice(rows, _ROWS_AT_ONCE)):
        blocks.append(_block(table, block, chosen, mark).astype(dtype))
        ending = [*ending, *block][-2:]
    line, (first, *_) = ending[-1]
    if (
        first.casefold().rstrip(":") in _SUMMARIES
        and first != ending[0][1][0]
        and not any(map(is_label, table.headings[:1]))
    ):
        raise InputError(f"{table.name}, {table.row_word} {line}: '{first}' is no sample. Remove that row.")
    return np.concatenate(blocks)


def _block(table: Table, rows: Sequence[Row], chosen: Sequence[int], mark: str) -> Array:
    try:
        values = read_numbers([cell for _, cells in rows for cell in table.cells(cells, chosen)], mark)
        if not (np.abs(values) <= np.finfo(np.float32).max).all():
            raise InputError("a value is too large for float32")
        return values.reshape(len(rows), -1)
    except InputError as error:
        for row in rows if len(rows) > 1 else ():
            _block(table, [row], chosen, mark)
        raise InputError(f"{table.name}, {table.row_word} {rows[0][0]}: {error}. Correct or remove it.") from None
