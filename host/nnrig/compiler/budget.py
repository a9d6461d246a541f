"""Finds the fastest selection within a budget of RAM and flash, from what the candidates say that they cost."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import get_args

from nnrig.compiler.footprint import code_size, flash_size, ram_size
from nnrig.compiler.options import Optimize
from nnrig.compiler.peak import Peak
from nnrig.compiler.select import Choice, Selection, select
from nnrig.errors import UnsupportedError
from nnrig.nnm.format import kernel_numbers, round_up
from nnrig.nnm.reader import ModelFile

_ARENA_ALIGNMENT = 8


@dataclass(frozen=True)
class Budget:
    ram: int | None
    flash: int | None

    def fits_ram(self, file: ModelFile) -> bool:
        return self.ram is None or ram_size(file) <= self.ram

    def fits_flash(self, file: ModelFile) -> bool:
        return self.flash is None or flash_size(file) <= self.flash


Write = Callable[[Choice], ModelFile]
"""Only planning the arena tells a choice's RAM."""


def within(budget: Budget, optimize: Optimize, choose: Callable[[Optimize], Peak], write: Write) -> Choice:
    """Raises UnsupportedError, with the least that would do, if nothing fits."""
    ladders, files = [], []
    for peak, wish in _wishes(optimize, choose):
        ladders.append(ladder := _within_ram(budget, peak, wish, write))
        choice, file = ladder.first_within(budget.flash)
        if budget.fits_flash(file) and budget.fits_ram(file):
            return _spend_ram(choice, file, budget, write) if optimize == "speed" else choice
        files += [ladder.file(0), file]

    name, ram = files[0].name, min(map(ram_size, files))
    if budget.ram is not None and budget.ram < ram:
        raise UnsupportedError(
            f"{name} needs at least {ram:,} bytes of RAM, stack included: {ram - budget.ram:,} more than the "
            f"budget of {budget.ram:,}. Raise the budget, or use a smaller model."
        )
    files += [ladder.last(budget.fits_ram) for ladder in ladders]
    flash = min(map(flash_size, filter(budget.fits_ram, files)))
    with_ram = "" if budget.ram is None else f" within {budget.ram:,} bytes of RAM"
    raise UnsupportedError(
        f"{name} needs at least {flash:,} bytes of flash{with_ram}, code included, and the budget is "
        f"{budget.flash:,}. Raise the budget, or use a smaller model."
    )


def _wishes(optimize: Optimize, choose: Callable[[Optimize], Peak]) -> Iterator[tuple[Peak, Choice]]:
    """The best first. Running by rows takes flash, so after the first, only the RAM budget makes layers do that."""
    for goal in dict.fromkeys((optimize, *get_args(Optimize))):
        peak = choose(goal)
        if goal == optimize and (lowered := peak.for_goal(goal)) is not peak.choice:
            yield peak, lowered
        yield peak, peak.choice


def _within_ram(budget: Budget, peak: Peak, wish: Choice, write: Write) -> "_Ladder":
    """Its lowest rung is the wish if that fits the RAM, or the fastest choice that does, or else the smallest."""
    ladder = _Ladder(replace(wish, arena_size=0), write)
    if budget.ram is None or budget.fits_ram(file := ladder.file(0)):
        return ladder
    size = (budget.ram - ram_size(file) + file.arena_size) // _ARENA_ALIGNMENT * _ARENA_ALIGNMENT
    return _Ladder(replace(peak.within(size), arena_size=0), write)


@dataclass(frozen=True)
class _Ladder:
    """At each rung one more layer has its smallest kernel."""

    fastest: Choice
    write: Write
    _files: dict[int, ModelFile] = field(default_factory=dict)

    def first_within(self, flash: int | None) -> tuple[Choice, ModelFile]:
        """Or the top one. It is found by reckoning, and again if padding makes it a few bytes larger than that."""
        rung = 0
        while flash is not None and (excess := flash_size(self.file(rung)) - flash) > 0 and rung < len(self._names):
            saved = partial(self._saved_from, rung)
            rung = bisect_left(range(len(self._names)), excess, rung + 1, key=saved)
        return self._choice(rung), self.file(rung)

    def last(self, holds: Callable[[ModelFile], bool]) -> ModelFile:
        """For a refusal's advice. The lowest rung stands in if none holds."""
        top = len(self._names)
        if holds(self.file(top)):
            return self.file(top)
        return self.file(max(bisect_left(range(top), True, key=lambda rung: not holds(self.file(rung))) - 1, 0))

    def file(self, rung: int) -> ModelFile:
        if rung not in self._files:
            self._files[rung] = self.write(self._choice(rung))
        return self._files[rung]

    @cached_property
    def _smallest(self) -> Selection:
        return select(list(self.fastest.selection), "flash")

    @cached_property
    def _names(self) -> list[str]:
        return _by_saving(self.fastest.selection, self._smallest)

    def _choice(self, rung: int) -> Choice:
        if not rung:
            return self.fastest
        giving_up = set(self._names[:rung])
        changed = {group: pick for group, pick in self._smallest.items() if group.name in giving_up}
        return replace(self.fastest, selection={**self.fastest.selection, **changed})

    def _saved_from(self, lower: int, higher: int) -> int:
        before, after = (_flash(self._choice(rung).selection, self.file(lower)) for rung in (lower, higher))
        return before - after


def _by_saving(fastest: Selection, smallest: Selection) -> list[str]:
    """The layers that have a smaller kernel: first those that lose the fewest cycles for each byte that they save."""
    saved, lost = Counter[str](), Counter[str]()
    for group, fast in fastest.items():
        if (small := smallest[group]) is not fast:
            saved[group.name] = fast.flash - small.flash
            lost[group.name] += round(small.cycles - fast.cycles)
    return sorted(saved, key=lambda name: saved[name] / max(lost[name], 1), reverse=True)


def _flash(selection: Selection, like: ModelFile) -> int:
    """The part of a firmware's flash that depends on the selection."""
    picks = selection.values()
    blocks = {block for pick in picks for block in pick.blocks}
    kernels = {kernel_numbers()[step.kernel] for pick in picks for step in pick.steps}
    stored = sum(pick.entries_size for pick in picks) + sum(round_up(len(block)) for block in blocks)
    return stored + code_size(frozenset({*kernels, *like.setup_kernels}), like.cpu)


def _spend_ram(tight: Choice, file: ModelFile, budget: Budget, write: Write) -> Choice:
    spare = None if budget.ram is None else (budget.ram - ram_size(file)) // _ARENA_ALIGNMENT * _ARENA_ALIGNMENT
    roomy = replace(tight, arena_size=None if spare is None else file.arena_size + spare)
    # Copying takes a little flash, and so may a parameter block that is no longer shared.
    wishes = (replace(roomy, copy_weights=True), roomy)
    return next((each for each in wishes if budget.flash is None or budget.fits_flash(write(each))), tight)
