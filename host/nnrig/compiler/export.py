"""Writes a model and the part of the runtime that it needs, as C sources for the user's own firmware."""

import json
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined

from nnrig.errors import InputError, refuse_later_version
from nnrig.files import write_file
from nnrig.graph import Array
from nnrig.nnm.format import kernel_numbers
from nnrig.nnm.reader import ModelFile, kernel_name
from nnrig.toolchain.paths import firmware_dir, runtime_sources

MANIFEST = "nnrig-export.json"
_MANIFEST_VERSION = 1
DEFAULT_NAME = "model"
_BYTES_PER_LINE = 24
_OPTIONAL_FOLDERS = ("operators", "image", "print")
"""Of the runtime. They need libm and stdio, so an export has them only on request."""
_TAKEN_NAMES = (
    r"nn(_.*)?|nnrig|deepview_(rt|ops)|std(arg|bool|def|int|io|lib|align|atomic|noreturn)|alloca|assert|complex|ctype"
    r"|endian|errno|features|fenv|float|inttypes|limits|locale|math|memory|newlib|setjmp|signal|strings?|threads|time"
    r"|unistd|wchar"
)


@dataclass(frozen=True)
class SelfTest:
    """A sample and what the model must make of it, from a fresh state."""

    inputs: Sequence[Array]
    outputs: Sequence[Array]
    tolerances: Sequence[float]
    """For each output; 0 asks for the same bytes."""
    shape_profile: int = 0


def _lines(data: bytes) -> list[bytes]:
    return [data[at : at + _BYTES_PER_LINE] for at in range(0, len(data), _BYTES_PER_LINE)]


@dataclass(frozen=True)
class _Entry:
    """One model of a folder."""

    files: list[str]
    kernels: list[str]
    full_api: bool


def _render(path: str, **values: object) -> bytes:
    environment = Environment(
        loader=PackageLoader("nnrig.compiler"),
        undefined=StrictUndefined,
        trim_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters["comment"] = _comment
    environment.filters["lines"] = _lines
    return environment.get_template(f"{path}.jinja").render(**values).encode()


def _model_files(model: ModelFile, name: str, inner_tensors: int, self_test: SelfTest | None) -> dict[str, bytes]:
    templates = {f"include/{name}.h": "model.h", f"{name}.c": "model.c"}
    if self_test:
        templates["self_test.c" if name == DEFAULT_NAME else f"{name}_self_test.c"] = "self_test.c"
    values = {
        "model": model,
        "name": name,
        "NAME": name.upper(),
        "inner_tensors": inner_tensors,
        "self_test": self_test,
    }
    return {path: _render(template, **values) for path, template in templates.items()}


def _exported_path(path: Path) -> str:
    """Many builds put all objects in one folder, so no source may share its stem with another, or with a user's."""
    stem = {".c": f"nn_{path.stem}", ".S": f"nn_{path.stem}_asm"}.get(path.suffix, path.stem)
    return path.with_stem(stem).as_posix()


def _shared_files(entries: Mapping[str, _Entry]) -> dict[str, bytes]:
    """One runtime, with the kernels of all the folder's models."""
    kernels = {kernel for entry in entries.values() for kernel in entry.kernels}
    folders = _OPTIONAL_FOLDERS if any(entry.full_api for entry in entries.values()) else ()
    root = firmware_dir()
    copied = sorted([*(root / "include").glob("*.h"), *_runtime_files(kernels, folders)])
    files = {_exported_path(path.relative_to(root)): path.read_bytes() for path in copied}
    table = {number: kernel for kernel, number in kernel_numbers().items() if kernel in kernels}
    files["runtime/nn_kernel_table.c"] = _render("kernel_table.c", kernels=table)
    own = [path for entry in entries.values() for path in entry.files if "/" not in path]
    sources = sorted(path for path in (*files, *own) if path.endswith((".c", ".S")))
    return files | {"CMakeLists.txt": _render("CMakeLists.txt", sources=sources)}


def export(
    model: ModelFile,
    folder: Path,
    inner_tensors: int = 0,
    self_test: SelfTest | None = None,
    name: str = DEFAULT_NAME,
    full_api: bool = False,
    firmware: Mapping[str, bytes] | None = None,
) -> list[str]:
    """Replace an earlier export of this name in `folder`, and keep those of other names. Returns the paths written.

    The context gets room for the handles of `inner_tensors` tensors besides inputs and outputs.
    `firmware` holds further files by their paths. They come and go with the model, and are no part of its library.
    """
    earlier, entries = _earlier_export(folder)
    entries.pop(name, None)
    files = _model_files(model, name, inner_tensors, self_test) | dict(firmware or {})
    _check_name(name, files, entries)
    entries[name] = _Entry(sorted(files), sorted(map(kernel_name, model.kernels)), full_api)
    files |= _shared_files(entries)
    if clashes := [path for path in files if path not in earlier and (folder / path).exists()]:
        raise InputError(f"{folder / clashes[0]} exists and is no part of an export. Choose another folder.")
    wanted = set(files).union(*(entry.files for entry in entries.values()))
    write_file(folder / MANIFEST, _manifest(earlier | wanted, entries))
    for path, content in files.items():
        write_file(folder / path, content)
    for path in earlier - wanted:
        (folder / path).unlink(missing_ok=True)
    write_file(folder / MANIFEST, _manifest(wanted, entries))
    return sorted(files)


def _check_name(name: str, files: Iterable[str], others: Mapping[str, _Entry]) -> None:
    if not re.fullmatch(r"[A-Za-z]\w{0,39}", name, re.ASCII):
        raise InputError(f"The name '{name}' is no C identifier. Use up to 40 letters, digits and _, from a letter.")
    if re.fullmatch(_TAKEN_NAMES, name, re.IGNORECASE):
        raise InputError(f"The name '{name}' would hide a header or a function of C or of nnrig. Try {name}_model.")
    taken = {path.lower() for entry in others.values() for path in entry.files}
    if clashes := [path for path in files if path.lower() in taken]:
        raise InputError(f"Another model in the folder has a file like {clashes[0]}. Choose another name.")


def _manifest(paths: set[str], entries: Mapping[str, _Entry]) -> bytes:
    models = {name: asdict(entry) for name, entry in sorted(entries.items())}
    return (
        json.dumps({"version": _MANIFEST_VERSION, "files": sorted(paths), "models": models}, indent=2).encode() + b"\n"
    )


def _earlier_export(folder: Path) -> tuple[set[str], dict[str, _Entry]]:
    """Its files, and those of its models whose source the user has not deleted."""
    if not (folder / MANIFEST).is_file():
        return set(), {}
    try:
        content = json.loads((folder / MANIFEST).read_bytes())
        refuse_later_version(folder / MANIFEST, content["version"], _MANIFEST_VERSION)
        paths = {path for path in content["files"] if (folder / path).resolve().is_relative_to(folder.resolve())}
        entries = {
            name: _Entry(**entry) for name, entry in content["models"].items() if (folder / f"{name}.c").exists()
        }
        if not all(
            set(entry.files) <= paths and set(entry.kernels) <= set(kernel_numbers()) for entry in entries.values()
        ):
            raise ValueError("unknown files or kernels")
        return paths, entries
    except (OSError, ValueError, LookupError, TypeError, AttributeError) as error:
        raise InputError(f"{folder / MANIFEST} is damaged. Empty the folder, or choose another.") from error


def _comment(text: str) -> str:
    """Text that cannot end a C comment, continue its line or form a trigraph."""
    return re.sub(r"[^\w .,:;/#()\[\]+-]", "_", text, flags=re.ASCII)


def _belongs_to(source: Path, header: Path) -> bool:
    """A vector kernel has a file for each set of instructions."""
    stem = re.sub(r"_(plain|avx2|neon)$", "", source.stem)
    return stem == header.stem and header.parent in source.parents


def _runtime_files(kernels: set[str], folders: Sequence[str]) -> set[Path]:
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
