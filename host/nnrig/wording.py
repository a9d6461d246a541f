"""Numbers and lists in sentences."""

import re
import signal
from collections.abc import Sequence

_NAME_WIDTH = 40
_WRAPPERS = re.compile(r"^((functional|sequential|model)(_\d+)*/)+")
_WITH_WEIGHTS = re.compile(r"/(Conv[123]D|conv[123]d(_transpose)?|convolution|depthwise|MatMul|Einsum)\d*$")


def count_of(count: float, noun: str) -> str:
    number = f"{int(count):,}" if count == int(count) else f"{count:.4g}"
    return f"{number} {noun}{'s' * (count != 1)}"


def listed(items: Sequence[object], most: int = 5) -> str:
    words = [str(item) for item in items[:most]]
    if len(items) > most:
        words.append(f"{len(items) - most:,} more")
    return " and ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))


def short_name(name: str) -> str:
    return name if len(name) <= _NAME_WIDTH else f"{name[: _NAME_WIDTH - 13]}...{name[-10:]}"


def layer_label(name: str) -> str:
    """The part of a name that tells its layer from the others.

    TensorFlow joins with `;` the paths of all that it fused, and of constants that belong to other layers. The layer
    is the one with weights whose scope comes up most often, or else the first.
    """
    paths = name.split(";")
    weighted = {path: path.rpartition("/")[0] + "/" for path in reversed(paths) if _WITH_WEIGHTS.search(path)}
    path = max(weighted, key=lambda each: name.count(weighted[each]), default=paths[0])
    parts = _WRAPPERS.sub("", path).split("/")
    tails = ("/".join(parts[start:]) for start in range(len(parts)))
    return next((tail for tail in tails if 0 < len(tail) <= _NAME_WIDTH), short_name(parts[-1] or name))


def cell_text(cell: str | float) -> str:
    if isinstance(cell, str):
        return printable(cell).replace("\n", " ")
    return f"{cell:,}" if isinstance(cell, int) else f"{cell:,.2f}"


def last_words(said: str, status: int | None = None, lines: int | None = 8) -> str:
    """The end of what a tool printed as it failed; or, if that is nothing, how it ended."""
    if text := "\n".join(said.strip().splitlines()[-lines if lines else 0 :]):
        return f"It said:\n{text}"
    if status is None:
        return "It printed nothing."
    if status < 0:
        return f"It printed nothing, and was ended by a signal: {signal.strsignal(-status) or -status}."
    return f"It printed nothing, and exited with status {status}."


def printable(text: str) -> str:
    """With control characters spelt out, so that a name can neither steer a terminal nor break XML."""
    return "".join(c if c.isprintable() or c == "\n" else c.encode("unicode_escape").decode() for c in text)
