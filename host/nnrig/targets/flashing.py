"""Puts the firmware on a board, real or simulated, and has it say that it runs."""

import time
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass, replace

from nnrig.boards.board import Board
from nnrig.boards.firmware import Firmware
from nnrig.boards.flasher import Flasher, choose_flasher, program
from nnrig.boards.mlperf.image import baud_of
from nnrig.boards.probes import choose_probe, port_of
from nnrig.errors import TargetError
from nnrig.link import mlperf
from nnrig.link.greeting import Greeting
from nnrig.link.port import Port, PortLostError
from nnrig.sim.standing import StandingBoard, start_standing
from nnrig.targets.remote import open_serial
from nnrig.targets.store_migration import migrate_store
from nnrig.targets.stored_models import check_store_is_spared

_RETURN_SECONDS = 10
_SIMULATED_BOOT_SECONDS = 30


@dataclass(frozen=True)
class Flashed:
    port: str
    greeting: Greeting | mlperf.MlperfGreeting
    migrated: Sequence[str] = ()
    """The names of the stored models that called a retired kernel."""


def program_board(
    board: Board,
    firmware: Firmware,
    flasher: Flasher | None,
    probe: str | None,
    port: str | None,
    unlock: bool,
    erase: bool,
) -> str | None:
    """Returns the serial number of the probe that it chose."""
    probe = choose_probe(board, probe, port)
    if not erase:
        check_store_is_spared(firmware, port or port_of(board, probe))
    program(board, firmware, choose_flasher(board, flasher), probe, unlock=unlock)
    return probe


def flash_board(
    board: Board,
    firmware: Firmware,
    flasher: Flasher | None = None,
    probe: str | None = None,
    port: str | None = None,
    unlock: bool = False,
    erase: bool = False,
) -> Flashed:
    """`probe` is a serial number. `port` is needed only if the board's is not its probe's own."""
    probe = program_board(board, firmware, flasher, probe, port, unlock, erase)

    # Some probes leave the USB bus while they program, and may return under another name.
    deadline = time.monotonic() + _RETURN_SECONDS
    while True:
        try:
            flashed = _greet(port or _probes_port(board, probe), firmware)
            break
        except PortLostError:
            if time.monotonic() > deadline:
                raise
            time.sleep(0.2)
    return _with_store_migrated(flashed, probe or flashed.port)


def flash_simulated(board: Board, firmware: Firmware, erase: bool = False) -> Flashed:
    """The board stays up afterwards."""
    before = StandingBoard(board.name)
    if not erase and before.flash_file.exists():
        check_store_is_spared(firmware, str(before.port) if before.keeper() else None)
    standing = start_standing(board, firmware)
    try:
        flashed = _greet(str(standing.port), firmware, _SIMULATED_BOOT_SECONDS)
    except BaseException:
        standing.stop()
        raise
    return _with_store_migrated(flashed, "simulated")


def _with_store_migrated(flashed: Flashed, identity: str) -> Flashed:
    if isinstance(flashed.greeting, mlperf.MlperfGreeting):
        return flashed
    with open_serial(flashed.port) as agent:
        return replace(flashed, migrated=migrate_store(agent, identity))


def _probes_port(board: Board, probe: str | None) -> str:
    if port := port_of(board, probe):
        return port
    raise PortLostError(f"{board.name} is programmed, but its serial port was not found. Name it with --port.")


def _greeting(url: str, firmware: Firmware, timeout: float) -> Greeting | mlperf.MlperfGreeting:
    if baud := baud_of(firmware):
        with closing(Port(url)) as port:
            port.set_baud(baud)
            return mlperf.greet(port, timeout)
    with open_serial(url, timeout) as agent:
        return agent.greeting


def _greet(port: str, firmware: Firmware, timeout: float = 5) -> Flashed:
    greeting = _greeting(port, firmware, timeout)
    if greeting.build_id != firmware.build_id:
        raise TargetError(
            f"The flasher reported success, but {port} answers as {greeting.board} with build "
            f"{greeting.build_id[:8]}, not {firmware.build_id[:8]}. Check that the probe and the port "
            "belong to the same board, and that its flash is not write-protected."
        )
    return Flashed(port, greeting)
