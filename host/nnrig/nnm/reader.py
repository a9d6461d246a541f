"""Reads what the host needs from a `.nnm` file. The runtime's own validation is the stricter one."""

import zlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property
from itertools import takewhile
from typing import Any

import numpy as np

from nnrig.cpus import cpu_numbered
from nnrig.errors import InputError
from nnrig.graph import Quantization, Slide, Tensor
from nnrig.graph.layer_names import LayerName
from nnrig.nnm.extras import Extras, Parameters, read_extras
from nnrig.nnm.format import (
    CHECKED_FROM,
    Bytes,
    datatype_of,
    fast_size_of,
    kernel_numbers,
    layout,
    read_string,
    read_structs,
    read_words,
    retired_kernel_numbers,
)

HANDLE_SIZE = 112
"""NN_TENSOR_SIZEOF on a 32-bit CPU."""

Span = tuple[int, int]
"""An offset and a size."""


@dataclass(frozen=True)
class Layer:
    operator: str
    tensor: Tensor
    """A constant's holds its values."""
    offset: int | None
    """In the arena, if the tensor lies there."""
    kernels: tuple[int, ...]
    inputs: tuple[int, ...]
    """The indices of the layers that it reads."""
    arena_spans: tuple[Span, ...]
    """The buffers that its kernels are handed."""
    file_spans: tuple[Span, ...]
    """Its kernels' weights, tables and parameters."""


@dataclass(frozen=True)
class Tables:
    """Of a model, or of one of its shape profiles."""

    layers: tuple[Layer, ...]
    inputs: tuple[Layer, ...]
    outputs: tuple[Layer, ...]
    setup_kernels: tuple[int, ...]


@dataclass(frozen=True)
class ModelFile:
    blob: bytes
    name: str
    cpu: str
    arena_size: int
    tables: tuple[Tables, ...]
    """One for each shape profile; only one if the shapes are fixed."""
    handle_count: int
    """Tensors that get a handle when the model is loaded."""
    extras: Extras
    profile: int = 0
    """The one that `layers`, `inputs`, `outputs` and `parameters` describe."""

    def at(self, profile: int) -> "ModelFile":
        return replace(self, profile=profile)

    @property
    def layers(self) -> tuple[Layer, ...]:
        return self.tables[self.profile].layers

    @property
    def inputs(self) -> tuple[Layer, ...]:
        return self.tables[self.profile].inputs

    @property
    def outputs(self) -> tuple[Layer, ...]:
        return self.tables[self.profile].outputs

    def layer_name(self, index: int) -> LayerName:
        """Numbered as `inspect` does, without the inputs, states and constants that come first."""
        before = sum(layer.operator not in ("INPUT", "STATE", "CONSTANT") for layer in self.layers[:index])
        return LayerName(before, self.layers[index].tensor.name, self.layers[index].operator)

    @property
    def parameters(self) -> Sequence[Parameters]:
        """By layer; empty if the file has none."""
        start = sum(len(each.layers) for each in self.tables[: self.profile])
        return self.extras.parameters[start : start + len(self.layers)]

    @property
    def slide(self) -> Slide | None:
        """The first input has it as a parameter."""
        given = self.parameters[0].get("slide") if self.parameters and self.layers[0].operator == "INPUT" else None
        is_sound = isinstance(given, np.ndarray) and given.shape == (2,) and given.dtype == np.int32
        return Slide(*np.asarray(given).tolist()) if is_sound else None

    @cached_property
    def profile_inputs(self) -> tuple[tuple[Tensor, ...], ...]:
        """Of each shape profile; empty if the shapes are fixed."""
        inputs = tuple(tuple(layer.tensor for layer in each.inputs) for each in self.tables)
        return inputs if len(inputs) > 1 else ()

    @property
    def memory_size(self) -> int:
        """What `nn_model_memory_size` gives on a Cortex-M."""
        return self.arena_size + self.handle_count * HANDLE_SIZE

    @property
    def fast_size(self) -> int:
        """Of the arena's first part, which a context keeps in its cache if there is room."""
        return fast_size_of(self.blob)

    @property
    def setup_kernels(self) -> tuple[int, ...]:
        return tuple(kernel for each in self.tables for kernel in each.setup_kernels)

    @property
    def kernels(self) -> frozenset[int]:
        """The numbers of the kernels that the model calls, in any profile."""
        return frozenset(self.setup_kernels).union(*(layer.kernels for each in self.tables for layer in each.layers))

    @property
    def is_outdated(self) -> bool:
        """Whether it calls a retired kernel, so that it must be migrated before it can run."""
        return not self.kernels.isdisjoint(retired_kernel_numbers().values())


def kernel_name(number: int) -> str:
    return _kernel_names()[number]


@cache
def _kernel_names() -> dict[int, str]:
    return {number: name for name, number in (kernel_numbers() | retired_kernel_numbers()).items()}


def is_nnm(blob: bytes) -> bool:
    return int.from_bytes(blob[:4], "little") == layout().constant("NNM_MAGIC")


def parse(blob: bytes, source: str = "The model") -> ModelFile:
    """`source` names the file in errors."""
    if not is_nnm(blob):
        raise InputError(f"{source} is not a .nnm file. Make one with `nnrig compile`.")
    try:
        return _parse(blob, source)
    except (ValueError, LookupError) as error:
        raise InputError(f"{source} is damaged: {error}. Copy or compile it again.") from error


def _parse(blob: bytes, source: str) -> ModelFile:
    head = layout().unpack("NnmHeader", blob)
    if head.version != (known := layout().constant("NNM_VERSION")):
        raise InputError(
            f"{source} has format version {head.version}, and this nnrig reads version {known}. "
            "Upgrade nnrig, or compile the model again."
        )
    if head.size > len(blob):
        raise ValueError(f"it has {len(blob):,} of its {head.size:,} bytes")
    blob = blob[: head.size]
    if zlib.crc32(blob[CHECKED_FROM:]) != head.checksum:
        raise ValueError("its checksum is wrong")
    if not (cpu := cpu_numbered(head.cpu)):
        raise _from_later(source, f"is packed for CPU {head.cpu}")
    if head.profile_count > (most := layout().constant("NNM_MAX_PROFILES")):
        raise ValueError(f"it has {head.profile_count} shape profiles, and the limit is {most}")
    starts = (index * layout().size("NnmHeader") for index in range(head.profile_count or 1))
    tables = tuple(_tables(memoryview(blob)[start:], head.arena_size) for start in starts)
    handle_count = head.inputs.count + head.outputs.count + head.pinned.count
    file = ModelFile(
        blob, read_string(blob, head.name), cpu.name, head.arena_size, tables, handle_count, read_extras(blob)
    )
    if unknown := file.kernels - _kernel_names().keys():
        raise _from_later(source, f"needs kernel {min(unknown)}")
    return file


def _from_later(source: str, what: str) -> InputError:
    return InputError(f"{source} {what}, which this nnrig does not know. Upgrade nnrig, or compile the model again.")


def _tables(blob: Bytes, arena_size: int) -> Tables:
    """`blob` starts at a header."""
    head = layout().unpack("NnmHeader", blob)
    layers = tuple(_layer(blob, entry, arena_size) for entry in read_structs(blob, "NnmLayer", head.layers))
    layers = tuple(_with_user_spans(layers, index) for index in range(len(layers)))
    inputs, outputs = (tuple(layers[i] for i in read_words(blob, ends)) for ends in (head.inputs, head.outputs))
    if any(layer.offset is None for layer in inputs) or any(
        layer.offset is None and layer.tensor.data is None for layer in outputs
    ):
        raise ValueError("an input or an output has no place")
    return Tables(layers, inputs, outputs, _kernels(blob, head.setup))


def _layer(blob: Bytes, entry: Any, arena_size: int) -> Layer:
    shape, dtype = tuple(read_words(blob, entry.shape)), datatype_of(entry.datatype)
    quantization, data = None, None
    if count := entry.scales.count:
        zero_points = np.frombuffer(blob, "<i4", count, entry.scales.offset + 4 * count).astype(np.int64)
        quantization = Quantization(np.frombuffer(blob, "<f4", count, entry.scales.offset), zero_points, entry.axis)
    if entry.data.space == layout().constant("NNM_IN_FILE"):
        data = np.frombuffer(blob, dtype, entry.data.size // dtype.itemsize, entry.data.offset).reshape(shape)
    tensor = Tensor(read_string(blob, entry.name), shape, dtype, quantization, data)
    in_arena = entry.data.space == layout().constant("NNM_IN_ARENA")
    if in_arena and entry.data.offset + tensor.size > arena_size:
        raise ValueError(f"{tensor.name} lies outside the arena")
    steps = read_structs(blob, "NnmStep", entry.steps)
    buffers = [buffer for step in steps for buffer in read_structs(blob, "NnmBuffer", step.buffers)]

    def spans(space: str) -> list[Span]:
        return [(buffer.offset, buffer.size) for buffer in buffers if buffer.space == layout().constant(space)]

    return Layer(
        operator=read_string(blob, entry.operator_name),
        tensor=tensor,
        offset=entry.data.offset if in_arena else None,
        kernels=_kernels(blob, entry.steps),
        inputs=tuple(read_words(blob, entry.inputs)),
        arena_spans=tuple(dict.fromkeys(spans("NNM_IN_ARENA"))),
        file_spans=(*spans("NNM_IN_FILE"), *((step.params.offset, step.params.count) for step in steps)),
    )


def _with_user_spans(layers: tuple[Layer, ...], index: int) -> Layer:
    """A custom operator's step lists no buffers: its callback touches the layer's inputs and outputs."""
    layer = layers[index]
    if kernel_numbers()["user_operator"] not in layer.kernels:
        return layer
    further = takewhile(lambda other: other.operator == layer.operator and not other.kernels, layers[index + 1 :])
    touched = [*(layers[at] for at in layer.inputs), layer, *further]
    spans = [(each.offset, each.tensor.size) for each in touched if each.offset is not None]
    return replace(layer, arena_spans=tuple(dict.fromkeys([*spans, *layer.arena_spans])))


def _kernels(blob: Bytes, steps: Any) -> tuple[int, ...]:
    return tuple(step.kernel for step in read_structs(blob, "NnmStep", steps))
