"""A variable of the firmware by its name: where it lies, and its type as the debug information gives it."""

import difflib
from contextlib import suppress
from typing import Any

import numpy as np
from elftools.common.exceptions import DWARFError, ELFError
from elftools.dwarf.die import DIE

from nnrig.boards.program import Program, Symbol
from nnrig.boards.symbols import attribute_of
from nnrig.errors import InputError

_KINDS = {2: "b", 4: "f", 5: "i", 6: "i"}
"""By DWARF's encoding; the others are unsigned."""
_ADDRESS, _LISTED_ADDRESS = 0x03, 0xA1
"""DW_OP_addr and DW_OP_addrx."""


def find_symbol(program: Program, name: str, is_function: bool) -> Symbol:
    kind = "function" if is_function else "variable"
    symbols = [each for each in program.symbols if each.is_function == is_function]
    found = list({each.address: each for each in symbols if each.name == name}.values())
    if len(found) > 1:
        raise InputError(f"{program.path} has {len(found)} {kind}s named '{name}'. Rename the one that you mean.")
    if not found:
        near = difflib.get_close_matches(name, [each.name for each in symbols], n=1)
        remedy = "__attribute__((noinline))" if is_function else "volatile"
        raise InputError(
            f"{program.path} has no {kind} '{name}'. {f'Did you mean {near[0]!r}? ' if near else ''}"
            f"If the compiler has optimised it away, mark it {remedy}."
        )
    return found[0]


def value_of(program: Program, variable: Symbol, content: bytes) -> Any:
    """A number, a list or a dict. With no debug information, an unsigned number or the bytes."""
    dtype = _declared_type(program, variable)
    if dtype is not None and dtype.itemsize == len(content):
        return _plain(np.frombuffer(content, np.dtype([("value", dtype)]))[0]["value"])
    return int.from_bytes(content, "little") if len(content) in (1, 2, 4, 8) else content


def _plain(value: Any) -> Any:
    if isinstance(value, np.ndarray):
        return [_plain(each) for each in value] if value.dtype.names else value.tolist()
    return {name: _plain(value[name]) for name in value.dtype.names} if value.dtype.names else value.item()


def _declared_type(program: Program, variable: Symbol) -> np.dtype[Any] | None:
    location = [_ADDRESS, *variable.address.to_bytes(4, "little")]
    with suppress(ELFError, DWARFError, LookupError, TypeError, ValueError):
        for unit in program.elf.get_dwarf_info().iter_CUs() if program.elf.has_dwarf_info() else ():
            for entry in unit.iter_DIEs():
                place = entry.attributes.get("DW_AT_location")
                if place and (place.value == location or _is_listed_as(entry, place.value, variable.name)):
                    return _dtype(_type_of(entry))
    return None


def _is_listed_as(entry: DIE, place: object, name: str) -> bool:
    """Clang keeps addresses in a table. No other variable has the name."""
    if not (isinstance(place, list) and place[:1] == [_LISTED_ADDRESS]):
        return False
    with suppress(LookupError):
        return bool(attribute_of(entry, "DW_AT_name").attributes["DW_AT_name"].value == name.encode())
    return False


def _type_of(entry: DIE) -> DIE:
    return attribute_of(entry, "DW_AT_type").get_DIE_from_attribute("DW_AT_type")


def _dtype(entry: DIE) -> np.dtype[Any]:
    def number(of: DIE, name: str) -> int:
        return int(of.attributes[f"DW_AT_{name}"].value) if f"DW_AT_{name}" in of.attributes else 0

    if entry.tag == "DW_TAG_pointer_type":
        return np.dtype("<u4")
    if entry.tag == "DW_TAG_array_type":
        shape = tuple(number(each, "count") or number(each, "upper_bound") + 1 for each in entry.iter_children())
        return np.dtype((_dtype(_type_of(entry)), shape))
    if entry.tag in ("DW_TAG_structure_type", "DW_TAG_union_type", "DW_TAG_class_type"):
        members = [each for each in entry.iter_children() if each.tag == "DW_TAG_member"]
        members = [each for each in members if "DW_AT_name" in each.attributes and not number(each, "bit_size")]
        return np.dtype(
            {
                "names": [each.attributes["DW_AT_name"].value.decode(errors="replace") for each in members],
                "formats": [_dtype(_type_of(each)) for each in members],
                "offsets": [number(each, "data_member_location") for each in members],
                "itemsize": number(entry, "byte_size"),
            }
        )
    if "DW_AT_type" in entry.attributes:
        return _dtype(_type_of(entry))
    return np.dtype(f"<{_KINDS.get(number(entry, 'encoding'), 'u')}{number(entry, 'byte_size')}")
