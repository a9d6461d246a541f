"""Anybody's firmware, as its ELF file shows it: what lies where, and what an address means."""

import io
import re
from bisect import bisect_right
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from elftools.common.exceptions import ELFError
from elftools.elf.constants import SH_FLAGS
from elftools.elf.elffile import ELFFile

from nnrig.boards.symbols import Place, locate, symbols_of
from nnrig.errors import InputError
from nnrig.files.access import read_bytes

MAX_SIZE = 1 << 29
_ADDED = re.compile(r"\.(\d+|lto_priv|constprop|isra|part|cold|localalias|llvm)\b.*")


@dataclass(frozen=True)
class Symbol:
    name: str
    """Without what compilers add to statics and clones, as in `count.0`, `main.count` or `run.constprop.0`."""
    address: int
    size: int
    is_function: bool

    @property
    def end(self) -> int:
        return self.address + self.size


@dataclass(frozen=True)
class Section:
    address: int
    size: int
    load_address: int
    data: bytes
    """Empty if the file has none, as for `.bss`."""
    is_writable: bool
    is_code: bool


class Program:
    def __init__(self, path: Path) -> None:
        self.path, self.content = path, read_bytes(path, "firmware", MAX_SIZE)
        try:
            self.elf = ELFFile(io.BytesIO(self.content))
            if self.elf["e_machine"] != "EM_ARM" or self.elf["e_type"] != "ET_EXEC":
                raise ELFError("it is no linked program for a 32-bit Arm")
            self.sections = list(self._sections())
            self.symbols = sorted(self._symbols(), key=lambda symbol: symbol.address)
        except (ELFError, ValueError, OverflowError) as error:
            reason = error if self.content.startswith(b"\x7fELF") else "it is no ELF file"
            raise InputError(
                f"{path} is not Cortex-M firmware: {reason}. Give the .elf that the linker wrote, not a .bin or .hex."
            ) from error
        if not any(symbol.is_function for symbol in self.symbols):
            raise InputError(
                f"{path} is stripped, so its models and functions cannot be found. Give the ELF file as it was before "
                "`strip`, or link without -s. The code is the same."
            )

    def _sections(self) -> Iterator[Section]:
        segments = list(self.elf.iter_segments("PT_LOAD"))
        for section in self.elf.iter_sections():
            flags, address, size = section["sh_flags"], section["sh_addr"], section["sh_size"]
            if flags & SH_FLAGS.SHF_ALLOC and size:
                data = b"" if section["sh_type"] == "SHT_NOBITS" else section.data()
                shifts = (each["p_paddr"] - each["p_vaddr"] for each in segments if each.section_in_segment(section))
                kinds = bool(flags & SH_FLAGS.SHF_WRITE), bool(flags & SH_FLAGS.SHF_EXECINSTR)
                yield Section(address, size, address + next(shifts, 0), data, *kinds)

    def _symbols(self) -> Iterator[Symbol]:
        for symbol in symbols_of(self.elf):
            kind = symbol["st_info"]["type"]
            if kind in ("STT_FUNC", "STT_OBJECT") and symbol["st_shndx"] != "SHN_UNDEF":
                address = symbol["st_value"] & ~(kind == "STT_FUNC")  # the Thumb bit
                yield Symbol(
                    _ADDED.sub("", symbol.name).rpartition(".")[2], address, symbol["st_size"], kind == "STT_FUNC"
                )

    @cached_property
    def vector_table(self) -> Section:
        """The section whose second word is the entry point; or else the first."""
        filled = sorted((each for each in self.sections if len(each.data) >= 8), key=lambda each: each.load_address)
        if not filled:
            raise InputError(f"{self.path} holds only debug information. Give the ELF file with the code.")
        entry = self.elf["e_entry"] | 1
        return next((each for each in filled if int.from_bytes(each.data[4:8], "little") == entry), filled[0])

    def named(self, name: str) -> list[Symbol]:
        return [symbol for symbol in self.symbols if symbol.name == name]

    def symbol_at(self, address: int) -> Symbol | None:
        before = self.symbols[: bisect_right(self.symbols, address, key=lambda symbol: symbol.address)]
        return next((symbol for symbol in reversed(before) if address < symbol.end), None)

    def read(self, address: int, size: int) -> bytes:
        """As the firmware starts; empty where the file holds nothing."""
        holders = (each for each in self.sections if 0 <= address - each.address < len(each.data))
        return next((each.data[address - each.address :][:size] for each in holders), b"")

    def word(self, address: int) -> int:
        return int.from_bytes(self.read(address, 4), "little")

    def place(self, address: int) -> Place:
        return locate(self.path, address, inlined=True)

    def follows_call(self, address: int) -> bool:
        """Whether this is a return address."""
        code, function = self.read(address - 5, 4), self.symbol_at(address - 3)
        if not (address & 1 and len(code) == 4 and function and function.is_function):
            return False
        first, second = int.from_bytes(code[:2], "little"), int.from_bytes(code[2:], "little")
        return (first & 0xF800 == 0xF000 and second & 0xD000 == 0xD000) or second & 0xFF87 == 0x4780
