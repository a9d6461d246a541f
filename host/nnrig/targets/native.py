"""The device behind the target `native`: the C runtime, in this process."""

from time import perf_counter_ns
from typing import Any

from nnrig.device import DeviceInfo, MemoryReport, Progress, no_progress
from nnrig.errors import InputError, TargetError
from nnrig.nnm.format import layout
from nnrig.rt.library import runtime, user_callback

_GUARD_SIZE = 4096
_PAINT = b"\xa5"


class NativeDevice:
    info = DeviceInfo("native", "host", "nanoseconds")

    def __init__(self) -> None:
        self._ffi, self._lib = runtime()
        self._context: Any = self._ffi.NULL
        self._arena = memoryview(bytearray())

    def load(self, model: bytes, progress: Progress = no_progress) -> None:
        ffi, lib = self._ffi, self._lib
        self._context = ffi.NULL
        self._model = self._aligned(len(model))
        ffi.memmove(self._model, model, len(model))
        if fault := lib.nn_model_validate(self._model, len(model)):
            reason = ffi.string(lib.nn_model_validate_error(fault)).decode()
            raise InputError(f"The runtime refused the model: {reason}. Compile it again.")
        size, arena_size = lib.nn_model_memory_size(self._model), layout().unpack("NnmHeader", model).arena_size
        self._memory = self._aligned(size + 2 * _GUARD_SIZE)
        whole = memoryview(ffi.buffer(self._memory))
        whole[:] = _PAINT * len(whole)
        self._arena = whole[_GUARD_SIZE : _GUARD_SIZE + arena_size]
        self._start = ffi.cast("char *", self._memory) + _GUARD_SIZE
        self._context = ffi.gc(lib.nn_context_init(ffi.NULL, size, self._start, 0, ffi.NULL), lib.nn_context_release)
        lib.nn_context_user_ops_register(self._context, user_callback())
        self._timed(lib.nn_context_model_load, len(model), self._model)
        self._guards = [(side, bytes(side)) for side in (whole[:_GUARD_SIZE], whole[_GUARD_SIZE + arena_size :])]
        self._first_breaches: list[int | None] = [None, None]

    def select_profile(self, index: int) -> None:
        self._timed(self._lib.nn_context_profile_select, index)

    def reset_state(self) -> None:
        self._timed(self._lib.nn_context_reset_state)

    def write(self, offset: int, data: bytes) -> None:
        self._arena[offset : offset + len(data)] = data

    def read(self, offset: int, size: int) -> bytes:
        return bytes(self._arena[offset : offset + size])

    def run(self) -> int:
        return self._timed(self._lib.nn_context_run)

    def step(self, layer: int) -> int:
        time = self._timed(self._lib.nn_context_step, layer)
        self._check_guards(layer)
        return time

    def memory_report(self) -> MemoryReport:
        """The guards are looked at after each `step`, and not during a `run`."""
        address, used = int(self._ffi.cast("uintptr_t", self._start)), len(bytes(self._arena).rstrip(_PAINT))
        return MemoryReport(address, len(self._arena), used, *self._first_breaches)

    def _check_guards(self, layer: int) -> None:
        for side, (guard, as_loaded) in enumerate(self._guards):
            if self._first_breaches[side] is None and bytes(guard) != as_loaded:
                self._first_breaches[side] = layer

    def _aligned(self, size: int) -> Any:
        return self._ffi.new("uint64_t[]", -(-size // 8))

    def _timed(self, function: Any, *arguments: object) -> int:
        start = perf_counter_ns()
        error = function(self._context, *arguments)
        elapsed = perf_counter_ns() - start
        if error == self._lib.NN_ERROR_KERNEL_MISSING:
            raise TargetError(
                "A custom operator has no C callback. Register its `source`: see docs/custom-operators.md."
            )
        if error:
            raise TargetError(f"The runtime failed: {self._ffi.string(self._lib.nn_strerror(error)).decode()}.")
        return elapsed
