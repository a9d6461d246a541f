"""Starts a target when it is needed, knows which model is on it, and replaces it when it cannot be trusted."""

import hashlib
import os
import re
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any, TypeVar, cast

from nnrig.client.protocol import is_served
from nnrig.device import Logged, Simulated
from nnrig.errors import InputError, NnrigError, TargetError
from nnrig.targets import Target, open_target
from nnrig.targets.compiled import DeviceTarget
from nnrig.targets.names import BOARD_KINDS
from nnrig.toolchain.paths import cache_dir

_Loaded = TypeVar("_Loaded")


class TargetKeeper:
    def __init__(self, name: str, elf: Path | None, gdb: int | None, wait: float) -> None:
        self.name, self.elf, self._gdb, self._wait = name, elf, gdb, wait
        self._stack = ExitStack()
        self._target: Target | None = None
        self._owner: object = None
        """Whose model is on the target."""
        self._loaded: Any = None
        self._is_suspect = False

    @property
    def target(self) -> Target:
        if not self._target:
            with ExitStack() as opening:
                if self._is_shared:
                    opening.enter_context(_board_lock(self.name, self._wait))
                self._target = opening.enter_context(
                    open_target(self.name, elf=self.elf, gdb=self._gdb, wait=self._wait)
                )
                self._stack = opening.pop_all()
        return self._target

    def borrow(self) -> Target:
        """For work that loads its own models."""
        self.forget()
        return self.target

    def holds(self, owner: object) -> bool:
        return self._owner is owner

    def loaded_for(self, owner: object, load: Callable[[Target], _Loaded]) -> _Loaded:
        """What `load` returned. It is called unless this owner was the last to use the target."""
        if not self.holds(owner):
            self._loaded, self._owner = load(self.borrow()), owner
        return cast(_Loaded, self._loaded)

    def forget(self) -> None:
        """Whoever comes next loads afresh."""
        self._owner = self._loaded = None

    @contextmanager
    def using(self) -> Iterator[None]:
        try:
            yield
        except InputError:
            raise
        except BaseException as error:
            # A fault, a time-out or an interrupt leaves the target in a state that nobody knows.
            self._is_suspect |= isinstance(error, TargetError) or not isinstance(error, NnrigError)
            raise

    def distrust(self) -> None:
        """Makes `replace_if_unsound` start the target afresh."""
        self._is_suspect = True

    def log(self) -> str:
        return device.log() if isinstance(device := self._device, Logged) else ""

    def release(self) -> None:
        """A sound simulator stays up for the next test; any other stops, and a board is freed."""
        self.forget()
        self.replace_if_unsound()
        if self._is_shared or is_served(self.name):
            self.close()

    def replace_if_unsound(self) -> None:
        """The next use starts it afresh. Raises if the firmware did what only a simulator forgives."""
        simulated = device if isinstance(device := self._device, Simulated) else None
        if simulated and not simulated.is_running():
            with suppress(TargetError):
                self.close()
        elif self._is_suspect or (simulated and simulated.complaints()):
            self.close()

    def close(self, *error: Any) -> None:
        """`error` is as for `__exit__`."""
        self._target, self._owner, self._loaded, self._is_suspect = None, None, None, False
        self._stack.__exit__(*error or (None, None, None))

    @property
    def _is_shared(self) -> bool:
        return self.name.partition(":")[0] in BOARD_KINDS

    @property
    def _device(self) -> object:
        return self._target.device if isinstance(self._target, DeviceTarget) else None


@contextmanager
def _board_lock(name: str, wait: float) -> Iterator[None]:
    """Lets one user's processes take turns, also on a network port. The port's own lock keeps other users out."""
    from filelock import FileLock, Timeout

    kind, _, port = name.partition(":")
    if kind != "serial":  # other options reach the same board
        port = ",".join([f"{kind}:{port.partition(',')[0]}", *re.findall(r"probe=[^,]*", port)])
    is_file = kind == "serial" and "://" not in port
    key = hashlib.sha256(os.fsencode(os.path.realpath(port) if is_file else port)).hexdigest()[:20]
    lock = FileLock(cache_dir() / "locks" / key, timeout=wait, thread_local=False)
    try:
        lock.acquire()
    except Timeout:
        raise TargetError(f"The port {port} is in use by another nnrig. Wait for it to end.") from None
    try:
        yield
    finally:
        lock.release()
