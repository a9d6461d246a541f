"""An export with its store, built for the host under ASan and UBSan, on a flash as strict as silicon."""

import os
import subprocess
import tempfile
import zlib
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import NamedTuple

from nnrig.checks.qualify.probe_models import Accumulator
from nnrig.compiler.export import Reserve, export
from nnrig.compiler.export_notes import Room
from nnrig.nnm.reader import parse
from nnrig.toolchain.build import Build, build, host_compiler
from nnrig.toolchain.headers import header
from nnrig.toolchain.paths import firmware_dir, source_root
from support.sanitized import SANITIZE

BUILT_IN = Accumulator("built in", length=8).compile()
ARENA_SIZE = 4096
_RESULTS = {value: name[9:] for name, value in header("include/nn_store.h").enum("NNStoreError").items()}


class Answer(NamedTuple):
    result: str
    """An NNStoreError without its prefix, or RESTARTED."""
    operations: int
    model: tuple[int, int]
    room: int
    explanation: str


def identity(model):
    return len(model), zlib.crc32(model)


def signed(model):
    return model + (zlib.crc32(model) ^ 0xFFFFFFFF).to_bytes(4, "little")


@cache
def _program(kernels):
    host = source_root() / "sim/host"
    with tempfile.TemporaryDirectory() as name:
        export(parse(BUILT_IN), folder := Path(name), store=True, reserve=Reserve(kernels, Room(ARENA_SIZE)))
        sources = [*sorted(folder.rglob("*.c")), host / "fake_flash.c", host / "updated.c"]
        includes = [folder / "include", firmware_dir() / "agent"]
        return build(Build("updated", host_compiler(), sources, SANITIZE, ["-lm"], includes))


class FieldDevice:
    """See sim/host/updated.c."""

    def __init__(self, process, file):
        self._process, self._file = process, file
        self.booted = self._answer()

    def order(self, word, first=0, second=0, content=None):
        if content is not None:
            self._file.write_bytes(content)
        print(word, first, second, self._file, file=self._process.stdin, flush=True)
        return self._answer()

    def update(self, content, piece=1000):
        return self.order("update", piece, content=content)

    def image(self):
        self.order("take")
        return self._file.read_bytes()

    def _answer(self):
        line = self._process.stdout.readline()
        assert line, self._process.stderr.read()
        *numbers, explanation = line.rstrip().split(" ", 5)
        result, operations, size, crc, room = map(int, numbers)
        return Answer(_RESULTS.get(result, "RESTARTED"), operations, (size, crc), room, explanation)


@contextmanager
def field_device(geometry, ram_size=0, checks_signatures=True, kernels=frozenset()):
    """With `ram_size`, its flash is not mapped."""
    command = [_program(kernels), *(str(int(value)) for value in (*geometry, ram_size, checks_signatures))]
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    environment = os.environ | {"ASAN_OPTIONS": "detect_leaks=0"}
    with (
        tempfile.TemporaryDirectory() as folder,
        subprocess.Popen(command, text=True, env=environment, **pipes) as child,
    ):
        yield FieldDevice(child, Path(folder) / "file")
        assert not (complaint := child.communicate()[1]), complaint
