"""Where the CPU was, in the terms of the firmware's source."""

import re
from collections.abc import Iterator

import numpy as np

from nnrig.boards.program import Program
from nnrig.sim.events import Registers

_LIBRARY = re.compile(r"_*(aeabi_)?(mem|str|w?mem|bzero|bcopy)\w*|nn_\w+")
"""Functions that act for their caller."""
_FIRST_IRQ = 16
_EXCEPTIONS = {2: "the NMI", 11: "SVC", 14: "PendSV", 15: "SysTick"}


def callers(program: Program, registers: Registers) -> Iterator[int]:
    """Innermost first. A stack also holds return addresses of calls that are over, so only the first is likely."""
    inside = program.symbol_at(registers.pc)
    for word in (registers.lr, *np.frombuffer(registers.stack, "<u4").tolist()):
        if program.follows_call(word) and program.symbol_at(word - 3) != inside:
            yield word - 3


def where(program: Program, registers: Registers) -> str:
    """Such as `memset(), called from tidy() at main.c:12, in the handler of interrupt 29`."""
    parts, function = [str(program.place(registers.pc))], program.symbol_at(registers.pc)
    if not function or _LIBRARY.fullmatch(function.name):
        own = (at for at in callers(program, registers) if not _is_library(program, at))
        parts += [f"called from {program.place(at)}" for at in [next(own, None)] if at]
    if number := registers.exception:
        parts.append(f"in the handler of {_EXCEPTIONS.get(number, f'interrupt {number - _FIRST_IRQ}')}")
    return ", ".join(parts)


def _is_library(program: Program, address: int) -> bool:
    function = program.symbol_at(address)
    return bool(function and _LIBRARY.fullmatch(function.name))
