"""What an instruction does, as far as any core's timing asks: its kind, its registers and the memory that it touches.

The fields are those of `Instruction` in sim/emulator/emulator.h.
"""

import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

from capstone import CS_ARCH_ARM, CS_MODE_MCLASS, CS_MODE_THUMB, CS_MODE_V8, Cs
from capstone.arm import ARM_OP_MEM, ARM_OP_REG

from nnrig.toolchain.headers import Header
from nnrig.toolchain.paths import source_root

Fields = dict[str, Any]

NUMBERS = {f"r{n}": n for n in range(13)} | {"sb": 9, "sl": 10, "fp": 11, "ip": 12, "sp": 13, "lr": 14, "pc": 15}
_SP, _PC = 13, 15

_SINGLE = re.compile(r"(ldr|str)(?:ex)?s?([bh]?)t?|(vldr|vstr)")
_MANY = re.compile(r"v?(ldm|stm|push|pop)(ia|db)?")
FLOAT_MAC = re.compile(r"vn?ml[as]|vfn?m[as]")


@dataclass(frozen=True)
class Instruction:
    name: str
    """Without condition, width or type. Empty for what Capstone does not know."""
    kind: str
    """An `InstructionKind`, without its prefix."""
    registers: list[str]
    """The operands, without those that form an address."""
    fields: Fields
    detail: Any = None
    """Capstone's."""

    def with_(self, kind: str, **fields: int) -> "Instruction":
        return replace(self, kind=kind, fields=self.fields | fields)

    def as_struct(self) -> Fields:
        none, kind = declarations().constant("NO_REGISTER"), declarations().constant(f"KIND_{self.kind}")
        return {"kind": kind, "base": none, "index": none} | self.fields


@cache
def declarations() -> Header:
    return Header(source_root() / "sim/emulator/emulator.h")


@cache
def _disassembler() -> Any:
    # V8 admits the Cortex-M7's FPv5 instructions.
    disassembler = Cs(CS_ARCH_ARM, CS_MODE_THUMB | CS_MODE_MCLASS | CS_MODE_V8)
    disassembler.detail = True
    return disassembler


def decode(code: bytes, address: int) -> Instruction:
    """Describes the instruction that `code` starts with."""
    size = {"size": 4 if code[1] >= 0xE8 else 2}
    if code[1] == 0xBF and (mask := code[0] & 15):
        # Capstone would remember an IT, and read whatever it is shown next as part of the block.
        return Instruction("it", "IF_THEN", [], size | {"count": 5 - (mask & -mask).bit_length()})
    detail = next(_disassembler().disasm(code, address, 1), None)
    if detail is None:
        return Instruction("", "PLAIN", [], size)
    name, registers = detail.insn_name(), operands(detail)
    plain = Instruction(name, "PLAIN", registers, size | {"moves_stack": "sp" in written(detail)}, detail)
    if match := _MANY.fullmatch(name):
        return _many(plain, match[1], match[2] == "db")
    if any(operand.type == ARM_OP_MEM for operand in detail.operands):
        return _access(plain.with_("PLAIN", **_address(detail)))
    if name in ("sdiv", "udiv"):
        return plain.with_("DIVIDE", base=NUMBERS[registers[-2]], index=NUMBERS[registers[-1]])
    return plain.with_("FLOAT_DIVIDE") if name in ("vdiv", "vsqrt") else plain


def operands(detail: Any, access: int = 0) -> list[str]:
    chosen = (each for each in detail.operands if each.type == ARM_OP_REG and each.access & access == access)
    return [detail.reg_name(operand.reg) for operand in chosen]


def written(detail: Any) -> list[str]:
    return [detail.reg_name(register) for register in detail.regs_access()[1]]


def core_bits(names: Iterable[str]) -> int:
    return sum({1 << NUMBERS[name] for name in names if name in NUMBERS})


def float_bits(names: Iterable[str]) -> int:
    """A double register covers two single ones."""
    found = filter(None, (re.fullmatch(r"([sd])(\d+)", name) for name in set(names)))
    return sum(1 << int(each[2]) if each[1] == "s" else 3 << 2 * int(each[2]) for each in found) & 0xFFFFFFFF


def _words(names: Iterable[str]) -> int:
    return sum(2 if name.startswith("d") else 1 for name in names)


def _many(plain: Instruction, verb: str, descends: bool) -> Instruction:
    registers = list(plain.registers)
    base = _SP if verb in ("push", "pop") else NUMBERS[registers.pop(0)]
    count = _words(registers)
    return replace(plain, registers=registers).with_(
        "LOAD_MANY" if verb in ("ldm", "pop") else "STORE_MANY",
        count=count,
        width=4,
        base=base,
        offset=-4 * count if descends or verb == "push" else 0,
        moves_stack=base == _SP,
    )


def _address(detail: Any) -> Fields:
    operand = next(operand for operand in detail.operands if operand.type == ARM_OP_MEM)
    base = NUMBERS[detail.reg_name(operand.mem.base)]
    fields = {"base": base, "offset": operand.mem.disp}
    if operand.mem.index:
        shift = operand.shift.value or operand.mem.lshift
        fields |= {"index": NUMBERS[detail.reg_name(operand.mem.index)], "shift": shift}
    if base == _PC:  # The emulator reads this register as 0.
        fields["offset"] += detail.address + 4 if operand.mem.index else (detail.address + 4) & ~3
    if base == _SP and detail.writeback:
        fields["moves_stack"] = True
    return fields


def _access(plain: Instruction) -> Instruction:
    if plain.name.startswith("pl"):
        return plain.with_("PRELOAD")
    if plain.name in ("tbb", "tbh"):
        return plain.with_("LOAD_MANY", count=1, width=1 if plain.name == "tbb" else 2)
    kind, match = "LOAD" if "ld" in plain.name else "STORE", _SINGLE.fullmatch(plain.name)
    if not match or _words(plain.registers) == 2:
        return plain.with_(f"{kind}_MANY", count=2, width=4)
    return plain.with_(kind, count=1, width={"b": 1, "h": 2}.get(match[2], 4))
