"""Decides where a model and its arena go, in the memory that the runner leaves."""

from collections.abc import Sequence
from dataclasses import dataclass

from nnrig.debugger.settings import Region
from nnrig.link import wire
from nnrig.nnm.format import round_up

GUARD_SIZE = wire.constant("GUARD_SIZE")
_LINE = 32
"""Of a data cache. What the debugger writes shares none with what the core does."""


@dataclass(frozen=True)
class Layout:
    model: Region
    is_in_flash: bool
    arena: Region
    """The context's memory, with a guard on each side."""
    fast: Region | None
    """Likewise for the arena's first part, if that lies in the first RAM and the rest does not."""

    def pieces(self, offset: int, size: int) -> list[tuple[int, Region]]:
        """Where these bytes of the arena lie, with the offset of each piece."""
        cut = min(max(self.fast.size - 2 * GUARD_SIZE - offset, 0), size) if self.fast else 0
        parts = (self.fast, offset, cut), (self.arena, offset + cut, size - cut)
        return [(at, Region(home.start + GUARD_SIZE + at, count)) for home, at, count in parts if home and count]


def rounded_up(size: int) -> int:
    return round_up(size, _LINE)


def room_for_arena(memory_size: int) -> int:
    return rounded_up(memory_size + 2 * GUARD_SIZE)


def lay_out(
    rams: Sequence[Region], flash: Region | None, runner_size: int, model_size: int, memory_size: int, fast_size: int
) -> Layout | None:
    """The runner starts the first RAM. The arena gets the earliest that it can, and the model flash or the latest."""
    if runner_size > rams[0].size:
        return None
    free = [_after(ram, 0 if index else runner_size) for index, ram in enumerate(rams)]
    for home in range(len(free)):
        arena, left = Region(free[home].start, room_for_arena(memory_size)), list(free)
        if arena.size > free[home].size:
            continue
        left[home], fast = _after(free[home], arena.size), None
        if home and fast_size and fast_size + 2 * GUARD_SIZE <= free[0].size < memory_size + 2 * GUARD_SIZE:
            fast = Region(free[0].start, fast_size + 2 * GUARD_SIZE)
            left[0] = _after(free[0], fast.size)
        if flash and model_size <= flash.size:
            return Layout(Region(flash.start, model_size), True, arena, fast)
        if roomy := [ram for ram in left if rounded_up(model_size) <= ram.size]:
            return Layout(Region(roomy[-1].start, model_size), False, arena, fast)
    return None


def _after(ram: Region, used: int) -> Region:
    start = rounded_up(ram.start + used) or _LINE  # to C, address 0 is no address
    return Region(start, max(ram.end - start, 0))
