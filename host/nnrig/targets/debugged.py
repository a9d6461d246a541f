"""Devices that need no firmware of ours: behind a GDB server, behind pyOCD, or on one of Renode's platforms."""

import re
import warnings
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from nnrig.debugger.chip import Chip
from nnrig.debugger.device import DebuggedDevice
from nnrig.debugger.packets import GdbError, connect
from nnrig.debugger.pyocd import start_pyocd, with_chip_defaults
from nnrig.debugger.renode import open_platform
from nnrig.debugger.server import GdbServer
from nnrig.debugger.settings import Settings, read_settings, split_options
from nnrig.errors import InputError, TargetError
from nnrig.toolchain.install import check_renode_host

_ADDRESS = re.compile(r"(?:\[([0-9A-Fa-f:.]+)\]|([\w.-]*)):(\d{1,5})", re.ASCII)
_EXAMPLE = "gdb:127.0.0.1:3333,ram=0x20000000:128K"
_OF_RENODE = ("ram", "flash", "timeout", "cpu")
_OF_GDB = (*_OF_RENODE, "after", "watchdog")


@contextmanager
def open_debugged(kind: str, detail: str, elf: Path | None = None) -> Iterator[DebuggedDevice]:
    """`kind` is `gdb`, `probe` or `renode`. `elf` is the firmware on the board, in which `after=` names a function."""
    place, options = split_options(detail)
    if kind == "renode":
        check_renode_host()
        with open_platform(place, read_settings(kind, options, _OF_RENODE)) as simulated:
            yield simulated
    elif kind == "probe":
        settings = read_settings(kind, options)
        with start_pyocd(place, settings.probe) as connection:
            server = GdbServer(connection)
            with _borrowed(server, with_chip_defaults(settings, place, server), elf, place) as device:
                yield device
    else:
        if not (address := _ADDRESS.fullmatch(place)) or not 0 < int(address[3]) < 1 << 16:
            raise InputError(f"'{place}' is no HOST:PORT of a GDB server. Write the target like {_EXAMPLE}.")
        if not (settings := read_settings(kind, options, _OF_GDB)).rams:
            raise InputError(f"gdb:{place} does not say which RAM nnrig may use. Add that, as in {_EXAMPLE}.")
        with (
            closing(connect(address[1] or address[2] or "127.0.0.1", int(address[3]))) as connection,
            _borrowed(GdbServer(connection), settings, elf, f"gdb:{place}") as device,
        ):
            yield device


@contextmanager
def _borrowed(server: GdbServer, settings: Settings, elf: Path | None, name: str) -> Iterator[DebuggedDevice]:
    """However it ends, the board is left running its own firmware, unless the server has gone."""
    is_reachable = True
    chip = Chip(server, settings, resets=True)
    try:
        chip.read_symbols(elf)
        yield DebuggedDevice(chip, name)
    except GdbError:
        is_reachable = False
        raise
    finally:
        chip.stop_feeding()
        try:
            if is_reachable:
                chip.give_back()
        except TargetError as error:
            warnings.warn(f"{name} may not be running its firmware: press its reset button. {error}", stacklevel=2)
