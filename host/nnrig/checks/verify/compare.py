"""One pass over the samples, comparing each layer with the reference."""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import Literal, cast

import numpy as np

from nnrig.checks.memory_plan import Plan, plan_of
from nnrig.checks.rounding.outputs import OutputRanges
from nnrig.checks.verify.difference import Difference, errors_of
from nnrig.checks.verify.expected import Expected, Reference
from nnrig.checks.verify.watch import Trespass, WatchedDevice, custom_layers, guard_breaches
from nnrig.compiler import Compiled
from nnrig.device import Device, Guarded, MemoryReport, Progress, no_progress
from nnrig.graph import Array, Graph, Shape
from nnrig.graph.layer_names import LayerName, layer_names
from nnrig.samples.arrays import Samples
from nnrig.targets import LayerTrace, Model, Target
from nnrig.targets.compiled import DeviceSession


@dataclass
class LayerReport:
    """One computed tensor, over all samples."""

    layer: LayerName
    tensor: str
    shape: Shape
    channel_axis: int
    compared: int = 0
    difference: Difference | None = None
    spoilt_later: bool = False
    """An output that was right after its own step, and wrong after a whole run."""
    time: int = 0
    """Of the last sample."""

    @property
    def index(self) -> int:
        return self.layer.index

    @property
    def name(self) -> str:
        return self.layer.name

    @property
    def operator(self) -> str:
        return self.layer.operator

    @property
    def wrong(self) -> int:
        return self.difference.wrong if self.difference else 0

    @property
    def status(self) -> Literal["equal", "differs", "fused"]:
        """A fused layer's output never exists on the target; the layer that it is part of is compared."""
        return "differs" if self.difference else "equal" if self.compared else "fused"

    def describe_errors(self) -> str:
        found = self.difference
        assert found
        return (
            f"{found.wrong:,} of {self.compared:,} values, {found.size()}, {found.position()}. "
            f"Sample {found.sample} has {found.example}."
        )


@dataclass(frozen=True)
class Comparison:
    layers: list[LayerReport]
    trespasses: list[Trespass]
    plan: Plan | None
    memory: MemoryReport | None
    watched: bool
    """Whether writes inside the arena were looked at, or only its guards."""
    by_rows: Collection[str] = ()
    """The tensors that end a stretch of layers which run by rows."""

    @property
    def first_difference(self) -> LayerReport | None:
        """An output that went wrong after its step comes last: its cause lies later."""
        return min((each for each in self.layers if each.difference), key=lambda each: each.spoilt_later, default=None)

    @property
    def overruns(self) -> list[Trespass]:
        return [each for each in self.trespasses if each.kind == "overrun"]

    @property
    def failed(self) -> bool:
        return bool(self.first_difference or self.overruns)


def compare(
    model: Model,
    target: Target,
    samples: Samples,
    progress: Progress = no_progress,
    *,
    watch: bool | None,
    isolate: bool = False,
) -> Comparison:
    """`watch` reads the arena around each step; or if it is None, around those of custom operators.

    With `isolate`, a wrong value does not make later layers wrong.
    """
    graph = model.graph
    reports = empty_reports(graph)
    session = plain = target.load(model, progress)
    plan, watcher, reads = None, None, None
    if isinstance(plain, DeviceSession):
        plan, reads = plan_of(plain.compiled), reads_of(plain.compiled)
        if watch is not False:
            watched = plan.steps if watch else custom_layers(plain.compiled.file)
            watcher = WatchedDevice(plain.device, plain.compiled, plan, frozenset(watched))
            session = replace(plain, device=cast(Device, watcher))

    reference, outputs = Reference(graph, isolate=isolate, reads=reads), []
    for index in range(len(samples)):
        progress("Verifying", index, len(samples))
        traces = [trace for trace in session.trace(samples[index]) if trace.tensor.name in reports]
        expected = reference(samples[index], traces) if traces else {}
        for report in reports.values():
            report.time = 0
        for trace in traces:
            record(reports[trace.tensor.name], index, expected[trace.tensor.name], trace)
            reports[trace.tensor.name].time += trace.time  # A tensor may exist in two layouts.
        # One whole run shows whether the outputs last. A target that shows no layers needs one for every sample.
        if index == 0 or not traces:
            outputs.append({tensor.name: expected[tensor.name] for tensor in graph.outputs if tensor.name in expected})
    progress("Verifying", len(samples), len(samples))

    trespasses, memory = list(watcher.trespasses.values()) if watcher else [], None
    if isinstance(plain, DeviceSession) and isinstance(plain.device, Guarded):
        memory = plain.device.memory_report()
        trespasses += guard_breaches(memory, plain.compiled.file)

    plain.reset()
    stepped = {name: replace(report) for name, report in reports.items() if report.compared}
    ranges = OutputRanges(graph, samples)
    for index, wanted in enumerate(outputs):
        for tensor, values in zip(graph.outputs, plain.run(samples[index]).outputs, strict=True):
            if tensor.name in reports and not (tensor.name in stepped and stepped[tensor.name].difference):
                report = reports[tensor.name]
                right = wanted.get(tensor.name) or Expected(
                    ranges.expected(index, tensor), ranges.around(index, tensor, [values])
                )
                record(report, index, right, LayerTrace(tensor, values, 0))
                if tensor.name in stepped:
                    report.compared, report.spoilt_later = stepped[tensor.name].compared, bool(report.difference)
    by_rows = plain.compiled.by_rows if isinstance(plain, DeviceSession) else ()
    return Comparison(list(reports.values()), trespasses, plan, memory, bool(watcher and watch), by_rows)


def reads_of(compiled: Compiled) -> dict[str, set[str]]:
    """For each tensor that exists, the names that its steps read."""
    layers, reads = compiled.file.layers, defaultdict[str, set[str]](set)
    for index, location in compiled.locations.items():
        reads[location.tensor.name].update(layers[at].tensor.name for at in layers[index].inputs)
    return dict(reads)


def empty_reports(graph: Graph) -> dict[str, LayerReport]:
    names, is_onnx = layer_names(graph), graph.name.lower().endswith(".onnx")
    return {
        tensor.name: LayerReport(
            names[tensor.name],
            tensor.name,
            tensor.shape,
            channel_axis=1 if is_onnx and len(tensor.shape) > 2 and tensor in node.source_outputs else -1,
        )
        for node in graph.nodes
        for tensor in node.outputs
    }


def record(report: LayerReport, sample: int, right: Expected, trace: LayerTrace) -> None:
    view = trace.tensor.view
    expected = np.asarray(view(right.values) if view else right.values)
    report.compared += expected.size
    wrong = ~right.allowed.viewed(view).holds(trace.values)
    if not wrong.any():
        return
    errors = errors_of(expected, trace.values)
    shape, places = _source_places(right.values.shape, trace)
    if not report.difference:
        at = [int(each) for each in np.unravel_index(places[wrong][0], shape)]
        example = f"{trace.values[wrong][0]!s} instead of {expected[wrong][0]!s} at {at}"
        axis = report.channel_axis if shape == report.shape else -1
        report.difference = Difference(np.zeros(shape, np.int32), axis, expected.dtype.kind != "f", sample, example)
    found = report.difference
    np.add.at(found.counts.reshape(-1), places[wrong], 1)
    found.least = min(found.least, float(errors[wrong].min()))
    found.greatest = max(found.greatest, float(errors[wrong].max()))


def _source_places(shape: Shape, trace: LayerTrace) -> tuple[Shape, Array]:
    """Where each element lies in the source model's tensor, if the compiler only moved or dropped elements."""
    view, own = trace.tensor.view, np.arange(trace.values.size).reshape(trace.values.shape)
    if view:
        numbered = np.arange(np.prod(shape, dtype=int)).reshape(shape)
        places = np.asarray(view(numbered))
        # A view that also changes values does not commute with doubling them.
        if places.dtype == numbered.dtype and np.array_equal(view(2 * numbered), 2 * places):
            return shape, places
    return own.shape, own
