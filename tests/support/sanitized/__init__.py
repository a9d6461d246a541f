"""The portable runtime under AddressSanitizer and UndefinedBehaviorSanitizer, as a Device."""

import struct
import subprocess
from pathlib import Path

from nnrig.device import DeviceInfo, no_progress
from nnrig.toolchain.build import Build, build, host_compiler
from nnrig.toolchain.paths import firmware_dir, runtime_sources

LOAD, WRITE, READ, STEP, RUN, RESET_STATE, SELECT = range(7)
DRIVER = Path(__file__).with_name("driver.c")
SANITIZE = ("-O1", "-fsanitize=address,undefined", "-fno-sanitize-recover=all")
"""Programs with just these flags share the runtime's objects."""


def sanitized_program(name, *sources, flags=()):
    sources = [*sources, *runtime_sources()]
    return build(Build(name, host_compiler(), sources, (*SANITIZE, *flags), ("-lm",), [firmware_dir() / "runtime"]))


class PipedDevice:
    """Talks to driver.c, which `command` runs. After a crash, the next request starts it again."""

    def __init__(self, info, command):
        self.info = info
        self._command = command
        self._process = None

    def _explain(self, report):
        return report

    def close(self):
        if self._process:
            self._process.communicate()  # The driver ends with its input.
        self._process = None

    def _ask(self, command, offset=0, size=0, data=b""):
        pipe = subprocess.PIPE
        self._process = self._process or subprocess.Popen(self._command, stdin=pipe, stdout=pipe, stderr=pipe)
        self._process.stdin.write(struct.pack("<3I", command, offset, size) + data)
        self._process.stdin.flush()
        expected = 4 + (size if command == READ else 0)
        reply = self._process.stdout.read(expected)
        if len(reply) < expected:
            report = self._process.stderr.read().decode()
            self.close()
            raise AssertionError(f"The runtime stopped on {self.info.name}:\n{self._explain(report)}")
        return int.from_bytes(reply[:4], "little"), reply[4:]

    def try_load(self, model):
        """Returns the NNError."""
        return self._ask(LOAD, 0, len(model), model)[0]

    def load(self, model, progress=no_progress):
        assert self.try_load(model) == 0

    def try_select(self, index):
        """Returns the NNError."""
        return self._ask(SELECT, index)[0]

    def select_profile(self, index):
        assert self.try_select(index) == 0

    def reset_state(self):
        assert self._ask(RESET_STATE)[0] == 0

    def write(self, offset, data):
        self._ask(WRITE, offset, len(data), data)

    def read(self, offset, size):
        return self._ask(READ, offset, size)[1]

    def step(self, layer):
        assert self._ask(STEP, layer)[0] == 0
        return 0

    def run(self):
        assert self._ask(RUN)[0] == 0
        return 0


class SanitizedDevice(PipedDevice):
    """By default it runs what a Cortex-M4 would, on the kernels' portable twins."""

    def __init__(self, cpu="cortex-m4", flags=()):
        program = sanitized_program("driver", DRIVER, flags=flags)
        super().__init__(DeviceInfo("sanitized", cpu, "nanoseconds"), [program])
