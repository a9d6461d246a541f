"""Finds the programs that nnrig drives, and installs those that are missing."""

import asyncio
import os
import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from filelock import FileLock

from nnrig.cpus import DEFAULT_CPU
from nnrig.errors import TargetError
from nnrig.toolchain.build import ARM_COMPILER, host_compiler
from nnrig.toolchain.paths import cache_dir
from nnrig.wording import last_words

RENODE_VERSION = "1.16.1"


@dataclass(frozen=True)
class SystemTool:
    """A program that comes from the system's package manager."""

    name: str
    works: Callable[[], bool]
    packages: dict[str, tuple[str, ...]]
    """By package manager."""
    by_hand: str = "from its makers"
    """What needs it, and where to get it."""


def links(compiler: str, *flags: str) -> bool:
    """A compiler on PATH may still lack its C library or its sanitizers."""
    if not shutil.which(compiler):
        return False
    with tempfile.TemporaryDirectory() as folder:
        source = Path(folder) / "probe.c"
        source.write_text("#include <string.h>\nint main(int n, char **v) { return (int)strlen(v[n - 1]); }\n")
        command = [compiler, *flags, str(source), "-o", str(source.with_suffix(".out"))]
        return subprocess.run(command, capture_output=True, check=False).returncode == 0


SYSTEM_TOOLS = (
    SystemTool(
        "a C compiler with sanitizers",
        lambda: links(host_compiler(), "-fsanitize=address,undefined"),
        {"apt-get": ("gcc", "libc6-dev"), "dnf": ("gcc", "libasan", "libubsan"), "pacman": ("gcc",)},
        "only for the target native. On Windows take MSYS2's GCC (msys2.org), and set CC=gcc",
    ),
    SystemTool(
        "the Arm compiler with newlib",
        lambda: links(ARM_COMPILER, *DEFAULT_CPU.flags, "--specs=nano.specs", "--specs=nosys.specs"),
        {
            "apt-get": ("gcc-arm-none-eabi", "libnewlib-arm-none-eabi"),
            "dnf": ("arm-none-eabi-gcc-cs", "arm-none-eabi-newlib"),
            "pacman": ("arm-none-eabi-gcc", "arm-none-eabi-newlib"),
        },
        "for firmware and estimates. Take the Arm GNU Toolchain for arm-none-eabi (developer.arm.com)",
    ),
    SystemTool(
        "OpenOCD",
        lambda: shutil.which("openocd") is not None,
        {"apt-get": ("openocd",), "dnf": ("openocd",), "pacman": ("openocd",)},
        "only for `nnrig flash` (openocd.org)",
    ),
)

_INSTALL_ARGUMENTS = {
    "apt-get": ("install", "-y", "--no-install-recommends", "-o", "DPkg::Lock::Timeout=120"),
    "dnf": ("install", "-y"),
    "pacman": ("-S", "--needed", "--noconfirm"),
}


def missing_system_tools() -> list[SystemTool]:
    return [tool for tool in SYSTEM_TOOLS if not tool.works()]


def install_commands(tools: Sequence[SystemTool]) -> list[list[str]]:
    """What would install these tools here, for the user to see first."""
    names = ", ".join(tool.name for tool in tools)
    manager = next(filter(shutil.which, _INSTALL_ARGUMENTS), None)
    if manager is None:
        sources = "".join(f"\n  {tool.name}: {tool.by_hand}" for tool in tools)
        raise TargetError(
            f"nnrig knows no package manager here. Install those that you need, and put them on PATH:{sources}"
        )
    packages = [package for tool in tools for package in tool.packages[manager]]
    commands = [[manager, *_INSTALL_ARGUMENTS[manager], *packages]]
    if manager == "apt-get":
        commands.insert(0, [manager, "update"])
    if os.geteuid() == 0:
        return commands
    if not shutil.which("sudo"):
        raise TargetError(
            f"Installing {names} needs root, and there is no sudo. As root, run: {' '.join(commands[-1])}"
        )
    return [["sudo", *command] for command in commands]


def install_system_tools(tools: Sequence[SystemTool]) -> None:
    environment = {**os.environ, "DEBIAN_FRONTEND": "noninteractive"}
    # Only the outcome counts: `apt-get update` also fails over one unrelated, broken source.
    for command in install_commands(tools):
        result = subprocess.run(command, env=environment, capture_output=True, text=True, check=False)
    if broken := [tool.name for tool in tools if not tool.works()]:
        said = last_words(result.stderr or result.stdout, result.returncode, lines=5)
        raise TargetError(f"`{' '.join(command)}` did not provide {', '.join(broken)}. {said}")


@dataclass(frozen=True)
class Renode:
    program: Path
    environment: dict[str, str]


def check_renode_host() -> None:
    if sys.platform == "win32":
        raise TargetError(
            "nnrig reaches Renode through a pseudo-terminal, which Windows lacks. Run it in WSL, "
            "or use the targets native, serial:URL or http://HOST:PORT."
        )


def _renode_prefix() -> Path:
    return cache_dir() / f"renode-{RENODE_VERSION}"


@cache
def _is_suitable_renode(program: str) -> bool:
    # Even for --version, Renode clears other instances' folders out of the temporary directory.
    with tempfile.TemporaryDirectory() as folder:
        environment = {**os.environ, "TMPDIR": folder, "XDG_CONFIG_HOME": folder}
        try:
            result = subprocess.run(
                [program, "--version"], env=environment, capture_output=True, text=True, timeout=60, check=False
            )
        except (OSError, subprocess.TimeoutExpired):
            return False
    # The flash models need a .NET build's C#, which the Mono builds lack.
    return bool(re.search(rf"v{re.escape(RENODE_VERSION)}\b", result.stdout)) and "Mono" not in result.stdout


def find_renode() -> Renode | None:
    """The Renode that nnrig installed, or else the same version on PATH."""
    check_renode_host()
    prefix = _renode_prefix()
    if (prefix / ".complete").exists():
        return Renode(prefix / "bin/renode", {"CONDA_PREFIX": str(prefix), "DOTNET_ROOT": str(prefix / "lib/dotnet")})
    on_path = shutil.which("renode")
    return Renode(Path(on_path), {}) if on_path and _is_suitable_renode(on_path) else None


def installed_renode() -> Renode:
    if found := find_renode():
        return found
    raise TargetError(f"Renode {RENODE_VERSION} is not installed. Run `nnrig setup`.")


def install_renode() -> None:
    install_from_conda_forge(f"renode-cli=={RENODE_VERSION}", _renode_prefix(), "renode")


def install_from_conda_forge(package: str, prefix: Path, program: str, platform: str | None = None) -> None:
    """Needs neither conda nor root. `platform` is conda's name for another than this one."""
    import rattler  # slow to import, and needed once

    async def install() -> None:
        own = rattler.Subdir(platform) if platform else rattler.Subdir.current()
        platforms, virtual = [own, rattler.Subdir("noarch")], rattler.VirtualPackage.detect()
        records = await rattler.solve(["conda-forge"], [package], platforms=platforms, virtual_packages=virtual)
        await rattler.install(records, prefix, platform=own, show_progress=False)

    prefix.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(f"{prefix}.lock"):
        if (prefix / ".complete").exists():
            return
        shutil.rmtree(prefix, ignore_errors=True)  # what an interrupted install left
        try:
            asyncio.run(install())
        except Exception as error:  # rattler's exceptions share no base class
            raise TargetError(
                f"{package} could not be installed from conda-forge: {error}\n"
                f"Check the network and try again, or put that version of `{program}` on PATH."
            ) from error
        (prefix / ".complete").touch()
