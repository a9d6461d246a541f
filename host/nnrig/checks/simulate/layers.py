"""Compares what one model computed inside the firmware with the reference, run after run."""

import hashlib
from collections import deque
from dataclasses import dataclass

import numpy as np

from nnrig.checks.simulate.findings import Problem
from nnrig.checks.simulate.steps import Seen, StepTable
from nnrig.checks.verify.compare import empty_reports, reads_of, record
from nnrig.checks.verify.difference import errors_of, tolerance_for
from nnrig.checks.verify.expected import Reference
from nnrig.graph import Array, Graph
from nnrig.ops.reference import Memory
from nnrig.targets import LayerTrace

_RESTORABLE_RUNS = 10_000
_RESTORABLE_WINDOWS = 1_000


@dataclass(frozen=True)
class Wrong:
    problem: Problem
    layer: int
    """Its index in the file; 0 for a state that changed between runs."""


def _digest(*arrays: Array) -> bytes:
    return hashlib.blake2b(b"".join(each.tobytes() for each in arrays), digest_size=12).digest()


class LayerCheck:
    """For one arena."""

    def __init__(self, graph: Graph, table: StepTable) -> None:
        self._graph, self._compiled = graph, table.compiled
        self._reference = Reference(graph, reads=reads_of(table.compiled))
        names = {location.tensor.name: at for at, location in sorted(table.compiled.locations.items(), reverse=True)}
        self._inputs = [names[tensor.name] for tensor in graph.inputs]
        self._states = {state: names[state.before.name] for state in graph.states if state.before.name in names}
        self._initial = {(at, _digest(np.asarray(state.initial))) for state, at in self._states.items()}
        self._earlier = deque[tuple[int, bytes]](maxlen=_RESTORABLE_RUNS * len(self._states))
        """Firmware may reset a state, or save and restore it."""
        self._last: tuple[bytes, Wrong | None] = b"", None
        self._left: dict[int, Array] = {}
        self._held = [at for at, layer in enumerate(table.compiled.file.layers) if layer.operator == "STATE"]
        self._windows: dict[bytes, Memory] = {}
        """If the model slides: the reference's window for the firmware's first states, and for its latest ones."""

    def inputs(self, seen: Seen) -> list[Array]:
        return [seen.first[at] for at in self._inputs]

    def goes_on(self, seen: Seen) -> bool:
        """Whether the model has state, and this run starts from what the last one left."""
        return bool(self._left) and all(np.array_equal(seen.first[at], left) for at, left in self._left.items())

    def __call__(self, seen: Seen) -> Wrong | None:
        if (digest := _digest(*seen.first.values(), *seen.last.values())) != self._last[0]:
            self._last = digest, self._compare(seen)
        changed = [state for state, at in self._states.items() if not self._is_known(at, seen.first[at])]
        self._left = {at: seen.last[at] for at in self._states.values()}
        self._earlier.extendleft((at, _digest(values)) for at, values in self._left.items())
        if changed:
            text = f"its state '{changed[0].before.name}' has changed since the run before, and not by a reset."
            return Wrong(Problem("state", text), 0)
        return self._last[1]

    def _is_known(self, layer: int, state: Array) -> bool:
        return (key := (layer, _digest(state))) in self._initial or key in self._earlier

    def _restore_window(self, seen: Seen) -> None:
        """After a reset, or a return to earlier states: those of the firmware do not hold the window itself."""
        key = _digest(*(seen.first[at] for at in self._held))
        self._reference.memory = dict(self._windows.setdefault(key, self._reference.memory))
        if len(self._windows) > _RESTORABLE_WINDOWS:
            del self._windows[list(self._windows)[1]]

    def _compare(self, seen: Seen) -> Wrong | None:
        reports, locations = empty_reports(self._graph), self._compiled.locations
        if self._graph.slide:
            self._restore_window(seen)
        self._reference.memory.update({state: seen.first[at] for state, at in self._states.items()})
        computed = [at for at in seen.first if locations[at].tensor.name in reports]
        traces = {at: LayerTrace(locations[at].tensor, seen.first[at], 0) for at in computed}
        expected = self._reference(self.inputs(seen), list(traces.values()))
        for at, trace in traces.items():
            record(report := reports[trace.tensor.name], 0, expected[trace.tensor.name], trace)
            if found := report.difference:
                errors = f"{found.wrong:,} of {report.compared:,} values, {found.size()}, {found.position()}"
                return Wrong(Problem("layer", f"it differs from the reference, first at {report.layer}: {errors}."), at)
        end = len(self._compiled.file.layers)
        for at, values in seen.last.items():
            if at in traces and values.tobytes() != seen.first[at].tobytes():
                text = f"the output of {reports[locations[at].tensor.name].layer} was right, and then changed."
                return Wrong(Problem("layer", text), end)
        for state, at in self._states.items():
            right = self._reference.memory[state].reshape(seen.last[at].shape)
            if (np.abs(errors_of(right, seen.last[at])) > tolerance_for(right)).any():
                return Wrong(Problem("state", f"it left a wrong value in its state '{state.before.name}'."), end)
        return None
