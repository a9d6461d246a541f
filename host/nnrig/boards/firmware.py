"""Builds a board's firmware, and reads what the host needs from its ELF file."""

import re
import shutil
import subprocess
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from elftools.common.exceptions import ELFError
from elftools.elf.elffile import ELFFile
from elftools.elf.sections import NoteSection

from nnrig.boards.board import Board
from nnrig.boards.symbols import addresses
from nnrig.compiler.export_folder import read_manifest
from nnrig.cpus import cpu_named
from nnrig.errors import InputError, TargetError
from nnrig.files.access import write_file
from nnrig.ops.custom import user_sources
from nnrig.toolchain.build import ARM_COMPILER, Build, build
from nnrig.toolchain.paths import cache_dir, firmware_dir, runtime_sources
from nnrig.wording import last_words

LINK_FLAGS = ("-nostartfiles", "-Wl,--gc-sections,--build-id=sha1,--nmagic", "-lm")
_FOR_THE_AGENT = ("runtime/explain.c", "runtime/store/slots.c")
"""What it needs of the runtime, and an export may lack."""
_PROBE_THE_STACK = ("-fstack-clash-protection",)
"""For the user's code, whose frames may be larger than the stack's guard. They then touch it on their way past."""
_FORMS = {".bin": "binary", ".hex": "ihex"}


@dataclass(frozen=True)
class Firmware:
    elf: Path
    build_id: str
    """The linker's hash of the image. The agent's greeting carries it too."""
    vector_table: int
    fault_handler: int


def agent_sources() -> list[Path]:
    return sorted((firmware_dir() / "agent").glob("*.c"))


def startup_sources() -> list[Path]:
    """All but the default `main`."""
    return [path for path in sorted((firmware_dir() / "startup").glob("*.c")) if path.name != "main.c"]


def build_firmware(
    board: Board,
    application: Sequence[Path] = (),
    include_dirs: Sequence[Path] = (),
    macros: Sequence[str] = (),
    export: Path | None = None,
) -> Firmware:
    """Builds on first use. `application` holds sources with a `main` of their own: see agent.h.

    An `export` brings its models, and takes the place of the whole runtime. A macro is NAME or NAME=VALUE.
    """
    main = application or [firmware_dir() / "startup/main.c"]
    if wrong := [macro for macro in macros if not re.match(r"[A-Za-z_]\w*(\([\w, .]*\))?(=|$)", macro, re.ASCII)]:
        raise InputError(f"'{wrong[0]}' is no macro. Write NAME or NAME=VALUE.")
    runtime = _exported_sources(export) if export else runtime_sources()
    include_dirs = [*([export / "include"] if export else []), *include_dirs]
    sources = [*runtime, *agent_sources(), *user_sources(), *main]
    return build_for(board, sources, include_dirs, flags=[f"-D{macro}" for macro in macros], foreign=application)


def _exported_sources(folder: Path) -> list[Path]:
    manifest = read_manifest(folder)
    if manifest.package.kind == "arduino":
        raise InputError(f"{folder} holds an Arduino library. Export into a new folder, without --package.")
    if not (models := manifest.models):
        raise InputError(f"{folder} holds no exported model. Write it with `nnrig export -o {folder}`.")
    own = [folder / path for model in models.values() for path in model.files if "/" not in path]
    sources = sorted(path for path in (*own, *(folder / "runtime").rglob("*")) if path.suffix in (".c", ".S"))
    exported = {path.name for path in sources}
    return [*sources, *(firmware_dir() / path for path in _FOR_THE_AGENT if f"nn_{Path(path).name}" not in exported)]


def build_for(
    board: Board,
    sources: Sequence[Path],
    include_dirs: Sequence[Path] = (),
    scripts: Sequence[Path] = (),
    flags: Sequence[str] = (),
    foreign: Sequence[Path] = (),
) -> Firmware:
    """Links any program with the board's code and the startup code. `scripts` place sections of its own."""
    startup = firmware_dir() / "startup"
    scripts = [board.folder / "memory.ld", *scripts, startup / "sections.ld"]
    recipe = Build(
        name=f"{board.name}.elf",
        compiler=ARM_COMPILER,
        sources=[*sorted(board.folder.glob("*.c")), *sources, *startup_sources()],
        flags=[*cpu_named(board.settings.cpu).firmware_flags, *flags],
        link_flags=[*LINK_FLAGS, *(f"-T{script}" for script in scripts)],
        include_dirs=[firmware_dir() / "agent", startup, *include_dirs],
        link_inputs=scripts,
        foreign=foreign,
        own_flags=dict.fromkeys([*foreign, *user_sources()], _PROBE_THE_STACK),
    )
    return read_firmware(build(recipe))


def read_firmware(path: Path) -> Firmware:
    """Also keeps a copy under its build id, to explain a fault from this firmware on any later day."""
    try:
        with path.open("rb") as stream:
            elf = ELFFile(stream)
            if elf["e_machine"] != "EM_ARM":
                raise ELFError(f"it was built for {elf['e_machine']}")
            notes = [n for s in elf.iter_sections() if isinstance(s, NoteSection) for n in s.iter_notes()]
            loaded = [part for part in elf.iter_segments("PT_LOAD") if part["p_filesz"]]
            vectors = min(loaded, key=lambda part: part["p_paddr"])
            hard_fault = int.from_bytes(vectors.data()[12:16], "little") & ~1
    except (OSError, ELFError, ValueError) as error:
        raise InputError(f"{path} is not the ELF file of Cortex-M firmware: {error}") from error
    build_id = next((note["n_desc"] for note in notes if note["n_type"] == "NT_GNU_BUILD_ID"), "")
    if build_id and not known_elf(build_id):
        write_file(_kept(build_id), path.read_bytes())
    return Firmware(path.resolve(), build_id, vectors["p_paddr"], hard_fault)


def has_store(firmware: Firmware) -> bool:
    """Firmware with another linker script than ours is taken to have one."""
    at = addresses(firmware.elf)
    return at.get("store_start_address", 0) != at.get("store_end_address")


def _kept(build_id: str) -> Path:
    return cache_dir() / "firmware" / f"{build_id}.elf"


def known_elf(build_id: str) -> Path | None:
    """The ELF file with this build id, if this machine has built or read it."""
    return _kept(build_id) if _kept(build_id).exists() else None


def images(firmware: Firmware, stem: str) -> dict[str, bytes]:
    """By file name: the .elf, and the .bin and .hex that a probe's USB drive takes."""
    converted = {f"{stem}.elf": firmware.elf.read_bytes()}
    with tempfile.TemporaryDirectory() as folder:
        image = Path(folder) / "image"
        for suffix, form in _FORMS.items():
            command = [ARM_COMPILER.replace("gcc", "objcopy"), "-O", form, str(firmware.elf), str(image)]
            if not shutil.which(command[0]):
                raise TargetError(f"{command[0]} is not installed. Run `nnrig setup`.")
            result = subprocess.run(command, capture_output=True, text=True, check=False)
            if result.returncode:
                raise TargetError(
                    f"{firmware.elf} could not be made into a {suffix}. {last_words(result.stderr, result.returncode)}"
                )
            converted[f"{stem}{suffix}"] = image.read_bytes()
    return converted


def write_images(firmware: Firmware, folder: Path, stem: str) -> list[Path]:
    files = {folder / name: content for name, content in images(firmware, stem).items()}
    for path, content in files.items():
        write_file(path, content)
    return list(files)
