"""Cuts a layer into bands of rows. A band is an ordinary, smaller layer, which any kernel may take."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

from nnrig.compiler.candidates import Candidate, Group, group_of
from nnrig.cpus import Cpu
from nnrig.graph import Node, Tensor
from nnrig.kernels import running_sums
from nnrig.nnm.format import round_up
from nnrig.ops.locality import CONVOLUTIONS, part_of, reach, restricted
from nnrig.ops.window import Axis

_CALL_CYCLES = 200
"""For the runtime to make a call, and the kernel to read its parameters."""

Offer = Callable[[Sequence[Candidate]], Sequence[Candidate]]
"""Narrows a band's candidates to those that it may get."""


def row_axis(tensor: Tensor) -> int:
    """The outermost that is longer than 1, so that each row is one stretch of bytes."""
    return next((axis for axis, size in enumerate(tensor.shape) if size > 1), 0)


def row_count(tensor: Tensor) -> int:
    return tensor.shape[row_axis(tensor)] if tensor.shape else 1


def row_size(tensor: Tensor) -> int:
    return tensor.dtype.itemsize * math.prod(tensor.shape[row_axis(tensor) + 1 :])


def rows_of(tensor: Tensor, rows: range) -> Tensor:
    return part_of(tensor, row_axis(tensor), rows)


@dataclass(frozen=True)
class Read:
    """An input of which a band needs only some rows."""

    tensor: Tensor
    along: Axis

    def start(self, row: int) -> int:
        """Of what this row of the output reads, padding included."""
        return row * self.along.stride - self.along.padding

    def end(self, row: int) -> int:
        return self.start(row) + self.along.reach

    def rows(self, outputs: range) -> range:
        return range(max(self.start(outputs[0]), 0), min(self.end(outputs[-1]), self.along.input))


@dataclass(frozen=True, eq=False)
class Way:
    """One candidate for a band."""

    candidate: Candidate
    inputs: tuple[Tensor, ...]
    """The band's tensor for each of the layer's reads."""
    output: Tensor
    shared: frozenset[Tensor]
    """What all bands use whole."""

    @cached_property
    def room(self) -> int:
        """For its scratch, and for what its steps pass to each other."""
        steps = self.candidate.steps
        tensors = {each for step in steps for each in step.buffers if isinstance(each, Tensor) and each.data is None}
        passed = tensors - {*self.inputs, self.output, *self.shared}
        return sum(round_up(each.size) for each in passed) + round_up(max([0, *(x.scratch_size for x in steps)]))

    @cached_property
    def cycles(self) -> float:
        return self.candidate.cycles + _CALL_CYCLES * max(sum(len(step.calls) for step in self.candidate.steps), 1)


@dataclass(frozen=True, eq=False)
class RowLayer:
    group: Group
    reads: tuple[Read, ...]
    whole: tuple[Tensor, ...]
    """The other inputs that are no constants: every band reads all of them."""
    cpu: Cpu
    offer: Offer
    sums: Tensor | None = None
    """Of a layer that adds up its input. Its bands are the input's, and the last writes the whole output."""
    _usual: dict[int, list[Way]] = field(default_factory=dict)
    _ways: dict[object, list[Way]] = field(default_factory=dict)

    @property
    def output(self) -> Tensor:
        return self.group.layer.output

    @property
    def rows(self) -> int:
        return self.reads[0].along.output

    def usual_ways(self, height: int) -> list[Way]:
        """Those on offer for a band of this height in the middle."""
        if height not in self._usual:
            start = max(self.rows - height, 0) // 2
            ways = {way.candidate: way for way in self._all_ways(range(start, min(start + height, self.rows)))}
            self._usual[height] = [ways[each] for each in self.offer(list(ways))]
        return self._usual[height]

    def way_like(self, usual: Way, rows: range) -> Way:
        """For any band. If it can, it shares the usual one's kernels and packed weights."""
        ways = self._all_ways(rows)
        alike = [way for way in ways if way.candidate.kernels == usual.candidate.kernels] or ways
        return min(
            alike, key=lambda x: (x.candidate.blocks != usual.candidate.blocks, max(x.room, usual.room), x.cycles)
        )

    def _all_ways(self, rows: range) -> list[Way]:
        """Bands of one size that meet the same padding share them."""
        ends = (rows.start == 0, rows.stop == self.rows) if self.sums else ()
        key = (len(rows), ends, *((len(read.rows(rows)), min(read.start(rows[0]), 0)) for read in self.reads))
        if key not in self._ways:
            candidates, inputs, output = self._summing(self.sums, rows) if self.sums else self._cut(rows)
            shared = frozenset({*self.whole, *([self.sums] if self.sums else [])})
            self._ways[key] = [Way(each, inputs, output, shared) for each in candidates]
        return self._ways[key]

    def _summing(self, sums: Tensor, rows: range) -> tuple[Sequence[Candidate], tuple[Tensor, ...], Tensor]:
        [node], band = self.group.nodes, rows_of(self.reads[0].tensor, rows)
        record = running_sums.band_record(band, sums, starts=rows.start == 0, ends=rows.stop == self.rows)
        return [Candidate(record, (node,))], (band,), node.output

    def _cut(self, rows: range) -> tuple[Sequence[Candidate], tuple[Tensor, ...], Tensor]:
        nodes, parts = list[Node](), dict[tuple[Tensor, range], Tensor]()
        for node in self.group.nodes:
            cut = restricted(node, row_axis(node.output), rows)
            assert cut
            band, taken = cut
            if node.operator in CONVOLUTIONS:  # A single row needs no stride, but a packing may depend on it.
                band = replace(band, options=replace(band.options, stride=node.options.stride))
            inputs = [
                parts.setdefault((node.input(at), each), band.input(at)) if each else band.inputs[at]
                for at, each in enumerate(taken[: len(band.inputs)])
            ]
            nodes.append(replace(band, inputs=(*inputs, *band.inputs[len(inputs) :])))
            parts[node.output, rows] = band.output
        reads = tuple(parts[read.tensor, read.rows(rows)] for read in self.reads)
        return group_of(nodes, self.cpu).candidates, reads, nodes[-1].output


def row_layer(group: Group, cpu: Cpu, offer: Offer) -> RowLayer | None:
    """None if it cannot be cut."""
    if len(group.nodes) == 1 and (rows := running_sums.summed_rows(node := group.nodes[0])):
        if row_axis(node.input()) == 1 and node.input().data is None:
            read = Read(node.input(), Axis(row_count(node.input()), rows, 1, 1, 1, 0))
            return RowLayer(group, (read,), (), cpu, offer, running_sums.sums_of(node))
        return None
    inner, reads, whole = {node.output for node in group.nodes}, dict[Read, None](), list[Tensor]()
    rows = row_count(group.layer.output)
    for node in group.nodes:
        if rows == 1 or row_count(node.output) != rows or not (reaches := reach(node, row_axis(node.output))):
            return None
        for tensor, each in zip(node.inputs, reaches, strict=True):
            if not tensor or (not each and tensor.data is not None):
                continue
            if each and (tensor.data is not None or each.axis != row_axis(tensor)):
                return None
            if tensor in inner:
                if not each or each.along != Axis(rows, rows, 1, 1, 1, 0):
                    return None
            elif each:
                reads[Read(tensor, each.along)] = None
            else:
                whole.append(tensor)
    if not reads or not all(read.rows(range(row, row + 1)) for read in reads for row in (0, rows - 1)):
        return None
    return RowLayer(group, tuple(reads), tuple(whole), cpu, offer)
