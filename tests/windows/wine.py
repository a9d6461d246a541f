"""A Windows Python from conda-forge under Wine, with nnrig's wheel in it. Both are kept in the cache folder."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

from nnrig.toolchain.install import SystemTool, install_from_conda_forge, install_system_tools
from nnrig.toolchain.paths import cache_dir

ROOT = Path(__file__).parents[2]
HOME = cache_dir() / "windows"
MINGW = "x86_64-w64-mingw32-gcc"
TOOLS = (
    SystemTool("Wine", lambda: shutil.which("wine"), {"apt-get": ("wine", "wine64")}),
    SystemTool("MinGW", lambda: shutil.which(MINGW), {"apt-get": ("gcc-mingw-w64-x86-64-win32",)}),
)
# Wine 8 lacks this library of Windows 10, which every extension written in Rust imports.
RANDOM_BYTES = """
#include <windows.h>
BOOLEAN NTAPI SystemFunction036(PVOID buffer, ULONG size);
__declspec(dllexport) BOOL WINAPI ProcessPrng(PBYTE data, SIZE_T size) { return SystemFunction036(data, (ULONG)size); }
"""


def wine(*command, cwd=None):
    """With pipes for all three streams, since a Windows Python cannot start on a file of Linux's."""
    environment = {name: value for name, value in os.environ.items() if not name.startswith(("PYTHON", "NNRIG"))}
    # Wine's own C library lacks the complex functions that numpy calls. Python comes with Microsoft's.
    environment |= {"WINEPREFIX": str(HOME / "wine"), "WINEDLLOVERRIDES": "ucrtbase=n,b", "WINEDEBUG": "-all"}
    environment |= {"LANG": "C.UTF-8", "LC_ALL": "C.UTF-8"}
    return subprocess.run(
        ["wine", *map(str, command)], cwd=cwd, env=environment, input=b"", capture_output=True, check=False
    )


def succeeds(*command):
    result = wine(*command)
    assert result.returncode == 0, result.stderr.decode(errors="replace")


def install(folder):
    """Returns nnrig.exe."""
    if missing := [tool for tool in TOOLS if not tool.works()]:
        install_system_tools(missing)
    install_from_conda_forge("python=3.11", HOME / "python", "python", "win-64")
    succeeds("winecfg", "-v", "win10")
    library = HOME / "wine/drive_c/windows/system32/bcryptprimitives.dll"
    if not library.exists():
        subprocess.run([MINGW, "-shared", "-x", "c", "-", "-o", library], input=RANDOM_BYTES, text=True, check=True)
    subprocess.run([sys.executable, "-m", "build", "--wheel", "--no-isolation", "-o", folder, ROOT], check=True)
    [wheel] = folder.glob("*.whl")
    if not (programs := HOME / "venv/Scripts").exists():
        succeeds(HOME / "python/python.exe", "-m", "venv", programs.parent)
    pip = programs / "python.exe", "-m", "pip", "install", "--no-compile"
    succeeds(*pip, "--force-reinstall", "--no-deps", wheel)
    succeeds(*pip, "--constraint", ROOT / "constraints.txt", wheel)
    return programs / "nnrig.exe"
