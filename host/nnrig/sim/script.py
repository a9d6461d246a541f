"""The files and the commands that make a board in Renode, and a script of them for a stock Renode."""

import re
from pathlib import Path

from nnrig.boards.board import Board
from nnrig.boards.firmware import Firmware
from nnrig.files.access import write_file
from nnrig.toolchain.paths import source_root

DWT = 0xE0001000
DWT_LINE = f"dwt: Miscellaneous.DWT @ sysbus 0x{DWT:X}"
"""Gives a platform its cycle counter."""


def copy_machine(board: Board, firmware: Firmware, folder: Path) -> list[str]:
    """Under fixed names, so that no command holds a user's. Returns those of the peripherals' models in C#."""
    sources = [*sorted((source_root() / "sim/renode").glob("*.cs")), *sorted(board.folder.glob("*.cs"))]
    models = {f"model{index}.cs": path for index, path in enumerate(sources)}
    for name, path in {**models, "platform.repl": board.folder / "platform.repl", "firmware.elf": firmware.elf}.items():
        write_file(folder / name, path.read_bytes())
    return list(models)


def create_machine(place: str) -> list[str]:
    """`place` goes before a file's name."""
    quieter = ["logLevel 3 nvic", "logLevel 3 uart"]  # they warn of every cache line, and of every byte
    return ["mach create", f"machine LoadPlatformDescription {place}platform.repl", *quieter]


def load_firmware(place: str, firmware: Firmware, pty: str) -> list[str]:
    """Leaves the core at reset, with its UART on a pseudo-terminal."""
    return [
        f"sysbus LoadELF {place}firmware.elf",
        f'macro reset "cpu VectorTableOffset {firmware.vector_table:#x}"',
        "machine Reset",
        f'emulation CreateUartPtyTerminal "terminal" {pty} true',
        "connector Connect sysbus.uart terminal",
        "uart SetThePace",
    ]


def script_path(folder: Path, stem: str) -> Path:
    # To the monitor, a space or a semicolon would end the name.
    return folder / f"{re.sub(r'[^A-Za-z0-9_-]', '_', stem)}.resc"


def write_script(board: Board, firmware: Firmware, folder: Path, stem: str) -> list[Path]:
    """Writes `STEM.resc`, which stands on its own with the folder `STEM-renode`. Nothing if there is no platform."""
    if not (board.folder / "platform.repl").is_file():
        return []
    script = script_path(folder, stem)
    stem = script.stem
    models, place = copy_machine(board, firmware, folder / f"{stem}-renode"), f"$ORIGIN/{stem}-renode/"
    lines = [
        "# Written by `nnrig flash --images`. After `start`, the board answers on the target serial:$pty.",
        f'$pty ?= "{stem}.pty"',
        "include " + " ".join(place + name for name in models),
        *create_machine(place),
        *load_firmware(place, firmware, "$pty"),
        f"sysbus LoadSymbolsFrom {place}firmware.elf",  # the reset has dropped them
    ]
    write_file(script, "\n".join([*lines, ""]).encode())
    return [script]
