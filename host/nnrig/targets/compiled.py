"""Makes a target of any device: compiles for its CPU, and moves tensors in and out of its arena."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np

from nnrig.compiler import Compiled
from nnrig.device import Conditioned, Device, Progress, TimeUnit, no_progress
from nnrig.errors import BadIndexError, TargetError
from nnrig.graph import Array, Tensor
from nnrig.graph.shape_profiles import profile_for
from nnrig.targets.model import Model
from nnrig.targets.target import LayerTrace, Run, Target


@dataclass(frozen=True)
class DeviceSession:
    device: Device
    compiled: Compiled

    def run(self, inputs: Sequence[Array]) -> Run:
        outputs = self.write_inputs(inputs).file.outputs
        time = self.run_as_written()
        return Run([self.read(layer.tensor, layer.offset) for layer in outputs], time)

    def trace(self, inputs: Sequence[Array]) -> list[LayerTrace]:
        compiled, layers = self.write_inputs(inputs), []
        for index, layer in enumerate(compiled.file.layers):
            time = self.step(index) if layer.kernels else 0
            location = compiled.locations.get(index)
            if location and layer.operator not in ("INPUT", "STATE"):
                layers.append(LayerTrace(location.tensor, self.read(location.tensor, location.offset), time))
        return layers

    def time_layers(self, inputs: Sequence[Array]) -> dict[str, int]:
        """As `trace`, without reading any tensor. One that exists in two layouts has the time of both steps."""
        times: dict[str, int] = {}
        for index, layer in enumerate(self.write_inputs(inputs).file.layers):
            if layer.kernels:
                times[layer.tensor.name] = times.get(layer.tensor.name, 0) + self.step(index)
        return times

    def run_as_written(self) -> int:
        """On the inputs of `write_inputs`."""
        with self._naming_layers():
            return self.device.run()

    def step(self, layer: int) -> int:
        with self._naming_layers():
            return self.device.step(layer)

    @contextmanager
    def _naming_layers(self) -> Iterator[None]:
        try:
            yield
        except (TargetError, BadIndexError) as error:
            error.args = (self.compiled.in_source_terms(str(error)),)
            raise

    def reset(self) -> None:
        self.device.reset_state()

    def write_inputs(self, inputs: Sequence[Array]) -> Compiled:
        """Selects the shape profile that they fit, if the model has any, and returns the model at that profile."""
        compiled = self.compiled
        if profiles := compiled.file.profile_inputs:
            compiled = compiled.at(profile_for(compiled.file.name, profiles, [values.shape for values in inputs]))
            self.device.select_profile(compiled.file.profile)
        for layer, values in zip(compiled.file.inputs, inputs, strict=True):
            assert layer.offset is not None and values.dtype == layer.tensor.dtype
            assert values.shape == layer.tensor.shape
            self.device.write(layer.offset, values.tobytes())
        return compiled

    def read(self, tensor: Tensor, offset: int | None) -> Array:
        if offset is None:
            return tensor.values
        return np.frombuffer(self.device.read(offset, tensor.size), tensor.dtype).reshape(tensor.shape)


@dataclass(frozen=True)
class DeviceTarget:
    name: str
    device: Device

    @property
    def time_unit(self) -> TimeUnit:
        return self.device.info.time_unit

    def load(self, model: Model, progress: Progress = no_progress) -> DeviceSession:
        compiled = model.compile(self.device.info.cpu)
        self.device.load(compiled.file.blob, progress)
        return DeviceSession(self.device, compiled)


def conditions_of(target: Target) -> str | None:
    """At which clock and from which memory it times its current model, unless its name tells."""
    device = target.device if isinstance(target, DeviceTarget) else None
    return device.conditions() if isinstance(device, Conditioned) else None
