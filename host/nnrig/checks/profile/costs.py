"""What each layer costs in time, RAM and flash."""

from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, replace
from typing import TYPE_CHECKING, ClassVar

from nnrig.checks.layers import fused_group
from nnrig.checks.memory_plan import Plan, plan_of
from nnrig.checks.profile.advice import Change, TimeRatio, best_changes
from nnrig.checks.result import Cell, Table
from nnrig.compiler import Compiled
from nnrig.compiler.passes.recurrence.writing import last_step_name
from nnrig.compiler.sliding import shifted_name
from nnrig.cpus import DEFAULT_CPU, HOST
from nnrig.device import Progress, TimeUnit, no_progress
from nnrig.errors import UnsupportedError
from nnrig.graph import Array, Graph, Node
from nnrig.graph.layer_names import LayerName, layer_names
from nnrig.nnm.reader import Span, kernel_name
from nnrig.ops.registry import OPERATORS
from nnrig.samples.arrays import Samples
from nnrig.samples.made_up import made_up_samples
from nnrig.targets import Model, Session, Target
from nnrig.targets.compiled import DeviceSession, conditions_of

if TYPE_CHECKING:
    from nnrig.boards.board import Board
    from nnrig.checks.profile.estimate import Estimate

_ESTIMATED = "est. cycles"
_REPEATS: dict[TimeUnit, int] = {"instructions": 1, "cycles": 3, "nanoseconds": 20}
"""The least of these counts: caches and other processes only ever add time."""
UNIT_NOTES: dict[TimeUnit, str] = {
    "instructions": "A simulator counts instructions, which are not cycles.",
    "cycles": "The core's cycle counter measured them.",
    "nanoseconds": "The time is this computer's, and says little of a microcontroller's.",
}


@dataclass(frozen=True)
class LayerCost:
    """A step's cost. Layers that were fused into it count towards it."""

    index: int
    name: str
    operator: str
    kernels: tuple[str, ...]
    time: int
    macs: int
    ram: int
    """The bytes of the arena that are in use while it runs."""
    flash: int
    """Its weights, tables and parameters, unless an earlier layer has the same."""
    estimated_cycles: int | None = None
    by_rows_from: int | None = None
    """The index of the first layer, if those up to this one run by rows."""


@dataclass(frozen=True)
class Profile:
    kind: ClassVar[str] = "profile"
    model: str
    target: str
    cpu: str
    time_unit: TimeUnit
    layers: tuple[LayerCost, ...]
    ram: int
    """What the model's context needs, besides the stack."""
    flash: int
    """The model's file, besides the runtime's code."""
    plan: Plan | None = None
    objections: tuple[str, ...] = ()
    """Budgets missed, and growth over the baseline."""
    estimate: "Estimate | None" = None
    shape_profile: str | None = None
    """Which one was timed, in words. RAM and flash are those of all together."""
    changes: tuple[Change, ...] = ()
    """Those that would help most."""
    conditions: str | None = None
    """The clock and the memories, on a target whose name does not tell them."""

    @property
    def time(self) -> int:
        return sum(layer.time for layer in self.layers)

    @property
    def macs(self) -> int:
        return sum(layer.macs for layer in self.layers)

    @property
    def passed(self) -> bool:
        return not self.objections

    @property
    def leads_with_estimate(self) -> bool:
        """The estimate says more of a board than this computer's time does."""
        return bool(self.estimate) and self.time_unit == "nanoseconds"

    @property
    def leading_column(self) -> str:
        return _ESTIMATED if self.leads_with_estimate else self.time_unit

    def summary(self) -> str:
        at = f" at {self.shape_profile}" if self.shape_profile else ""
        sizes = f"{self.ram:,} bytes of RAM, {self.flash:,} bytes of flash for {self.cpu}."
        per_mac = f" ({self.time / self.macs:,.2f} per MAC)" if self.macs else ""
        measured, note = f"{self.time:,} {self.time_unit}{per_mac}", UNIT_NOTES[self.time_unit]
        note = " ".join(filter(None, [note, self.conditions]))
        estimate = [self.estimate.summary()] if self.estimate else []
        if self.leads_with_estimate:
            totals = [*estimate, f"{self.model}{at} takes {sizes}", f"On {self.target} it took {measured}. {note}"]
        else:
            totals = [f"{self.model}{at} on {self.target}: {measured}, {sizes}", note, *estimate]
        stretches = (
            f"Layers {layer.by_rows_from} to {layer.index} run by rows, and line {layer.index} counts them all."
            for layer in self.layers
            if layer.by_rows_from is not None
        )
        changes = ["What would help most:", *(f"- {change}" for change in self.changes)] if self.changes else []
        return "\n".join([*self.objections, *totals, *stretches, *changes])

    def table(self) -> Table:
        def leading(layer: LayerCost) -> int:
            return (layer.estimated_cycles or 0) if self.leads_with_estimate else layer.time

        estimated: dict[str, Callable[[LayerCost], Cell]] = {}
        if estimate := self.estimate:
            estimated[_ESTIMATED] = lambda layer: layer.estimated_cycles or 0
            estimated["est. ms"] = lambda layer: estimate.milliseconds(layer.estimated_cycles or 0)
        total = sum(map(leading, self.layers)) or 1
        columns: dict[str, Callable[[LayerCost], Cell]] = {
            "#": lambda layer: layer.index,
            "layer": lambda layer: layer.name,
            "operator": lambda layer: layer.operator,
            self.leading_column: leading,
            "%": lambda layer: 100 * leading(layer) / total,
            **estimated,
            "MACs": lambda layer: layer.macs or "",
            "per MAC": lambda layer: leading(layer) / layer.macs if layer.macs else "",
            "RAM": lambda layer: layer.ram,
            "flash": lambda layer: layer.flash,
        }
        return Table(list(columns), [[cell(layer) for cell in columns.values()] for layer in self.layers])

    def details(self) -> dict[str, object]:
        totals = {"time": self.time, "macs": self.macs, "ram": self.ram, "flash": self.flash}
        layers = [asdict(layer) for layer in self.layers]
        findings = {"objections": self.objections, "estimate": self.estimate and self.estimate.details()}
        head = {"cpu": self.cpu, "time_unit": self.time_unit, "shape_profile": self.shape_profile}
        head |= {"conditions": self.conditions} if self.conditions else {}
        return {**head, **totals, **findings, "changes": list(map(asdict, self.changes)), "layers": layers}


def profile(
    model: Model,
    target: Target,
    samples: Samples | None = None,
    progress: Progress = no_progress,
    cpu: str = DEFAULT_CPU.name,
    board: "Board | None" = None,
) -> Profile:
    """Times the first sample. Where the target is no microcontroller, RAM and flash are those for `cpu`.

    The estimate is for `board`, or else for the target's own.
    """
    model = model.for_shapes(samples.shapes) if samples else model
    graph = model.graph if isinstance(model.source, Graph) else None
    inputs = (samples or made_up_samples(graph or model.inputs, 1))[0]
    session = target.load(model, progress)
    on_target = session.compiled if isinstance(session, DeviceSession) else None
    compiled = on_target if on_target and on_target.file.cpu != HOST.name else model.compile(cpu)
    runs = [_layer_times(session, inputs) for _ in range(_REPEATS[target.time_unit])]
    times = {name: min(run[name] for run in runs) for name in runs[0]}
    file, plan = compiled.file, plan_of(compiled)
    estimate, time_ratio = _estimate(model, target, board, inputs, progress) or (None, None)
    layers = _costs(graph, compiled, plan, times, estimate)
    sizes = file.memory_size, len(file.blob)
    head = model.name, target.name, file.cpu, target.time_unit
    changes = best_changes(model, file.cpu, time_ratio)
    timed = Profile(*head, layers, *sizes, plan, estimate=estimate, shape_profile=model.profile_label, changes=changes)
    return replace(timed, conditions=conditions_of(target))


def _estimate(
    model: Model, target: Target, asked: "Board | None", inputs: Sequence[Array], progress: Progress
) -> "tuple[Estimate, TimeRatio] | None":
    """The model's, and a function that compares another compilation's cycles with it."""
    if not asked and target.time_unit == "nanoseconds":
        return None
    from nnrig.checks.profile.estimate import board_behind, estimate, estimate_within_limits  # slow to import

    board = asked or board_behind(target)
    if not (board and (found := estimate_within_limits(model, board, inputs, progress))):
        return None

    def time_ratio(other: Compiled) -> float | None:
        takes_same = [x.dtype for x in inputs] == [layer.tensor.dtype for layer in other.file.inputs]
        try:
            cycles = estimate(other, board, inputs if takes_same else None, progress).total.cycles
        except UnsupportedError:  # A slower compilation may pass the estimate's limit.
            return None
        return cycles / (found.total.cycles or 1)

    return found, time_ratio


def _layer_times(session: Session, inputs: Sequence[Array]) -> dict[str, int]:
    if isinstance(session, DeviceSession):
        return session.time_layers(inputs)
    return {layer.tensor.name: layer.time for layer in session.trace(inputs)}


def _costs(
    graph: Graph | None, compiled: Compiled, plan: Plan, times: dict[str, int], estimate: "Estimate | None"
) -> tuple[LayerCost, ...]:
    names = layer_names(graph) if graph else {}
    existing = {location.tensor.name for location in compiled.locations.values()}
    by_rows = compiled.by_rows
    rolled: set[Node] = set()
    stored: set[Span] = set()
    costs: list[LayerCost] = []
    rows: dict[str, int] = {}
    for index in plan.steps:
        layer = compiled.file.layers[index]
        name = layer.tensor.name
        result = name if name in names else last_step_name(name)
        owner = shifted_name(name) if layer.operator == "SHIFT" else result
        known = names.get(owner, LayerName(len(costs), name, layer.operator))
        # The steps of a rolled loop may exist too, but only after it.
        known_before = (
            existing if result == name else {each.tensor.name for each in compiled.file.layers[:index]} & existing
        )
        nodes = fused_group(graph, result, known_before) if graph else []
        counted = [
            x for x in (fused_group(compiled.slid, name, existing) if compiled.slid else nodes) if x not in rolled
        ]
        rolled.update(() if result == name else nodes)
        cost = LayerCost(
            **asdict(known),
            kernels=tuple(map(kernel_name, layer.kernels)),
            time=times.get(name, 0),
            macs=sum(OPERATORS[node.operator].macs(node) for node in counted),
            ram=plan.bytes_at(index),
            flash=sum(size for _, size in set(layer.file_spans) - stored),
            estimated_cycles=estimate.cycles_of(name) if estimate else None,
            by_rows_from=names[nodes[0].output.name].index if nodes and name in by_rows else None,
        )
        stored.update(layer.file_spans)
        if name in rows:  # The same tensor in another layout: what goes by its name is counted already.
            costs[rows[name]] = _joined(costs[rows[name]], replace(cost, time=0, macs=0, estimated_cycles=0))
        else:
            costs.append(_joined(costs.pop(), cost) if costs and costs[-1].name == cost.name else cost)
            rows[name] = len(costs) - 1
    return tuple(costs)


def _joined(a: LayerCost, b: LayerCost) -> LayerCost:
    """Of one source layer that its frontend made several nodes of."""
    sums = a.kernels + b.kernels, a.time + b.time, a.macs + b.macs
    cycles = None if a.estimated_cycles is None else a.estimated_cycles + (b.estimated_cycles or 0)
    return LayerCost(a.index, a.name, a.operator, *sums, max(a.ram, b.ram), a.flash + b.flash, cycles, a.by_rows_from)
