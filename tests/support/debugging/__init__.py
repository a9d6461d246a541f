"""Boards behind GDB servers: QEMU's own, and the real OpenOCD and pyOCD on a debug port that is modelled over QEMU."""

import socket
import subprocess
from contextlib import closing, contextmanager
from pathlib import Path

from nnrig.cpus import DEFAULT_CPU
from nnrig.debugger.packets import connect
from nnrig.debugger.server import GdbServer
from nnrig.toolchain.build import ARM_COMPILER, Build, build

RAM = "ram=0x20000000:128K"
BOOTS, SET_UPS, BEATS, SPARE = 0x20300000, 0x20300004, 0x20300008, 0x2030000C
"""Words that firmware.c counts in, outside `RAM`, and one that it leaves alone."""


def firmware():
    """Somebody's own, for mps2-an386 and mps2-an500."""
    link = ["-nostdlib", "-Wl,-eon_reset,--section-start=.vectors=0,-Ttext=0x100"]
    return build(Build("users.elf", ARM_COMPILER, [Path(__file__).with_name("firmware.c")], DEFAULT_CPU.flags, link))


@contextmanager
def qemu(machine, *options):
    """Gives the port of its GDB server. With no `-kernel`, it waits at reset."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        server = f"socket,id=gdb,fd={listener.fileno()},server=on,wait=off,nodelay=on"
        command = ["qemu-system-arm", "-machine", machine, "-nodefaults", "-display", "none", *map(str, options)]
        command += ["-chardev", server, "-gdb", "chardev:gdb", *["-S"] * ("-kernel" not in options)]
        with subprocess.Popen(command, pass_fds=[listener.fileno()], stderr=subprocess.DEVNULL) as process:
            port = listener.getsockname()[1]
            listener.close()
            try:
                yield port
            finally:
                process.kill()


@contextmanager
def attached(port):
    with closing(connect("127.0.0.1", port, timeout=60)) as connection:
        yield GdbServer(connection)


def look(port, *addresses):
    """Reads words of a QEMU that runs, and lets it go on."""
    with attached(port) as server:
        words = [server.word(address) for address in addresses]
        server.resume()
    return words
