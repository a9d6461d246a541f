"""Keeps the target up, knows what is on it and for whom, and mends it after a failure."""

import asyncio
import logging
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from typing import TypeVar

from nnrig.device import Device, Guarded, Simulated
from nnrig.errors import InputError, TargetError, UnsupportedError
from nnrig.harness.rig import Rig
from nnrig.link.fault import BoardResetError
from nnrig.nnm.reader import ModelFile
from nnrig.server.limits import MAX_LAYERS, MAX_MEMORY
from nnrig.targets.compiled import DeviceTarget
from nnrig.wording import printable

_CLOSING_SECONDS = 2
_Result = TypeVar("_Result")


class Station:
    """Once requests arrive, all but `call` and `close` is for the one thread that `call` runs its work in."""

    def __init__(self, rig: Rig) -> None:
        self._rig, self._thread = rig, ThreadPoolExecutor(1, "nnrig device")
        self._file: ModelFile | None = None
        self._lease: str | None = None
        """Whose state the device holds."""
        self._is_closed = False
        device = self._open()
        self.name, self.info, self.is_guarded = rig.name, device.info, isinstance(device, Guarded)

    async def call(self, work: Callable[[], _Result]) -> _Result:
        return await asyncio.get_running_loop().run_in_executor(self._thread, work)

    def close(self) -> None:
        """A run that lasts loses its device."""
        self._is_closed = True
        stopped = self._thread.submit(self._stop)
        try:
            stopped.result(_CLOSING_SECONDS)
        except TimeoutError:
            self._stop()
        self._thread.shutdown(wait=False)

    @contextmanager
    def using(self, file: ModelFile, lease: str | None = None) -> Iterator[Device]:
        """The device with this file on it. The state is fresh, unless this lease was the last to use the file."""
        with self._mending():
            if self.has_state_of(lease) and self._holds(file):
                yield self._open()
                return
            try:
                with self._mending():
                    device = self._start_afresh(file)
            except TargetError:  # it was reset, unplugged or killed while idle, which has cost nobody anything
                device = self._start_afresh(file)
            self._lease = lease
            yield device

    def has_state_of(self, lease: str | None) -> bool:
        return lease is not None and lease == self._lease and self._file is not None

    def log(self) -> str:
        return self._rig.log()

    def check_simulator(self) -> None:
        """Raises, and replaces the simulator, if the firmware did what only a simulator forgives."""
        if self._file and isinstance(device := self._open(), Simulated) and device.complaints():
            self._file = None
            self._rig.close()

    def _holds(self, file: ModelFile) -> bool:
        """At any shape profile."""
        return self._file is not None and self._file.blob is file.blob

    def _open(self) -> Device:
        if self._is_closed:
            raise TargetError("The server is stopping. Try again when it is back.")
        if not isinstance(target := self._rig.target, DeviceTarget):
            raise InputError(
                f"{self._rig.name} runs no compiled models, so it cannot be served. "
                "Serve native, which needs no hardware either, or a board."
            )
        return target.device

    def _start_afresh(self, file: ModelFile) -> Device:
        device = self._open()
        if self._holds(file):
            device.reset_state()
            return device
        if file.memory_size > MAX_MEMORY or len(file.layers) > MAX_LAYERS:
            raise UnsupportedError(
                f"{file.name} has {len(file.layers):,} layers and needs {file.memory_size:,} bytes of RAM; a server "
                f"allows {MAX_LAYERS:,} and {MAX_MEMORY:,}. Run it locally."
            )
        self._file = None
        device.load(file.blob)
        if file.profile:
            device.select_profile(file.profile)
        self._file = file
        return device

    @contextmanager
    def _mending(self) -> Iterator[None]:
        try:
            yield
        except TargetError as error:
            logging.getLogger(__name__).warning(printable(f"{self._rig.name} failed: {error}"))
            self._file = None
            if not isinstance(error, BoardResetError):  # which leaves the board connected
                self._stop()
            raise

    def _stop(self) -> None:
        with suppress(TargetError):
            self._rig.close()
