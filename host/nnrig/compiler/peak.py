"""Lowers a choice's peak of RAM, with kernels that need less and with layers that run by rows."""

from bisect import bisect_left
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache, cached_property

from nnrig.compiler.options import Optimize
from nnrig.compiler.rows.search import Cost, Search
from nnrig.compiler.select import Choice

_RETREATS = (0, 1 / 64, 1 / 32, 1 / 16, 1 / 8, 1 / 4, 1 / 2, 3 / 4)
"""Gaps can make an arena larger than its peak. Lower peaks are then tried: these shares of the way to the least."""
_SLOWEST = 1.5
"""For the goal `ram`, running by rows may take so many times the cycles of the smallest plan without it."""
_SLACKS = (0, 0.005, 0.01, 0.02, 0.04, 0.08, 0.2, 0.5)
"""It also weighs the peaks that lie so far above the lowest."""
_WORTH = 4
"""Among those, 1% less RAM is worth so many per cent more cycles."""
_STEPS = 64
"""In which the lowest is looked for, if the least is too slow."""


class Peak:
    """`searches` makes one for each shape profile. Only `arena_size`, which plans the arena, tells a choice's RAM."""

    def __init__(
        self, choice: Choice, searches: Callable[[], Sequence[Search]], arena_size: Callable[[Choice], int]
    ) -> None:
        self.choice, self._search = choice, searches
        self._at = cache(self._limited)
        self._size = cache(lambda each: arena_size(replace(each, arena_size=0)))

    def for_goal(self, optimize: Optimize) -> Choice:
        return self._balanced() if optimize == "ram" else self.choice

    def _balanced(self) -> Choice:
        """About the lowest peak that is fast enough."""
        if self._least >= self._selected:
            return self.choice
        whole = max(each.whole_peak for each in self._searches)
        lowest, most = self._least, _SLOWEST * self._cost(whole).cycles
        if self._cost(lowest).cycles > most:
            limits = [round(lowest * (whole / lowest) ** (step / _STEPS)) for step in range(_STEPS + 1)]
            lowest = limits[bisect_left(limits, True, key=lambda limit: self._cost(limit).cycles <= most)]
        limits = [round(lowest * (1 + slack)) for slack in _SLACKS]
        if not (gains := [limit for limit in limits if self._bytes(limit) < self._selected]):
            return self.choice
        best = min(gains, key=lambda limit: self._bytes(limit) ** _WORTH * self._cost(limit).cramped)
        return self._smaller(self.choice, self._at(best))

    def _bytes(self, limit: int) -> int:
        """A call takes some 50 bytes of flash, and counts as one of RAM."""
        return limit + self._cost(limit).calls

    def _cost(self, limit: int) -> Cost:
        return sum((each.cost(limit) for each in self._searches), Cost())

    def within(self, size: int) -> Choice:
        """The fastest whose arena has at most this size, or else the smallest."""
        if self._size(self.choice) <= size or self._least >= self._selected:
            return self.choice
        highest = min(size, self._selected - 1)
        for share in _RETREATS if highest > self._least else ():
            if self._size(choice := self._at(highest - int(share * (highest - self._least)))) <= size:
                return choice
        smallest = self._smaller(self.choice, self._at(self._least))
        return smallest if self._size(smallest) <= size else self._smaller(smallest, self._balanced())

    @cached_property
    def _searches(self) -> Sequence[Search]:
        return self._search()

    @property
    def _least(self) -> int:
        return max(each.least_peak for each in self._searches)

    @property
    def _selected(self) -> int:
        return max(each.selected_peak for each in self._searches)

    def _smaller(self, first: Choice, second: Choice) -> Choice:
        return min(first, second, key=self._size)

    def _limited(self, limit: int) -> Choice:
        plans = [each.within(limit) for each in self._searches]
        selection = {group: pick for plan in plans for group, pick in plan.items()}
        return replace(self.choice, profiles=[list(plan) for plan in plans], selection=selection)
