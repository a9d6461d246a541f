"""A failing case in one file: a .npz with the samples as `input_N`, the weights, and the graph as JSON.

Reading one builds only graphs and operators' options, so a file from elsewhere can run no code.
"""

import dataclasses
import json
import sys
from pathlib import Path
from typing import Any

import numpy as np

from nnrig.compiler import CompileOptions
from nnrig.errors import InputError, NnrigError, refuse_later_version
from nnrig.files import plain_name, write_file
from nnrig.graph import Array, Graph, Tensor
from nnrig.harness.samples import as_samples, npz_bytes, open_arrays
from nnrig.harness.verify.case import Case
from nnrig.ops.registry import check_graph
from nnrig.targets import Model

SUFFIX = ".repro"
_VERSION = 1
_TRUSTED = ("nnrig.graph.", "nnrig.ops.", CompileOptions.__module__)


class _Writer:
    """Each dataclass is stored once and referred to by number, since tensors are compared by identity."""

    def __init__(self) -> None:
        self.arrays: dict[str, Array] = {}
        self.objects: list[object] = []
        self._numbers: dict[int, int] = {}

    def encode(self, value: Any) -> object:
        if dataclasses.is_dataclass(value):
            if id(value) not in self._numbers:
                fields = {field.name: self.encode(getattr(value, field.name)) for field in dataclasses.fields(value)}
                self._numbers[id(value)] = len(self.objects)
                self.objects.append([type(value).__module__, type(value).__name__, fields])
            return {"object": self._numbers[id(value)]}
        if isinstance(value, np.ndarray):
            self.arrays[key := f"array_{len(self.arrays)}"] = value
            return {"array": key}
        if isinstance(value, np.dtype):
            return {"type": value.name}
        if isinstance(value, bytes):
            return {"bytes": value.hex()}
        if isinstance(value, dict):
            return {"entries": self.encode(list(value.items()))}
        if isinstance(value, tuple | list):
            return [self.encode(each) for each in value]
        return value.item() if isinstance(value, np.generic) else value


def reproducer_bytes(case: Case) -> bytes:
    writer = _Writer()
    roots = {"graph": writer.encode(case.model.graph), "options": writer.encode(case.model.options)}
    manifest = json.dumps({"version": _VERSION, **roots, "objects": writer.objects}).encode()
    inputs = {f"input_{index}": array for index, array in enumerate(case.samples.arrays)}
    return npz_bytes({"manifest": np.frombuffer(manifest, np.uint8), **inputs, **writer.arrays})


def save_reproducer(case: Case, folder: Path) -> Path:
    """Named after its contents, so that parallel tests never replace each other's."""
    content = reproducer_bytes(case)
    path = folder / f"{plain_name(Path(case.model.name).stem, content)}{SUFFIX}"
    write_file(path, content)
    return path


def read_reproducer(path: Path) -> Case:
    with open_arrays(path, "Make it again with `nnrig verify`.") as arrays:
        try:
            manifest = json.loads(arrays["manifest"].tobytes())
            refuse_later_version(path, manifest["version"], _VERSION)
            graph, options = _decode(manifest, arrays)
            _check(graph)
            inputs = [arrays[f"input_{index}"] for index in range(len(graph.inputs))]
            return Case(Model(graph, options), as_samples(inputs, graph.inputs))
        except NnrigError:
            raise
        except Exception as error:  # operators' shape rules assume the types that a frontend gives them
            raise InputError(
                f"{path} is no whole reproducer ({error!r}). Make it again with `nnrig verify`."
            ) from error


def _decode(manifest: Any, arrays: Any) -> tuple[Graph, CompileOptions]:
    objects: list[Any] = []

    def decode(value: Any) -> Any:
        match value:
            case {"object": number}:
                return objects[number]
            case {"array": key}:
                return arrays[key]
            case {"type": name}:
                return np.dtype(name)
            case {"bytes": digits}:
                return bytes.fromhex(digits)
            case {"entries": entries}:
                return dict(decode(entries))
            case list():
                return tuple(map(decode, value))
        return value

    for module, name, fields in manifest["objects"]:
        kind = getattr(sys.modules[module], name)
        if not (isinstance(kind, type) and dataclasses.is_dataclass(kind) and kind.__module__.startswith(_TRUSTED)):
            raise ValueError(f"{module}.{name} is no part of a graph")
        objects.append(kind(**{field: decode(value) for field, value in fields.items()}))
    graph, options = decode(manifest["graph"]), decode(manifest["options"])
    if not isinstance(graph, Graph) or not isinstance(options, CompileOptions):
        raise ValueError("it holds no graph")
    return graph, options


def _check(graph: Graph) -> None:
    known: set[Tensor] = {*graph.inputs, *(state.before for state in graph.states)}
    for node in graph.nodes:
        for tensor in node.given_inputs:
            sound = tensor in known if tensor.data is None else tensor.data.shape == tensor.shape
            if not sound:
                raise ValueError(f"{tensor.name} has no values of its shape")
        known.update(node.outputs)
    check_graph(graph)
