"""Contexts, which run models."""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from nnrig import graph
from nnrig.errors import InputError
from nnrig.graph import Array, Quantization, describe_shape
from nnrig.graph.shape_profiles import Profiles, check_profile_index, profile_for
from nnrig.processing.tensor_bytes import typed_values
from nnrig.rt.binding import owned, text
from nnrig.rt.engine import Engine
from nnrig.rt.errors import Error, check, failure
from nnrig.rt.library import runtime, user_callback
from nnrig.rt.model import Model
from nnrig.rt.tensor import Operand, Tensor

UserOps = Callable[["Context", str, int], None]
ModelSource = Model | str | Path | bytes | bytearray


@contextmanager
def _as_error(code: str) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise Error(str(error), code) from None


class Context:
    """Runs one model at a time. Other threads go on during a run, and each may use a context of its own.

    `user_ops(context, name, index)` computes custom operators; without it, their registered C sources do.
    """

    def __init__(
        self,
        model: ModelSource | None = None,
        engine: Engine | None = None,
        cache_size: int = 0,
        user_ops: UserOps | None = None,
    ) -> None:
        self._ffi, self._lib = runtime()
        self.engine, self.user_ops, self._cache_size = engine, user_ops, cache_size
        self._raised: BaseException | None = None
        self.unload()
        if model is not None:
            self.load(model)

    def unload(self) -> None:
        """The model's memory is freed with the last of its tensors."""
        self.handle: Any = self._ffi.NULL
        self._model: Model | None = None
        self._tensors: dict[Any, Tensor] = {}

    def load(self, model: ModelSource) -> None:
        """Tensors of an earlier model stay valid, and keep their values."""
        ffi, lib = self._ffi, self._lib
        model = model if isinstance(model, Model) else Model(model)
        engine = self.engine.handle if self.engine else ffi.NULL
        handle = owned(
            lib.nn_context_init(engine, 0, ffi.NULL, self._cache_size, ffi.NULL), lib.nn_context_release, model
        )
        starts = [lib.nn_model_profile(model.handle, index) for index in range(len(model.profile_dims))]
        check(
            lib.nn_context_model_load(handle, model.size, starts[0] if starts else model.handle), f"load {model.name}"
        )
        if starts:
            check(lib.nn_context_profile_select(handle, starts.index(model.handle)), f"load {model.name}")
        self.handle, self._model, self._tensors = handle, model, {}

    @property
    def model(self) -> Model:
        """The loaded model, at the selected shape profile."""
        if self._model is None:
            raise failure("NN_ERROR_MODEL_MISSING", "use the context")
        return self._model if (index := self.profile) is None else self._model.profiles[index]

    @property
    def profile(self) -> int | None:
        """The index of the selected shape profile; None if the shapes are fixed."""
        return index if (index := int(self._lib.nn_context_profile(self.handle))) >= 0 else None

    def select_profile(self, index: int) -> None:
        """Another shape profile than the current one resets the state. Tensors stay valid, and take its shapes."""
        with _as_error("NN_ERROR_INVALID_PARAMETER"):
            check_profile_index(self.model.name or "", self._profile_inputs(), index)
        check(self._lib.nn_context_profile_select(self.handle, index), f"select shape profile {index}")

    def _profile_inputs(self) -> Profiles:
        return [each.inputs for each in self._model.profiles] if self._model else []

    def tensor(self, key: int | str) -> Tensor:
        """A layer's tensor, by index or name. An inner one holds its values only until its last reader has run."""
        layer = self.model.layer(key)
        if not (handle := self._lib.nn_context_tensor_index(self.handle, layer.index)):
            message = f"The compiler removed or changed the tensor '{layer.name}'. Keep it with --keep-tensor."
            raise Error(message, "NN_ERROR_TENSOR_NO_DATA")
        if handle not in self._tensors:
            self._tensors[handle] = tensor = Tensor(wrap=handle, engine=self.engine)
            tensor._keeps["elements"] = self.handle
        return self._tensors[handle]

    def input(self, position: int = 0) -> Tensor:
        """The tensor of one of the model's inputs."""
        return self.tensor(self.model.inputs[position].index)

    def output(self, position: int = 0) -> Tensor:
        """The tensor of one of the model's outputs."""
        return self.tensor(self.model.outputs[position].index)

    def run(self, *inputs: Operand) -> list[Array]:
        """Copies the inputs in, if any are given, runs every layer, and returns copies of the outputs.

        An input has the model's shape, or is flat. Floats are quantised for a quantised input. The shapes select the
        shape profile, if the model has any.
        """
        if inputs and len(inputs) != len(self.model.inputs):
            raise Error(f"{self.model.name} takes {len(self.model.inputs)} inputs, and was given {len(inputs)}.")
        if inputs and (profiles := self._profile_inputs()):
            shapes = [each.shape if isinstance(each, Tensor) else np.shape(each) for each in inputs]
            with _as_error("NN_ERROR_SHAPE_MISMATCH"):
                index = profile_for(self.model.name or "", profiles, shapes)
            self.select_profile(index)
        for position, values in enumerate(inputs):
            self.input(position).copy_from(self._fitted(position, np.asarray(values)))
        self._call(f"run {self.model.name}", self._lib.nn_context_run)
        return [self.tensor(layer.index).array() for layer in self.model.outputs]

    def _fitted(self, position: int, values: Array) -> Array:
        layer, dtype = self.model.inputs[position], self.input(position).dtype
        squeezed = tuple(size for size in layer.shape if size != 1)
        if np.squeeze(values).shape not in (squeezed, (math.prod(layer.shape),)):
            raise Error(
                f"The input '{layer.name}' has shape {describe_shape(layer.shape)}, and its array has "
                f"{describe_shape(values.shape)}. Give that shape, or a flat array.",
                "NN_ERROR_SHAPE_MISMATCH",
            )
        if dtype.kind == "f":
            return values
        scales, zeros = np.array(layer.scales, np.float32), np.array(layer.zeros or [0], np.int64)
        quantization = Quantization(scales, zeros, layer.axis) if layer.scales else None
        with _as_error("NN_ERROR_TYPE_MISMATCH"):
            return typed_values(values.reshape(layer.shape), graph.Tensor(layer.name, layer.shape, dtype, quantization))

    def step(self, key: int | str) -> None:
        """Runs one layer."""
        layer = self.model.layer(key)
        self._call(f"run the layer '{layer.name}'", self._lib.nn_context_step, layer.index)

    def reset_state(self) -> None:
        """Gives the model's state the values that it had after loading."""
        self._call(f"reset {self.model.name}", self._lib.nn_context_reset_state)

    def _call(self, what: str, function: Any, *arguments: int) -> None:
        callback = self._ffi.callback("nn_user_ops", self._call_user) if self.user_ops else user_callback()
        self._lib.nn_context_user_ops_register(self.handle, callback)
        error = function(self.handle, *arguments)
        raised, self._raised = self._raised, None
        if raised:
            raise raised
        check(error, what)

    def _call_user(self, _: Any, name: Any, index: int) -> Any:
        assert self.user_ops
        try:
            self.user_ops(self, text(name) or "", index)
        except BaseException as error:  # It cannot pass through C, so it is raised again afterwards.
            self._raised = error
            return self._lib.NN_ERROR_INTERNAL
        return self._lib.NN_SUCCESS
