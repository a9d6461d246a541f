"""Chooses which layers run by rows, and in bands of what height, by dynamic programming over the layers' order.

A peak here is the sum of what is alive at once. The planner may need more, where buffers leave gaps.
"""

import math
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, cached_property, partial
from itertools import accumulate, product

from nnrig.compiler.candidates import Candidate, Group
from nnrig.compiler.rows.bands import RowLayer, Way, row_layer
from nnrig.compiler.rows.calls import row_group
from nnrig.compiler.rows.schedule import Stage, Stretch
from nnrig.compiler.select import Selection
from nnrig.cpus import Cpu
from nnrig.graph import Tensor
from nnrig.kernels.step import Alias
from nnrig.nnm.format import round_up

_MOST_LAYERS = 24
_MOST_BANDS = 64
"""Of a stretch's output. Each band's calls take flash."""
_HEIGHTS = (1, 2, 3, 4, 5, 6, 8, 16)
"""In units of the least that keeps to so many bands."""
_SLOWEST = 2
"""To fit, a layer may get a candidate that takes so many times the cycles of its fastest."""
_MOVE_CYCLES = 300
"""And one more for each byte."""


@dataclass(frozen=True)
class _Fused:
    """A stretch at its place in the model."""

    first: int
    stretch: Stretch
    outside: int
    """The bytes that are alive beside its workspace."""
    spent: Tensor | None

    def rooms(self, limit: float) -> Iterator[tuple[Stage, float]]:
        """What each stage has left for its kernels."""
        pairs = zip(self.stretch.stages, self.stretch.passing, strict=True)
        return ((stage, limit - self.outside - self.stretch.held - passing - stage.staging) for stage, passing in pairs)


@dataclass(frozen=True)
class Cost:
    cycles: float = 0
    """As the records give them."""
    cramped: float = 0
    """With the little scratch that is left."""
    calls: int = 0
    """For bands."""

    def __add__(self, other: "Cost") -> "Cost":
        return Cost(self.cycles + other.cycles, self.cramped + other.cramped, self.calls + other.calls)


@dataclass(frozen=True)
class _Tail:
    """The last layer or stretch of the fastest way through the layers so far."""

    cost: Cost
    """Of all of them."""
    first: int
    pick: Candidate | tuple[_Fused, Sequence[Way]] | None


class Search:
    """For one shape profile.

    `lasting` tensors outlive a run. With `same_weights`, every layer keeps the packing that `selection` gave it.
    """

    def __init__(
        self, groups: Sequence[Group], lasting: Collection[Tensor], selection: Selection, cpu: Cpu, same_weights: bool
    ) -> None:
        self._groups, self._picks = groups, [selection[group] for group in groups]
        self._cpu, self._same_weights = cpu, same_weights
        self._owners = dict[Tensor, Tensor]()
        self._last_reads = {tensor: at for at, group in enumerate(groups) for tensor in group.layer.given_inputs}
        self._last_reads |= dict.fromkeys(lasting, len(groups))
        made = {tensor: at for at, group in enumerate(groups) for tensor in group.layer.outputs}
        for group, pick in zip(groups, self._picks, strict=True):
            if isinstance(pick.lowered, Alias):
                self._owners[group.layer.output] = self._owner(pick.lowered.source)
        self._ends = dict[Tensor, int]()
        """The last layer that needs a tensor's bytes, under any shape."""
        for tensor, at in self._last_reads.items():
            if (owner := self._owner(tensor)).data is None:
                self._ends[owner] = max(at, self._ends.get(owner, at))
        changes = [0] * (len(groups) + 2)
        for tensor, end in self._ends.items():
            changes[made.get(tensor, -1) + 1] += round_up(tensor.size)
            changes[end + 1] -= round_up(tensor.size)
        self._waiting = list(accumulate(changes))
        """The bytes that are alive just before each layer."""
        self._row_layer, self._need = cache(self._cut), cache(self._need_alone)
        self._stretch, self._fused, self._tails = cache(self._grown), cache(self._placed), cache(self._fastest)

    @cached_property
    def selected_peak(self) -> int:
        return max((self._need(at, pick) for at, pick in enumerate(self._picks)), default=0)

    @cached_property
    def _least_alone(self) -> list[int]:
        return [min(self._need(at, each) for each in self._alone(at)) for at in range(len(self._groups))]

    @property
    def whole_peak(self) -> int:
        """The least if no layer runs by rows."""
        return max(self._least_alone, default=0)

    @cached_property
    def least_peak(self) -> int:
        alone = self._least_alone
        peaks = [max([self._waiting[0], *(need for at, need in enumerate(alone) if not self._row_layer(at))])]
        for last, need in enumerate(alone):
            best = max(peaks[last], need)
            for fused in self._stretches(last, _HEIGHTS[:1], best - 1) if best > peaks[0] else ():
                if max(peaks[fused.first], fused.outside + fused.stretch.buffers) < best:
                    needs = (_least_room(stage) - room for stage, room in fused.rooms(0))
                    best = int(min(best, max(peaks[fused.first], *needs)))
            peaks.append(best)
        return peaks[-1]

    def cost(self, limit: int) -> Cost:
        """Of the fastest plan within a limit, which is no less than the least peak."""
        return self._tails(limit)[-1].cost

    def within(self, limit: int) -> dict[Group, Candidate]:
        """That plan's groups, in order."""
        tails, end, plan = self._tails(limit), len(self._groups), []
        while end:
            tail = tails[end]
            if isinstance(tail.pick, Candidate):
                plan.append((self._groups[tail.first], tail.pick))
            elif tail.pick:
                fused, ways = tail.pick
                group = row_group(fused.stretch, ways, fused.spent, tail.cost.cycles - tails[tail.first].cost.cycles)
                plan.append((group, group.candidates[0]))
            end = tail.first
        return dict(reversed(plan))

    def _fastest(self, limit: int, any_end: bool = False) -> list[_Tail]:
        tails, too_large = [_Tail(Cost(), 0, None)], -1
        for last, pick in enumerate(self._picks):
            too_large = last if self._need(last, pick) > limit else too_large
            options = [_Tail(Cost(math.inf, math.inf), last, None)]
            for each in self._alone(last) if too_large == last else [pick]:
                if (spare := limit - self._need(last, each)) >= 0:
                    cost = Cost(each.cycles, each.cycles * each.slowdown(spare))
                    options.append(_Tail(tails[last].cost + cost, last, each))
            may_end = any_end or self._is_worth_ending(last, too_large)
            for fused in self._stretches(last, _HEIGHTS, limit) if may_end else ():
                before = tails[fused.first].cost
                if fused.first <= too_large and before.cycles < math.inf and (found := _fastest_ways(fused, limit)):
                    ways, costs = zip(*found, strict=True)
                    options.append(_Tail(sum(costs, before), fused.first, (fused, ways)))
            tails.append(min(options, key=lambda tail: tail.cost.cramped))
        # Where least is alive, a shortcut may be under way, and then no stretch can end there.
        return tails if any_end or tails[-1].cost.cycles < math.inf else self._fastest(limit, any_end=True)

    def _is_worth_ending(self, last: int, too_large: int) -> bool:
        """A stretch goes on past the last layer that is too large only to end where less is alive."""
        passed = self._waiting[too_large + 2 : last + 1] if 0 <= too_large > last - _MOST_LAYERS else [0]
        return all(self._waiting[last + 1] < each for each in passed)

    def _stretches(self, last: int, heights: Sequence[int], limit: int) -> Iterator[_Fused]:
        """Those that end with this layer, and whose buffers are within the limit."""
        layer = self._row_layer(last)
        if not layer or layer.output in self._owners:
            return
        unit = 1 << ((layer.rows - 1) // _MOST_BANDS).bit_length()
        for height, parks in product((unit * each for each in heights if unit * each < layer.rows), (False, True)):
            for first in range(last - 1, max(last - _MOST_LAYERS, -1), -1):
                stretch = self._stretch(first, last, height, parks)
                if not stretch or stretch.buffers + self._waiting[last + 1] > limit:
                    break
                # It must take less than its layers take one by one.
                most = min(limit, max(self._least_alone[first : last + 1]) - 1) - stretch.buffers
                if self._waiting[first] <= most and (fused := self._fused(first, stretch)).outside <= most:
                    yield fused

    def _grown(self, first: int, last: int, height: int, parks: bool) -> Stretch | None:
        if not (layer := self._row_layer(first)):
            return None
        if first == last:
            return Stretch.of(layer, height, parks)
        rest = self._stretch(first + 1, last, height, parks)
        stretch = rest.longer(layer) if rest and self._last_reads.get(layer.output, last) <= last else None
        return stretch if stretch and len(stretch.rounds) <= 2 * _MOST_BANDS else None

    def _placed(self, first: int, stretch: Stretch) -> _Fused:
        last = first + len(stretch.stages) - 1
        size, owners = round_up(stretch.output.size), [self._owner(each) for each in (*stretch.inputs, *stretch.whole)]
        shared = {
            tensor: min(round_up(tensor.size), size - round_up(stretch.lead(tensor)))
            for tensor in stretch.inputs
            if self._ends.get(self._owner(tensor), math.inf) <= last and owners.count(self._owner(tensor)) == 1
        }
        spent = max(shared, key=shared.__getitem__, default=None)
        return _Fused(first, stretch, self._waiting[first] + size - max([0, *shared.values()]), spent)

    def _owner(self, tensor: Tensor) -> Tensor:
        return self._owners.get(tensor, tensor)

    def _need_alone(self, at: int, candidate: Candidate) -> int:
        if not candidate.steps:
            return self._waiting[at]
        read = {each: self._owner(each) for each in self._groups[at].layer.given_inputs}
        surviving = {each for each, owner in read.items() if self._ends.get(owner, math.inf) > at}
        spent = sum(round_up(owner.size) for owner in {read[each] for each in read.keys() - surviving})
        return self._waiting[at] - spent + round_up(candidate.ram_beside(surviving))

    def _alone(self, at: int) -> list[Candidate]:
        pick = self._picks[at]
        return [pick, *self._offer(pick, self._groups[at].candidates)] if pick.steps else [pick]

    def _cut(self, at: int) -> RowLayer | None:
        return row_layer(self._groups[at], self._cpu, partial(self._offer, self._picks[at]))

    def _offer(self, pick: Candidate, candidates: Sequence[Candidate]) -> list[Candidate]:
        if self._same_weights or pick.kernel.is_for_shared_weights:
            alike = [each for each in candidates if each.names == pick.names and each.blocks == pick.blocks]
            candidates = alike or candidates
        fastest = min((each.cycles for each in candidates), default=0)
        return [each for each in candidates if each.cycles <= _SLOWEST * fastest]


def _least_room(stage: Stage) -> float:
    return min((way.room for way in stage.layer.usual_ways(stage.demand.pace)), default=math.inf)


def _fastest_ways(fused: _Fused, limit: int) -> list[tuple[Way, Cost]] | None:
    """One for each stage, if all fit."""
    found = []
    for stage, room in fused.rooms(limit):
        ways = stage.layer.usual_ways(stage.demand.pace)
        if not (fitting := [(way, _cost(stage, way, room - way.room)) for way in ways if way.room <= room]):
            return None
        found.append(min(fitting, key=lambda each: each[1].cramped))
    return found


def _cost(stage: Stage, way: Way, spare: float) -> Cost:
    bands = max(stage.layer.rows / stage.demand.pace, 1)
    moves = [size for size in (stage.staging, stage.kept_size, stage.kept_size * stage.parks) if size]
    moving = sum(_MOVE_CYCLES + size for size in moves)
    cramped = way.cycles * way.candidate.slowdown(spare)
    return Cost(bands * (way.cycles + moving), bands * (cramped + moving), math.ceil(bands) * (1 + len(moves)))
