"""What an export says of itself, so that a later model can be compiled for the firmware that holds it.

A note is a line of text in an exported source. It reaches the ELF file's `.comment` section, which takes no flash.
Every release writes its own name as `release` in one note, so that any other can say which to use.
"""

import hashlib
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from importlib.metadata import version
from pathlib import Path
from urllib.parse import parse_qsl, urlencode

from nnrig.compiler.export_folder import MANIFEST
from nnrig.cpus import cpu_named
from nnrig.errors import InputError, UnsupportedError
from nnrig.files.access import read_bytes
from nnrig.graph import Tensor
from nnrig.nnm.reader import HANDLE_SIZE, ModelFile
from nnrig.toolchain.paths import firmware_dir
from nnrig.wording import listed, printable

_NOTE = re.compile(rb"nnrig-export\?([\w%+=&.~-]+)")
_MAX_SIZE = 1 << 30

Ends = Mapping[str, tuple[str, str]]
"""The form and the quantisation of `input 0`, `output 0` and so on."""


@dataclass(frozen=True)
class Room:
    """The memory of an exported context, or what a model needs of it."""

    arena: int = 0
    """Bytes, without a fast part."""
    handles: int = 0

    @staticmethod
    def needed_by(file: ModelFile) -> "Room":
        return Room(file.arena_size - file.fast_size, file.handle_count)

    @property
    def size(self) -> int:
        return self.arena + self.handles * HANDLE_SIZE

    def __or__(self, other: "Room") -> "Room":
        return Room(max(self.arena, other.arena), max(self.handles, other.handles))


@dataclass(frozen=True)
class Shipped:
    """One exported model's context, in firmware that can no longer change."""

    path: Path
    name: str
    cpu: str
    kernels: frozenset[str]
    room: Room
    fast_size: int
    ends: Ends


@cache
def this_release() -> str:
    """The version, and a hash of the runtime, which tells apart the commits between two releases."""
    paths = (path for path in (firmware_dir() / "runtime").rglob("*") if path.suffix in (".c", ".h", ".S"))
    contents = sorted(path.read_bytes().replace(b"\r\n", b"\n") for path in paths)
    return f"{version('nnrig')} (runtime {hashlib.sha256(b''.join(contents)).hexdigest()[:8]})"


def ends_of(file: ModelFile) -> Ends:
    def quantization(tensor: Tensor) -> str:
        if not (found := tensor.quantization):
            return "no scale"
        if found.per_channel:
            return "a scale for each channel"
        return f"scale {found.scales[0]!s} and zero point {found.zero_points[0]}"

    sides = {"input": file.tables[0].inputs, "output": file.tables[0].outputs}
    return {
        f"{side} {index}": (layer.tensor.describe(), quantization(layer.tensor))
        for side, layers in sides.items()
        for index, layer in enumerate(layers)
    }


def _note(**values: object) -> str:
    return f"nnrig-export?{urlencode(values)}"


def runtime_notes(kernels: Sequence[str]) -> list[str]:
    return [_note(release=this_release()), *(_note(kernel=name) for name in kernels)]


def model_notes(file: ModelFile, name: str, room: Room) -> list[str]:
    return [
        _note(model=name, cpu=file.cpu, arena=room.arena, handles=room.handles, fast=file.fast_size),
        *(_note(of=name, end=end, form=form, scale=scale) for end, (form, scale) in ends_of(file).items()),
    ]


def read_shipped(path: Path, name: str | None = None) -> Shipped:
    """From an export's folder, or the ELF file of firmware that links it. `name` picks one of several models."""
    notes = [dict(parse_qsl(found.decode())) for content in _contents(path) for found in _NOTE.findall(content)]
    _check_release(path, {note["release"] for note in notes if "release" in note})
    models = {note["model"]: note for note in notes if "model" in note}
    if not models:
        raise InputError(f"{path} links no exported model of this release. Give the firmware that calls model_init().")
    if (name or (name := next(iter(models)) if len(models) == 1 else None)) not in models:
        raise InputError(
            f"{path} has the exported {'model' if len(models) == 1 else 'models'} {listed(sorted(models))}. "
            "Give --replaces the name of the one whose context will load the new model."
        )
    assert name
    try:
        model = models[name]
        return Shipped(
            path,
            name,
            cpu_named(model["cpu"]).name,
            frozenset(note["kernel"] for note in notes if "kernel" in note),
            Room(int(model["arena"]), int(model["handles"])),
            int(model["fast"]),
            {note["end"]: (note["form"], note["scale"]) for note in notes if note.get("of") == name},
        )
    except (KeyError, ValueError) as error:
        raise InputError(f"The notes that the export left in {path} have been edited. Restore them.") from error


def _contents(path: Path) -> Iterator[bytes]:
    if path.is_dir():
        if not (path / MANIFEST).is_file():
            raise InputError(f"{path} has no {MANIFEST}. Give the folder that `nnrig export` wrote, or an ELF file.")
        yield from (read_bytes(source, "exported", _MAX_SIZE) for source in sorted(path.rglob("*.c")))
    elif (content := read_bytes(path, "firmware", _MAX_SIZE)).startswith(b"\x7fELF"):
        yield content
    else:
        raise InputError(f"{path} is no ELF file. Give the .elf that the linker wrote, or the export's folder.")


def _check_release(path: Path, releases: set[str]) -> None:
    if not releases:
        step = (
            "Its export is older than --firmware. Compile without that option, with the nnrig that made the export"
            if path.is_dir()
            else "It has lost its .comment section, or holds no export or an older one. Give the export's folder"
        )
        raise InputError(f"{path} does not say which kernels and arena it has. {step}.")
    if other := min(releases - {this_release()}, default=None):
        number = printable(other.partition(" ")[0])
        step = (
            "They are different commits of one version: use the commit, and any NNRIG_SOURCES, that made the export"
            if number == version("nnrig")
            else f"Install nnrig {number} in a virtual environment of its own, and compile with that"
        )
        raise UnsupportedError(
            f"{path} was built with nnrig {printable(other)}, and this is {this_release()}, whose kernels may "
            f"differ. {step}."
        )
