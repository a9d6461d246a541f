"""Tables of text, which read the same on a terminal and in a log."""

from collections.abc import Iterable, Sequence

from rich.text import Text

from nnrig.checks.result import Table
from nnrig.cli.console import out

_STYLES = {"equal": "green", "passed": "green", "differs": "bold red", "failed": "bold red", "error": "bold red"}


def print_table(headings: Sequence[str], rows: Iterable[Sequence[str | float]]) -> None:
    """No cell is wrapped or cut, however narrow the terminal."""
    for index, row in enumerate(Table(headings, list(rows)).padded()):
        line = Text("  ").join(Text(cell, _STYLES.get(cell.strip(), "") if index else "bold") for cell in row)
        line.rstrip()
        out.print(line)
