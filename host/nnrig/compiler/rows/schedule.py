"""Which rows each layer of a stretch makes when, and how much memory that takes.

The stretch runs in rounds. In each, every layer makes its next band: just the rows that the layers after it need for
theirs. The last layer starts in round 0, and the others earlier if they must be ahead. No row is made twice.

Rows that a later round reads again are kept. Either each such tensor has a buffer of its own, to whose start they move;
or they are parked in a smaller one, so that the tensors can take turns in the same memory. That pays in long stretches.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property

from nnrig.compiler.rows.bands import RowLayer, row_count, row_size
from nnrig.graph import Tensor
from nnrig.nnm.format import WORD, round_up


@dataclass(frozen=True)
class Demand:
    """Round r reads a tensor's rows from `pace * r + start` up to `pace * r + end`, as far as they exist."""

    pace: int
    start: int
    end: int
    last_reader: int
    """Its stage, counted from the end: -1 for the last."""


@dataclass(frozen=True, eq=False)
class Stage:
    layer: RowLayer
    demand: Demand
    """For its output."""
    parks: bool

    def band(self, round: int) -> range:
        end = self.demand.pace * round + self.demand.end
        return range(max(end - self.demand.pace, 0), min(end, self.layer.rows))

    @cached_property
    def capacity(self) -> int:
        """Of its buffer, in rows."""
        return min(max(self.demand.end - self.demand.start, self.demand.pace), self.layer.rows)

    @cached_property
    def size(self) -> int:
        return round_up(self.capacity * row_size(self.layer.output))

    @cached_property
    def kept_size(self) -> int:
        """Of the rows that go from one round to the next."""
        rows = min(self.demand.end - self.demand.start - self.demand.pace, self.layer.rows)
        return round_up(max(rows, 0) * row_size(self.layer.output))

    @property
    def has_own_buffer(self) -> bool:
        return bool(self.kept_size) and not self.parks

    def kept(self, round: int) -> range:
        """The rows that this round takes over from the one before."""
        return range(self.first_held(round), self.band(round - 1).stop)

    def first_held(self, round: int) -> int:
        """The row at the start of its buffer."""
        if not self.kept_size:
            return self.band(round).start
        first = max(self.demand.pace * round + self.demand.start, 0)
        return first if self.parks else min(first, self.layer.rows - self.capacity)

    @cached_property
    def staging(self) -> int:
        """Kernels need buffers that start at a whole word. This many bytes hold copies of the bands that do not."""
        pace, layer = self.demand.pace, self.layer
        bands = [(read.tensor, read.end(pace - 1) - read.start(0)) for read in layer.reads]
        bands += [] if layer.sums else [(layer.output, pace)]
        odd = ((row_size(tensor), min(rows, row_count(tensor))) for tensor, rows in bands)
        return sum(round_up(size * rows) for size, rows in odd if size % WORD)


@dataclass(frozen=True, eq=False)
class Stretch:
    """Layers that run by rows. Only the last one's output exists whole."""

    stages: tuple[Stage, ...]
    inputs: Mapping[Tensor, Demand]
    whole: frozenset[Tensor]
    """The inputs that some band reads all of."""
    rounds: range
    held: int
    """The bytes of the buffers that last from round to round."""
    passing: tuple[int, ...]
    """For each stage, those of the other buffers that are in use while it runs."""

    @staticmethod
    def of(last: RowLayer, height: int, parks: bool) -> "Stretch | None":
        sums = last.sums.size if last.sums else 0
        empty = Stretch((), {}, frozenset(), range(-(-last.rows // height)), sums, ())
        return empty._after(Stage(last, Demand(height, 0, height, -1), parks))

    def longer(self, first: RowLayer) -> "Stretch | None":
        """With this layer in front, if the stretch reads its output band by band."""
        if first.sums or first.output in self.whole or first.output not in self.inputs:
            return None
        stage = Stage(first, self.inputs[first.output], self.stages[0].parks)
        if not (stretch := self._after(stage)):
            return None
        if stage.has_own_buffer:
            return replace(stretch, held=self.held + stage.size)
        alive = len(stretch.stages) + stage.demand.last_reader + 1
        passing = (*(each + stage.size for each in stretch.passing[:alive]), *stretch.passing[alive:])
        return replace(stretch, held=self.held + stage.kept_size, passing=passing)

    def _after(self, stage: Stage) -> "Stretch | None":
        """None if two branches go through one tensor at different paces."""
        own, inputs = stage.demand, dict(self.inputs)
        inputs.pop(stage.layer.output, None)
        for read in stage.layer.reads:
            start, end = read.start(own.end - own.pace), read.end(own.end - 1)
            new = Demand(own.pace * read.along.stride, start, end, -1 - len(self.stages))
            old = inputs.get(read.tensor, new)
            if old.pace != new.pace:
                return None
            inputs[read.tensor] = replace(old, start=min(old.start, start), end=max(old.end, end))
        rounds = range(min(self.rounds.start, -own.end // own.pace + 1), self.rounds.stop)
        whole = self.whole.union(stage.layer.whole)
        return Stretch((stage, *self.stages), inputs, whole, rounds, self.held, (0, *self.passing))

    @cached_property
    def buffers(self) -> int:
        """Their bytes at the fullest stage."""
        return self.held + max(self.passing)

    @property
    def output(self) -> Tensor:
        return self.stages[-1].layer.output

    def lead(self, source: Tensor) -> int:
        """How far before this input the output must start, so that no band overwrites rows that are still needed."""
        demand, last, size = self.inputs[source], self.stages[-1], row_size(source)
        # The stages before the last have done their reading for the round in which it writes.
        done = int(demand.last_reader != -1)
        row, lead = row_size(self.output), 0
        for round in range(self.rounds.stop - 1 if last.layer.sums else 0, self.rounds.stop - done):
            written = self.output.size if last.layer.sums else last.band(round).stop * row
            lead = max(lead, round_up(written) - max(demand.pace * (round + done) + demand.start, 0) * size)
        return lead
