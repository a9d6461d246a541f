"""`verify`, and what it finds."""

import shlex
from collections import Counter
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import ClassVar

from nnrig.checks.result import Table
from nnrig.checks.verify.against import Agreement, Tolerance, hold_against
from nnrig.checks.verify.answers import Answers
from nnrig.checks.verify.compare import Comparison, LayerReport, compare
from nnrig.checks.verify.diagnose import Diagnosis, diagnose
from nnrig.checks.verify.reproducer import save_reproducer
from nnrig.checks.verify.shrink import shrink as shrunk
from nnrig.device import Progress, TimeUnit, no_progress
from nnrig.graph import describe_shape
from nnrig.ops.custom import scripts_for
from nnrig.samples.arrays import Samples
from nnrig.samples.made_up import made_up_runs
from nnrig.targets import Model, Target
from nnrig.wording import count_of, listed


@dataclass(frozen=True)
class Verification:
    kind: ClassVar[str] = "verify"
    model: str
    target: str
    time_unit: TimeUnit
    samples: int
    comparison: Comparison
    diagnosis: Diagnosis | None = None
    agreement: Agreement | None = None
    reproducer: Path | None = None
    elf: Path | None = None
    """The user's firmware, which a replay needs too."""
    custom: Mapping[str, Path | None] = field(default_factory=dict)
    """Likewise the model's custom operators, each with the file of --custom that registered it."""
    shape_profile: str | None = None
    """Which one all of this is about, in words."""
    earlier: tuple["Verification", ...] = ()
    """The model's other shape profiles that were verified, and passed."""

    @property
    def layers(self) -> list[LayerReport]:
        """A tensor that the frontend made up is shown only if it differs. Otherwise its time goes to its layer."""
        shown: list[LayerReport] = []
        hidden_times: Counter[int] = Counter()
        for each in self.comparison.layers:
            if each.tensor == each.name or each.difference:
                shown.append(each)
            else:
                hidden_times[each.index] += each.time
        return [replace(each, time=each.time + hidden_times.pop(each.index, 0)) for each in shown]

    @property
    def first_difference(self) -> LayerReport | None:
        return self.comparison.first_difference

    @property
    def passed(self) -> bool:
        return not self.comparison.failed and (not self.agreement or self.agreement.passed)

    def saved_in(self, folder: Path) -> "Verification":
        """With its reproducer written, if it failed."""
        return replace(self, reproducer=save_reproducer(self.diagnosis.case, folder)) if self.diagnosis else self

    @property
    def replay_command(self) -> str | None:
        elf = ["--elf", str(self.elf)] if self.elf else []
        scripts = dict.fromkeys(str(path or "FILE.py") for path in self.custom.values())
        custom = [word for script in scripts for word in ("--custom", script)]
        words = ["nnrig", "verify", str(self.reproducer), "--target", self.target, *elf, *custom]
        return shlex.join(words) if self.reproducer else None

    def summary(self) -> str:
        if self.earlier:
            own = replace(self, earlier=()).summary()
            others = [each.summary() for each in self.earlier]
            whole = f"All {len(others) + 1} shape profiles of {self.model} equal the reference on {self.target}."
            return "\n".join([whole, *others, own] if self.passed else [own, *others])
        lines = [self._verdict()]
        if found := self.diagnosis:
            first = self.first_difference
            culprit = "That layer is at fault" if first and first.layer == found.layer else f"At fault is {found.layer}"
            lines.append(f"{culprit}. {found.explanation}")
            if self.reproducer:
                graph = found.case.model.graph
                shapes = " and ".join(tensor.describe() for tensor in graph.inputs)
                size = f"{count_of(len(graph.nodes), 'layer')} and {count_of(len(found.case.samples), 'sample')}"
                lines.append(f"Replay it with {size} of {shapes}: {self.replay_command}")
                if unknown := [name for name, path in self.custom.items() if not path]:
                    lines.append(f"FILE.py is a file of yours that calls register_operator for {listed(unknown)}.")
        if self.agreement:
            lines.append(self.agreement.summary())
        if memory := self.comparison.memory:
            stack = f", and {memory.stack_used:,} of the stack's {memory.stack_size:,}" if memory.stack_used else ""
            lines.append(f"It used {memory.arena_used:,} of the arena's {memory.arena_size:,} bytes{stack}.")
        return "\n".join(lines)

    def table(self) -> Table:
        if self.earlier:
            tables = [each.table() for each in self._by_profile]
            numbered = [(index, *row) for index, table in enumerate(tables) for row in table.rows]
            return Table(("profile", *tables[0].headings), numbered)
        rows = [
            (
                x.index,
                x.name,
                x.operator,
                describe_shape(x.shape),
                x.time or (0 if x.compared else ""),
                x.wrong,
                x.status,
            )
            for x in self.layers
        ]
        return Table(("#", "layer", "operator", "output", self.time_unit, "wrong", "result"), rows)

    def details(self) -> dict[str, object]:
        first, found, memory = self.first_difference, self.diagnosis, self.comparison.memory
        return {
            "time_unit": self.time_unit,
            "samples": self.samples,
            "first_difference": first and first.name,
            "diagnosis": found and {"cause": found.cause, **asdict(found.layer), "explanation": found.explanation},
            "reproducer": self.reproducer and str(self.reproducer),
            "replay": self.replay_command,
            "memory": memory and asdict(memory),
            "watched": self.comparison.watched,
            "overruns": [asdict(each) for each in self.comparison.overruns],
            "against": self.agreement and asdict(self.agreement),
            "layers": [_layer_details(each) for each in self.layers],
            "shape_profile": self.shape_profile,
            "shape_profiles": [{"passed": x.passed, **x.details()} for x in self._by_profile] if self.earlier else [],
        }

    @property
    def _by_profile(self) -> list["Verification"]:
        return [*self.earlier, replace(self, earlier=())]

    def _verdict(self) -> str:
        model = f"{self.model} at {self.shape_profile}" if self.shape_profile else self.model
        if first := self.first_difference:
            where = f"{model} differs from the reference on {self.target}, first at {first.layer}"
            return f"{where}: {first.describe_errors()}"
        if self.comparison.failed:
            return f"{model} gives the right values on {self.target}, but writes to memory that is not its own."
        count = len({each.index for each in self.layers})
        layers = f"All {count} layers of {model} equal" if count != 1 else f"The layer of {model} equals"
        return f"{layers} the reference on {self.target}, over {count_of(self.samples, 'sample')}."


def _layer_details(report: LayerReport) -> dict[str, object]:
    counts = {"compared": report.compared, "wrong": report.wrong, "time": report.time}
    details = {**asdict(report.layer), "shape": report.shape, "status": report.status, **counts}
    if found := report.difference:
        details |= {"largest_error": found.largest, "position": found.position(), "errors": report.describe_errors()}
    return details


def verify(
    model: Model,
    target: Target,
    samples: Samples | None = None,
    progress: Progress = no_progress,
    *,
    against: Answers | None = None,
    tolerance: Tolerance | None = None,
    watch: bool | None = None,
    isolate: bool = False,
    shrink: bool = False,
) -> Verification:
    """With no samples, seeded ones are made up.

    `watch` reads the whole arena around each step, which finds overruns that do no harm yet. That is slow over a
    serial link, so there the default is to watch only custom operators, and all steps after a difference.
    """
    samples = samples or (against and against.samples) or made_up_runs(model.graph)
    model = model.for_shapes(samples.shapes)
    graph = model.graph
    watch = True if watch is None and target.time_unit == "nanoseconds" else watch
    seen = compare(model, target, samples, progress, watch=watch, isolate=isolate)
    result = Verification(
        model.name, target.name, target.time_unit, len(samples), seen, shape_profile=model.profile_label
    )
    if against:
        agreement = hold_against(graph, target.load(model, progress), samples, against, tolerance or Tolerance())
        result = replace(result, agreement=agreement)
    if seen.failed:
        found = diagnose(model, target, samples, seen, progress, isolate)
        if shrink and found.cause != "unsteady":
            found = replace(found, case=shrunk(found.case, target, found.layer, progress))
        result = replace(result, diagnosis=found, custom=scripts_for(found.case.model.graph))
    return result
