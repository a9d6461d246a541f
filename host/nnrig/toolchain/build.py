"""Compiles and links C on first use. Results are cached by content, so none is ever stale."""

import hashlib
import os
import re
import shutil
import subprocess
import tempfile
from collections.abc import Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

from nnrig.errors import TargetError
from nnrig.toolchain.paths import cache_dir, firmware_dir
from nnrig.wording import last_words

ARM_COMPILER = "arm-none-eabi-gcc"
_INCLUDE = re.compile(r'^\s*#\s*(?:include|define\s+\w+)\s*["<](.{1,250}?)[">]', re.MULTILINE)
"""A macro may name a header too."""
COMMON_FLAGS = ("-std=c11", "-O2", "-g", "-Wall", "-Wextra", "-Werror", "-ffunction-sections", "-fdata-sections")


def host_compiler() -> str:
    return os.environ.get("CC") or "cc"


@dataclass(frozen=True)
class Build:
    """One program or library."""

    name: str
    compiler: str
    sources: Sequence[Path]
    flags: Sequence[str] = ()
    link_flags: Sequence[str] = ()
    include_dirs: Sequence[Path] = ()
    """Searched after `firmware/include`."""
    link_inputs: Sequence[Path] = ()
    """Files that `link_flags` name, such as linker scripts: a change to one links again."""
    foreign: Sequence[Path] = ()
    """Those of the sources that are the user's or a vendor's. They may use GNU's C, and a warning stops none."""
    own_flags: Mapping[Path, Sequence[str]] = field(default_factory=dict)
    """Further flags for single sources."""


def build(recipe: Build) -> Path:
    """Return the linked file, compiling only what has not been compiled before."""
    include_dirs = [firmware_dir() / "include", *recipe.include_dirs]
    flags = [*COMMON_FLAGS, *recipe.flags]
    command = [recipe.compiler, *flags, *(f"-I{folder}" for folder in include_dirs)]

    @cache
    def scanned(path: Path) -> tuple[str, list[Path]]:
        """A file's content, and the headers of ours that it may include."""
        names = _INCLUDE.findall(path.read_text(encoding="utf-8", errors="replace"))
        candidates = [folder / name for name in names for folder in (path.parent, *include_dirs)]
        return _content(path), [found.resolve() for found in candidates if found.is_file()]

    def compiled(source: Path) -> Path:
        files = [source]
        for path in files:
            files += [header for header in scanned(path)[1] if header not in files]
        own = ["-std=gnu11", "-Wno-error"] if source in recipe.foreign else []
        own += recipe.own_flags.get(source, ())
        parts = [_version(recipe.compiler), *flags, *own, source.parent.name, *(scanned(path)[0] for path in files)]
        return _make(cache_dir() / "objects" / f"{source.stem}-{digest(parts)}.o", [*command, *own, "-c", str(source)])

    with ThreadPoolExecutor(os.cpu_count()) as pool:
        objects = [str(path) for path in pool.map(compiled, recipe.sources)]
    key = digest([*objects, *recipe.link_flags, *map(_content, recipe.link_inputs)])
    return _make(cache_dir() / "builds" / key / recipe.name, [*command, *objects, *recipe.link_flags])


def has_headers(*names: str) -> bool:
    """Whether the host's compiler finds an optional library."""
    command = [host_compiler(), "-E", "-x", "c", "-"]
    text = "".join(f"#include <{name}>\n" for name in ("stdio.h", *names)).encode()
    return (
        bool(shutil.which(command[0]))
        and not subprocess.run(command, input=text, capture_output=True, check=False).returncode
    )


def digest(parts: Iterable[str]) -> str:
    return hashlib.sha256("\0".join(parts).encode()).hexdigest()[:20]


def _content(path: Path) -> str:
    return f"{path.name}:{hashlib.sha256(path.read_bytes()).hexdigest()}"


@cache
def _version(compiler: str) -> str:
    if not shutil.which(compiler):
        raise TargetError(f"The C compiler {compiler} is not installed. Run `nnrig setup`.")
    return subprocess.run([compiler, "--version"], capture_output=True, text=True, check=False).stdout


def _make(output: Path, command: list[str]) -> Path:
    if output.exists():
        return output
    try:
        output.parent.mkdir(parents=True, exist_ok=True)
        # Other processes share the cache: they see a whole file or none.
        with tempfile.TemporaryDirectory(dir=output.parent) as private:
            partial = Path(private) / output.name
            # The messages quote sources in any encoding, and callers read them in English.
            english = {**os.environ, "LC_ALL": "C"}
            result = subprocess.run([*command, "-o", str(partial)], capture_output=True, env=english, check=False)
            if result.returncode:
                said = last_words(result.stderr.decode(errors="replace"), result.returncode, lines=None)
                raise TargetError(f"{command[0]} could not build {output.name}. {said}")
            _publish(partial, output)
    except OSError as error:
        raise TargetError(
            f"{output.name} cannot be built in {cache_dir()}: {error.strerror}. Set NNRIG_CACHE to a writable folder."
        ) from error
    return output


def _publish(partial: Path, output: Path) -> None:
    """Of two builds at once the first stays: debug information names the working folder, so their ids differ."""
    try:
        output.hardlink_to(partial)
    except OSError:
        if not output.exists():  # a file system without links
            partial.replace(output)
