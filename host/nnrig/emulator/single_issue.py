"""What each instruction takes on a Cortex-M4 by itself, from the tables of Arm's Technical Reference Manual.

The fields are those of `Alone` in sim/emulator/emulator.h; single_issue.c adds what neighbours and memory cost.
"""

import re

from capstone import CS_AC_READ, CS_AC_WRITE

from nnrig.emulator.instructions import FLOAT_MAC, Fields, Instruction, core_bits, float_bits, operands, written

# The manual's pipeline refill is 1 to 3 cycles, by how early the target is known.
_REFILL_IMMEDIATE, _REFILL_REGISTER, _REFILL_LOADED = 1, 2, 3
_FLOAT_ARITHMETIC = re.compile(r"vadd|vsub|vn?mul|vcvt\w?|vdiv|vsqrt")


def alone(instruction: Instruction) -> Fields:
    if not instruction.detail:
        return {"cycles": 1}
    fields = {"cycles": 1, "uses_fpu": instruction.name.startswith("v")}
    if instruction.kind.startswith(("LOAD", "STORE")):
        return fields | {"refill": _REFILL_LOADED} | _access(instruction)
    return fields | {"results": core_bits(written(instruction.detail))} | _computation(instruction)


def _access(instruction: Instruction) -> Fields:
    name, kind, registers = instruction.name, instruction.kind, instruction.registers
    fields = {"float_operands": float_bits(registers) if name == "vstr" else 0}
    if kind.endswith("MANY"):
        return fields | {"cycles": 3 if name in ("tbb", "tbh") else 1 + instruction.fields["count"]}
    if kind == "LOAD":
        return {"cycles": 2, "results": core_bits(registers)}
    # The data of a store with an immediate offset goes out while the next instruction runs.
    return fields | {"cycles": 2 if name == "vstr" or "index" in instruction.fields else 1}


def _computation(instruction: Instruction) -> Fields:
    name, registers = instruction.name, instruction.registers
    if instruction.kind == "DIVIDE":
        return {"cycles": 2}
    if not name.startswith("v"):
        return {"refill": _REFILL_IMMEDIATE if not registers or name.startswith("cb") else _REFILL_REGISTER}
    if FLOAT_MAC.fullmatch(name):  # The addend is needed a cycle later than the factors.
        return {"cycles": 3, "float_operands": float_bits(registers[1:]), "late_results": float_bits(registers[:1])}
    fields = {"float_operands": float_bits(operands(instruction.detail, CS_AC_READ))}
    if _FLOAT_ARITHMETIC.fullmatch(name):
        fields["late_results"] = float_bits(operands(instruction.detail, CS_AC_WRITE))
    return fields | {"cycles": 2 if core_bits(registers).bit_count() == 2 else 1}
