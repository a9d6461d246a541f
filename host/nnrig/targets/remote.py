"""Devices at the far end of a serial port: a board, or the same firmware in Renode."""

import re
from collections import Counter
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from nnrig.boards.board import find_board
from nnrig.boards.firmware import build_firmware, read_firmware
from nnrig.errors import TargetError
from nnrig.link.agent import TIMEOUT_SECONDS, Agent
from nnrig.link.port import Port
from nnrig.sim.renode import RenodeBoard, start_renode
from nnrig.toolchain.install import check_renode_host

_BOOT_SECONDS = 30
_DEBUGGING_SECONDS = 24 * 3600


class SimulatedAgent(Agent):
    """An agent whose simulator is at hand, to read its log or cut its power."""

    simulator: RenodeBoard

    def log(self) -> str:
        """Each of Renode's messages once, without its time: some come with every request."""
        counts = Counter(re.sub(r"^[\d:.]+ ", "", line) for line in self.simulator.log().splitlines())
        return "\n".join([super().log(), *(line + f" ({n:,} times)" * (n > 1) for line, n in counts.items())])

    def is_running(self) -> bool:
        return self.simulator.monitor.is_running

    def complaints(self) -> list[str]:
        return self.simulator.complaints()


@contextmanager
def open_serial(url: str, timeout: float = TIMEOUT_SECONDS, elf: Path | None = None) -> Iterator[Agent]:
    """`url` is a device such as /dev/ttyACM0, socket://HOST:PORT or rfc2217://HOST:PORT."""
    with closing(Port(url)) as port, closing(Agent(port, timeout, elf=elf)) as agent:
        yield agent


@contextmanager
def open_renode(board: str, elf: Path | None = None, gdb_port: int | None = None) -> Iterator[SimulatedAgent]:
    """Starts a board, by name or folder, with blank flash, and stops it on the way out.

    `elf` is other firmware that links the agent. With `gdb_port`, this waits until GDB lets the board run.
    Leaving raises if the firmware did what only a simulator forgives.
    """
    check_renode_host()
    found = find_board(board)
    firmware = read_firmware(elf) if elf else build_firmware(found)
    timeout, boot = (TIMEOUT_SECONDS, _BOOT_SECONDS) if gdb_port is None else (_DEBUGGING_SECONDS, _DEBUGGING_SECONDS)
    with start_renode(found, firmware, gdb_port=gdb_port) as simulator, closing(Port(simulator.port)) as port:
        try:
            agent = SimulatedAgent(port, timeout, boot, elf)
        except TargetError as error:
            log = "\n".join(simulator.log().splitlines()[-5:])
            raise TargetError(
                f"{firmware.elf.name} did not answer in Renode. Check that it is built for {found.name} and calls "
                f"agent_start() and agent_poll(). "
                + (f"Renode's log ends:\n{log}" if log else "Renode's log is empty.")
            ) from error
        agent.simulator = simulator
        yield agent
        if complaints := simulator.complaints():
            lines = "\n".join(complaints[:5])
            raise TargetError(f"The firmware did what would fail on a real {found.name}:\n{lines}")
