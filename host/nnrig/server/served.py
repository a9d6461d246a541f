"""The model that a server offers: how it arrives, and what its tensors are called."""

import difflib
import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from nnrig.compiler import Compiled
from nnrig.errors import InputError
from nnrig.files.access import Content
from nnrig.graph import Graph, Tensor
from nnrig.inputs.end_names import places_of
from nnrig.nnm import reader
from nnrig.nnm.extras import Extras
from nnrig.server.limits import RefusalError
from nnrig.server.station import Station
from nnrig.targets import Model
from nnrig.targets.compiled import DeviceSession
from nnrig.wording import listed


@dataclass(frozen=True)
class Timings:
    """Nanoseconds that the server spent on a request, beside the runs."""

    decode: int = 0
    input: int = 0
    output: int = 0


@dataclass(eq=False)
class Served:
    model: Model
    compiled: Compiled
    layer_times: dict[str, int]
    """Of the latest run that went layer by layer, in the device's unit."""
    profiles: list["Served"]
    """The model at each of its shape profiles; only itself if its shapes are fixed."""
    time: int | None = None
    timings: Timings = field(default_factory=Timings)
    _unfused: Compiled | None = None

    @property
    def file(self) -> reader.ModelFile:
        return self.compiled.file

    @cached_property
    def id(self) -> str:
        return hashlib.sha256(self.file.blob).hexdigest()[:16]

    @cached_property
    def inputs(self) -> list[Tensor]:
        return [layer.tensor for layer in self.file.inputs]

    @cached_property
    def outputs(self) -> list[Tensor]:
        return [layer.tensor for layer in self.file.outputs]

    @cached_property
    def tensors(self) -> dict[str, Tensor]:
        """In the source model's form, and with the removed layers that the file does not list."""
        tensors = {layer.tensor.name: layer.tensor for layer in self.file.layers}
        if isinstance(self.model.source, Graph):
            tensors |= {tensor.name: tensor for tensor in self.model.graph.flowing if tensor.name in tensors}
            own = (tensor for node in self.model.graph.nodes for tensor in node.source_outputs)
            tensors |= {tensor.name: tensor for tensor in own if tensor.dtype.kind != "O"}
        return tensors

    def at(self, profile: int | None) -> "Served":
        return self if profile is None else self.profiles[self.model.at(profile).profile]

    def input_indices(self, given: Sequence[str]) -> list[int]:
        """Of all the names in one request, which are read as a set."""
        known = {"input": 0} if len(self.inputs) == 1 else {}
        known |= places_of(given, [tensor.name for tensor in self.inputs], "input")
        if unknown := [name for name in given if name not in known]:
            names = listed([f"'{tensor.name}'" for tensor in self.inputs])
            raise RefusalError(404, f"{self.file.name} has no input '{unknown[0]}'. It takes {names}.")
        return [known[name] for name in given]

    def tensors_for(self, given: Sequence[str | int]) -> list[Tensor]:
        """As `tensor`, for all the names in one request, which are read as a set."""
        names = [tensor.name for tensor in self.outputs]
        not_inner = [name for name in given if isinstance(name, str) and (name in names or name not in self.tensors)]
        places = places_of(not_inner, names, "output")
        return [self.tensor(places.get(name, name) if isinstance(name, str) else name) for name in given]

    def tensor(self, name: str | int) -> Tensor:
        """A number, `output_N` and `output` stand for the model's outputs."""
        if name in self.tensors:
            return self.tensors[str(name)]
        alias = f"output_{name}" if isinstance(name, int) else "output_0" if name == "output" else name
        for at, tensor in enumerate(self.outputs):
            if alias == f"output_{at}":
                return tensor
        nearest = difflib.get_close_matches(alias[:200], self.tensors, n=1, cutoff=0)
        raise RefusalError(
            404, f"{self.file.name} has no layer '{alias}'; the nearest is '{nearest[0]}'. GET /v1/model lists them."
        )

    def needs_compiling(self, names: set[str]) -> bool:
        """Before `showing` can give these."""
        return bool(names) and all(_hidden(each, names) for each in (self.compiled, self._unfused) if each)

    def showing(self, names: set[str]) -> Compiled:
        """The model, compiled so that these tensors exist. Two threads may call this at once."""
        if not (hidden := _hidden(self.compiled, names)):
            return self.compiled
        if not isinstance(self.model.source, Graph):
            raise RefusalError(
                404,
                f"{self.file.name} was compiled so that '{hidden[0]}' never exists. Upload its source, or compile it "
                "with --keep-tensor.",
            )
        if not (unfused := self._unfused) or _hidden(unfused, names):
            kept = tuple(tensor.name for tensor in self.model.graph.flowing if tensor.name in names)
            options = replace(self.model.options, keep_tensors=self.model.options.keep_tensors + kept)
            unfused = self._unfused = replace(self.model, options=options, _compiled={}).compile(self.file.cpu)
        if hidden := _hidden(unfused, names):
            raise RefusalError(404, f"'{hidden[0]}' is no layer of the source model, and cannot be read.")
        return unfused


def _hidden(compiled: Compiled, names: set[str]) -> list[str]:
    shown = {each.tensor.name for each in compiled.locations.values() if not each.tensor.view}
    constants = {layer.tensor.name for layer in compiled.file.layers if layer.tensor.data is not None}
    return sorted(names - shown - constants)


def compile_labelled(model: Model, cpu: str, labels: Content | None) -> Compiled:
    if model.app and labels:
        raise InputError(f"{model.name} has an app, which names its labels. Change them there.")
    names, compiled = model.labels_in(labels) if labels else (), model.compile(cpu)
    if not names:
        return compiled
    return compiled.with_extras(Extras(names).over(compiled.file.extras))


def try_out(station: Station, model: Model, compiled: Compiled) -> Served:
    """Loads and times a model, so that one which cannot run never replaces one that does."""
    profiles: list[Served] = []
    with station.using(compiled.file) as device:
        session = DeviceSession(device, compiled)
        for each in model.at_each():
            zeros = [np.zeros(tensor.shape, tensor.dtype) for tensor in each.inputs]
            if station.info.time_unit != "instructions":
                session.run(zeros)  # warms the caches
            profiles.append(Served(each, compiled.at(each.profile), session.time_layers(zeros), profiles))
    return profiles[0]
