"""Lowers a choice's peak of RAM, with kernels that need less and with layers that run by rows."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache, cached_property

from nnrig.compiler.options import Optimize
from nnrig.compiler.rows.search import Search
from nnrig.compiler.select import Choice

_MOST_TRIES = 6
_WORTH = 4
"""For the goal `ram`, 1% less RAM is worth so many per cent more cycles."""
_RAM_PER_CALL = 3
"""A call takes some 50 bytes of flash, which are worth this many of RAM."""
_SLACKS = (0, 0.01, 0.02, 0.04, 0.08, 0.16, 0.24, 0.32, 0.48, 0.64)
"""The peaks that it weighs lie so far above the least."""


class Peak:
    """`searches` makes one for each shape profile. Only `arena_size`, which plans the arena, tells a choice's RAM."""

    def __init__(
        self, choice: Choice, searches: Callable[[], Sequence[Search]], arena_size: Callable[[Choice], int]
    ) -> None:
        self._choice, self._search = choice, searches
        self._at = cache(self._limited)
        self._size = cache(lambda each: arena_size(replace(each, arena_size=0)))

    def for_goal(self, optimize: Optimize) -> Choice:
        return self._balanced() if optimize == "ram" else self._choice

    def _balanced(self) -> Choice:
        """The lowest peak, unless its last bytes cost many cycles or much flash."""
        if self._least >= self._selected:
            return self._choice
        limits = sorted({min(round(self._least * (1 + slack)), self._selected) for slack in _SLACKS})
        return self._smaller(self._choice, self._at(min(limits, key=self._price)))

    def _price(self, limit: int) -> float:
        ram = limit + _RAM_PER_CALL * sum(each.calls(limit) for each in self._searches)
        return float(ram) ** _WORTH * sum(each.cycles(limit) for each in self._searches)

    def within(self, size: int) -> Choice:
        """The fastest whose arena has at most this size, or else the smallest."""
        if self._size(self._choice) <= size or self._least >= self._selected:
            return self._choice
        limit = min(size, self._selected - 1)
        for tries in range(_MOST_TRIES):
            if limit <= self._least:
                break
            if (excess := self._size(self._at(limit)) - size) <= 0:
                return self._at(limit)
            limit -= max(excess, (limit - self._least) // (_MOST_TRIES - tries))
        smallest = self._smaller(self._choice, self._at(self._least))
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
        return replace(self._choice, profiles=[list(plan) for plan in plans], selection=selection)
