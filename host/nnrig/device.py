"""What the host needs of anything that holds the C runtime: this process, an agent, or a debugger's runner."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal, Protocol, runtime_checkable

Progress = Callable[[str, int, int], None]
"""Told what is under way, how much of it is done, and the total."""

TimeUnit = Literal["cycles", "instructions", "nanoseconds"]

SPENT_INPUT = "The last run has overwritten an input. Write every input again, or compile with --keep-inputs."


def no_progress(task: str, done: int, total: int) -> None:
    """The `Progress` of a caller that shows none."""


@dataclass(frozen=True)
class DeviceInfo:
    name: str
    """The board's name, or `native`."""
    cpu: str
    """As `--cpu` takes it, or `host`."""
    time_unit: TimeUnit
    """What `run` and `step` count: a simulator counts instructions, and only silicon counts cycles."""


@dataclass(frozen=True)
class MemoryReport:
    """What the current model's runs have touched since it was loaded."""

    arena_address: int
    arena_size: int
    arena_used: int
    """The end of the highest byte that changed."""
    underrun_layer: int | None
    """The first layer that wrote below the arena."""
    overrun_layer: int | None
    """The first layer that wrote above it."""
    stack_size: int | None = None
    stack_used: int | None = None
    """By the runtime and the agent that calls it. Only a board has a stack of its own to paint."""


class Device(Protocol):
    """Runs one compiled model at a time. Offsets count from the start of the model's arena."""

    @property
    def info(self) -> DeviceInfo: ...

    def load(self, model: bytes, progress: Progress = no_progress) -> None:
        """Make this `.nnm` file the current model, with its state reset, at its first shape profile."""

    def select_profile(self, index: int) -> None:
        """Switch to one of the model's shape profiles. Unless it is the current one, this resets the state."""

    def reset_state(self) -> None:
        """Give the model's state the values that it had after loading."""

    def write(self, offset: int, data: bytes) -> None: ...

    def read(self, offset: int, size: int) -> bytes: ...

    def run(self) -> int:
        """Run every layer; return the time taken, in `info.time_unit`."""

    def step(self, layer: int) -> int:
        """Run one layer; return the time taken, in `info.time_unit`."""


@runtime_checkable
class Guarded(Protocol):
    """A device that paints the arena and keeps guards around it."""

    def memory_report(self) -> MemoryReport: ...


@runtime_checkable
class Conditioned(Protocol):
    """A device whose clock and memories its name does not tell."""

    def conditions(self) -> str:
        """In sentences: at which clock, and from which memory, the current model's times are taken."""


@runtime_checkable
class Logged(Protocol):
    def log(self) -> str:
        """What the device has to say so far, for the report of a failure."""


@runtime_checkable
class Simulated(Protocol):
    """A device whose simulator nnrig started."""

    def is_running(self) -> bool: ...

    def complaints(self) -> list[str]:
        """What the firmware did that only a simulator forgives."""
