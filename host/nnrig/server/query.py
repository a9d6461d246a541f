"""Reads a request's query and its Accept header."""

import re
from collections.abc import Collection, Sequence
from contextlib import suppress

from starlette.datastructures import QueryParams

from nnrig.errors import InputError
from nnrig.server.limits import RefusalError

PAIR = r"(-?[0-9]{1,9}(?:\.[0-9]{1,18})?),(-?[0-9]{1,9}(?:\.[0-9]{1,18})?)"
_FLAGS = {"1": True, "true": True, "0": False, "false": False}


def check_known(query: QueryParams, known: Collection[str]) -> None:
    if unknown := [name for name in query if name not in known]:
        step = f"Use {', '.join(known)}" if known else "It takes none"
        raise InputError(f"This request has no parameter {unknown[0][:100]!r}. {step}.")


def whole_number(name: str, text: str, least: int, most: int) -> int:
    if not re.fullmatch("[0-9]{1,18}", text) or not least <= int(text) <= most:
        raise InputError(f"{name} is a whole number from {least:,} to {most:,}, not {text[:40]!r}. Correct it.")
    return int(text)


def single(query: QueryParams, name: str, default: str) -> str:
    if len(given := query.getlist(name)) > 1:
        raise InputError(f"{name} is given {len(given)} times. Give it once.")
    return given[0] if given else default


def number(query: QueryParams, name: str, least: int, most: int, default: str = "") -> int:
    return whole_number(name, single(query, name, default), least, most)


def flag(query: QueryParams, name: str) -> bool:
    if (text := single(query, name, "0").lower()) not in _FLAGS:
        raise InputError(f"{name} is 1 or 0, not {text[:40]!r}. Correct it.")
    return _FLAGS[text]


def pair(query: QueryParams, name: str) -> tuple[float, float] | None:
    if name not in query:
        return None
    if not (match := re.fullmatch(PAIR, text := single(query, name, ""))):
        raise InputError(f"{name} is two numbers, such as -1,1, not {text[:40]!r}. Correct it.")
    return float(match[1]), float(match[2])


def negotiate(accept: str, offered: Sequence[str]) -> str:
    """The type that the client likes best; of equals, one that it names, and then the first."""
    weights = {}
    for entry in filter(None, accept.lower().replace(" ", "").split(",")):
        kind, *parameters = entry.split(";")
        with suppress(ValueError):
            weights[kind] = next((float(each[2:]) for each in parameters if each.startswith("q=")), 1.0)

    def liking(kind: str) -> tuple[float, int]:
        ranges = (kind, f"{kind.partition('/')[0]}/*", "*/*")
        return next(((weights[each], -at) for at, each in enumerate(ranges) if each in weights), (0, 0))

    best = max(offered, key=liking)
    if weights and not liking(best)[0] > 0:
        raise RefusalError(406, f"The reply cannot be {accept[:100]!r}. Accept {' or '.join(offered)}.")
    return best
