"""Checks that a board's counter counts what its greeting says, since every time that nnrig reports rests on it."""

import time
from collections.abc import Callable

from nnrig.cpus import cpu_named
from nnrig.errors import TargetError
from nnrig.link import wire
from nnrig.link.greeting import Greeting

_ROUND = wire.constant("SPIN_ROUND")
_ROUNDS = 16
_ATTEMPTS = 5
"""An interrupt adds to a count, and a cold cache; another attempt escapes both."""
_INSTRUCTION_TOLERANCE = 0.001
_CYCLE_TOLERANCE = 0.02
"""A round's one branch takes up to four cycles."""
_CLOCK_TOLERANCE = 0.05
"""An internal oscillator is a few percent off."""
_CLOCK_SECONDS = (0.05, 0.2, 0.8, 2)
"""A slow or unsteady line needs the longer ones."""
_SIMULATE_A_DWT = (
    "In its platform.repl, give it a DWT whose `frequency` is the CPU's `PerformanceInMips` times 1,000,000."
)
_DO_WITHOUT_A_DWT = (
    "The agent needs a DWT with CYCCNT; on a core with TrustZone, that counts only while debugging is allowed. For a "
    "chip without one, use a gdb: or probe: target, which can count with SysTick."
)


class Counter:
    def __init__(self, request: Callable[[str, bytes], bytes], greeting: Greeting) -> None:
        self._request, self._board = request, greeting

    def check(self) -> None:
        """Raises unless its counts are instructions, or cycles, as the board claims."""
        if self._board.time_unit == "instructions":
            rate = self._per_instruction(_INSTRUCTION_TOLERANCE)
            if abs(rate - 1) > _INSTRUCTION_TOLERANCE:
                raise TargetError(
                    f"The counter of {self._board.board} counts {rate:.4g} for each instruction, so its times would be "
                    f"wrong. {_SIMULATE_A_DWT}"
                )
        elif self._board.time_unit == "cycles":
            rate = self._per_instruction(_CYCLE_TOLERANCE)
            # The work should leave a core no instructions to pair, but only the clock may condemn a board for that.
            most_per_cycle = 2 if "dual_issue" in cpu_named(self._board.cpu).features else 1
            if rate * most_per_cycle < 1 - _CYCLE_TOLERANCE:
                raise TargetError(
                    f"The counter of {self._board.board} counts {rate:.3g} for each instruction, fewer than the core "
                    "needs, so its times would be wrong. Check that the DWT runs, and that core_end_layer() counts "
                    "every cycle."
                )
            if abs(rate - 1) > _CYCLE_TOLERANCE:  # slow flash or dual issue does that to a sound counter too
                self.check_clock()

    def check_clock(self) -> float:
        """Raises unless a chip's counter runs at the rate of its clock, by this computer's. Returns the rate in Hz."""
        clock_hz = self._board.clock_hz
        overhead = min(self._clocked(1)[1] for _ in range(_ATTEMPTS))
        rounds = max(int(_CLOCK_SECONDS[0] * clock_hz / _ROUND / 4), 1)
        seconds = self._clocked(rounds)[1]
        for wanted in _CLOCK_SECONDS:
            rounds = min(max(int(rounds * wanted / seconds), 1), wire.constant("MOST_ROUNDS"))
            count, seconds = self._clocked(rounds)
            hertz = count / max(seconds - overhead, 1e-6)
            if abs(hertz - clock_hz) < _CLOCK_TOLERANCE * clock_hz:
                return hertz
        raise TargetError(
            f"The counter of {self._board.board} runs at {hertz / 1e6:.3g} MHz, and its core claims "
            f"{clock_hz / 1e6:g} MHz, so its times would be wrong. Check that board_start() returns the core's clock, "
            "and that core_end_layer() counts its cycles."
        )

    def _per_instruction(self, tolerance: float) -> float:
        """The difference of two counts leaves out the calls around the work."""
        shorter, longer = [], []
        for _ in range(_ATTEMPTS):
            shorter.append(self._count(1))
            longer.append(self._count(1 + _ROUNDS))
            rate = (min(longer) - min(shorter)) / (_ROUNDS * _ROUND)
            if abs(rate - 1) <= tolerance:
                break
        return rate

    def _clocked(self, rounds: int) -> tuple[int, float]:
        began = time.perf_counter()
        return self._count(rounds), time.perf_counter() - began

    def _count(self, rounds: int) -> int:
        if count := int(wire.unpack("WireNumber", self._request("SPIN", wire.number(rounds))).value):
            return count
        step = _SIMULATE_A_DWT if self._board.time_unit == "instructions" else _DO_WITHOUT_A_DWT
        raise TargetError(
            f"{self._board.board} has no cycle counter, or it does not run, so its times would be wrong. {step}"
        )
