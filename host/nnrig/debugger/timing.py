"""Finds out what a core's counter counts, and how fast a chip's clock runs."""

import time
from dataclasses import dataclass
from typing import Any

from nnrig.debugger.chip import THUMB, Chip
from nnrig.debugger.core import Core
from nnrig.debugger.runner import Runner
from nnrig.debugger.server import GdbServer
from nnrig.device import TimeUnit
from nnrig.errors import TargetError
from nnrig.link import wire

_ROUND = wire.constant("SPIN_ROUND")
_ROUNDS = 1024
_JITTER = 4
"""Counts by which a simulator may round."""
_CLOCK_SECONDS = 0.5


@dataclass(frozen=True)
class Counter:
    name: str
    """`DWT` or `SYSTICK`."""
    unit: TimeUnit
    scale: float = 1
    """Units for each count."""


def count_in(mailbox: Any) -> int:
    return int(mailbox.reply.time.high << 32 | mailbox.reply.time.low)


def first_counter(core: Core) -> str:
    return "DWT" if core.may_count_cycles else "SYSTICK"


def choose_counter(runner: Runner, core: Core, server: GdbServer) -> Counter:
    """A simulator's counter may follow its instructions or this computer's clock. Known work tells which."""
    if runner.counter == "DWT" and not _spin(runner, 4):
        runner.counter = "SYSTICK"
    if core.is_silicon:
        if not _spin(runner, _ROUNDS):
            raise TargetError("Neither the core's cycle counter nor its SysTick runs. Check the clock, or drop after=.")
        return Counter(runner.counter, "cycles")
    if server.keeps_host_time():
        return Counter(runner.counter, "nanoseconds")
    counts = [_spin(runner, _ROUNDS * factor) for factor in (1, 2, 3, 4)]
    per_step = (counts[-1] - counts[0]) / 3
    tolerance = max(_JITTER, per_step / 2000)
    is_steady = all(abs(count - counts[0] - index * per_step) <= tolerance for index, count in enumerate(counts))
    if per_step < 200 * _JITTER or not is_steady or abs(counts[0] - per_step) > 4 * tolerance:
        return Counter(runner.counter, "nanoseconds")
    scale = _ROUNDS * _ROUND / per_step
    return Counter(runner.counter, "instructions", 1 if abs(scale - 1) < 0.002 else scale)


def measure_clock(runner: Runner, chip: Chip) -> float:
    """In hertz, by this computer's clock. The spin is cut short, since a server can be slow to notice an end."""
    runner.begin("SPIN", wire.NONE)
    began = time.perf_counter()
    chip.server.wait(_CLOCK_SECONDS)
    seconds = time.perf_counter() - began
    chip.halt_in_thread()
    chip.server.set_register("xpsr", THUMB)
    return count_in(runner.call("ELAPSED")) / seconds


def _spin(runner: Runner, rounds: int) -> int:
    return count_in(runner.call("SPIN", rounds))
