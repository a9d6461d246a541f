"""The result of a simulation."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from itertools import groupby
from typing import ClassVar

from nnrig.checks.result import Cell, Table
from nnrig.checks.simulate.findings import Inference, Problem
from nnrig.checks.simulate.stacks import StackUse
from nnrig.sim.events import Pin
from nnrig.wording import count_of, listed


@dataclass(frozen=True)
class ModelUse:
    model: str
    runs: int
    latency: float | None
    """The longest, in seconds."""
    mean_latency: float | None
    estimate: float | None
    """In seconds. Without one, time counts instructions."""
    load: float
    """Its share of the time."""
    clipping: float

    def summary(self) -> str:
        if self.latency is None or self.mean_latency is None:
            return f"{self.model} did not run."
        basis = "by modelled cycles" if self.estimate else "by instructions, since there is no estimate of cycles"
        return (
            f"{self.model} ran {count_of(self.runs, 'time')}, in {1000 * self.mean_latency:,.3f} ms on average and "
            f"{1000 * self.latency:,.3f} ms at most ({basis})."
        )


@dataclass(frozen=True)
class Gap:
    seconds: float
    until: float
    samples: int


@dataclass(frozen=True)
class FeedUse:
    peripheral: str
    files: tuple[str, ...]
    rate: float
    """The sensor's."""
    samples: int
    lost: int
    gaps: tuple[Gap, ...]
    outline: tuple[tuple[float, float, float], ...] = field(repr=False)
    """For drawing: times, with the least and the greatest value from each to the next."""

    def summary(self) -> str:
        lost = f"{self.lost:,} were lost, first at {self.gaps[0].seconds:.3f} s" if self.lost else "none was lost"
        rate = f" at {self.rate:,.5g} Hz" * bool(self.rate)
        taken = f"It took {count_of(self.samples, 'sample')}{rate}, and {lost}."
        return f"{self.peripheral} was fed {listed(self.files)}. {taken}"


@dataclass(frozen=True)
class Line:
    seconds: float
    text: str


@dataclass(frozen=True)
class SimulationReport:
    kind: ClassVar[str] = "simulate"
    model: str
    """The ELF file's name."""
    target: str
    """The platform's."""
    seconds: float
    problems: Sequence[Problem]
    notes: Sequence[str]
    inferences: Sequence[Inference]
    models: Sequence[ModelUse]
    feeds: Sequence[FeedUse]
    load: float
    """The share of the time in which the CPU was awake."""
    stacks: Sequence[StackUse]
    console: str
    lines: Sequence[Line]
    pins: Sequence[Pin]

    @property
    def passed(self) -> bool:
        return not self.problems

    @property
    def stack(self) -> int:
        """The bytes of the deepest."""
        return max((each.used for each in self.stacks), default=0)

    def summary(self) -> str:
        where = f"{self.model} on {self.target}"
        if self.problems:
            lines = [f"{where} failed. {self.problems[0].text}", *(each.text for each in self.problems[1:])]
        else:
            lines = [f"{where} ran for {self.seconds:g} s{self._checked()}."]
        lines += [*self.notes, *(each.summary() for each in self.models if each.runs)]
        lines += [each.summary() for each in self.feeds if each.samples]
        cost = f"The CPU was awake for {self.load:.1%} of the time."
        if deepest := max(self.stacks, key=lambda each: each.used, default=None):
            size = f" of {deepest.size:,}" if deepest.size else ""
            cost += f" The deepest stack is that of {deepest.name}, with {deepest.used:,}{size} bytes."
        return "\n".join([*lines, cost])

    def _checked(self) -> str:
        count, compared = len(self.inferences), sum(each.is_compared for each in self.inferences)
        layers = (
            f". All {count:,} inferences equal the reference" if count > 1 else ". Its inference equals the reference"
        )
        inputs = f", and {count_of(compared, 'input')} {'matches' if compared == 1 else 'match'} the feed"
        return layers * bool(count) + inputs * bool(compared)

    def table(self) -> Table:
        """A model's inferences share a row for as long as their answer stays."""

        compared = {each.model for each in self.inferences if each.is_compared}

        def verdict(each: Inference) -> tuple[str, str]:
            answer = "(self-test)" if each.is_self_test else each.label or ""
            if each.problem:
                return answer, each.problem.cause
            is_left_out = each.model in compared and not (each.is_compared or each.is_self_test)
            return answer, "equal, input not compared" if is_left_out else "equal"

        rows: list[tuple[float, list[Cell]]] = []
        for model in self.models:
            own = (each for each in self.inferences if each.model == model.model)
            for (answer, result), group in groupby(own, verdict):
                first = (runs := list(group))[0].seconds
                rows.append(
                    (
                        first,
                        [f"{first:.3f}", model.model, len(runs), 1000 * max(x.latency for x in runs), answer, result],
                    )
                )
        return Table(
            ("from s", "model", "runs", "ms", "answer", "result"), [row for _, row in sorted(rows, key=lambda x: x[0])]
        )

    def details(self) -> dict[str, object]:
        return {
            "seconds": self.seconds,
            "console": self.console,
            "problems": [asdict(each) for each in self.problems],
            "notes": list(self.notes),
            "inferences": [each.details() for each in self.inferences],
            "models": [asdict(each) for each in self.models],
            "feeds": [{key: value for key, value in asdict(each).items() if key != "outline"} for each in self.feeds],
            "load": self.load,
            "stack": self.stack,
            "stacks": [{"name": each.name, "used": each.used, "size": each.size} for each in self.stacks],
            "pins": [{"seconds": each.seconds, "pin": each.name, "on": each.is_on} for each in self.pins],
        }
