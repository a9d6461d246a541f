"""Checks that the memory which a target names is there, and writes a model into flash."""

from contextlib import suppress

from nnrig.debugger.server import GdbServer, RefusedError
from nnrig.debugger.settings import Region
from nnrig.errors import InputError, TargetError

_PROBES = 64
_STEP = 1024


def check_ram(server: GdbServer, ram: Region, reset_handler: int | None) -> None:
    """Overwrites some of its words."""
    for each in server.memory_map:
        if each.kind != "ram" and each.region.overlaps(ram):
            raise InputError(f"ram={ram} overlaps the chip's {each.kind} at {each.region}. Give its RAM instead.")
    if reset_handler is not None and reset_handler in ram:
        raise InputError(
            f"ram={ram} holds the firmware's reset handler at 0x{reset_handler:08x}, so it is likely flash. Give the "
            "chip's RAM, which on most starts at 0x20000000."
        )
    if _holds(server, ram):
        return
    good, bad = 0, -(-ram.size // _STEP)
    while bad - good > 1:
        middle = (good + bad) // 2
        good, bad = (middle, bad) if _holds(server, Region(ram.start, middle * _STEP)) else (good, middle)
    if good:
        found = Region(ram.start, good * _STEP)
        raise TargetError(f"The board has no RAM of its own at 0x{found.end:08x}, within ram={ram}. Try ram={found}.")
    raise TargetError(
        f"The board has no RAM at 0x{ram.start:08x}: what is written there does not read back. Take the address from "
        "the chip's data sheet; on most it is 0x20000000. RAM that the firmware must switch on needs after=."
    )


def _holds(server: GdbServer, ram: Region) -> bool:
    """Writes all the words before it reads any, a power of two apart, which shows a RAM that repeats itself."""
    stride = max(1 << (ram.size // _PROBES).bit_length(), _STEP)
    places = sorted({*range(ram.start, ram.end - 3, stride), max(ram.end - 4, ram.start) & ~3})
    with suppress(RefusedError):
        for place in places:
            server.set_word(place, place ^ 0xA5C3965A)
        return all(server.word(place) == place ^ 0xA5C3965A for place in places)
    return False


def check_flash(server: GdbServer, flash: Region, reset_handler: int | None) -> None:
    """The vector table is known by its content, since most chips show their flash at two addresses."""
    _blocks_of(server, flash)
    if reset_handler is None:
        return
    advice = "Give flash that the firmware does not use."
    if reset_handler in flash:
        raise InputError(f"flash={flash} holds the firmware's reset handler at 0x{reset_handler:08x}. {advice}")
    if server.word_or_zero(flash.start + 4) == reset_handler | 1:
        raise InputError(f"flash={flash} starts with the firmware's vector table. {advice}")


def _blocks_of(server: GdbServer, flash: Region) -> list[Region]:
    """The erase blocks that make it up exactly. Empty if the server has no memory map, and so takes plain writes."""
    if not server.memory_map:
        return []
    blocks = [
        Region(start, each.block_size)
        for each in server.memory_map
        if each.kind == "flash" and each.block_size and each.region.overlaps(flash)
        for start in range(each.region.start, min(each.region.end, flash.end), each.block_size)
        if start + each.block_size > flash.start
    ]
    if sum(min(block.end, flash.end) - max(block.start, flash.start) for block in blocks) != flash.size:
        known = ", ".join(str(each.region) for each in server.memory_map if each.kind == "flash") or "none"
        raise InputError(f"flash={flash} is not all flash. The server knows of this flash: {known}.")
    if cut := [block for block in (blocks[0], blocks[-1]) if block.start < flash.start or block.end > flash.end]:
        raise InputError(
            f"flash={flash} holds only part of the erase block {cut[0]}, and erasing that would destroy the rest. "
            "Give whole blocks."
        )
    return blocks


def put_in_flash(server: GdbServer, flash: Region, model: bytes) -> None:
    """Unless it is there already. Erases only the blocks that the model needs."""
    place, head = Region(flash.start, len(model)), model[:64]
    with suppress(RefusedError):
        if server.read(place.start, len(head)) == head and server.read(place.start, place.size) == model:
            return
    if blocks := _blocks_of(server, flash):
        server.program(list(filter(place.overlaps, blocks)), place.start, model)
    else:
        server.write(place.start, model)
    if server.read(place.start, place.size) != model:
        raise TargetError(
            f"The model does not read back from flash={flash}. Check that this is flash, that it is not "
            "write-protected, and that the GDB server has a driver for it."
        )
