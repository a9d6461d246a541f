"""Writes a model and the part of the runtime that it needs, as C sources for the user's own firmware."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from nnrig.compiler.export_folder import Entry, Package, PackageKind, read_manifest, update_folder
from nnrig.compiler.export_notes import Room, model_notes, runtime_notes
from nnrig.compiler.migration import read_compiled
from nnrig.compiler.packages import build_files, package_of
from nnrig.compiler.rendering import render
from nnrig.cpus import cpu_named
from nnrig.errors import InputError
from nnrig.graph import Array
from nnrig.inputs.text import read_text
from nnrig.nnm.format import kernel_numbers, retired_kernel_numbers
from nnrig.nnm.reader import ModelFile, kernel_name
from nnrig.toolchain.paths import firmware_dir, runtime_sources

DEFAULT_NAME = "model"
_OPTIONAL_FOLDERS = ("operators", "image", "print")
"""Of the runtime. They need libm and stdio, so an export has them only on request."""
_TUNING = "runtime/kernels/arch/dsp/tuning.h"
_TAKEN_NAMES = (
    r"nn(_.*)?|nnrig|deepview_(rt|ops)|std(arg|bool|def|int|io|lib|align|atomic|noreturn)|alloca|assert|complex|ctype"
    r"|endian|errno|features|fenv|float|inttypes|limits|locale|math|memory|newlib|setjmp|signal|strings?|threads|time"
    r"|unistd|wchar"
)


@dataclass(frozen=True)
class SelfTest:
    """A sample and what the model must make of it, from a fresh state."""

    inputs: Sequence[Array]
    lowest: Sequence[Array]
    """Of each output. NaN allows NaN, and any number up to the highest."""
    highest: Sequence[Array]
    shape_profile: int = 0


@dataclass(frozen=True)
class Reserve:
    """What an export keeps ready for later models."""

    kernels: frozenset[str] = frozenset()
    room: Room = field(default_factory=Room)


def _model_files(
    model: ModelFile, name: str, inner_tensors: int, self_test: SelfTest | bool | None, reserved: Room
) -> dict[str, bytes]:
    """True stands for a self-test that the folder has already."""
    room = Room.needed_by(model) | reserved
    templates = {f"include/{name}.h": "model.h", f"{name}.c": "model.c"}
    if isinstance(self_test, SelfTest):
        templates["self_test.c" if name == DEFAULT_NAME else f"{name}_self_test.c"] = "self_test.c"
    values = {
        "model": model,
        "name": name,
        "NAME": name.upper(),
        "inner_tensors": inner_tensors,
        "self_test": self_test,
        "room": room,
        "notes": model_notes(model, name, replace(room, handles=room.handles + inner_tensors)),
    }
    return {path: render(template, **values) for path, template in templates.items()}


def _migrated(folder: Path, package: Package, name: str, entry: Entry) -> tuple[Entry, dict[str, bytes]]:
    """A model of an earlier export, read back from its source."""
    text = read_text(path := folder / package.placed(f"{name}.c"))
    numbers = re.search(r"uint8_t\s+model\[\d+\]\s*=\s*\{([\d,\s]*)\}", text)
    handles = re.search(r"#define\s+\w+_INNER_TENSORS\s+(\d+)", text)
    try:
        if not (numbers and handles):
            raise ValueError("it has been edited")
        model = read_compiled(bytes(map(int, re.findall(r"\d+", numbers[1]))), "Its model")
    except (ValueError, InputError) as error:
        raise InputError(
            f"{path} is from an earlier nnrig, and cannot be migrated to the new runtime ({error}). Export that "
            f"model again with --name {name}, or delete the file, or export into a new folder."
        ) from error
    files = _model_files(model, name, int(handles[1]), entry.has_self_test, Room(*entry.reserved_room))
    return replace(entry, kernels=sorted(map(kernel_name, model.kernels))), files


def _exported_path(path: Path) -> str:
    """Many builds put all objects in one folder, so no source may share its stem with another, or with a user's."""
    stem = {".c": f"nn_{path.stem}", ".S": f"nn_{path.stem}_asm"}.get(path.suffix, path.stem)
    return path.with_stem(stem).as_posix()


def _shared_files(entries: Mapping[str, Entry]) -> dict[str, bytes]:
    """One runtime, with the kernels of all the folder's models."""
    kernels = {kernel for entry in entries.values() for kernel in (*entry.kernels, *entry.reserved_kernels)}
    folders = [*_OPTIONAL_FOLDERS] if any(entry.full_api for entry in entries.values()) else []
    folders += ["store"] * any(entry.store for entry in entries.values())
    root = firmware_dir()
    copied = sorted([*(root / "include").glob("*.h"), *runtime_files(kernels, folders)])
    files = {_exported_path(path.relative_to(root)): path.read_bytes() for path in copied}
    files[_TUNING] = _tuned(files, entries)
    table = {number: kernel for kernel, number in kernel_numbers().items() if kernel in kernels}
    files["runtime/nn_kernel_table.c"] = render(
        "kernel_table.c", kernels=table, notes=runtime_notes(list(table.values()))
    )
    return files


def _tuned(files: Mapping[str, bytes], entries: Mapping[str, Entry]) -> bytes:
    assembly = [content for path, content in files.items() if path.endswith(".S")]
    settings = {
        b"NN_DUAL_ISSUE": any(entry.dual_issue for entry in entries.values()),
        b"NN_EXPECTS_DSP": not all(entry.plain_c for entry in entries.values()),
        b"NN_HAS_ASSEMBLY": bool(assembly),
        b"NN_HAS_FLOAT_ASSEMBLY": any(b"#if NN_FPU" in content for content in assembly),
    }
    return re.sub(rb"#define (\w+) [01]", lambda at: b"#define %s %d" % (at[1], settings[at[1]]), files[_TUNING])


def export(
    model: ModelFile,
    folder: Path,
    inner_tensors: int = 0,
    self_test: SelfTest | None = None,
    name: str = DEFAULT_NAME,
    full_api: bool = False,
    firmware: Mapping[str, bytes] | None = None,
    package_kind: PackageKind | None = None,
    package_version: str | None = None,
    store: bool = False,
    reserve: Reserve | None = None,
) -> list[str]:
    """Replace an earlier export of this name in `folder`, and keep or migrate the others. Returns the paths written.

    The context gets room for the handles of `inner_tensors` tensors besides inputs and outputs.
    `firmware` holds further files by their paths. They come and go with the model, and are no part of its library.
    """
    earlier = read_manifest(folder)
    package = package_of(folder, earlier, package_kind, package_version)
    if firmware and package.kind:
        raise InputError(f"{folder} holds a package for {package.kind}. Export whole firmware into a new folder.")
    entries = {other: entry for other, entry in earlier.models.items() if other != name}
    reserve = reserve or Reserve()
    files = _model_files(model, name, inner_tensors, self_test, reserve.room) | dict(firmware or {})
    own, features = sorted(map(package.placed, files)), cpu_named(model.cpu).features
    _check_name(name, own, entries, package)
    kernels = sorted(map(kernel_name, model.kernels))
    entries[name] = Entry(
        own,
        kernels,
        full_api,
        "dual_issue" in features,
        "plain_c" in features,
        store,
        sorted(reserve.kernels),
        [reserve.room.arena, reserve.room.handles],
    )
    for other in [other for other, entry in entries.items() if retired_kernel_numbers().keys() & entry.kernels]:
        entries[other], renewed = _migrated(folder, package, other, entries[other])
        files |= renewed
    files |= _shared_files(entries)
    with_firmware = [other for other, entry in entries.items() if other != name and "Makefile" in entry.files]
    if with_firmware and earlier.has_another_runtime_than({path: files[path] for path in files.keys() - {_TUNING}}):
        raise InputError(
            f"{folder} holds firmware that another nnrig wrote for '{with_firmware[0]}', and its new runtime would not "
            "build with that. Run `nnrig export --mlperf` on that model again first, or export into a new folder."
        )
    files = {package.placed(path): content for path, content in files.items()}
    files |= build_files(folder, earlier, package, entries, files)
    update_folder(folder, earlier, entries, files, package)
    return sorted(files)


def _check_name(name: str, files: Iterable[str], others: Mapping[str, Entry], package: Package) -> None:
    if not re.fullmatch(r"[A-Za-z]\w{0,39}", name, re.ASCII):
        raise InputError(f"The name '{name}' is no C identifier. Use up to 40 letters, digits and _, from a letter.")
    if re.fullmatch(_TAKEN_NAMES, name, re.IGNORECASE) or name.lower() == package.kind == "arduino":
        raise InputError(f"The name '{name}' would hide a header or a function of C or of nnrig. Try {name}_model.")
    taken = {path.lower() for entry in others.values() for path in entry.files}
    if clashes := [path for path in files if path.lower() in taken]:
        raise InputError(f"Another model in the folder has a file like {clashes[0]}. Choose another name.")


def _belongs_to(source: Path, header: Path) -> bool:
    """It lies beside the header, or under `arch` for one set of instructions."""
    stem = re.sub(r"_(plain|avx2|neon)$", "", source.stem)
    return stem == header.stem and (source.parent == header.parent or source.parents[1].name == "arch")


def runtime_files(kernels: set[str], folders: Sequence[str]) -> set[Path]:
    """The core, these folders, the files that define these kernels, and whatever those include.

    A header brings the C and assembly files of the same name with it.
    """
    runtime = firmware_dir() / "runtime"
    sources = {path: path.read_text(encoding="utf-8") for path in runtime_sources()}
    whole = [runtime, runtime / "tensors", *(runtime / folder for folder in folders)]
    waiting = [path for path in sources if path.parent in whole and path.name != "kernel_table.c"]
    kernels = kernels.union(*(re.findall(r"\bnn_kernel_(\w+)", sources[path]) for path in waiting))
    waiting += [path for path, text in sources.items() if kernels & {*re.findall(r"NNKernel nn_kernel_(\w+) =", text)}]
    needed: set[Path] = set()
    while waiting:
        if (path := waiting.pop()) in needed or not path.exists() or path.parent.name == "hosted":
            continue
        needed.add(path)
        included = re.findall(r'^#include "(.+)"', path.read_text(encoding="utf-8"), re.MULTILINE)
        waiting += [(path.parent / name).resolve() for name in included]
        waiting += [source for source in sources if _belongs_to(source, path)]
    return needed
