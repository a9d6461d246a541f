"""Calls the runner in RAM, and explains why a call did not come back."""

import time
from typing import Any

from nnrig.boards.symbols import locate
from nnrig.debugger.chip import EXCEPTION, THUMB, Chip, is_lockup
from nnrig.debugger.core import CYCCNT, VTOR, Core, make_safe_to_load
from nnrig.debugger.image import Image
from nnrig.errors import TargetError, UnsupportedError
from nnrig.graph.layer_names import LayerName
from nnrig.link import wire
from nnrig.link.fault import Fault, read_fault
from nnrig.toolchain.headers import header

MAILBOX = header("runner/mailbox.h")
_NOP = b"\x00\xbf"
_POLL_SECONDS = 1.0
_LEAST_SECONDS = 6
"""For work outside any layer, such as checking a model, however short the timeout is."""
_SIMULATED_HERTZ = 100e6
"""Turns a timeout into instructions, so that a busy computer does not make a simulated layer hang."""
_WATCHDOG_ADVICE = (
    "If a watchdog did that, have nnrig feed it: add watchdog=ADDRESS:VALUE to the target, or watchdog=stm32, "
    "stm32h7 or nrf52. Otherwise check the board's power."
)


class RunnerLostError(TargetError):
    """The runner faulted or hung, or the board restarted. Nothing in RAM can be trusted."""

    def __init__(self, message: str, fault: Fault | None = None) -> None:
        super().__init__(message)
        self.fault = fault


class Runner:
    """One image, from its start until another replaces it."""

    def __init__(self, chip: Chip, core: Core, image: Image, counter: str, name: str) -> None:
        """`counter` is `DWT` or `SYSTICK`, and `name` the board's in messages."""
        self.image, self.counter, self._chip, self._server, self._name = image, counter, chip, chip.server, name
        self.layer_names: list[LayerName] = []
        self.instructions_per_count = 0.0
        """Known only of a simulator's DWT."""
        self._has_moved_vectors = False
        make_safe_to_load(self._server, core)
        self._server.write(image.region.start, image.content)
        if self._server.read(image.region.start, image.region.size) != image.content:
            raise TargetError(
                f"The runner does not read back from {image.region} on {name}. Something else writes there, such as "
                f"DMA or another core, or the board has restarted. {_WATCHDOG_ADVICE}"
            )
        if not core.is_silicon:
            self._server.write(image.parked, _NOP)  # Renode reports stops twice, so it may be resumed once too often.
            chip.stop_at(image.parked)
        self._server.set_register("xpsr", THUMB)
        self._server.set_register("sp", image.vectors)
        if self.call("START").request.command:
            raise TargetError(
                f"The core cannot write to 0x{image.region.start:08x} on {name}, so that is flash or ROM. Give the "
                "chip's RAM, which on most starts at 0x20000000."
            )
        if self._server.word_or_zero(VTOR) != image.vectors:
            raise UnsupportedError(
                f"The core of {name} cannot move its vector table to 0x{image.vectors:08x}, which the runner needs to "
                "catch faults and to count time. Give another RAM first, or use a core that has the register VTOR."
            )

    def call(self, command: str, argument: int = 0, **fields: Any) -> Any:
        """A command of mailbox.h, without MAILBOX_. Returns the whole mailbox, whose reply is the answer."""
        self.begin(command, argument, **fields)
        watch = _Watch(self)
        while True:
            stopped = self._server.wait(min(_POLL_SECONDS, self._chip.settings.timeout))
            self._server.halt()
            pc, mailbox = self._server.register("pc") & ~1, self._mailbox()
            if pc == self.image.parked:
                break
            self._check_is_alive(pc, mailbox, has_settled=not stopped or watch.seconds > _POLL_SECONDS)
            least = _LEAST_SECONDS if mailbox.reply.layer == wire.NONE else 0
            if watch.note(mailbox.reply.layer) > max(self._chip.settings.timeout, least):
                raise self._hang(pc, mailbox.reply.layer)
            self._server.resume()
        if mailbox.reply.fault.kind:
            mailbox.reply.fault.build_id = bytes.fromhex(self.image.build_id)
            fault = read_fault(bytes(MAILBOX.ffi.buffer(MAILBOX.ffi.addressof(mailbox.reply.fault))), self.layer_names)
            raise RunnerLostError(f"{self._name} stopped after {fault}. Its inputs and state are lost.", fault)
        return mailbox

    def begin(self, command: str, argument: int = 0, **fields: Any) -> None:
        """Leaves the core running."""
        address, value = self._chip.settings.watchdog or (0, 0)
        request = {
            "command": MAILBOX.constant(f"MAILBOX_{command}"),
            "argument": argument,
            "counter": MAILBOX.constant(f"MAILBOX_{self.counter}"),
            "feed_address": address,
            "feed_value": value,
        }
        reply = {"status": wire.constant("BUSY"), "layer": wire.NONE}
        self._server.write(self.image.mailbox, MAILBOX.pack("Mailbox", request=request | fields, reply=reply))
        self._has_moved_vectors = command != "START"
        if self._has_moved_vectors:
            self.check_has_not_restarted()
        self._server.set_register("pc", self.image.entry)
        self._server.resume()

    def check_has_not_restarted(self, layer: int = wire.NONE) -> None:
        if self._server.word_or_zero(VTOR) != self.image.vectors:
            fault = self._fault("reset", layer)
            when = "while it stood still or between layers" if fault.layer is None else f"after {fault}"
            raise RunnerLostError(f"{self._name} restarted {when}. {_WATCHDOG_ADVICE}", fault)

    def counted_seconds(self) -> float | None:
        """By a simulator's counter, which comes round at most every 42 s."""
        return self._server.word(CYCCNT) * self.instructions_per_count / _SIMULATED_HERTZ or None

    def _mailbox(self) -> Any:
        return MAILBOX.unpack("Mailbox", self._server.read(self.image.mailbox, MAILBOX.size("Mailbox")))

    def _check_is_alive(self, pc: int, mailbox: Any, has_settled: bool) -> None:
        if is_lockup(pc):
            fault = self._fault("lockup", mailbox.reply.layer)
            raise RunnerLostError(
                f"The core of {self._name} stopped after {fault}: it met a fault that it could not handle. Check that "
                "the first ram= can hold code, and look for stray writes in your custom operators.",
                fault,
            )
        if self._has_moved_vectors:
            self.check_has_not_restarted(mailbox.reply.layer)
        elif has_settled and pc not in self.image.region:
            exception = self._server.register("xpsr") & EXCEPTION
            raise RunnerLostError(
                f"The runner did not start at 0x{self.image.entry:08x} on {self._name}: the core is at 0x{pc:08x}"
                f"{f', in exception {exception}' * bool(exception)}. Some RAM cannot hold code, such as the CCM of "
                "an STM32F4: give the main RAM as the first ram=. If there is an after=, take over earlier."
            )

    def _hang(self, pc: int, layer: int) -> RunnerLostError:
        fault = self._fault("hang", layer, pc)
        timeout = self._chip.settings.timeout
        return RunnerLostError(
            f"{self._name} was stopped after {fault}. If the layer is only slow, allow it more than {timeout:g} s: "
            f"add timeout={timeout * 10:g}s to the target.",
            fault,
        )

    def _fault(self, kind: str, layer: int, pc: int | None = None) -> Fault:
        is_known = layer < len(self.layer_names)
        place = None if pc is None else locate(self.image.elf, pc)
        return Fault(kind, "", layer if is_known else None, self.layer_names[layer] if is_known else None, place, None)


class _Watch:
    """Times the layer that runs, from one look at the core to the next."""

    def __init__(self, runner: Runner) -> None:
        self.seconds = 0.0
        self._runner, self._looked = runner, time.monotonic()
        self._layer: int | None = None
        self._counted: float | None = None

    def note(self, layer: int) -> float:
        now, counted = time.monotonic(), self._runner.instructions_per_count and self._runner.counted_seconds()
        passed = now - self._looked
        if counted and self._counted and counted != self._counted:  # A core that sleeps counts nothing.
            passed = max(counted - self._counted, 0)
        self.seconds = self.seconds + passed if layer == self._layer else 0
        self._layer, self._looked, self._counted = layer, now, counted
        return self.seconds
