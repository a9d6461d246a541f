"""Finds a signal in JSON: a list with a number, a list or an object for each sample, or an object of columns."""

import json
import re
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from nnrig.errors import InputError
from nnrig.files import Content
from nnrig.graph import Array
from nnrig.processing.signals.table import Table
from nnrig.wording import listed, short_name

_DEEPEST = 8
_NOT_SPACE = re.compile(r"\S")


def _json_numbers(cells: Sequence[Any]) -> Array:
    for cell in cells:
        if type(cell) is not float:
            raise InputError(f"{short_name(json.dumps(cell))} is not a number")
    return np.array(cells)


def _parse_json(file: Content, text: str) -> Any:
    """One value, or one on each line."""
    decoder, values, at = json.JSONDecoder(parse_int=float), [], 0
    try:
        while found := _NOT_SPACE.search(text, at):
            value, at = decoder.raw_decode(text, found.start())
            values.append(value)
    except (ValueError, RecursionError) as error:
        problem = error if isinstance(error, ValueError) else "it is nested too deeply"
        raise InputError(f"{file} is not JSON: {problem}. Mend it, or save it again.") from error
    return values if len(values) > 1 else values[0]


def _holds_samples(value: Any) -> bool:
    first = value[0] if isinstance(value, list) and value else None
    cells = first.values() if isinstance(first, dict) else first if isinstance(first, list) else [first]
    return any(type(cell) is float for cell in cells)


def _candidates(value: Any, path: tuple[str, ...] = ()) -> Iterator[tuple[str, Any]]:
    """Lists of rows, and objects whose lists of numbers are columns."""
    if _holds_samples(value):
        yield ".".join(path), value
    elif isinstance(value, dict) and len(path) < _DEEPEST:
        columns = {name: each for name, each in value.items() if _holds_samples(each) and type(each[0]) is float}
        if len(columns) > 1:
            yield ".".join(path), columns
        for name, each in value.items():
            if len(columns) < 2 or name not in columns:
                yield from _candidates(each, (*path, name))


def json_table(file: Content, text: str, key: str) -> Table:
    root = _parse_json(file, text)
    for name in key.split(".") if key else ():
        if not isinstance(root, dict) or name not in root:
            raise InputError(f"{file} has no key '{short_name(key)}'. Mend 'key' in [input].")
        root = root[name]
    if not (found := dict(_candidates(root))):
        raise InputError(f"{file} holds no list of numbers. Give a list of samples, with no quotes around numbers.")
    if len(found) > 1:
        places = listed([f"'{short_name(place)}'" for place in found if place])
        raise InputError(f"{file} holds several lists of numbers, such as {places}. Choose with 'key' in [input].")
    [samples] = found.values()
    if isinstance(samples, dict):
        if len({len(each) for each in samples.values()}) > 1:
            sizes = listed([f"{len(each):,} in '{short_name(name)}'" for name, each in samples.items()])
            raise InputError(f"{file} has columns of different lengths: {sizes}. Mend it, or set 'key' in [input].")
        headings, rows = list(samples), list(map(list, zip(*samples.values(), strict=True)))
    elif isinstance(samples[0], dict):
        headings = list(samples[0])
        rows = [list(map(each.get, headings)) if isinstance(each, dict) else [each] for each in samples]
    else:
        headings, rows = [], [each if isinstance(each, list) else [each] for each in samples]
    is_numeric = [any(type(cell) is float for row in rows for cell in row[at : at + 1]) for at in range(len(rows[0]))]
    return Table(headings, is_numeric, enumerate(rows, 1), _json_numbers, "sample")
