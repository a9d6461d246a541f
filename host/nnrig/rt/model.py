"""A compiled model, as the C API's queries describe it."""

import copy
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from nnrig.compiler import compile_profiles
from nnrig.compiler.migration import read_compiled
from nnrig.compiler.options import compile_options
from nnrig.frontends import parse_profiles, read_file
from nnrig.graph import Shape
from nnrig.nnm.extras import Parameter, Resource
from nnrig.nnm.reader import is_nnm
from nnrig.rt.binding import counted, text
from nnrig.rt.errors import Error, failure
from nnrig.rt.library import runtime


@dataclass(frozen=True)
class Layer:
    """A layer, and the tensor that it makes."""

    index: int
    name: str
    type: str
    type_id: int
    datatype: str
    shape: Shape
    scales: tuple[float, ...]
    zeros: tuple[int, ...]
    axis: int
    inputs: tuple[int, ...]


class Model:
    """From a path or from bytes. A .tflite or .onnx model is compiled for this machine first, and an old .nnm migrated.

    `options` are the compiler's, as for `Rig.load`.
    """

    def __init__(self, source: str | Path | bytes | bytearray, **options: Any) -> None:
        self._ffi, self._lib = _, lib = runtime()
        data, name = (
            (read_file(Path(source)), Path(source).name)
            if isinstance(source, str | Path)
            else (bytes(source), "The model")
        )
        if not is_nnm(data):
            chosen, folder = compile_options(**options), Path(source).parent if isinstance(source, str | Path) else None
            graphs = parse_profiles(data, name, folder, chosen.input_shapes, chosen.dynamic_dims, chosen.ends)
            data = compile_profiles(graphs, "host", chosen).file.blob
        elif options:
            raise Error(f"{name} is already compiled. Drop the compiler's options, or give its source.")
        self._file, fault = self._validated(data)
        if fault == lib.NN_MODEL_OUTDATED:
            self._file, fault = self._validated(data := read_compiled(data, name).blob)
        self.size = len(data)
        self.handle: Any = self._file
        if fault:
            reason = text(lib.nn_model_validate_error(fault))
            raise Error(f"{name} cannot be loaded: {reason}. Compile it again.", "NN_ERROR_MODEL_INVALID")

    def _validated(self, data: bytes) -> tuple[Any, int]:
        """The file in aligned memory, and what the runtime finds wrong with it."""
        memory = self._ffi.new("uint64_t[]", -(-len(data) // 8))
        self._ffi.memmove(memory, data, len(data))
        return memory, self._lib.nn_model_validate(memory, len(data))

    @property
    def name(self) -> str | None:
        """The source model's file name."""
        return text(self._lib.nn_model_name(self.handle))

    @property
    def uuid(self) -> str | None:
        """From `nnrig compile --uuid`."""
        return text(self._lib.nn_model_uuid(self.handle))

    @property
    def serial(self) -> int:
        """From `nnrig compile --serial`."""
        return int(self._lib.nn_model_serial(self.handle))

    @property
    def memory_size(self) -> int:
        """Bytes that a context needs for it on this machine."""
        return int(self._lib.nn_model_memory_size(self.handle))

    @property
    def cache_minimum_size(self) -> int:
        """In bytes."""
        return int(self._lib.nn_model_cache_minimum_size(self.handle))

    @property
    def cache_optimum_size(self) -> int:
        """In bytes."""
        return int(self._lib.nn_model_cache_optimum_size(self.handle))

    @cached_property
    def labels(self) -> tuple[str, ...]:
        """The names of the classes."""
        count = self._lib.nn_model_label_count(self.handle)
        return tuple(text(self._lib.nn_model_label(self.handle, index)) or "" for index in range(count))

    def label_icon(self, index: int) -> bytes | None:
        """The bytes of a label's picture."""
        return counted(self._lib.nn_model_label_icon, self.handle, index) or None

    @cached_property
    def resources(self) -> dict[str, Resource]:
        """By name."""
        lib, found = self._lib, {}
        for index in range(lib.nn_model_resource_count(self.handle)):
            entry = lib.nn_model_resource_at(self.handle, index)
            name, data = (
                text(lib.nn_model_resource_name(entry)) or "",
                bytes(counted(lib.nn_model_resource_data, entry)),
            )
            found[name] = Resource(
                name, data, text(lib.nn_model_resource_mime(entry)), text(lib.nn_model_resource_meta(entry))
            )
        return found

    @cached_property
    def layers(self) -> tuple[Layer, ...]:
        """In the order that they run."""
        return tuple(map(self._layer, range(self._lib.nn_model_layer_count(self.handle))))

    @property
    def inputs(self) -> tuple[Layer, ...]:
        """In the source model's order."""
        return tuple(self.layers[index] for index in counted(self._lib.nn_model_inputs, self.handle))

    @property
    def outputs(self) -> tuple[Layer, ...]:
        """In the source model's order."""
        return tuple(self.layers[index] for index in counted(self._lib.nn_model_outputs, self.handle))

    @cached_property
    def profile_dims(self) -> tuple[tuple[int, ...], ...]:
        """For each shape profile, the dimensions of all inputs in turn. Empty if the shapes are fixed."""

        def dims(index: int) -> tuple[int, ...]:
            count = self._lib.nn_model_profile_dims(self.handle, index, 0, self._ffi.NULL)
            self._lib.nn_model_profile_dims(self.handle, index, count, values := self._ffi.new("int32_t[]", count))
            return tuple(values)

        return tuple(map(dims, range(self._lib.nn_model_profile_count(self.handle))))

    @cached_property
    def profiles(self) -> tuple["Model", ...]:
        """The model at each shape profile, with its own `layers`, `inputs` and `outputs`. Empty if shapes are fixed."""
        views = []
        for index in range(len(self.profile_dims)):
            views.append(view := copy.copy(self))
            view.handle = self._lib.nn_model_profile(self.handle, index)
            vars(view).pop("layers", None)
        return tuple(views)

    def layer(self, key: int | str) -> Layer:
        """By index or by name."""
        index = self._lib.nn_model_layer_lookup(self.handle, key.encode()) if isinstance(key, str) else int(key)
        if not 0 <= index < len(self.layers):
            raise failure("NN_ERROR_INVALID_LAYER", f"find {key!r} among the {len(self.layers)} layers of {self.name}")
        return self.layers[index]

    def parameter(self, layer: int | str, key: str) -> Parameter | None:
        """One of a layer's options: an array, bytes, or a tuple of strings."""
        lib = self._lib
        entry = lib.nn_model_layer_parameter(self.handle, self.layer(layer).index, key.encode())
        for suffix, dtype in (("f32", np.float32), ("i32", np.int32), ("i16", np.int16), ("i8", np.int8)):
            if values := counted(getattr(lib, f"nn_model_parameter_data_{suffix}"), entry):
                return np.array(values, dtype).reshape(counted(lib.nn_model_parameter_shape, entry))
        count = lib.nn_model_parameter_data_str_len(entry)
        strings = tuple(text(lib.nn_model_parameter_data_str(entry, index)) or "" for index in range(count))
        return strings or counted(lib.nn_model_parameter_data_raw, entry) or None

    def _layer(self, index: int) -> Layer:
        lib, at, inputs = self._lib, (self.handle, index), self._ffi.new("uint32_t **")
        return Layer(
            index,
            text(lib.nn_model_layer_name(*at)) or "",
            text(lib.nn_model_layer_type(*at)) or "",
            lib.nn_model_layer_type_id(*at),
            text(lib.nn_model_layer_datatype(*at)) or "",
            counted(lib.nn_model_layer_shape, *at),
            counted(lib.nn_model_layer_scales, *at),
            counted(lib.nn_model_layer_zeros, *at),
            lib.nn_model_layer_axis(*at),
            tuple(inputs[0][i] for i in range(lib.nn_model_layer_inputs(*at, inputs))),
        )
