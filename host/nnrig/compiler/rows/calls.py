"""Lowers a stretch to one step: a list of calls on parts of its inputs, its output and one workspace."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property

import numpy as np

from nnrig.compiler.candidates import Candidate, Group
from nnrig.compiler.planner import Block, extent, plan, widest_gap
from nnrig.compiler.rows.bands import Way, row_size, rows_of
from nnrig.compiler.rows.schedule import Stage, Stretch
from nnrig.graph import Node, Tensor
from nnrig.kernels.movement.copying import copy_record, copy_step
from nnrig.kernels.record import NO_KERNEL, Kernel
from nnrig.kernels.step import Alias, Buffer, Call, Overlap, Part, Scratch, Step
from nnrig.nnm.format import WORD, round_up

_WORKSPACE = 0
"""Its index among the step's buffers."""


@dataclass(frozen=True, eq=False)
class RowCandidate(Candidate):
    parts: tuple[Kernel, ...] = ()
    """The records of its bands."""

    @property
    def kernels(self) -> tuple[Kernel, ...]:
        return self.parts

    @property
    def label(self) -> str:
        return self.kernel.form


@dataclass(frozen=True, eq=False)
class RowGroup(Group):
    last: Node | None = None

    @cached_property
    def layer(self) -> Node:
        """The last of its layers, with the inputs of all."""
        assert self.last
        inner = {node.output for node in self.nodes}
        read = (tensor for node in self.nodes for tensor in node.given_inputs if tensor not in inner)
        return replace(self.last, inputs=tuple(dict.fromkeys(read)))


def row_group(stretch: Stretch, usual: Sequence[Way], spent: Tensor | None, cycles: float) -> Group:
    """`usual` has each stage's way for a band in the middle. The output may overwrite the input `spent`."""
    lowering = _Lowering(stretch, usual, spent)
    nodes = tuple(node for stage in stretch.stages for node in stage.layer.group.nodes)
    records = [kernel for way in lowering.ways.values() for kernel in way.candidate.kernels if kernel.name != NO_KERNEL]
    step = lowering.step(lowering.least_size)
    if any(call.kernel == "copy" for call in step.calls):
        records.append(copy_record((), lambda *_: []))
    parts = tuple({record.name: record for record in records}.values())
    form = f"by rows, {stretch.stages[-1].demand.pace} at a time"
    record = Kernel(step.kernel, (), lambda *_: [step], lambda *_: cycles, 0, form=form)
    return RowGroup(nodes, (RowCandidate(record, nodes, parts=parts),), (), stretch.stages[-1].layer.group.layer)


class _Lowering:
    def __init__(self, stretch: Stretch, usual: Sequence[Way], spent: Tensor | None) -> None:
        self._stretch, self._stages = stretch, stretch.stages
        self._makers = {stage.layer.output: stage for stage in self._stages[:-1]}
        self._overlaps = (Overlap(spent, stretch.output, stretch.lead(spent)),) if spent else ()
        self._indices: dict[Buffer, int] = {}
        self._refitted = cache(Step.fitted_to)
        self.ways = {
            (round, at): stage.layer.way_like(usual[at], rows)
            for round in stretch.rounds
            for at, stage in enumerate(self._stages)
            if (rows := stage.band(round))
        }
        self._blocks = self._buffer_blocks()
        # Every buffer starts at a whole word, so which bands do not is known before the buffers are placed.
        self._offsets = dict.fromkeys(self._blocks, 0)
        rooms = [0] * len(self._stages)
        for (round, at), way in self.ways.items():
            odd = (part for part in self._operands(round, at, way).values() if part.offset % WORD)
            rooms[at] = max(rooms[at], way.room + sum(round_up(part.size) for part in odd))
        offsets = plan([*self._blocks.values(), *(Block(size, at, at) for at, size in enumerate(rooms) if size)], ())
        self._offsets = {tensor: offsets[block] for tensor, block in self._blocks.items()}
        self.least_size = extent(offsets)

    def _buffer_blocks(self) -> dict[Tensor | Stage, Block]:
        """A stage's block is where it parks rows."""
        count, blocks = len(self._stages), dict[Tensor | Stage, Block]()
        for at, stage in enumerate(self._stages[:-1]):
            life = (0, count - 1) if stage.has_own_buffer else (at, count + stage.demand.last_reader)
            blocks[stage.layer.output] = Block(stage.size, *life)
            if stage.parks and stage.kept_size:
                blocks[stage] = Block(stage.kept_size, 0, count - 1)
        if sums := self._stages[-1].layer.sums:
            blocks[sums] = Block(sums.size, 0, count - 1)
        return blocks

    def step(self, size: int) -> Step:
        """The fastest with a workspace of at most this size: each kernel gets the widest gap for its scratch."""
        gaps = [
            widest_gap(((self._offsets[t], b.size) for t, b in self._blocks.items() if b.first <= at <= b.last), size)
            for at in range(len(self._stages))
        ]
        calls = list[Call]()
        for round in self._stretch.rounds:
            for at, stage in enumerate(self._stages):
                if stage.parks and stage.kept(round):
                    target = self._rows(round, stage.layer.output, stage.kept(round))
                    calls.append(_move(self._parking(stage, target.size), target))
                if way := self.ways.get((round, at)):
                    calls += self._band(round, at, way, *gaps[at])
                    if (tensor := stage.layer.output) in self._makers:
                        rows = stage.band(round)
                        calls[-1] = replace(calls[-1], made=(rows_of(tensor, rows), self._rows(round, tensor, rows)))
                if round != self._stretch.rounds[-1]:
                    calls += self._keep(round, at)
        used = max(part.offset + part.size for call in calls for part in call.parts if part.buffer == _WORKSPACE)
        buffers = (Scratch(round_up(used)), *self._indices)
        return Step(calls[0].kernel, b"", buffers, self._overlaps, self.step, schedule=tuple(calls))

    def _band(self, round: int, at: int, way: Way, start: int, room: int) -> Iterator[Call]:
        free = start

        def taken(size: int) -> Part:
            nonlocal free
            free += round_up(size)
            return Part(_WORKSPACE, free - round_up(size), size)

        operands, lowered = self._operands(round, at, way), way.candidate.lowered
        if isinstance(lowered, Alias):
            yield _move(operands[lowered.source], operands[way.output])
            return
        places = {tensor: taken(part.size) if part.offset % WORD else part for tensor, part in operands.items()}
        yield from (_move(operands[each], places[each]) for each in way.inputs if places[each] != operands[each])
        for tensor in (each for step in lowered for each in step.buffers if isinstance(each, Tensor)):
            if tensor not in places and tensor.data is None:
                places[tensor] = taken(tensor.size)

        def place(buffer: Buffer) -> Part:
            if isinstance(buffer, Scratch):
                return Part(_WORKSPACE, free, buffer.size)
            if isinstance(buffer, Tensor) and buffer in places:
                return replace(places[buffer], size=round_up(buffer.size))
            data = buffer if isinstance(buffer, bytes) else buffer.values.tobytes().ljust(round_up(buffer.size), b"\0")
            return Part(self._index(data), 0, len(data))

        for step in (self._refitted(each, start + room - free) for each in lowered):
            wholes = list(map(place, step.buffers))
            for call in step.calls:
                parts = (Part(wholes[x.buffer].buffer, wholes[x.buffer].offset + x.offset, x.size) for x in call.parts)
                yield replace(call, parts=tuple(parts))
        if places[way.output] != operands[way.output]:
            yield _move(places[way.output], operands[way.output])

    def _operands(self, round: int, at: int, way: Way) -> dict[Tensor, Part]:
        """Where the band's tensors lie."""
        layer, rows = self._stages[at].layer, self._stages[at].band(round)
        places = {tensor: Part(self._index(tensor), 0, tensor.size) for tensor in layer.whole}
        for read, tensor in zip(layer.reads, way.inputs, strict=True):
            places[tensor] = self._rows(round, read.tensor, read.rows(rows))
        if not layer.sums:
            return places | {way.output: self._rows(round, layer.output, rows)}
        places[layer.sums] = Part(_WORKSPACE, self._offsets[layer.sums], layer.sums.size)
        return places | {way.output: Part(self._index(layer.output), 0, layer.output.size)}

    def _rows(self, round: int, tensor: Tensor, rows: range) -> Part:
        size = row_size(tensor)
        if not (maker := self._makers.get(tensor)):
            return Part(self._index(tensor), rows.start * size, len(rows) * size)
        offset = self._offsets[tensor] + (rows.start - maker.first_held(round)) * size
        return Part(_WORKSPACE, offset, len(rows) * size)

    def _keep(self, round: int, at: int) -> Iterator[Call]:
        """Saves for the next round the rows of the tensors that this stage is the last to read."""
        for stage in self._stages[:at]:
            tensor, kept = stage.layer.output, stage.kept(round + 1)
            if kept and len(self._stages) + stage.demand.last_reader == at:
                source = self._rows(round, tensor, kept)
                target = self._parking(stage, source.size) if stage.parks else self._rows(round + 1, tensor, kept)
                if source != target:
                    yield _move(source, target)

    def _parking(self, stage: Stage, size: int) -> Part:
        return Part(_WORKSPACE, self._offsets[stage], size)

    def _index(self, buffer: Buffer) -> int:
        return self._indices.setdefault(buffer, 1 + len(self._indices))


def _move(source: Part, target: Part) -> Call:
    """Between any two offsets. The target may overlap the source if it lies below it."""
    skips = source.offset % WORD, target.offset % WORD
    step = _byte_copy(*skips, source.size)
    pairs = zip((source, target), skips, strict=True)
    parts = (Part(part.buffer, part.offset - skip, round_up(skip + part.size)) for part, skip in pairs)
    return Call(step.kernel, step.params, tuple(parts))


@cache
def _byte_copy(read_from: int, write_from: int, size: int) -> Step:
    source, target = (Tensor("", (skip + size,), np.dtype(np.uint8)) for skip in (read_from, write_from))
    return copy_step(source, target, lambda values: values[read_from:], lambda values: values[write_from:])
