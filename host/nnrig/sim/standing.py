"""A simulated board that stays up between commands, with its flash in a file and its port at a fixed path."""

import os
import signal
import subprocess
import sys
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from nnrig.boards.board import Board, find_board
from nnrig.boards.firmware import Firmware, read_firmware
from nnrig.errors import NnrigError, TargetError
from nnrig.interrupts import unwind_on_signals
from nnrig.sim.renode import start_renode
from nnrig.toolchain.install import check_renode_host
from nnrig.toolchain.paths import cache_dir

_READY = "ready"
_STOP_SECONDS = 20


@dataclass(frozen=True)
class StandingBoard:
    name: str

    @property
    def folder(self) -> Path:
        return cache_dir() / "simulated" / self.name

    @property
    def port(self) -> Path:
        return self.folder / "port"

    @property
    def flash_file(self) -> Path:
        return self.folder / "flash.bin"

    def keeper(self) -> int | None:
        """The id of the process that keeps the board up. Its lock proves that the id is still its own."""
        import fcntl  # not on Windows, where `nnrig boards` finds no simulated board to ask

        with suppress(FileNotFoundError), (self.folder / "keeper").open() as file:
            try:
                fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
            except BlockingIOError:
                return int(file.read() or 0) or None
        return None

    def stop(self) -> bool:
        """Switches the board off; its flash stays. False if it was not running."""
        if (pid := self.keeper()) is None:
            return False
        with suppress(ProcessLookupError):
            os.kill(pid, signal.SIGTERM)
        deadline = time.monotonic() + _STOP_SECONDS
        while self.keeper():
            if time.monotonic() > deadline:
                raise TargetError(f"The simulated {self.name} did not stop. End process {pid}.")
            time.sleep(0.05)
        return True


def standing_boards() -> list[StandingBoard]:
    boards = (StandingBoard(folder.name) for folder in sorted((cache_dir() / "simulated").glob("*/")))
    return [board for board in boards if board.keeper()]


def start_standing(board: Board, firmware: Firmware) -> StandingBoard:
    """Programs the firmware over whatever the flash file holds, and returns while the board runs on."""
    check_renode_host()
    standing = StandingBoard(board.name)
    standing.stop()
    standing.folder.mkdir(parents=True, exist_ok=True)
    # The shell leaves at once, so that the keeper is no child of ours and nobody has to reap it.
    command = ["sh", "-c", '"$@" &', "sh", sys.executable, "-P", "-m", __name__, str(board.folder), str(firmware.elf)]
    with (standing.folder / "keeper.log").open("w") as log:
        said = subprocess.run(
            command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=log, start_new_session=True, check=False
        ).stdout.decode(errors="replace")
    if said != _READY:
        raise TargetError(said or f"The simulated {board.name} did not start; see {standing.folder / 'keeper.log'}.")
    return standing


def _keep(board: Board, firmware: Firmware) -> None:
    import fcntl

    standing = StandingBoard(board.name)
    unwind_on_signals()
    with (standing.folder / "keeper").open("a") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        file.truncate(0)
        print(os.getpid(), file=file, flush=True)
        with start_renode(board, firmware, flash_file=standing.flash_file) as simulator:
            standing.port.unlink(missing_ok=True)
            standing.port.symlink_to(simulator.port)
            print(_READY, end="", flush=True)
            os.dup2(sys.stderr.fileno(), sys.stdout.fileno())  # closes the pipe that start_standing reads
            try:
                while simulator.monitor.is_running and standing.port.exists():
                    time.sleep(0.5)
            finally:
                standing.port.unlink(missing_ok=True)


if __name__ == "__main__":
    try:
        _keep(find_board(sys.argv[1]), read_firmware(Path(sys.argv[2])))
    except NnrigError as error:
        print(error, end="")
