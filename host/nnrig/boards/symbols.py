"""From an address in the firmware to a place in its source, and from a symbol to its address."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Any

from elftools.dwarf.compileunit import CompileUnit
from elftools.dwarf.die import DIE
from elftools.dwarf.dwarfinfo import DWARFInfo
from elftools.dwarf.ranges import BaseAddressEntry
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


def locate(elf_path: Path, address: int, inlined: bool = False) -> Place:
    """With `inlined`, the function is the one in the source, though the compiler has put it into another."""
    with elf_path.open("rb") as stream:
        elf = ELFFile(stream)
        found = _line(elf.get_dwarf_info(), address) if elf.has_dwarf_info() else None
        if not found:
            return Place(address, _function(elf, address))
        unit, file, line = found
        inner = _inlined_function(unit.get_top_DIE(), address) if inlined else None
        return Place(address, inner or _function(elf, address), file, line)


def attribute_of(entry: DIE, name: str) -> DIE:
    """The entry that has it: this one, or the declaration that this one completes."""
    while name not in entry.attributes:
        link = "DW_AT_abstract_origin" if "DW_AT_abstract_origin" in entry.attributes else "DW_AT_specification"
        entry = entry.get_DIE_from_attribute(link)
    return entry


def _inlined_function(entry: DIE, address: int) -> str | None:
    """The innermost below this entry, except for one-line wrappers such as CMSIS's `__NOP`."""
    for child in entry.iter_children():
        if _covers(child, address):
            if inner := _inlined_function(child, address):
                return inner
            if child.tag == "DW_TAG_inlined_subroutine":
                name = attribute_of(child, "DW_AT_name").attributes["DW_AT_name"].value.decode(errors="replace")
                return None if name.startswith("__") else str(name)
    return None


def _covers(entry: DIE, address: int) -> bool:
    attributes = entry.attributes
    if "DW_AT_high_pc" in attributes:
        low, high = attributes["DW_AT_low_pc"].value, attributes["DW_AT_high_pc"]
        return bool(0 < low <= address < high.value + low * (high.form != "DW_FORM_addr"))
    if "DW_AT_ranges" not in attributes:
        return False
    start = entry.cu.get_top_DIE().attributes.get("DW_AT_low_pc")
    base = start.value if start else 0
    lists: Any = entry.dwarfinfo.range_lists()
    for each in lists.get_range_list_at_offset(attributes["DW_AT_ranges"].value, entry.cu):
        if isinstance(each, BaseAddressEntry):
            base = each.base_address
        elif each.begin_offset <= address - base * (not each.is_absolute) < each.end_offset:
            return True
    return False


def addresses(elf_path: Path) -> dict[str, int]:
    """Of every symbol, with those that the linker script defines."""
    with elf_path.open("rb") as stream:
        return {symbol.name: symbol["st_value"] for symbol in symbols_of(ELFFile(stream))}


def largest_ram(at: Mapping[str, int]) -> int:
    """The most bytes in one piece that firmware with these addresses leaves free."""
    return max(at[f"{ram}_ram_end"] - at[f"{ram}_ram_start"] for ram in ("spare", "second"))


def symbols_of(elf: ELFFile) -> Iterable[Symbol]:
    table = elf.get_section_by_name(".symtab")
    return table.iter_symbols() if isinstance(table, SymbolTableSection) else ()


def _function(elf: ELFFile, address: int) -> str | None:
    for symbol in symbols_of(elf):
        start = symbol["st_value"] & ~1  # the Thumb bit
        if symbol["st_info"]["type"] == "STT_FUNC" and start <= address < start + symbol["st_size"]:
            return str(symbol.name).partition(".")[0]  # GCC's clones are named like conv.constprop.0
    return None


def _line(dwarf: DWARFInfo, address: int) -> tuple[CompileUnit, str, int] | None:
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
                return unit, PurePosixPath(file.name.decode(errors="replace")).name, previous.line
            first, previous = (None, None) if row.end_sequence else (first, row)
    return None
