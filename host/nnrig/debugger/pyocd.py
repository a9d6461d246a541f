"""Starts pyOCD's GDB server for a chip, on loopback, and takes the chip's RAM from its memory map."""

import re
import socket
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import replace

from nnrig.boards.flasher import LOCKED, NO_PERMISSION, NO_PROBE, Flasher, program_path
from nnrig.debugger.packets import Connection, GdbError, connect
from nnrig.debugger.server import GdbServer
from nnrig.debugger.settings import REGISTERS, WATCHDOGS, Settings
from nnrig.errors import InputError, NnrigError, TargetError
from nnrig.wording import last_words

_START_SECONDS, _EXIT_SECONDS = 60, 5
_LOOPBACK = "127.0.0.1"
_OPTIONS = (
    # Left to itself or to a pyocd.yaml, pyOCD erases a locked chip, and may listen on every interface.
    *("auto_unlock=false", "serve_local_only=true", "persist=false", "chip_erase=sector", "rtos.enable=false"),
    "cache.enable_memory=false",  # or what was written reads back, even where there is no RAM
)
_UNKNOWN_CHIP = re.compile(r"Target type .* not recognized", re.IGNORECASE)
_WITH_KNOWN_WATCHDOG = re.compile(r"stm32h7|stm32(?=[fgl]\d)|nrf52", re.IGNORECASE)
_SEVERAL_PROBES = re.compile(r"More than one debug probe|Enter the number of the debug probe", re.IGNORECASE)


@contextmanager
def start_pyocd(chip: str, probe: str | None) -> Iterator[Connection]:
    """pyOCD ends by itself when the connection closes, and is killed if it does not."""
    if not re.fullmatch(r"\w[\w.+-]*", chip, re.ASCII):
        raise InputError(f"'{chip}' is no chip's name. `pyocd list --targets` lists them, such as stm32f429xi.")
    if not (program := program_path(Flasher.PYOCD)):
        raise TargetError("probe: needs pyOCD, which is not installed. Run `pip install 'nnrig[pyocd]'`.")
    with socket.create_server((_LOOPBACK, 0)) as spare:
        port = spare.getsockname()[1]
    command = [
        *(program, "gdbserver", "--no-wait", "--target", chip, "--core", "0"),
        *("--port", str(port), "--telnet-port", "0", *(("--uid", probe) if probe else ())),
        *(part for option in _OPTIONS for part in ("-O", option)),
    ]
    with (
        tempfile.TemporaryFile() as log,
        # In a session of its own, it outlives a Ctrl-C for long enough to reset the board.
        subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=log, stderr=log, start_new_session=True) as process,
    ):
        try:
            if not (connection := _connect_once_ready(process, port)):
                log.seek(0)
                raise _explain(chip, log.read().decode(errors="replace"), process.poll())
            try:
                with closing(connection):
                    yield connection
            finally:
                with suppress(subprocess.TimeoutExpired):
                    process.wait(_EXIT_SECONDS)
        finally:
            process.kill()


def with_chip_defaults(settings: Settings, chip: str, server: GdbServer) -> Settings:
    """Only the largest RAM on the chip, since a map does not say which others are its aliases, or switched off."""
    family = _WITH_KNOWN_WATCHDOG.match(chip)
    watchdog = WATCHDOGS[family[0].lower()] if family else None
    rams = [each.region for each in server.memory_map if each.kind == "ram" and each.region.end <= REGISTERS[0].start]
    if not (settings.rams or rams):
        raise InputError(f"pyOCD knows of no RAM on {chip}. Name it, as in probe:{chip},ram=0x20000000:128K.")
    largest = sorted(rams, key=lambda ram: (ram.size, ram.start))[-1:]
    return replace(settings, rams=settings.rams or tuple(largest), watchdog=settings.watchdog or watchdog)


def _connect_once_ready(process: "subprocess.Popen[bytes]", port: int) -> Connection | None:
    deadline = time.monotonic() + _START_SECONDS
    while process.poll() is None and time.monotonic() < deadline:
        with suppress(GdbError):
            connection = connect(_LOOPBACK, port)
            connection.name = "pyOCD"
            return connection
        time.sleep(0.05)
    return None


def _explain(chip: str, said: str, status: int | None) -> NnrigError:
    if _UNKNOWN_CHIP.search(said):
        return InputError(
            f"pyOCD does not know the chip {chip}. `pyocd list --targets` lists those that it does, and "
            f"`pyocd pack install {chip}` fetches others."
        )
    if _SEVERAL_PROBES.search(said):
        return InputError(f"Several probes are attached. Choose one of `pyocd list`, as in probe:{chip},probe=NUMBER.")
    if NO_PERMISSION.search(said):
        return TargetError("pyOCD may not open the probe. Install its udev rules, then plug the board in again.")
    if NO_PROBE.search(said):
        return TargetError(
            "pyOCD found no debug probe. Plug a data cable into the probe's USB socket, and check `pyocd list`."
        )
    if LOCKED.search(said):
        return TargetError(
            f"The debug port of {chip} is locked, and the chip was left as it is. Unlocking erases all its flash. "
            f"To do that, run `pyocd erase --mass --target {chip}`."
        )
    return TargetError(f"pyOCD did not start a server for {chip}. {last_words(said, status)}")
