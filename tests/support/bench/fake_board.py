"""The real agent and runtime, built for the host under ASan and UBSan, on a flash as strict as silicon."""

import os
import subprocess
import tempfile
import tty
from contextlib import closing, contextmanager
from functools import cache
from typing import NamedTuple

from nnrig.boards.firmware import agent_sources
from nnrig.link import wire
from nnrig.link.agent import Agent
from nnrig.link.port import Port
from nnrig.toolchain.build import Build, build, host_compiler
from nnrig.toolchain.paths import firmware_dir, runtime_sources, source_root
from support.sanitized import SANITIZE


class Geometry(NamedTuple):
    store_size: int
    block_size: int
    unit_size: int
    has_ecc: bool

    def shrunk(self, block_size, blocks=16):
        """The same rules in small blocks, so that a small model spans several."""
        return self._replace(store_size=blocks * block_size, block_size=block_size)


GEOMETRIES = {
    "nucleo-f429zi": Geometry(1792 << 10, 128 << 10, 4, False),
    "nucleo-h743zi": Geometry(1792 << 10, 128 << 10, 32, True),
    "nrf52840-dk": Geometry(768 << 10, 4 << 10, 4, False),
}
SMALL = GEOMETRIES["nucleo-h743zi"].shrunk(4096)


@cache
def build_agent(main, compiler=None, flags=SANITIZE):
    host = source_root() / "sim/host"
    sources = [*runtime_sources(), *agent_sources(), *(host / name for name in ("fake_board.c", "fake_flash.c", main))]
    includes = [firmware_dir() / "agent"]
    return build(Build("agent", compiler or host_compiler(), sources, flags, ["-lm"], includes))


class FakeBoard:
    has_strict_flash = True

    def __init__(self, geometry=SMALL, ram_size=32768):
        board_end, self._host_end = os.openpty()
        tty.setraw(self._host_end)
        os.set_blocking(board_end, False)
        self.port = os.ttyname(self._host_end)
        self._log = tempfile.TemporaryFile("w+")  # noqa: SIM115
        self.process = subprocess.Popen(
            [build_agent("serve.c"), *(str(int(value)) for value in (board_end, *geometry, ram_size))],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._log,
            pass_fds=[board_end],
            text=True,
            env=os.environ | {"ASAN_OPTIONS": "detect_leaks=0"},
        )
        os.close(board_end)
        self.flash_operations()  # returns once it has booted

    def close(self):
        self.process.kill()
        self.process.communicate()
        os.close(self._host_end)
        with self._log:
            self._log.seek(0)
            assert not (complaint := self._log.read()), complaint

    def order(self, *words):
        """See sim/host/serve.c."""
        print(*words, file=self.process.stdin, flush=True)
        return int(self.process.stdout.readline())

    def flash_operations(self):
        return self.order("count")

    def reset(self):
        self.order("reset")

    def cut_power_at(self, operation, seed=0):
        self.order("cut", -1 if operation is None else operation, seed)


@contextmanager
def connect(board, fast=True, timeout=5):
    """Without `fast`, the baud rate stays put, which saves the search for it after every restart."""
    with closing(Port(board.port)) as port:
        if not fast:
            port.supports = lambda baud: False
        with closing(Agent(port, timeout)) as agent:
            agent.simulator = board
            yield agent


@contextmanager
def fake_agent(geometry=SMALL, fast=False, **more):
    with closing(FakeBoard(geometry, **more)) as board, connect(board, fast) as agent:
        yield agent


def boot_from(agent, image):
    """Makes the store hold these bytes, and restarts."""
    block_size, unit_size = agent.greeting.block_size, agent.greeting.unit_size
    for block in range(0, len(image), block_size):
        agent.request("STORE_ERASE", wire.pack("WireErase", block=block // block_size, force=True))
        for at in range(block, block + block_size, unit_size):
            if (unit := image[at : at + unit_size]).strip(b"\xff"):
                agent.request("STORE_WRITE", wire.number(at) + unit)
    agent.reset()
