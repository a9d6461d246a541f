"""From an address in the firmware to a place in its source, and from a symbol to its address."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from elftools.dwarf.dwarfinfo import DWARFInfo
from elftools.elf.elffile import ELFFile
from elftools.elf.sections import Symbol, SymbolTableSection


@dataclass(frozen=True)
class Place:
    address: int
    function: str | None = None
    file: str | None = None
    line: int | None = None

    def __str__(self) -> str:
        where = f"{self.file}:{self.line}" if self.file else f"0x{self.address:08x}"
        return f"{self.function}() at {where}" if self.function else where


def locate(elf_path: Path, address: int) -> Place:
    with elf_path.open("rb") as stream:
        elf = ELFFile(stream)
        line = _line(elf.get_dwarf_info(), address) if elf.has_dwarf_info() else None
        return Place(address, _function(elf, address), *(line or (None, None)))


def addresses(elf_path: Path) -> dict[str, int]:
    """Of every symbol, with those that the linker script defines."""
    with elf_path.open("rb") as stream:
        return {symbol.name: symbol["st_value"] for symbol in _symbols(ELFFile(stream))}


def largest_ram(at: Mapping[str, int]) -> int:
    """The most bytes in one piece that firmware with these addresses leaves free."""
    return max(at[f"{ram}_ram_end"] - at[f"{ram}_ram_start"] for ram in ("spare", "second"))


def _symbols(elf: ELFFile) -> Iterable[Symbol]:
    table = elf.get_section_by_name(".symtab")
    return table.iter_symbols() if isinstance(table, SymbolTableSection) else ()


def _function(elf: ELFFile, address: int) -> str | None:
    for symbol in _symbols(elf):
        start = symbol["st_value"] & ~1  # the Thumb bit
        if symbol["st_info"]["type"] == "STT_FUNC" and start <= address < start + symbol["st_size"]:
            return str(symbol.name).partition(".")[0]  # GCC's clones are named like conv.constprop.0
    return None


def _line(dwarf: DWARFInfo, address: int) -> tuple[str, int] | None:
    for unit in dwarf.iter_CUs():
        program = dwarf.line_program_for_CU(unit)
        if program is None:
            continue
        first = previous = None
        for row in (entry.state for entry in program.get_entries() if entry.state):
            first = first or row
            # Code that the linker dropped is left at address 0, where some chips have their flash.
            if first.address and previous and previous.address <= address < row.address:
                file = program["file_entry"][previous.file - (program["version"] < 5)]
                return PurePosixPath(file.name.decode(errors="replace")).name, previous.line
            first, previous = (None, None) if row.end_sequence else (first, row)
    return None
