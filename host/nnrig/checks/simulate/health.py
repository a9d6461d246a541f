"""Faults, resets and hangs, explained with the firmware's symbols."""

import re
from collections.abc import Sequence

from capstone import CS_ARCH_ARM, CS_MODE_MCLASS, CS_MODE_THUMB, Cs

from nnrig.boards.program import Program
from nnrig.checks.simulate.findings import Problem
from nnrig.checks.simulate.places import callers, where
from nnrig.link.fault import causes_in
from nnrig.sim.events import Fault, Reset, State
from nnrig.wording import count_of

START_UP_SECONDS = 0.1
"""Start-up code may reset once so early, as Nordic's does after it has set the chip's pins."""
_HANG_SECONDS, _LEAST_HANG_SECONDS = 1, 0.05
_RESTS = re.compile(r"main|_?exit|__?start|(\w*cpu_)?idle|\w*idle_?(task|thread|hook|loop)\w*", re.IGNORECASE)
"""Where firmware waits when it has nothing left to do."""
_FAULTS = {3: "a hard fault", 4: "a memory fault", 5: "a bus fault", 6: "a usage fault"}
_HAS_ADDRESS = 1 << 7
_PENDSV = 14
"""ThreadX waits in its handler."""
_LONGEST_LOOP = 32


def fault_problem(program: Program, fault: Fault) -> Problem:
    registers, causes = fault.registers, ", ".join(causes_in(fault.status))
    if not fault.exception:
        what = f"jumped to 0x{registers.pc:08x}, where there is no memory, or did what Renode cannot simulate"
        last = next(callers(program, registers), None)
        place = f". The last call was from {program.place(last)}" if last else ""
    else:
        causes += f" at 0x{fault.address:08x}" * bool(fault.status & _HAS_ADDRESS)
        what = f"had {_FAULTS[fault.exception]}{f' ({causes})' * bool(causes)}"
        place = f" in {where(program, registers)}"
    return Problem("fault", f"At {fault.seconds:.3f} s the firmware {what}{place}.")


def reset_problem(program: Program, resets: Sequence[Reset], allowed: int) -> Problem | None:
    counted = resets[1:] if resets and resets[0].seconds < START_UP_SECONDS else resets
    if len(counted) <= allowed:
        return None
    return Problem(
        "reset",
        f"The chip was reset {count_of(len(resets), 'time')}, by its watchdog or on request. At "
        f"{counted[allowed].seconds:.3f} s it was in {program.place(counted[allowed].pc)}. If that is meant, raise "
        "--max-resets.",
    )


def _idle_since(state: State) -> float | None:
    since = max(state.loop_began, state.last_activity)
    least = min(max(state.seconds / 2, _LEAST_HANG_SECONDS), _HANG_SECONDS)
    return since if state.seconds - since >= least else None


def whereabouts(program: Program, state: State) -> str:
    """For a firmware that has not done what was expected of it."""
    place, since = where(program, state.registers), _idle_since(state)
    if since is None:
        return f"At {state.seconds:.3f} s the firmware is in {place}."
    return f"Since {since:.3f} s the firmware has {'slept' if state.is_asleep else 'been'} in {place}."


def hang_problem(program: Program, state: State) -> Problem | None:
    """It has long been in one small loop that it cannot leave, or in which nothing changes."""
    since, registers = _idle_since(state), state.registers
    if since is None or (state.is_asleep and not registers.exception):
        return None
    is_frozen = _idle_since(state._replace(loop_began=state.unchanged_since)) is not None
    if not (is_frozen or _is_endless(program, registers.pc)):
        return None
    name, entry = program.place(registers.pc).function or "", program.symbol_at(program.elf["e_entry"] & ~1)
    rests = _RESTS.fullmatch(name) or (entry and entry.name == name)
    if registers.exception == _PENDSV or (rests and not registers.exception):
        return None
    return Problem("hang", f"The firmware hangs: since {since:.3f} s it has been in {where(program, registers)}.")


def _is_endless(program: Program, pc: int) -> bool:
    disassembler, visited = Cs(CS_ARCH_ARM, CS_MODE_THUMB | CS_MODE_MCLASS), set[int]()
    while pc not in visited and len(visited) < _LONGEST_LOOP:
        visited.add(pc)
        for _, size, name, operands in disassembler.disasm_lite(program.read(pc, 4), pc, 1):
            if name in ("b", "b.w"):
                pc = int(operands.lstrip("#"), 0)
            elif re.match(r"b(?!ic|f)|cb|tb", name) or re.search(r"^pc|pc}", operands):
                return False
            else:
                pc += size
            break
        else:
            return False
    return pc in visited
