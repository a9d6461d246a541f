"""Limits on what firmware may take."""

from collections.abc import Iterator
from dataclasses import dataclass, fields

from nnrig.checks.simulate.findings import Problem
from nnrig.checks.simulate.report import SimulationReport
from nnrig.errors import InputError


@dataclass(frozen=True)
class Budget:
    latency: float | None = None
    """In milliseconds."""
    load: float | None = None
    """In percent, like `clipping`."""
    stack: int | None = None
    lost: int | None = None
    clipping: float | None = None
    resets: int = 0

    def __post_init__(self) -> None:
        for each in fields(self):
            if (limit := getattr(self, each.name)) is not None and not limit >= 0:  # With a NaN, all would pass.
                raise InputError(f"A budget of {limit} for the {each.name} is not possible. Give 0 or more.")

    def objections(self, report: SimulationReport) -> Iterator[Problem]:
        figures = [
            *((self.latency, 1000 * (x.latency or 0), f"The latency of {x.model} is", "ms") for x in report.models),
            *((self.clipping, 100 * x.clipping, f"An input of {x.model} is clipped in", "%") for x in report.models),
            *((self.lost, x.lost, f"The firmware lost, of {x.peripheral},", "samples") for x in report.feeds),
            *((self.stack, x.used, f"The stack of {x.name} takes", "bytes") for x in report.stacks),
            (self.load, 100 * report.load, "The CPU's load is", "%"),
        ]
        for limit, value, what, unit in figures:
            if limit is not None and value > limit:
                unit = unit if unit == "%" else f" {unit}"
                yield Problem("budget", f"{what} {round(value, 3):,.10g}{unit}, over the budget of {limit:,g}{unit}.")
