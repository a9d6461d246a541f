"""What a layer is lowered to: calls of kernels, before any address is known."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

from nnrig.graph import Tensor
from nnrig.nnm.format import round_up
from nnrig.toolchain.headers import kernel_header


@dataclass(frozen=True)
class Scratch:
    """Bytes of the arena that a kernel has to itself while it runs."""

    size: int


Buffer = Tensor | bytes | Scratch
"""Bytes, such as packed weights, are stored in the file."""


@dataclass(frozen=True)
class Overlap:
    """Lets `output` share memory with `source`, if nothing reads `source` afterwards."""

    source: Tensor
    output: Tensor
    lead: int = 0
    """The output must start at least this many bytes before the source."""
    exact: bool = False
    """The output must start just where the source does."""
    lag: int | None = None
    """Or it may start this many bytes or more after the source, if the step then runs `backwards`."""


@dataclass(frozen=True)
class Part:
    """Bytes of one of a step's buffers."""

    buffer: int
    """Its index."""
    offset: int
    size: int


@dataclass(frozen=True)
class Call:
    """Of a kernel."""

    kernel: str
    params: bytes
    parts: tuple[Part, ...]
    made: tuple[Tensor, Part] | None = None
    """A band of a tensor that never exists whole, and where it lies just after this call."""


@dataclass(frozen=True, eq=False)
class Step:
    kernel: str
    params: bytes
    buffers: tuple[Buffer, ...]
    """In the kernel's order, with at most one Scratch."""
    overlaps: tuple[Overlap, ...] = ()
    refit: Callable[[int], "Step"] | None = None
    """Gives the fastest form of this step that needs at most so much scratch, and allows the same overlaps."""
    backwards: "Step | None" = None
    """The same step from its last output to its first."""
    schedule: tuple[Call, ...] = ()
    """The calls to make instead, of any kernels, on parts of the buffers."""

    @property
    def calls(self) -> tuple[Call, ...]:
        return self.schedule or (self._call(0, 1),)

    def fitted_to(self, room: int) -> "Step":
        """Its `refit`, if it has one and needs scratch."""
        return self.refit(room) if self.refit and self.scratch_size else self

    def row_by_row(self, rows: int) -> "Step":
        """Calls the kernel this often, each time on the next of as many equal parts of every tensor."""
        return replace(self, schedule=tuple(self._call(row, rows) for row in range(rows))) if rows > 1 else self

    def _call(self, row: int, rows: int) -> Call:
        def part(at: int, buffer: Buffer) -> Part:
            if not isinstance(buffer, Tensor):
                return Part(at, 0, len(buffer) if isinstance(buffer, bytes) else buffer.size)
            size = buffer.size // rows
            return Part(at, row * size, round_up(size))

        return Call(self.kernel, self.params, tuple(part(*each) for each in enumerate(self.buffers)))

    @property
    def scratch_size(self) -> int:
        return sum(buffer.size for buffer in self.buffers if isinstance(buffer, Scratch))


@dataclass(frozen=True)
class Alias:
    """Instead of steps: the layer's output is the bytes of `source`, under another shape."""

    source: Tensor


Lowered = list[Step] | Alias


def params(struct: str, /, **fields: Any) -> bytes:
    """A kernel's parameter block, as its header lays it out."""
    return kernel_header(struct).pack(struct, **fields)


def constant(name: str) -> int:
    """A number that a kernel's header defines."""
    return kernel_header(name).constant(name)
