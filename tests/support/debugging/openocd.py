"""The real OpenOCD, which drives the modelled debug port's JTAG pins over its `remote_bitbang` adapter."""

import re
import socket
import subprocess
import tempfile
import threading
from contextlib import contextmanager, suppress
from pathlib import Path

from support.debugging import attached
from support.debugging.debug_port import IDCODE, Bus, DebugPort
from support.serving import until

NEXT_STATE = {
    "reset": ("idle", "reset"),
    "idle": ("idle", "select dr"),
    "select dr": ("capture dr", "select ir"),
    "select ir": ("capture ir", "reset"),
}
for _r in ("dr", "ir"):
    NEXT_STATE |= {
        f"capture {_r}": (f"shift {_r}", f"exit1 {_r}"),
        f"shift {_r}": (f"shift {_r}", f"exit1 {_r}"),
        f"exit1 {_r}": (f"pause {_r}", f"update {_r}"),
        f"pause {_r}": (f"pause {_r}", f"exit2 {_r}"),
        f"exit2 {_r}": (f"shift {_r}", f"update {_r}"),
        f"update {_r}": ("idle", "select dr"),
    }
DPACC, APACC, IDCODE_INSTRUCTION, ACK_OK = 0xA, 0xB, 0xE, 2
CONFIG = """
adapter driver remote_bitbang
remote_bitbang host 127.0.0.1
remote_bitbang port {port}
bindto 127.0.0.1
gdb_port 0
tcl_port disabled
telnet_port disabled
jtag newtap chip cpu -irlen 4 -expected-id {idcode:#x}
dap create chip.dap -chain-position chip.cpu
target create chip.cpu cortex_m -dap chip.dap
cortex_m reset_config sysresetreq
flash bank chip.flash nrf5 0 0 1 1 chip.cpu
poll_period 10
init
chip.dap memaccess 0
"""


def serve_jtag(listener, port):
    state, instruction, shifted, length, result, clock = "reset", IDCODE_INSTRUCTION, 0, 1, 0, 0
    with suppress(OSError), listener.accept()[0] as stream:
        stream.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        while letters := stream.recv(1 << 16):
            answer = bytearray()
            for letter in letters:
                if letter == 82:  # R
                    answer.append(48 + (shifted & 1))
                if letter >> 3 != 6:  # not a digit, whose bits are TCK, TMS and TDI
                    continue
                rises, clock = letter & 4 > clock, letter & 4
                if not rises:
                    continue
                if state in ("shift dr", "shift ir"):
                    shifted = shifted >> 1 | (letter & 1) << length - 1
                    if not letter & 2:
                        continue
                state = NEXT_STATE[state][letter >> 1 & 1]
                if state == "reset":
                    instruction = IDCODE_INSTRUCTION
                elif state == "capture ir":
                    shifted, length = 1, 4
                elif state == "update ir":
                    instruction = shifted
                elif state == "capture dr":
                    other = (IDCODE, 32) if instruction == IDCODE_INSTRUCTION else (0, 1)
                    shifted, length = (result << 3 | ACK_OK, 35) if instruction in (DPACC, APACC) else other
                elif state == "update dr" and instruction in (DPACC, APACC):
                    read, write = (
                        (port.read_dp, port.write_dp) if instruction == DPACC else (port.read_ap, port.write_ap)
                    )
                    address = (shifted & 6) << 1
                    result = read(address) if shifted & 1 else write(address, shifted >> 3) or 0
            stream.sendall(answer)


@contextmanager
def openocd(qemu_port):
    """Gives the port of its GDB server, and the chip's bus."""
    with (
        attached(qemu_port) as qemu,
        socket.create_server(("127.0.0.1", 0)) as listener,
        tempfile.TemporaryDirectory() as folder,
    ):
        bus, log = Bus(qemu), Path(folder) / "log"
        chip = threading.Thread(target=serve_jtag, args=(listener, DebugPort(bus)), daemon=True)
        chip.start()
        log.touch()
        config = CONFIG.format(port=listener.getsockname()[1], idcode=IDCODE)
        with subprocess.Popen(["openocd", "-l", log, "-c", config], stderr=subprocess.DEVNULL) as process:
            try:
                listening = re.compile(r"Listening on port (\d+) for gdb")
                until(lambda: listening.search(log.read_text()) or process.poll() is not None)
                assert process.poll() is None, log.read_text()
                yield int(listening.search(log.read_text())[1]), bus
            finally:
                process.kill()
                chip.join(10)
                print(log.read_text())
