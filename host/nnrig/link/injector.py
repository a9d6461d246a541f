"""Makes things go wrong on purpose. Each works on any board; a simulator makes two of them harsher."""

from contextlib import suppress
from dataclasses import dataclass
from typing import Protocol

from nnrig.errors import InputError, UnsupportedError
from nnrig.link import wire
from nnrig.link.agent import Agent
from nnrig.link.noise import KINDS, Noise
from nnrig.link.session import SessionLostError

CRASHES = ("hard fault", "stack overflow", "hang", "deaf hang", "reset")
"""A deaf hang has interrupts off, so that only the chip's watchdog ends it."""


class Simulator(Protocol):
    @property
    def has_strict_flash(self) -> bool: ...

    def reset(self) -> None: ...

    def cut_power_at(self, operation: int | None, seed: int = 0) -> None: ...


@dataclass(frozen=True)
class FaultInjector:
    """After a restart, the agent's next command raises BoardResetError, unless it is a push or a load."""

    agent: Agent

    @property
    def _simulator(self) -> Simulator | None:
        simulator = getattr(self.agent, "simulator", None)
        return simulator if simulator and simulator.has_strict_flash else None

    def cut_power_at(self, operation: int, seed: int = 0) -> None:
        """At this erase or programmed unit, counted from 0 from now.

        A simulator that nnrig started tears that operation and scrambles RAM. Over a serial port, the agent
        can only reset itself just before it.
        """
        _check_range("A flash operation's number", operation, 1 << 31)
        if self._simulator:
            self._simulator.cut_power_at(operation, seed)
        else:
            self._provoke("FLASH_RESET", when=operation)

    def reset(self) -> None:
        """Now, and behind the host's back."""
        if self._simulator:
            self._simulator.reset()
        else:
            with suppress(SessionLostError):  # only the reply was lost
                self.agent.session.request("RESET")

    def crash(self, kind: str, layer: int) -> None:
        """When this layer next runs; `kind` is one of CRASHES."""
        if kind not in CRASHES:
            raise InputError(f"There is no crash {kind!r}. Choose from: {', '.join(CRASHES)}.")
        if kind == "deaf hang" and not self.agent.greeting.has_watchdog:
            raise UnsupportedError(f"{self.agent.info.name} has no watchdog to end a deaf hang. Use the crash 'hang'.")
        _check_range("A layer's number", layer, wire.NONE)
        self._provoke(kind.upper().replace(" ", "_"), when=layer)

    def add_noise(self, rate: float, seed: int = 0, kinds: tuple[str, ...] = KINDS) -> Noise:
        """Damages each byte, in both directions, with the chance `rate`."""
        self.agent.port.noise = Noise(rate, seed, kinds)
        return self.agent.port.noise

    def flip_stored_bit(self, offset: int, bit: int = 0) -> None:
        """In the model that the board boots with, at this offset in its file."""
        booting = next((model for model in self.agent.store.models() if model.boots), None)
        if booting is None:
            raise InputError(f"{self.agent.info.name} stores no model to damage. Push one first.")
        _check_range(f"An offset in {booting.name}", offset, booting.size)
        _check_range("A bit's number", bit, 8)
        self.agent.store.flip_bit(booting, offset, bit)

    def flip_ram_bit(self, offset: int, bit: int = 0, before_layer: int | None = None) -> None:
        """At this offset in the arena: now, or when a layer next runs. Then the guards are in reach too."""
        _check_range("A bit's number", bit, 8)
        if before_layer is None:
            self.agent.write(offset, bytes([self.agent.read(offset, 1)[0] ^ 1 << bit]))
            return
        guard = wire.constant("GUARD_SIZE")
        _check_range("A layer's number", before_layer, wire.NONE)
        _check_range("An offset in the arena", offset, self.agent.memory_report().arena_size + guard, -guard)
        self._provoke("BIT_FLIP", when=before_layer, offset=offset, mask=1 << bit)

    def clear(self) -> None:
        """Ends the noise, and calls off what has not happened yet."""
        self.agent.port.noise = None
        if self._simulator:
            self._simulator.cut_power_at(None)
        self._provoke("NOTHING")

    def _provoke(self, kind: str, **fields: int) -> None:
        self.agent.request("PROVOKE", wire.pack("WireProvocation", kind=wire.constant(f"PROVOKE_{kind}"), **fields))


def _check_range(what: str, value: int, stop: int, start: int = 0) -> None:
    if not start <= value < stop:
        raise InputError(f"{what} lies from {start:,} to {stop - 1:,}, and {value:,} does not.")
