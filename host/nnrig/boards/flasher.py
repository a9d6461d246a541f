"""Programs, verifies and resets a board through its debug probe, with OpenOCD or pyOCD."""

import re
import shutil
import subprocess
import sys
import tempfile
from enum import StrEnum
from pathlib import Path
from typing import NamedTuple

from nnrig.boards.board import Board
from nnrig.boards.firmware import Firmware, write_images
from nnrig.errors import InputError, TargetError
from nnrig.wording import last_words

NO_PROBE = re.compile(
    r"open failed|No J-Link device found|unable to find a matching|No (connected|available) debug probe",
    re.IGNORECASE,
)
NO_PERMISSION = re.compile(r"LIBUSB_ERROR_ACCESS|Access denied|insufficient permissions", re.IGNORECASE)
LOCKED = re.compile(r"AP lock engaged|APPROTECT enabled|secure state: not automatically", re.IGNORECASE)
_SEGGER = "1366:"
_STEM = "firmware"
_Step = tuple[list[str], str]
"""A flasher's arguments, and what it prints if it succeeds."""


class _Complaint(NamedTuple):
    said: str
    status: int


class Flasher(StrEnum):
    OPENOCD = "openocd"
    PYOCD = "pyocd"


def program_path(flasher: Flasher) -> str | None:
    # pip puts pyOCD beside this Python, which need not be on PATH.
    return shutil.which(flasher) or shutil.which(flasher, path=Path(sys.executable).parent)


def choose_flasher(board: Board, wanted: Flasher | None) -> Flasher:
    known = [flasher for flasher in Flasher if getattr(board.settings, flasher) and wanted in (None, flasher)]
    if not known:
        raise InputError(f"{board.folder / 'board.toml'} has no [{wanted or 'openocd'}] table. Add one.")
    if installed := next(filter(program_path, known), None):
        return installed
    advice = "Run `nnrig setup`" if Flasher.OPENOCD in known else "Run `pip install pyocd`"
    raise TargetError(f"{' or '.join(known)} is needed to flash {board.name}, and is not installed. {advice}.")


def program(
    board: Board,
    firmware: Firmware,
    flasher: Flasher,
    probe: str | None = None,
    timeout: float = 120,
    unlock: bool = False,
) -> None:
    """`probe` is a serial number. The stored models stay, unless the chip is locked and `unlock` lets it be erased."""
    steps = _openocd_steps if flasher is Flasher.OPENOCD else _pyocd_steps
    with tempfile.TemporaryDirectory() as folder:
        # Under a fixed name, so that no path has to be quoted for OpenOCD's Tcl.
        write_images(firmware, Path(folder), _STEM)
        complaint = _try(flasher, steps(board, firmware, probe, False), folder, timeout)
        if unlock and complaint and LOCKED.search(complaint.said):
            complaint = _try(flasher, steps(board, firmware, probe, True), folder, timeout)
    if complaint is not None:
        raise TargetError(_explain(board, flasher, probe, complaint, unlock))


def _openocd_steps(board: Board, firmware: Firmware, probe: str | None, unlock: bool) -> list[_Step]:
    settings = board.settings.openocd
    assert settings
    if unlock and not settings.unlock:
        raise InputError(
            f"{board.folder / 'board.toml'} does not say how OpenOCD unlocks this chip. "
            "Add `unlock` to its [openocd] table, as in docs/porting.md, or use --flasher pyocd."
        )
    commands = [
        *settings.commands,
        *(f"{server}_port disabled" for server in ("gdb", "tcl", "telnet")),
        *([f"adapter serial {probe}"] if probe else []),
        *(["init", *settings.unlock] if unlock else []),
        f"program {_STEM}.elf verify reset exit",
    ]
    files = ["-s", str(board.folder), "-f", settings.config]
    return [([*files, *(part for command in commands for part in ("-c", command))], "Verified OK")]


def _pyocd_steps(board: Board, firmware: Firmware, probe: str | None, unlock: bool) -> list[_Step]:
    assert board.settings.pyocd
    which = ["--no-wait", "--target", board.settings.pyocd.target, *(["--uid", probe] if probe else [])]
    # Left to itself or to a pyocd.yaml, pyOCD erases the whole of a locked chip. Unlocking also sets an nRF's UICR.
    erasing = ["--erase", "sector", "-O", f"auto_unlock={str(unlock).lower()}"]
    # `load` reads nothing back, and `compare` exits with 0 even after a mismatch.
    compare = f"compare {firmware.vector_table:#x} {_STEM}.bin"
    return [
        (["load", *which, *erasing, f"{_STEM}.bin@{firmware.vector_table:#x}"], ""),
        (["commander", *which, "-O", "auto_unlock=false", "-c", compare], "bytes match"),
    ]


def _try(flasher: Flasher, steps: list[_Step], folder: str, timeout: float) -> _Complaint | None:
    for arguments, success in steps:
        status, said = _run(flasher, arguments, folder, timeout)
        if status or NO_PROBE.search(said) or success not in said:
            return _Complaint(said, status)
    return None


def _run(flasher: Flasher, arguments: list[str], folder: str, timeout: float) -> tuple[int, str]:
    command = [program_path(flasher) or flasher, *arguments]
    with tempfile.TemporaryFile() as log:
        try:
            result = subprocess.run(
                command, cwd=folder, stdin=subprocess.DEVNULL, stdout=log, stderr=log, timeout=timeout, check=False
            )
        except subprocess.TimeoutExpired:
            log.seek(0)
            raise TargetError(
                f"{flasher} did not finish within {timeout:g} s. Unplug the board, plug it in, and try again. "
                + last_words(log.read().decode(errors="replace"))
            ) from None
        except OSError as error:
            raise TargetError(f"{command[0]} does not start: {error.strerror}. Install it again.") from error
        log.seek(0)
        return result.returncode, log.read().decode(errors="replace")


def _explain(board: Board, flasher: Flasher, probe: str | None, complaint: _Complaint, unlock: bool) -> str:
    said = complaint.said
    if NO_PERMISSION.search(said):
        return f"{flasher} may not open the probe. Install its udev rules, then plug the board in again."
    if found := NO_PROBE.search(said):
        which = f" with the serial number {probe}" if probe else ""
        is_jlink = any(usb_id.startswith(_SEGGER) for usb_id in board.settings.usb_ids)
        library = (
            "pyOCD sees a J-Link only through SEGGER's library: install the J-Link software, or use --flasher openocd. "
            if flasher is Flasher.PYOCD and is_jlink
            else ""
        )
        return (
            f'{flasher} found no debug probe{which} for {board.name} (it said "{found[0]}"). {library}'
            "Plug a data cable into the probe's USB socket and check `nnrig boards`, or use a simulated board with "
            "--sim (make: SIM=1)."
        )
    if LOCKED.search(said) and not unlock:
        return (
            f"The debug port of {board.name} is locked, and the chip was left as it is. Unlocking erases all its "
            "flash, stored models included. To do that, add --unlock to `nnrig flash` (make: UNLOCK=1)."
        )
    failure = f"{flasher} could not program {board.name}. {last_words(*complaint)}"
    if said.strip():
        return failure
    return (
        f"{failure} Check that `{program_path(flasher) or flasher} --version` works, and install it again if not. Or "
        "use the other --flasher, or copy the .bin of `nnrig flash --images DIR` to the probe's USB drive."
    )
