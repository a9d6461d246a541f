"""A board is a folder: board.toml, board.c, memory.ld and, to simulate it, platform.repl."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field, StringConstraints

from nnrig.cpus import microcontrollers
from nnrig.errors import InputError, refuse_later_version
from nnrig.inputs.document import Document
from nnrig.inputs.text import read_text
from nnrig.toolchain.paths import source_root


class _Table(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)


class OpenOcdSettings(_Table):
    config: str
    commands: tuple[str, ...] = ()
    unlock: tuple[str, ...] = ()


class PyOcdSettings(_Table):
    target: str


class FlashTiming(_Table):
    """How the flash delivers to the core. docs/estimate.md explains each figure."""

    wait_states: Annotated[int, Field(ge=0, le=100)]
    line_bytes: Literal[4, 8, 16, 32, 64]
    code_cache_lines: Annotated[int, Field(ge=0, le=1024)] = 0
    data_cache_lines: Annotated[int, Field(ge=0, le=1024)] = 0
    prefetch: bool = False


class MemoryTiming(_Table):
    """What lies between a Cortex-M7 and its flash and SRAM. docs/estimate.md explains each figure."""

    dtcm_kilobytes: Annotated[int, Field(ge=0, le=8192)]
    code_cache_kilobytes: Literal[4, 8, 16, 32, 64]
    data_cache_kilobytes: Literal[4, 8, 16, 32, 64]
    bus_divider: Annotated[int, Field(ge=1, le=512)] = 1
    sram_wait_states: Annotated[int, Field(ge=0, le=100)] = 0


class Timing(_Table):
    """What the estimate of cycles needs to know of the chip, as it is set up."""

    megahertz: Annotated[float, Field(ge=0.001, allow_inf_nan=False)]
    flash: FlashTiming
    memory: MemoryTiming | None = None


class Settings(_Table):
    """The contents of board.toml."""

    version: Literal[1]
    description: str
    cpu: Literal[microcontrollers("v7_mpu") + microcontrollers("v8_mpu")]  # type: ignore[valid-type]
    usb_ids: tuple[Annotated[str, StringConstraints(pattern=r"^[0-9a-f]{4}:[0-9a-f]{4}$")], ...] = ()
    openocd: OpenOcdSettings | None = None
    pyocd: PyOcdSettings | None = None
    timing: Timing | None = None


@dataclass(frozen=True)
class Board:
    folder: Path
    settings: Settings

    @property
    def name(self) -> str:
        return self.folder.name


def _read(folder: Path) -> Board:
    for name in ("board.toml", "board.c", "memory.ld"):
        if not (folder / name).is_file():
            raise InputError(f"{folder} is no board folder: it lacks {name}. docs/porting.md describes one.")
    path = folder / "board.toml"
    document = Document(str(path), read_text(path))
    refuse_later_version(path, (table := document.parse()).get("version"), 1)
    return Board(folder.resolve(), document.checked(Settings, table, (), None))


def _builtin_folders() -> dict[str, Path]:
    return {path.parent.name: path.parent for path in sorted((source_root() / "boards").glob("*/board.toml"))}


def builtin_boards() -> list[Board]:
    return [_read(folder) for folder in _builtin_folders().values()]


def find_board(name_or_path: str) -> Board:
    """One of nnrig's boards by its name, or any board by its folder."""
    boards = _builtin_folders()
    if name_or_path in boards:
        return _read(boards[name_or_path])
    if name_or_path and Path(name_or_path).is_dir():
        return _read(Path(name_or_path))
    raise InputError(f"There is no board {name_or_path!r}. Name one of {', '.join(boards)}, or a board's folder.")
