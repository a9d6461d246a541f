"""A model's kernel calls for the watcher in Renode: how to know each, its time, and what to read around it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from nnrig.boards.program import Program
from nnrig.checks.profile.estimate import Estimate
from nnrig.compiler import Compiled
from nnrig.emulator.device import RUN_OFFSET
from nnrig.errors import InputError
from nnrig.graph import Array
from nnrig.kernels.custom import USER_KERNEL
from nnrig.nnm.format import layout, read_structs
from nnrig.nnm.reader import kernel_name


@dataclass
class _Step:
    layer: int
    entry: Any
    ends_layer: bool
    before: list[int] = field(default_factory=list)
    """The layers whose tensors are read."""
    after: list[int] = field(default_factory=list)


@dataclass(frozen=True)
class Seen:
    """Of one run."""

    first: dict[int, Array]
    """By layer: inputs and states as it began, and the others as they were computed."""
    last: dict[int, Array]
    """Outputs and states as it ended."""


class StepTable:
    """Of one shape profile. With `is_checked` false, nothing is read."""

    def __init__(self, compiled: Compiled, is_checked: bool, estimate: Estimate | None) -> None:
        self.compiled, self.estimate, file = compiled, estimate, compiled.file
        self._start = file.profile * layout().size("NnmHeader")
        self._blob = memoryview(file.blob)[self._start :]
        self._head = layout().unpack("NnmHeader", self._blob)
        self.steps: list[_Step] = []
        self.unseen: list[int] = []
        """Layers from a custom operator on that no kernel follows."""
        waiting, read = list[int](), compiled.locations if is_checked else {}
        for index, layer in enumerate(read_structs(self._blob, "NnmLayer", self._head.layers)):
            entries = read_structs(self._blob, "NnmStep", layer.steps)
            if entries and kernel_name(entries[0].kernel) != USER_KERNEL:
                self.steps += [_Step(index, entry, entry is entries[-1]) for entry in entries]
                self.steps[-len(entries)].before, waiting, self.unseen = waiting, [], []
            elif entries or self.unseen:
                self.unseen.append(index)
            if index in read:
                (waiting if self.unseen or not self.steps else self.steps[-1].after).append(index)
        outputs = {layer.tensor.name for layer in file.outputs}
        lasting = (at for at in read if file.layers[at].operator == "STATE" or file.layers[at].tensor.name in outputs)
        self._lasting = [at for at in lasting if at not in self.unseen]
        layers = [*(at for step in self.steps for at in step.before + step.after), *self._lasting]
        self.size = sum(read[at].tensor.size for at in layers)
        """Of all that is read in a whole run."""

    def lines(self, program: Program) -> Iterator[str]:
        file = self.compiled.file
        checksum = layout().unpack("NnmHeader", file.blob).checksum
        yield f"table|{checksum} {len(file.blob)} {file.arena_size} {file.fast_size}"
        for entry in read_structs(self._blob, "NnmStep", self._head.setup):
            yield f"setup|{self._call(program, entry, '0 0 0')}||"
        for step in self.steps:
            cost = self.estimate and self.estimate.by_index.get(step.layer)
            time = f"{step.ends_layer:d} {cost.cycles if cost else 0} {cost.instructions if cost else 0}"
            after = step.after + (self._lasting if step is self.steps[-1] else [])
            yield f"step|{self._call(program, step.entry, time)}|{self._spans(step.before)}|{self._spans(after)}"

    def unpack(self, content: bytes) -> Seen:
        offset = 0

        def take(layers: Sequence[int]) -> dict[int, Array]:
            nonlocal offset
            arrays = {}
            for index in layers:
                tensor = self.compiled.locations[index].tensor
                arrays[index] = np.frombuffer(content, tensor.dtype, tensor.volume, offset).reshape(tensor.shape)
                offset += tensor.size
            return arrays

        return Seen(take([at for step in self.steps for at in step.before + step.after]), take(self._lasting))

    def _spans(self, layers: Sequence[int]) -> str:
        locations = (self.compiled.locations[index] for index in layers)
        return " ".join(f"{each.offset} {each.tensor.size}" for each in locations)

    def _call(self, program: Program, entry: Any, time: str) -> str:
        buffers = [
            f"1 {each.offset}" if each.space == layout().constant("NNM_IN_ARENA") else f"0 {self._start + each.offset}"
            for each in read_structs(self._blob, "NnmBuffer", entry.buffers)
        ]
        return f"{_function(program, entry.kernel)} {self._start + entry.params.offset} {time}|{' '.join(buffers)}"


def _function(program: Program, kernel: int) -> int:
    """Or 0 if the firmware lacks it, and so cannot load the model."""
    tables = [each for each in program.named("nn_kernel_table") if 4 * kernel < each.size]
    if not program.named("nn_kernel_table") and program.named("nn_model_validate"):
        raise InputError(f"{program.path} has lost its symbol nn_kernel_table. Give the ELF file before any `strip`.")
    record = program.word(tables[0].address + 4 * kernel) if tables else 0
    return program.word(record + RUN_OFFSET) & ~1 if record else 0
