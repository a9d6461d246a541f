"""What each instruction needs on a Cortex-M7: its units, when it reads its operands, and when its results are there.

Arm gives no table for this core. These figures follow LLVM's scheduling model of it, and the measurements that jnk0le
published. The fields are those of `Needs` in sim/emulator/emulator.h; dual_issue.c pairs the instructions.
"""

import re
from collections.abc import Iterable
from functools import partial
from typing import Any

from capstone.arm import ARM_CC_AL, ARM_CC_INVALID, ARM_OP_IMM

from nnrig.emulator.instructions import FLOAT_MAC, NUMBERS, Fields, Instruction, core_bits, declarations, float_bits

_SHIFTER, _ALU, _ACCUMULATOR, _STORE, _UNFUSED_ACCUMULATOR = range(5)
"""The stages that read operands. Addresses are formed in the first."""
_DIVIDE_CYCLES = 7
_SLOW_FLOATS = {"vdiv": 16, "vsqrt": 14}
_SLOW_DOUBLES = {"vdiv": 30, "vsqrt": 30, "vmul": 5, "vnmul": 5, "vadd": 2, "vsub": 2}
_DOUBLE_MAC_CYCLES = 7

_BRANCH = re.compile(r"bl?x?|cbn?z")
_COMPARISON = re.compile(r"cmp|cmn|tst|teq")
_SHIFT = re.compile(r"ls[lr]|asr|ror")
_TWO_SOURCES = re.compile(r"add|adc|sub|sbc|and|orr|eor|bic|ls[lr]|asr|ror")
_LONG_PRODUCT = re.compile(r"[su]mull|[su]ml[as]l\w*|umaal")
_PRODUCT = re.compile(r"mul|ml[as]|smm?(ul|l[as]|u[as]d)\w*")
_SHIFTS_FIRST = re.compile(r"[su]bfx|[su]sat(16)?|rbit|rev\w*|qd(add|sub)|pkhtb")
_SHIFTS_LAST = re.compile(r"[su]xta\w+|pkhbt|bfi|bfc")
_OTHER_DSP = re.compile(r"[su]xt\w+|clz|sel|usada?8|(s|u|sh|uh|q|uq)(add|sub|asx|sax)\d*")
_SATURATING = re.compile(r"[su]sat.*|u?q.*|usad.*")
_SYSTEM = re.compile(r"mrs|msr|[di][ms]b|cps|vmsr")


def needs(instruction: Instruction) -> Fields:
    name, kind = instruction.name, instruction.kind
    if kind == "IF_THEN":
        return _needs(reads={_ACCUMULATOR: ["flags"]})
    if not name or _SYSTEM.fullmatch(name):
        return _needs(units="ALL")
    if kind == "DIVIDE":
        result, *sources = instruction.registers
        return _needs([result], {_ALU: sources}, "ALL", more_cycles=_DIVIDE_CYCLES - 1)
    if "base" in instruction.fields:
        return _access(instruction)
    if _BRANCH.fullmatch(name):
        flags = ["flags"] * (instruction.detail.cc not in (ARM_CC_AL, ARM_CC_INVALID))
        reads = {_ALU: instruction.registers, _ACCUMULATOR: flags}
        return _needs(["lr"] * name.startswith("bl"), reads, "BRANCH", branches=True)
    if name.startswith("v"):
        return _float(instruction)
    if _LONG_PRODUCT.fullmatch(name) or _PRODUCT.fullmatch(name):
        return _product(instruction)
    return _integer(instruction)


def _bits(names: Iterable[str]) -> int:
    """The flags take the place of the PC, which is always there."""
    names = [name for name in names if name != "pc"]
    return core_bits(names) | ("flags" in names) << declarations().constant("FLAGS_REGISTER") | float_bits(names) << 32


def _units(names: str) -> int:
    return sum(declarations().constant(f"UNIT_{name}") for name in names.split())


def _needs(
    results: Iterable[str] = (), reads: dict[int, list[str]] | None = None, units: str = "", delay: int = 1, **more: int
) -> Fields:
    """`delay` is the cycles until the ALU can take the results."""
    operands = [_bits((reads or {}).get(stage, ())) for stage in range(declarations().constant("OPERAND_STAGES"))]
    return {"operands": operands, "results": _bits(results), "units": _units(units), "latency": _ALU + delay, **more}


def _access(instruction: Instruction) -> Fields:
    name, kind, registers, fields = instruction.name, instruction.kind, instruction.registers, instruction.fields
    address = [each for each, number in NUMBERS.items() if number in (fields["base"], fields.get("index"))]
    if kind == "PRELOAD":
        return _needs(reads={_SHIFTER: address})
    is_table, is_many = name in ("tbb", "tbh"), kind.endswith("MANY")
    access = partial(
        _needs,
        updates=_bits(address) if instruction.detail.writeback or name.endswith(("push", "pop")) else 0,
        more_cycles=(fields["count"] - 1) // 2 + is_table,
        units_among_float_macs=_units("FIRST_SLOT FLOAT_PORT") if name.startswith("v") else 0,
        waits_for_float_macs=name.startswith("v") and is_many,
    )
    if kind.startswith("STORE"):
        return access((), {_SHIFTER: address, _STORE: registers}, "ALL" if is_many else "MULTIPLY_OR_STORE")
    delay = 1 if fields["width"] == 4 else 2
    return access(registers, {_SHIFTER: address}, "ALL" * is_many, delay, branches=is_table or "pc" in registers)


def _product(instruction: Instruction) -> Fields:
    name, registers = instruction.name, instruction.registers
    if _LONG_PRODUCT.fullmatch(name):
        results, factors, sums = registers[:2], registers[2:], [] if name.endswith("mull") else registers[:2]
    else:
        results, factors, sums = registers[:1], registers[1:3], registers[3:]
    return _needs(results, {_ALU: factors, _ACCUMULATOR: sums}, "MULTIPLY_OR_STORE", 2, waits_for_loads=True)


def _is_shifted_constant(operand: Any) -> bool:
    """Neither a byte, nor one that is repeated."""
    high, low = divmod(int(operand.imm) & 0xFFFFFFFF if operand.type == ARM_OP_IMM else 0, 1 << 16)
    return high != low and (high > 0 or low > 0xFF)


def _integer(instruction: Instruction) -> Fields:
    name, registers, operands = instruction.name, instruction.registers, instruction.detail.operands
    results, sources = ([], registers) if _COMPARISON.fullmatch(name) else (registers[:1], registers[1:])
    if name in ("movt", "bfi", "bfc") or (_TWO_SOURCES.fullmatch(name) and len(operands) == 2):
        sources = results + sources
    delay = 2 if _SATURATING.fullmatch(name) else 1
    if _SHIFTS_FIRST.fullmatch(name):
        return _needs(results, {_SHIFTER: sources}, "FIRST_SLOT SHIFTER", delay)
    if _SHIFTS_LAST.fullmatch(name):
        reads = {_ALU: sources[:1], _SHIFTER: sources[1:]}
        return _needs(results, reads, "FIRST_SLOT SHIFTER", waits_for_loads=True)
    if _OTHER_DSP.fullmatch(name):
        return _needs(results, {_ALU: sources}, "FIRST_SLOT", delay)
    plain = partial(_needs, results, sets_flags=instruction.detail.update_flags, branches="pc" in results)
    flags = ["flags"] * (name in ("adc", "sbc", "rrx"))
    if any(operand.shift.type for operand in operands) and not _SHIFT.fullmatch(name):
        return plain({_ALU: sources[:-1] + flags, _SHIFTER: sources[-1:]}, "SHIFTER", waits_for_loads=True)
    if (
        name not in ("addw", "subw", "movw", "movt")
        and instruction.fields["size"] == 4
        and any(map(_is_shifted_constant, operands))
    ):
        return plain({_ALU: sources + flags}, "SHIFTER")
    is_simple = name in ("add", "addw", "sub", "subw", "mov", "movs", "movw") or bool(_SHIFT.fullmatch(name))
    return plain({_ALU: sources + flags}, may_run_early=is_simple)


def _float(instruction: Instruction) -> Fields:
    name, registers = instruction.name, instruction.registers
    if name == "vmrs":
        return _needs(registers[:1], units="ALL", sets_flags=True)
    if name == "vmov":
        return _float_move(registers)
    results, sources = ([], registers) if name.startswith("vcmp") else (registers[:1], registers[1:])
    is_mac = bool(FLOAT_MAC.fullmatch(name))
    if any(register.startswith("d") for register in registers):
        cycles = _DOUBLE_MAC_CYCLES if is_mac else _SLOW_DOUBLES.get(name, 1)
        return _needs(results, {_ALU: sources + results * is_mac}, "FIRST_SLOT FPU", 3, more_cycles=cycles - 1)
    if is_mac:
        stage, delay = (_STORE, 5) if name.startswith("vf") else (_UNFUSED_ACCUMULATOR, 6)
        port = _units("FLOAT_PORT")
        return _needs(
            results, {_ALU: sources, stage: results}, "FPU", delay, is_float_mac=True, units_among_float_macs=port
        )
    if name in _SLOW_FLOATS:
        return _needs(results, {_ALU: sources}, "FPU", more_cycles=_SLOW_FLOATS[name] - 1)
    if name.startswith("vsel"):
        return _needs(results, {_ALU: sources, _SHIFTER: ["flags"]}, "FIRST_SLOT FPU", 3)
    return _needs(results, {_ALU: sources}, "FPU", 3, waits_for_float_macs=name in ("vadd", "vsub"))


def _float_move(registers: list[str]) -> Fields:
    count = 2 if len(registers) > 2 and not registers[0].startswith("d") else 1
    units, delay = "ALL" * (len(registers) > 2), 1 if registers[0] in NUMBERS else 3
    reads = {_ALU: registers[count:]}
    return _needs(registers[:count], reads, units, delay, units_among_float_macs=_units("FIRST_SLOT FLOAT_PORT"))
