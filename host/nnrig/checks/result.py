"""What every check returns, so that the command line, pytest, Robot and the reports treat all alike."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar, Protocol

from nnrig.wording import cell_text, layer_label, short_name

Cell = str | int | float


@dataclass(frozen=True)
class Table:
    headings: Sequence[str]
    rows: Sequence[Sequence[Cell]]

    def padded(self) -> list[list[str]]:
        """The headings and each row, in columns. Numbers stand to the right."""
        cells = [list(map(cell_text, row)) for row in (self.headings, *self.rows)]
        widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
        numeric = [any(not isinstance(row[at], str) for row in self.rows) for at in range(len(widths))]
        return [
            [
                cell.rjust(width) if right else cell.ljust(width)
                for cell, width, right in zip(row, widths, numeric, strict=True)
            ]
            for row in cells
        ]

    def shortened(self) -> "Table":
        ways = [layer_label if heading == "layer" else short_name for heading in self.headings]
        rows = [[way(c) if isinstance(c, str) else c for way, c in zip(ways, row, strict=True)] for row in self.rows]
        return Table(self.headings, rows)

    def as_text(self) -> str:
        return "\n".join("  ".join(row).rstrip() for row in self.shortened().padded())


class Result(Protocol):
    @property
    def kind(self) -> str:
        """The command that gives it."""

    @property
    def model(self) -> str: ...

    @property
    def target(self) -> str: ...

    @property
    def passed(self) -> bool: ...

    def summary(self) -> str:
        """The verdict on its first line, then its reasons."""

    def table(self) -> Table: ...

    def details(self) -> dict[str, object]:
        """For JSON."""


@dataclass(frozen=True)
class Unfinished:
    """In place of a check that an error cut short."""

    kind: ClassVar[str] = "error"
    model: str
    target: str
    message: str
    exit_status: int
    passed: bool = False

    def summary(self) -> str:
        return self.message

    def table(self) -> Table:
        return Table((), ())

    def details(self) -> dict[str, object]:
        return {"exit_status": self.exit_status}


def exit_status(result: Result) -> int:
    return result.exit_status if isinstance(result, Unfinished) else int(not result.passed)
