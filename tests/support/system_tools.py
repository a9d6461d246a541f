"""Installs the programs that only the tests need. `make test` runs this."""

import shutil
import sys
from pathlib import Path

from nnrig.errors import NnrigError
from nnrig.toolchain.build import has_headers, host_compiler
from nnrig.toolchain.install import SystemTool, install_system_tools, links

TOOLS = (
    SystemTool(
        "QEMU for Cortex-M",
        lambda: shutil.which("qemu-system-arm") is not None,
        {"apt-get": ("qemu-system-arm",), "dnf": ("qemu-system-arm",), "pacman": ("qemu-system-arm",)},
    ),
    SystemTool(
        "a compiler and an emulator for AArch64",
        lambda: links("aarch64-linux-gnu-gcc", "-static") and shutil.which("qemu-aarch64") is not None,
        {
            "apt-get": ("gcc-aarch64-linux-gnu", "libc6-dev-arm64-cross", "qemu-user"),
            "dnf": ("gcc-aarch64-linux-gnu", "qemu-user"),
            "pacman": ("aarch64-linux-gnu-gcc", "qemu-user"),
        },
    ),
    SystemTool(
        "libpng, libjpeg and stb_image",
        lambda: has_headers("png.h", "jpeglib.h", "stb/stb_image.h"),
        {
            "apt-get": ("libpng-dev", "libjpeg-dev", "libstb-dev"),
            "dnf": ("libpng-devel", "libjpeg-turbo-devel", "stb_image-devel"),
            "pacman": ("libpng", "libjpeg-turbo", "stb"),
        },
    ),
    SystemTool(
        "OpenCL on PoCL",
        lambda: (
            has_headers("CL/cl.h")
            and links(host_compiler(), "-lOpenCL")
            and any(Path("/etc/OpenCL/vendors").glob("pocl*"))
        ),
        {
            "apt-get": ("ocl-icd-opencl-dev", "pocl-opencl-icd"),
            "dnf": ("ocl-icd-devel", "opencl-headers", "pocl"),
            "pacman": ("ocl-icd", "opencl-headers", "pocl"),
        },
    ),
    SystemTool(
        "Mbed TLS and OpenSSL",
        lambda: has_headers("mbedtls/pk.h") and shutil.which("openssl") is not None,
        {
            "apt-get": ("libmbedtls-dev", "openssl"),
            "dnf": ("mbedtls-devel", "openssl"),
            "pacman": ("mbedtls", "openssl"),
        },
    ),
    SystemTool(
        "curl",
        lambda: shutil.which("curl") is not None,
        dict.fromkeys(("apt-get", "dnf", "pacman"), ("curl",)),
    ),
    SystemTool(
        "clang, C++, CMake and pkg-config",
        lambda: all(map(shutil.which, ("clang", "c++", "cmake", "pkg-config"))),
        {
            "apt-get": ("clang", "g++", "cmake", "pkg-config"),
            "dnf": ("clang", "gcc-c++", "cmake", "pkgconf"),
            "pacman": ("clang", "gcc", "cmake", "pkgconf"),
        },
    ),
)

if __name__ == "__main__" and (missing := [tool for tool in TOOLS if not tool.works()]):
    print(f"Installing {', '.join(tool.name for tool in missing)}, for the tests.", flush=True)
    try:
        install_system_tools(missing)
    except NnrigError as error:
        sys.exit(str(error))
