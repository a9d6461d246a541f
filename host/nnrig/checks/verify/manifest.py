"""The words of a `.repro` file, and graphs into them and back. A later nnrig may add words, and changes none.

Tensors and origins are referred to by their index. A constant's values are the array `values_INDEX`.
"""

from collections.abc import Mapping
from dataclasses import asdict, astuple
from types import GenericAlias
from typing import Any

import numpy as np
from pydantic import BaseModel, ConfigDict, NonNegativeInt, TypeAdapter, ValidationError

from nnrig.compiler import CompileOptions
from nnrig.compiler.options import Optimize
from nnrig.graph import Array, Graph, Node, Quantization, Slide, State, Tensor
from nnrig.graph.node import Origin
from nnrig.inputs.validation import first_problem
from nnrig.ops.custom import CustomOptions
from nnrig.ops.option_kinds import OPTION_KINDS
from nnrig.ops.registry import OPERATORS
from nnrig.targets import Model

VERSION = 1
_CLOSED = ConfigDict(extra="forbid")
_WORDS = {kind: word for word, kind in OPTION_KINDS.items()}


class UnknownWordError(ValueError):
    """A later nnrig has added it."""


class _Entry(BaseModel):
    model_config = _CLOSED


class _Quantization(_Entry):
    scales: list[float]
    zero_points: list[int]
    axis: int


class _Tensor(_Entry):
    name: str
    shape: tuple[NonNegativeInt, ...]
    type: str
    quantization: _Quantization | None


class _Origin(_Entry):
    operator: str
    outputs: tuple[str, ...]


class _Options(_Entry):
    kind: str
    """A key of OPTION_KINDS, `table` or `custom`."""
    values: dict[str, Any]
    data: str = ""
    """A custom operator's own bytes, in hexadecimal."""


class _Layer(_Entry):
    operator: str
    inputs: list[NonNegativeInt | None]
    outputs: list[NonNegativeInt]
    options: _Options | None
    origin: NonNegativeInt | None


class _State(_Entry):
    """Its first values are the array `initial_INDEX`."""

    before: NonNegativeInt
    after: NonNegativeInt
    slide: tuple[NonNegativeInt, NonNegativeInt] | None = None
    """The axis and the number of frames, if it holds the earlier frames of a window."""


class _Compiler(_Entry):
    """The other options have done their work: the graph has its shapes, its tied states and its window."""

    optimize: Optimize
    keep_inputs: bool
    keep_tensor: tuple[str, ...]
    ram_budget: int | None
    flash_budget: int | None
    fast_ram: int = 0
    cpu: str | None = None
    kernels: list[str] | None = None


class Manifest(_Entry):
    version: int
    name: str
    tensors: list[_Tensor]
    inputs: list[NonNegativeInt]
    outputs: list[NonNegativeInt]
    layers: list[_Layer]
    origins: list[_Origin]
    states: list[_State]
    compiler: _Compiler


def describe(model: Model) -> tuple[Manifest, dict[str, Array]]:
    graph, options = model.graph, model.options
    used = [*graph.flowing, *graph.outputs, *(tensor for node in graph.nodes for tensor in node.given_inputs)]
    used += [tensor for state in graph.states for tensor in (state.before, state.after)]
    index = {tensor: at for at, tensor in enumerate(dict.fromkeys(used))}
    origins = {origin: at for at, origin in enumerate(dict.fromkeys(x.origin for x in graph.nodes if x.origin))}
    manifest = Manifest(
        version=VERSION,
        name=graph.name,
        tensors=[_tensor_entry(tensor) for tensor in index],
        inputs=[index[tensor] for tensor in graph.inputs],
        outputs=[index[tensor] for tensor in graph.outputs],
        layers=[
            _Layer(
                operator=node.operator,
                inputs=[index[tensor] if tensor else None for tensor in node.inputs],
                outputs=[index[tensor] for tensor in node.outputs],
                options=None if node.options is None else _options_entry(node.options),
                origin=origins[node.origin] if node.origin else None,
            )
            for node in graph.nodes
        ],
        origins=[_Origin(operator=origin.operator, outputs=origin.outputs) for origin in origins],
        states=[
            _State(before=index[x.before], after=index[x.after], slide=astuple(x.slide) if x.slide else None)
            for x in graph.states
        ],
        compiler=_Compiler(
            optimize=options.optimize,
            keep_inputs=options.keep_inputs,
            keep_tensor=options.keep_tensors,
            ram_budget=options.ram_budget,
            flash_budget=options.flash_budget,
            fast_ram=options.fast_ram,
            cpu=options.cpu,
            kernels=None if options.kernels is None else sorted(options.kernels),
        ),
    )
    arrays = {f"values_{at}": tensor.data for tensor, at in index.items() if tensor.data is not None}
    return manifest, arrays | {f"initial_{at}": state.initial for at, state in enumerate(graph.states)}


def rebuild(content: object, arrays: Mapping[str, Array]) -> Model:
    """Raises UnknownWordError, or another ValueError or a LookupError if the file is damaged."""
    try:
        return _model(Manifest.model_validate(content), arrays)
    except ValidationError as error:
        problem = first_problem(error, Manifest, content)
        if problem.unknown_key:
            raise UnknownWordError(repr(problem.unknown_key)) from error
        raise ValueError(problem.what) from error


def _model(manifest: Manifest, arrays: Mapping[str, Array]) -> Model:
    for layer in manifest.layers:
        if layer.operator not in OPERATORS and not layer.operator.startswith("CUSTOM:"):
            raise UnknownWordError(repr(layer.operator))
    tensors = [_tensor(entry, arrays.get(f"values_{at}")) for at, entry in enumerate(manifest.tensors)]
    origins = [Origin(entry.operator, entry.outputs) for entry in manifest.origins]
    nodes = tuple(
        Node(
            layer.operator,
            tuple(None if at is None else tensors[at] for at in layer.inputs),
            tuple(tensors[at] for at in layer.outputs),
            _options(layer.options) if layer.options else None,
            None if layer.origin is None else origins[layer.origin],
        )
        for layer in manifest.layers
    )
    states = tuple(
        State(tensors[entry.before], tensors[entry.after], arrays[f"initial_{at}"], entry.slide and Slide(*entry.slide))
        for at, entry in enumerate(manifest.states)
    )
    inputs, outputs = (tuple(tensors[at] for at in ends) for ends in (manifest.inputs, manifest.outputs))
    options = CompileOptions(
        optimize=manifest.compiler.optimize,
        keep_inputs=manifest.compiler.keep_inputs,
        keep_tensors=manifest.compiler.keep_tensor,
        ram_budget=manifest.compiler.ram_budget,
        flash_budget=manifest.compiler.flash_budget,
        fast_ram=manifest.compiler.fast_ram,
        cpu=manifest.compiler.cpu,
        kernels=None if manifest.compiler.kernels is None else frozenset(manifest.compiler.kernels),
    )
    return Model(Graph(manifest.name, inputs, outputs, nodes, states), options)


def _tensor_entry(tensor: Tensor) -> _Tensor:
    entry = None
    if given := tensor.quantization:
        entry = _Quantization(scales=given.scales.tolist(), zero_points=given.zero_points.tolist(), axis=given.axis)
    return _Tensor(name=tensor.name, shape=tensor.shape, type=tensor.dtype.name, quantization=entry)


def _tensor(entry: _Tensor, values: Array | None) -> Tensor:
    quantization = None
    if given := entry.quantization:
        scales, zero_points = np.array(given.scales, np.float32), np.array(given.zero_points, np.int64)
        quantization = Quantization(scales, zero_points, given.axis)
    return Tensor(entry.name, entry.shape, np.dtype(entry.type), quantization, values)


def _options_entry(options: Any) -> _Options:
    if isinstance(options, np.ndarray):
        return _Options(kind="table", values={"type": options.dtype.name, "entries": options.tolist()})
    if isinstance(options, CustomOptions):
        values = {name: _plain(value) for name, value in options.values.items()}
        return _Options(kind="custom", values=values, data=options.data.hex())
    return _Options(kind=_WORDS[type(options)], values=_plain(asdict(options)))


def _options(entry: _Options) -> object:
    if entry.kind == "table":
        return np.array(entry.values["entries"], entry.values["type"])
    if entry.kind == "custom":
        return CustomOptions(bytes.fromhex(entry.data), {name: _own(value) for name, value in entry.values.items()})
    if entry.kind not in OPTION_KINDS:
        raise UnknownWordError(repr(entry.kind))
    # Only within another type does a plain dataclass take pydantic's configuration.
    wrapped: Any = GenericAlias(tuple, (OPTION_KINDS[entry.kind],))
    return TypeAdapter(wrapped, config=_CLOSED).validate_python([entry.values])[0]


def _plain(value: Any) -> Any:
    if isinstance(value, dict):
        return {name: _plain(inner) for name, inner in value.items()}
    if isinstance(value, tuple | list):
        return [_plain(inner) for inner in value]
    if isinstance(value, bytes | bytearray):
        return {"hex": value.hex()}
    return value.item() if isinstance(value, np.generic) else value


def _own(value: Any) -> object:
    """A custom operator's values hold no maps, so a map stands for bytes."""
    if isinstance(value, list):
        return [_own(inner) for inner in value]
    return bytes.fromhex(value["hex"]) if isinstance(value, dict) else value
