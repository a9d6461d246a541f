"""The one place where kernels are chosen: which layers run as a group, and then a candidate for each group."""

import math
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass

from nnrig.compiler.candidates import Candidate, Group, group_of, longer_groups
from nnrig.compiler.options import Optimize
from nnrig.cpus import Cpu
from nnrig.errors import UnsupportedError
from nnrig.graph import Graph, Tensor

Selection = Mapping[Group, Candidate]
"""For the groups of every shape profile."""

_SLOWEST_FOR_RAM = 1.1
"""To save RAM, a layer may take so many times the cycles of its fastest candidate."""
_LEAST_GAIN, _LEAST_SPEEDUP = 0.02, 2
"""A kernel is worth its code if it saves this share of the model's cycles, or runs a layer so many times as fast."""
_MOST_SCRATCH = 16 << 10
"""For less speed than that, a microcontroller's kernel may need only so much RAM beyond the largest layer's tensors."""
_NEGLIGIBLE, _MUCH_RAM = 0.1, 8 << 10
"""This share of a layer's cycles is not worth so many bytes."""
_FEWEST_SHARING, _MUCH_FLASH = 4, 8 << 10
"""So many layers may be slower for storing their common weights once, if that saves so many bytes."""


@dataclass(frozen=True, eq=False)
class Choice:
    """All that is settled before the arena is planned."""

    optimize: Optimize
    profiles: Sequence[Sequence[Group]]
    selection: Selection
    arena_size: int | None = None
    """What scratch may fill the arena up to; 0 for no more than it must."""
    copy_weights: bool = False


@dataclass(frozen=True)
class _Goal:
    optimize: Optimize
    users: Mapping[str, int]
    """How many groups each C kernel could run. They would share the cost of its code."""
    most_ram: int
    """For one group, when the goal is speed."""

    @staticmethod
    def over(optimize: Optimize, groups: Collection[Group]) -> "_Goal":
        names = ({name for each in group.candidates for name in each.names} for group in groups)
        tensors = ({*group.layer.given_inputs, *group.layer.outputs} for group in groups)
        largest = max((sum(tensor.size for tensor in each if tensor.data is None) for each in tensors), default=0)
        return _Goal(optimize, Counter(name for each in names for name in each), largest + _MOST_SCRATCH)

    def cost(self, candidate: Candidate) -> float:
        if self.optimize != "flash":
            return candidate.cycles
        return candidate.flash + sum(kernel.code / self.users[kernel.name] for kernel in candidate.kernels)

    def best(self, candidates: Sequence[Candidate]) -> Candidate:
        candidates = [each for each in candidates if not each.kernel.is_for_shared_weights] or candidates
        if len(candidates) == 1:
            return candidates[0]
        by_speed = sorted(candidates, key=lambda each: each.cycles)
        if self.optimize == "speed":
            return self._fast(by_speed)
        if self.optimize == "flash":
            # Code goes only when its last user does, so a share of it alone is no reason to be slower.
            smaller = [each for each in by_speed if each.stored < by_speed[0].stored]
            return min([by_speed[0], *smaller], key=self.cost)
        fast_enough = (each for each in by_speed if each.cycles <= _SLOWEST_FOR_RAM * by_speed[0].cycles)
        return min(fast_enough, key=lambda each: each.ram)

    def _fast(self, by_speed: Sequence[Candidate]) -> Candidate:
        """The fastest, unless that is for a microcontroller and costs much RAM."""
        fastest = by_speed[0]
        if fastest.kernel.needs:
            return fastest
        close = (each for each in by_speed if each.cycles < _LEAST_SPEEDUP * fastest.cycles)
        pick = next((each for each in close if each.ram <= self.most_ram), fastest)
        as_fast = (each for each in by_speed if 0 < each.cycles - pick.cycles <= _NEGLIGIBLE * pick.cycles)
        scratch = sum(step.scratch_size for step in pick.steps)
        return next((each for each in as_fast if scratch > _MUCH_RAM and each.ram + _MUCH_RAM < pick.ram), pick)


def group_layers(graph: Graph, needed: Collection[Tensor], cpu: Cpu, optimize: Optimize) -> list[Group]:
    """Every layer in one group, in an order in which they can run. The groups that save most are formed first."""
    alone = {node: group_of([node], cpu) for node in graph.nodes}
    for node, group in alone.items():
        if not group.candidates:
            raise UnsupportedError(f"No kernel runs layer '{node.name}', a {node.operator}. Please report this.")
    longer = list(longer_groups(graph, needed, cpu))
    goal = _Goal.over(optimize, [*alone.values(), *longer])

    def saving(group: Group) -> float:
        together, apart = goal.best(group.candidates), [goal.best(alone[node].candidates) for node in group.nodes]
        if lacking := together.lacking_on(cpu) - sum(each.lacking_on(cpu) for each in apart):
            return -lacking * math.inf
        if optimize == "ram" and together.ram > max(each.ram for each in apart):
            return 0
        return sum(map(goal.cost, apart)) - goal.cost(together)

    groups = dict(alone)
    for group in sorted(filter(lambda group: saving(group) > 0, longer), key=saving, reverse=True):
        if all(groups[node] is alone[node] for node in group.nodes):
            groups |= dict.fromkeys(group.nodes, group)
    return [group for node, group in groups.items() if node is group.nodes[-1]]


def select(groups: Sequence[Group], optimize: Optimize) -> Selection:
    """`groups` are those of all shape profiles, in which one layer has one name."""
    goal, by_name = _Goal.over(optimize, groups), defaultdict(list)
    for group in groups:
        by_name[group.name].append(group)
    selection = dict[Group, Candidate]()
    for same in by_name.values():
        selection.update(zip(same, _alike([group.candidates for group in same], goal), strict=True))
    selection |= _sharing_weights(selection, optimize)
    for name in sorted({name for pick in selection.values() for name in pick.names}):
        selection |= _doing_without(name, selection, by_name.values(), goal)
    return selection


def _sharing_weights(selection: Selection, optimize: Optimize) -> Selection:
    """Other picks for layers with the same weights, such as the steps of an unrolled loop, if that saves much flash."""
    users = defaultdict(list)
    for group in selection:
        if (weights := group.layer.optional_input(1)) and weights.data is not None:
            users[weights.shape, weights.data.tobytes()].append(group)

    def stored(picks: Iterable[Candidate]) -> int:
        return sum(map(len, {block for pick in picks for block in pick.blocks}))

    changes = dict[Group, Candidate]()
    for same in (each for each in users.values() if len({group.name for group in each}) >= _FEWEST_SHARING):
        picks = {group: each for group in same for each in group.candidates if each.kernel.is_for_shared_weights}
        least = max((each.kernel.code for each in picks.values()), default=0) if optimize == "flash" else _MUCH_FLASH
        if stored(selection[group] for group in picks) - stored(picks.values()) > least:
            changes |= picks
    return changes


def _doing_without(name: str, selection: Selection, layers: Iterable[Sequence[Group]], goal: _Goal) -> Selection:
    """Other picks for the layers that use this C kernel, if those that are there anyway are nearly as fast."""
    if any(pick.kernel.is_for_shared_weights and name in pick.names for pick in selection.values()):
        return {}
    others = {each for pick in selection.values() for each in pick.names} - {name}
    changes = dict[Group, Candidate]()
    for same in (same for same in layers if any(name in selection[group].names for group in same)):
        if not all(left := [[each for each in group.candidates if each.names <= others] for group in same]):
            return {}
        changes.update(zip(same, _alike(left, goal), strict=True))
    if any(pick.cycles >= _LEAST_SPEEDUP * selection[group].cycles for group, pick in changes.items()):
        return {}
    if goal.optimize == "flash":
        kernels = (kernel for group in changes for kernel in selection[group].kernels)
        code = max((kernel.code for kernel in kernels if kernel.name == name), default=0)
        if sum(pick.flash - selection[group].flash for group, pick in changes.items()) >= code:
            return {}
    lost = sum(pick.cycles - selection[group].cycles for group, pick in changes.items())
    if lost >= _LEAST_GAIN * sum(pick.cycles for pick in selection.values()):
        return {}
    peak = max(pick.ram for pick in selection.values())
    return changes if all(pick.ram <= peak for pick in changes.values()) else {}


def _alike(profiles: Sequence[Sequence[Candidate]], goal: _Goal) -> list[Candidate]:
    """Where the best candidates of two profiles pack a layer's weights differently, the best that all can share."""
    best = list(map(goal.best, profiles))
    if len(best) == 1 or len({each.blocks for each in best}) == 1:
        return best
    ways = [
        [[each for each in candidates if each.blocks == first.blocks] for candidates in profiles]
        for first in profiles[0]
    ]
    shared = [[goal.best(candidates) for candidates in way] for way in ways if all(way)]
    return min(shared, key=lambda picks: sum(map(goal.cost, picks)), default=best)
