"""An export's folder and its manifest: which files are nnrig's, and whether the user has changed them."""

import hashlib
import json
import re
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from itertools import count
from pathlib import Path
from typing import Literal, get_args

from nnrig.errors import InputError, refuse_later_version
from nnrig.files.access import read_bytes, write_file
from nnrig.inputs.text import read_text
from nnrig.nnm.format import kernel_numbers, retired_kernel_numbers
from nnrig.wording import count_of, listed

MANIFEST = "nnrig-export.json"
_MANIFEST_VERSION = 1
_BUILT = (".elf", ".bin", ".hex", ".pack")
"""These are built again from the folder's other files, so a change in them is no edit."""
_MAX_FILE_SIZE = 1 << 33

PackageKind = Literal["zephyr", "arduino", "cmsis-pack"]


@dataclass(frozen=True)
class Package:
    """What build system a folder is for. A plain export has no kind."""

    kind: PackageKind | None = None
    version: str = ""

    def placed(self, path: str) -> str:
        """Where a file of a plain export lies. Arduino builds only `src`, and has only that on its include path."""
        return f"src/{path.removeprefix('include/')}" if self.kind == "arduino" else path


@dataclass(frozen=True)
class Entry:
    """One model of a folder."""

    files: list[str]
    kernels: list[str]
    full_api: bool
    dual_issue: bool = False
    """It was compiled for a CPU with that feature."""
    plain_c: bool = False
    """Likewise."""
    store: bool = False
    reserved_kernels: list[str] = field(default_factory=list)
    reserved_room: list[int] = field(default_factory=list)
    """The bytes of the arena and the tensor handles that it has at least."""

    @property
    def has_self_test(self) -> bool:
        return any(path.endswith("self_test.c") for path in self.files)


@dataclass(frozen=True)
class Manifest:
    models: dict[str, Entry] = field(default_factory=dict)
    checksums: dict[str, list[str]] = field(default_factory=dict)
    """Of each file as it was exported: two while it is being replaced, and none from nnrig 0.1.0."""
    package: Package = field(default_factory=Package)

    def content_after(self, folder: Path, path: str, new: bytes | None) -> bytes:
        """What a file will hold after an export that writes `new` there, or nothing: the user's edits are kept."""
        if new is not None and not (self.checksums.get(path) and (folder / path).exists()):
            return new
        present = _content(folder / path)
        return present if new is None or _checksum(present) not in self.checksums[path] else new

    def has_another_runtime_than(self, files: Mapping[str, bytes]) -> bool:
        shared = (path for path in files.keys() & self.checksums if path.endswith(".h") and "/" in path)
        own = {path for entry in self.models.values() for path in entry.files}
        return any(_checksum(files[path]) not in self.checksums[path] for path in shared if path not in own)

    def as_bytes(self) -> bytes:
        content = {
            "version": _MANIFEST_VERSION,
            "files": sorted(self.checksums),
            "models": {name: asdict(entry) for name, entry in sorted(self.models.items())},
            "checksums": {path: " ".join(sums) for path, sums in sorted(self.checksums.items())},
            **({"package": asdict(self.package)} if self.package.kind else {}),
        }
        return json.dumps(content, indent=2).encode() + b"\n"


def read_manifest(folder: Path) -> Manifest:
    """Without the models whose source the user has deleted."""
    if not (folder / MANIFEST).is_file():
        return Manifest()
    try:
        content = json.loads(read_text(folder / MANIFEST))
        refuse_later_version(folder / MANIFEST, content["version"], _MANIFEST_VERSION)
        paths = {path for path in content["files"] if (folder / path).resolve().is_relative_to(folder.resolve())}
        package = Package(**content.get("package", {}))
        if package.kind not in (None, *get_args(PackageKind)) or not re.fullmatch(r"[\d.]*", package.version):
            raise ValueError("unknown package")
        models = {
            name: Entry(**entry)
            for name, entry in content["models"].items()
            if (folder / package.placed(f"{name}.c")).exists()
        }
        known = {*kernel_numbers(), *retired_kernel_numbers()}
        if not all(set(each.files) <= paths and set(each.kernels) <= known for each in models.values()):
            raise ValueError("unknown files or kernels")
        if not all(
            len(each.reserved_room) <= 2 and {*map(type, each.reserved_room)} <= {int} for each in models.values()
        ):
            raise ValueError("no sizes")
        return Manifest(models, {path: content.get("checksums", {}).get(path, "").split() for path in paths}, package)
    except (OSError, ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
        raise InputError(f"{folder / MANIFEST} is damaged. Restore it, or export into a new folder.") from error


def update_folder(
    folder: Path, earlier: Manifest, models: dict[str, Entry], files: Mapping[str, bytes], package: Package
) -> None:
    """Writes `files`, and removes those of the `earlier` export that none of the `models` needs. No edit is lost."""
    if clashes := [path for path in files if path not in earlier.checksums and (folder / path).exists()]:
        raise InputError(f"{folder / clashes[0]} exists and is no part of an export. Choose another folder.")
    others = {path: earlier.checksums[path] for entry in models.values() for path in entry.files if path not in files}
    wanted = {path: [_checksum(content)] for path, content in files.items()}
    present = {
        path: _checksum(_content(folder / path))
        for path in sorted(earlier.checksums.keys() - others)
        if (folder / path).exists()
    }
    losing = [path for path, now in present.items() if [now] != wanted.get(path) and not path.endswith(_BUILT)]
    edited = [path for path in losing if earlier.checksums[path] and present[path] not in earlier.checksums[path]]
    if conflicts := [str(folder / path) for path in edited if wanted.get(path) != earlier.checksums[path]]:
        raise InputError(
            f"You have edited {listed(conflicts)}, and this export would lose that. Move "
            f"{'that file' if len(conflicts) == 1 else 'those files'} out of the folder and export again, "
            "or export into a new folder."
        )
    if edited:
        warnings.warn(f"Kept your edits in {listed([folder / path for path in edited])}.", stacklevel=1)
    _keep_copies(folder, [path for path in losing if not earlier.checksums[path]])

    # Whenever this is cut off, the manifest covers every file, old or new.
    either = {path: sorted({*earlier.checksums.get(path, ()), *wanted.get(path, ())}) for path in {*present, *wanted}}
    for path in present.keys() - edited:
        either[path] = sorted({*either[path], present[path]})
    # It also names the old kernels, so that the next export still sees a model that has yet to be migrated.
    kernels = {name: {*entry.kernels, *earlier.models.get(name, entry).kernels} for name, entry in models.items()}
    meanwhile = {name: replace(entry, kernels=sorted(kernels[name])) for name, entry in models.items()}
    write_file(folder / MANIFEST, Manifest(meanwhile, others | either, package).as_bytes())
    for path, content in files.items():
        if path not in edited and [present.get(path)] != wanted[path]:
            write_file(folder / path, content)
    for path in present.keys() - files:
        (folder / path).unlink()
        for parent in (folder / each for each in Path(path).parents[:-1]):
            if not any(parent.iterdir()):
                parent.rmdir()
    write_file(folder / MANIFEST, Manifest(models, others | wanted, package).as_bytes())


def _content(path: Path) -> bytes:
    return read_bytes(path, "exported", _MAX_FILE_SIZE)


def _checksum(content: bytes) -> str:
    """Git may change the line endings as it checks a file out."""
    return hashlib.sha256(content.replace(b"\r\n", b"\n")).hexdigest()[:16]


def _keep_copies(folder: Path, paths: Sequence[str]) -> None:
    """Of files with no checksum, in which an edit cannot be seen. No build takes a .orig file for a source."""
    if not paths:
        return
    place = next(each for each in (folder / f"replaced-{number}" for number in count(1)) if not each.exists())
    for path in paths:
        write_file(place / f"{path}.orig", _content(folder / path))
    warnings.warn(
        f"An earlier nnrig wrote {folder}, and left no way to tell whether you edited it. {place} has copies of the "
        f"{count_of(len(paths), 'file')} that this export replaces: take any edits from there, and delete it.",
        stacklevel=1,
    )
