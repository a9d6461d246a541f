"""Takes a chip over from its firmware, keeps its watchdog fed meanwhile, and gives it back."""

import threading
import time
from contextlib import suppress
from pathlib import Path

from nnrig.boards.program import Program
from nnrig.debugger.core import VTOR
from nnrig.debugger.server import GdbServer, RefusedError
from nnrig.debugger.settings import Settings
from nnrig.errors import InputError, TargetError

THUMB, EXCEPTION = 1 << 24, 0x1FF
"""In the xPSR."""
_FEED_SECONDS = 0.02
_ATTEMPTS = 20


def is_lockup(pc: int) -> bool:
    return pc & ~1 in (0xEFFFFFFE, 0xFFFFFFFE)


class Chip:
    def __init__(self, server: GdbServer, settings: Settings, resets: bool) -> None:
        """Without `resets`, the core is a fresh simulator's, which has no firmware."""
        self.server, self.settings, self._resets = server, settings, resets
        self.reset_handler: int | None = None
        """Of the firmware, if there is any."""
        self._function: int | None = None
        self._breakpoints: set[tuple[int, bool]] = set()
        self._closing = threading.Event()
        self._feeder = threading.Thread()

    def read_symbols(self, elf: Path | None) -> None:
        """Finds the function that `after` names, if it names one."""
        if not isinstance(name := self.settings.after, str):
            return
        if not elf:
            raise InputError(f"after={name} needs the firmware's symbols. Add --elf FILE, or give a time: after=500ms.")
        if len(found := [symbol for symbol in Program(elf).named(name) if symbol.is_function]) != 1:
            raise InputError(
                f"{elf} has {len(found) or 'no'} function{'s' * bool(found)} named {name}. It may have been inlined: "
                "name another, or give a time, as in after=500ms."
            )
        self._function = found[0].address

    def take_over(self) -> None:
        """Leaves the core stopped in thread mode: at reset, or where `after` says."""
        if self._resets:
            self.reset()
        else:
            self.halt_in_thread()
        if self.settings.watchdog:
            self._start_feeding(*self.settings.watchdog)
        if (after := self.settings.after) is None:
            return
        if self.reset_handler is None:
            raise TargetError("The board has no firmware that could run first. Flash it, or drop after=.")
        if isinstance(after, float):
            self.server.resume()
            self.server.wait(after)
        elif self._function is not None:
            self._run_to(self._function, f"call {after}()")
            self._run_to(self.server.register("lr") & ~1, f"return from {after}()")
        else:
            self._run_to(int(after) & ~1, f"reach 0x{after:08x}")
        if not self.halt_in_thread():
            state = "locked up" if is_lockup(self.server.register("pc")) else "stuck in a fault or an interrupt"
            raise TargetError(
                f"The core is {state} by the time of after=, at 0x{self.server.register('pc'):08x}. Take over earlier, "
                "or drop after= to take over at reset."
            )
        if self.server.has_register("control"):  # an RTOS's thread may be unprivileged
            self.server.set_register("control", 0)

    def reset(self) -> None:
        self.server.halt()
        self._clear_breakpoints()
        self.server.reset()
        handler = self.server.word_or_zero(self.server.word_or_zero(VTOR) + 4)
        self.reset_handler = handler & ~1 if handler & 1 and handler != 0xFFFFFFFF else None

    def halt_in_thread(self) -> bool:
        """Code that started within an exception's handler could not take exceptions of its own."""
        for _ in range(_ATTEMPTS):
            self.server.halt()
            if not self.server.register("xpsr") & EXCEPTION:
                return True
            self.server.resume()
            self.server.wait(0.01)
        self.server.halt()
        return False

    def stop_at(self, address: int, in_flash: bool = False) -> None:
        if (address, in_flash) not in self._breakpoints:
            self.server.set_breakpoint(address, in_flash)
            self._breakpoints.add((address, in_flash))

    def stop_feeding(self) -> None:
        self._closing.set()
        if self._feeder.is_alive():
            self._feeder.join()

    def give_back(self) -> None:
        """A core with no firmware stays stopped, since it would only lock up."""
        with suppress(TargetError):
            self.server.halt()
        self.reset()
        if self.reset_handler is not None:
            self.server.leave_running()

    def _clear_breakpoints(self) -> None:
        while self._breakpoints:
            self.server.clear_breakpoint(*self._breakpoints.pop())

    def _run_to(self, address: int, what: str) -> None:
        deadline = time.monotonic() + self.settings.timeout
        self.stop_at(address, in_flash=True)
        while self.server.register("pc") & ~1 != address:
            if (left := deadline - time.monotonic()) <= 0:
                raise TargetError(
                    f"The firmware did not {what} within {self.settings.timeout:g} s. Check that the board holds this "
                    "firmware, or allow more with timeout=."
                )
            self.server.resume()
            self.server.wait(left)
            self.server.halt()
        self._clear_breakpoints()

    def _start_feeding(self, address: int, value: int) -> None:
        try:
            self.server.set_word(address, value)
        except RefusedError as error:
            raise TargetError(
                f"The board has no watchdog's register at 0x{address:08x}: it cannot be written. Take the address for "
                "watchdog= from the chip's reference manual."
            ) from error
        if not self._feeder.is_alive():
            self._feeder = threading.Thread(target=self._feed, args=(address, value), daemon=True)
            self._feeder.start()

    def _feed(self, address: int, value: int) -> None:
        """While the core stands still. The runner does it while it runs."""
        with suppress(TargetError):  # the next request meets the same failure, and reports it
            while not self._closing.wait(_FEED_SECONDS):
                with self.server.lock:
                    if not self.server.is_running:
                        self.server.set_word(address, value)
