"""The target `reference`: numpy, on the source model."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from time import perf_counter_ns

import numpy as np

from nnrig.device import Progress, TimeUnit, no_progress
from nnrig.graph import Array, Graph
from nnrig.ops import reference
from nnrig.targets.model import Model
from nnrig.targets.target import LayerTrace, Run, Session


@dataclass
class _ReferenceSession:
    model: Model
    graph: Graph
    memory: reference.Memory = field(default_factory=dict)

    def reset(self) -> None:
        self.memory.clear()

    def run(self, inputs: Sequence[Array]) -> Run:
        self._select(inputs)
        start = perf_counter_ns()
        return Run(reference.run(self.graph, inputs, self.memory), perf_counter_ns() - start)

    def trace(self, inputs: Sequence[Array]) -> list[LayerTrace]:
        self._select(inputs)
        given = {*self.graph.inputs, *(state.before for state in self.graph.states)}
        layers, start = [], perf_counter_ns()
        for tensor, values in reference.trace(self.graph, inputs, self.memory):
            now = perf_counter_ns()
            if tensor not in given:
                layers.append(LayerTrace(tensor, values, now - start))
            start = now
        return layers

    def _select(self, inputs: Sequence[Array]) -> None:
        model = self.model.for_shapes([np.shape(values) for values in inputs])
        if model.profile != self.model.profile:
            self.model, self.graph = model, model.graph
            self.reset()


class ReferenceTarget:
    name = "reference"
    time_unit: TimeUnit = "nanoseconds"

    def load(self, model: Model, progress: Progress = no_progress) -> Session:
        return _ReferenceSession(model, model.graph)
