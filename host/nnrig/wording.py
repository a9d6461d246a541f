"""Numbers and lists in sentences."""

from collections.abc import Sequence

_NAME_WIDTH = 40


def count_of(count: float, noun: str) -> str:
    number = f"{int(count):,}" if count == int(count) else f"{count:.4g}"
    return f"{number} {noun}{'s' * (count != 1)}"


def listed(items: Sequence[object], most: int = 5) -> str:
    words = [str(item) for item in items[:most]]
    if len(items) > most:
        words.append(f"{len(items) - most:,} more")
    return " and ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))


def short_name(name: str) -> str:
    """Converters join the names of all that they fused; the ends tell layers apart."""
    return name if len(name) <= _NAME_WIDTH else f"{name[: _NAME_WIDTH - 13]}...{name[-10:]}"


def cell_text(cell: str | float) -> str:
    if isinstance(cell, str):
        return printable(cell).replace("\n", " ")
    return f"{cell:,}" if isinstance(cell, int) else f"{cell:,.2f}"


def printable(text: str) -> str:
    """With control characters spelt out, so that a name can neither steer a terminal nor break XML."""
    return "".join(c if c.isprintable() or c == "\n" else c.encode("unicode_escape").decode() for c in text)
