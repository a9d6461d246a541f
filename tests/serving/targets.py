"""Targets for a server whose device must wait or go wrong when a test says so."""

from contextlib import contextmanager
from pathlib import Path

from nnrig.harness.faults import FaultInjector
from nnrig.nnm.reader import parse
from nnrig.targets import open_target
from nnrig.targets.compiled import DeviceTarget
from nnrig.targets.native import NativeDevice
from serving import RENODE, until


@contextmanager
def open_gated(gate):
    """`gated:FILE`: whole runs wait while the file exists, and each adds a line to FILE.runs."""

    class Gated(NativeDevice):
        def run(self):
            until(lambda: not Path(gate).exists())
            with Path(f"{gate}.runs").open("a") as runs:
                print(file=runs)
            return super().run()

    yield DeviceTarget(f"gated:{gate}", Gated())


@contextmanager
def open_spoiling(name):
    """`spoiling:LAYER`: that layer's step flips a bit of its output, and writes below the arena."""

    class Spoiling(NativeDevice):
        def load(self, model):
            super().load(model)
            self.layers = parse(model).layers

        def step(self, index):
            time, layer = super().step(index), self.layers[index]
            if layer.tensor.name == name:
                self.write(layer.offset, bytes([self.read(layer.offset, 1)[0] ^ 1]))
                self._start[-1] = b"\0"
                self._check_guards(index)
            return time

    yield DeviceTarget(f"spoiling:{name}", Spoiling())


@contextmanager
def open_crashing(order):
    """`crashing:FILE`: a board in Renode. If the file says `KIND,LAYER` when inputs are written, it crashes there."""
    with open_target(RENODE) as target:
        agent, write = target.device, target.device.write

        def write_and_obey(offset, data):
            write(offset, data)
            if (path := Path(order)).exists():
                kind, layer = path.read_text().split(",")
                path.unlink()
                FaultInjector(agent).crash(kind, int(layer))

        agent.write = write_and_obey
        yield target
