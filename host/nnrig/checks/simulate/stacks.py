"""How deep each stack has been. The stack pointer is sampled, and what lies below its lowest value tells the rest."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from nnrig.boards.program import Program
from nnrig.checks.simulate.findings import Problem
from nnrig.graph import Array
from nnrig.sim.events import Stack

_UNTOUCHED_WORDS = 16
"""So many in a row end a stack."""
_FARTHEST = 1 << 14
_STARTUP_FRAMES = 1 << 16


@dataclass(frozen=True)
class StackUse:
    name: str
    """`main`, or the function that its thread began in."""
    used: int
    size: int | None
    """Known if the stack is a variable."""
    problem: Problem | None = None


def _noise(addresses: Array) -> Array:
    """What WatchScramble leaves in RAM."""
    words = addresses.astype(np.uint32) * np.uint32(0x9E3779B1)
    return np.asarray(words ^ words >> 15)


def stack_use(program: Program, stack: Stack, floor: int, read: Callable[[int, int], bytes]) -> StackUse:
    """`floor` is the start of its RAM."""
    top, at_reset = stack.top, int.from_bytes(program.vector_table.data[:4], "little")
    has_neighbour = any(top <= each.address < at_reset for each in program.symbols if each.size)
    if not stack.entry and 0 <= at_reset - top < _STARTUP_FRAMES and not has_neighbour:
        top = at_reset
    if stack.is_guessed and (holder := program.symbol_at(stack.lowest)):
        top = min(top, holder.end)
    entry, own = program.symbol_at(stack.entry), program.symbol_at(top - 1)
    name = "main" if not stack.entry else entry.name if entry else f"0x{stack.entry:08x}"
    below = [each for each in program.symbols if each.size and each.end <= top and each != own and each.end > floor]
    limit = own.address if own else max((each.end for each in below), default=floor)
    size = top - limit if own and own.end - top < _UNTOUCHED_WORDS * 4 else None
    if stack.lowest < limit:
        hit = [each.name for each in reversed(below) if each.end > stack.lowest]
        text = (
            f"The stack of {name} overflows by {limit - stack.lowest:,} bytes or more"
            f"{f', into {hit[0]!r}' if hit else ''}, in {program.place(stack.lowest_pc)}. Make it larger."
        )
        return StackUse(name, top - stack.lowest, size, Problem("stack overflow", text))
    start = max(limit + -limit % 4, stack.lowest - _FARTHEST)
    words = np.frombuffer(read(start, max(stack.lowest - start, 0) // 4 * 4), "<u4")[::-1]
    # Untouched is what the simulation started with, or what the firmware has cleared or painted.
    is_noise = words == _noise(stack.lowest - 4 - 4 * np.arange(len(words)))
    touched = np.flatnonzero(~is_noise & (words != np.append(words[1:], words[-1:])))
    gaps = np.flatnonzero(np.diff(touched, prepend=-1) > _UNTOUCHED_WORDS)
    deepest = touched[: gaps[0] if len(gaps) else None]
    used = top - stack.lowest + 4 * (int(deepest[-1]) + 1 if len(deepest) else 0)
    if size and used >= size - 4:
        text = (
            f"The stack of {name} is written down to the last of its {size:,} bytes, so it overflows. Make it larger."
        )
        return StackUse(name, used, size, Problem("stack overflow", text))
    return StackUse(name, used, size)
