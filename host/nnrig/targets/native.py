"""The device behind the target `native`: the C runtime on this machine, in a worker process."""

import os

from nnrig.device import SPENT_INPUT, DeviceInfo, MemoryReport, Progress, no_progress
from nnrig.errors import BadIndexError, InputError, TargetError
from nnrig.nnm.reader import parse
from nnrig.ops.custom import SOURCES
from nnrig.rt.library import runtime
from nnrig.targets.worker import PAINT, Worker, WorkerEndedError


class NativeDevice:
    """After a crash, the next call loads the model again."""

    info = DeviceInfo("native", "host", "nanoseconds")

    def __init__(self) -> None:
        self._ffi, self._lib = runtime()
        self._model: bytes | None = None
        self._profile = 0
        self._worker: Worker | None = None
        self._first_breaches: list[int | None] = [None, None]

    def close(self) -> None:
        """Another thread may be in a run, which then fails."""
        worker, self._worker, self._model = self._worker, None, None
        if worker:
            worker.close()

    def load(self, model: bytes, progress: Progress = no_progress) -> None:
        self.close()
        aligned = self._ffi.new("uint64_t[]", -(-len(model) // 8))
        self._ffi.memmove(aligned, model, len(model))
        if fault := self._lib.nn_model_validate(aligned, len(model)):
            reason = self._ffi.string(self._lib.nn_model_validate_error(fault)).decode()
            raise InputError(f"The runtime refused the model: {reason}. Compile it again.")
        self._model, self._profile, self._first_breaches = model, 0, [None, None]
        self._running()

    def select_profile(self, index: int) -> None:
        if index != self._profile:
            self._call("SELECT", index)
            self._profile = index

    def reset_state(self) -> None:
        self._call("RESET_STATE")

    def write(self, offset: int, data: bytes) -> None:
        self._running().write(offset, data)

    def read(self, offset: int, size: int) -> bytes:
        return bytes(self._running().arena[offset : offset + size])

    def run(self) -> int:
        return self._call("RUN")

    def step(self, layer: int) -> int:
        time = self._call("STEP", layer)
        self._check_guards(layer)
        return time

    def memory_report(self) -> MemoryReport:
        """The guards are looked at after each `step`, and not during a `run`."""
        worker = self._running()
        used = len(bytes(worker.arena).rstrip(PAINT))
        return MemoryReport(worker.arena_address, len(worker.arena), used, *self._first_breaches)

    def _check_guards(self, layer: int) -> None:
        for side, guard in enumerate(self._running().guards):
            if self._first_breaches[side] is None and bytes(guard) != PAINT * len(guard):
                self._first_breaches[side] = layer

    def _running(self) -> Worker:
        """A forked process gets a worker of its own, with a copy of the arena."""
        inherited = self._worker
        if inherited and inherited.host == os.getpid():
            return inherited
        if self._model is None:
            raise TargetError("native has no model. Load one.")
        self._worker = worker = Worker(self._model)
        self._call("LOAD")
        if self._profile:
            self._call("SELECT", self._profile)
        if inherited:
            worker.arena[:] = inherited.arena
        return worker

    def _call(self, command: str, index: int = 0) -> int:
        if not 0 <= index < 2**32:
            raise InputError(f"There is no layer or shape profile {index}.")
        worker = self._running()
        try:
            error, nanoseconds = worker.call(command, index)
        except WorkerEndedError as ending:
            self._worker = None
            raise self._crash(worker.layer if command in ("RUN", "STEP") else None, ending) from None
        except BaseException:  # which has closed the worker
            self._worker = None
            raise
        if error == self._lib.NN_ERROR_KERNEL_MISSING and not SOURCES:
            raise TargetError(
                "A custom operator has no C callback. Register its `source`: see docs/custom-operators.md."
            )
        if error == self._lib.NN_ERROR_INPUT_OVERWRITTEN:
            raise InputError(SPENT_INPUT)
        if error == self._lib.NN_ERROR_INVALID_INDEX and self._model:
            raise BadIndexError.at(parse(self._model).at(self._profile).layer_name(worker.layer))
        if error:
            raise TargetError(f"The runtime failed: {self._ffi.string(self._lib.nn_strerror(error)).decode()}.")
        return nanoseconds

    def _crash(self, index: int | None, ending: WorkerEndedError) -> TargetError:
        if self._model is None:
            return TargetError("native was closed in the middle of a run.")
        file = parse(self._model).at(self._profile)
        where, advice = "outside any layer", "Please report this"
        if SOURCES:
            advice = "Look for a stray write in your custom operators"
        if index is not None and index < len(file.layers):
            where = f"in {file.layer_name(index)}"
            if source := SOURCES.get(file.layers[index].operator.removeprefix("CUSTOM:")):
                advice = f"Correct {source}"
        return TargetError(f"{file.name} failed on native {where}: {ending}. {advice}.")
