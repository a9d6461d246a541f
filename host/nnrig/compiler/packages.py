"""The files that describe an export to a build system: CMake, Zephyr, Arduino and PlatformIO, or a CMSIS-Pack IDE."""

import io
import re
import zipfile
from collections.abc import Mapping
from pathlib import Path

from nnrig.compiler.export_folder import Entry, Manifest, Package, PackageKind
from nnrig.compiler.rendering import render
from nnrig.errors import InputError

FIRST_VERSION = "1.0.0"
_VERSION = r"(0|[1-9]\d{0,8})(\.(0|[1-9]\d{0,8})){2}"
_NAME_LENGTH = 40
_TEMPLATES = {
    None: {"CMakeLists.txt": "CMakeLists.txt"},
    "zephyr": {
        "zephyr/module.yml": "zephyr/module.yml",
        "zephyr/Kconfig": "zephyr/Kconfig",
        "zephyr/CMakeLists.txt": "zephyr/CMakeLists.txt",
        "example/CMakeLists.txt": "zephyr/example.cmake",
        "example/prj.conf": "zephyr/prj.conf",
        "example/src/main.c": "zephyr/main.c",
    },
    "arduino": {
        "library.properties": "arduino/library.properties",
        "library.json": "arduino/library.json",
        "examples/RunModels/RunModels.ino": "arduino/RunModels.ino",
    },
    "cmsis-pack": {"nnrig.{name}.pdsc": "cmsis_pack/pack.pdsc", "example/run_models.c": "cmsis_pack/run_models.c"},
}
"""Of each kind of package: its files, with their templates."""


def package_of(folder: Path, earlier: Manifest, kind: PackageKind | None, version: str | None) -> Package:
    """A folder stays what it is, and keeps its version until it is given another."""
    if earlier.checksums and kind not in (None, earlier.package.kind):
        holds = f"a package for {earlier.package.kind}" if earlier.package.kind else "an export that is no package"
        raise InputError(f"{folder} holds {holds}. Export the {kind} package into a new folder.")
    kind = kind or earlier.package.kind
    if version is not None and kind not in ("arduino", "cmsis-pack"):
        raise InputError("--package-version belongs to --package arduino and --package cmsis-pack. Leave it out.")
    if version is not None and not re.fullmatch(_VERSION, version, re.ASCII):
        raise InputError(f"'{version}' is no version of a package. Write three numbers, such as 1.2.0.")
    return Package(kind, version or earlier.package.version or FIRST_VERSION) if kind else Package()


def build_files(
    folder: Path, earlier: Manifest, package: Package, entries: Mapping[str, Entry], files: Mapping[str, bytes]
) -> dict[str, bytes]:
    """What goes with `files`, which are all that is exported now but for the sources of the folder's other models."""
    name = package_name(folder)
    own = {path for entry in entries.values() for path in entry.files}
    # A model's files in a subfolder are whole firmware, and no part of the library.
    paths = sorted(path for path in {*files, *own} if path not in own or re.fullmatch(r"(include/)?[^/]+", path))
    values = {
        "name": name,
        "version": package.version,
        "sources": [path for path in paths if path.endswith((".c", ".S"))],
        "has_assembly": any(path.endswith(".S") for path in paths),
        "headers": [path for path in paths if path.endswith(".h")],
        "self_tests": {model: entry.has_self_test for model, entry in sorted(entries.items())},
    }
    described = {path.format(name=name): render(each, **values) for path, each in _TEMPLATES[package.kind].items()}
    if package.kind == "cmsis-pack":
        new = {**files, **described}
        contents = {path: earlier.content_after(folder, path, new.get(path)) for path in sorted({*paths, *new})}
        described[f"nnrig.{name}.{package.version}.pack"] = _zipped(contents)
    return described


def package_name(folder: Path) -> str:
    """The folder's name, in the characters that all the build systems take."""
    return re.sub(r"[^A-Za-z0-9]+", "_", folder.resolve().name).strip("_")[:_NAME_LENGTH] or "models"


def _zipped(files: Mapping[str, bytes]) -> bytes:
    """With no dates, so that the same files give the same archive."""
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        for path, content in files.items():
            entry = zipfile.ZipInfo(path)
            entry.external_attr = 0o100644 << 16
            archive.writestr(entry, content, zipfile.ZIP_DEFLATED)
    return packed.getvalue()
