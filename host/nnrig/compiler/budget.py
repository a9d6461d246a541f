"""Finds the fastest way to compile a model within a budget of RAM and flash."""

from bisect import bisect_left
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

from nnrig.compiler.footprint import flash_size, ram_size
from nnrig.errors import UnsupportedError
from nnrig.graph import Graph, Node
from nnrig.nnm.reader import ModelFile
from nnrig.nnm.step import Alias, Optimize
from nnrig.ops.registry import OPERATORS

_GOALS: tuple[Optimize, ...] = ("speed", "ram", "flash")
_ARENA_ALIGNMENT = 8


@dataclass(frozen=True)
class Budget:
    ram: int | None
    flash: int | None

    def fits_ram(self, file: ModelFile) -> bool:
        return self.ram is None or ram_size(file) <= self.ram

    def fits_flash(self, file: ModelFile) -> bool:
        return self.flash is None or flash_size(file) <= self.flash


@dataclass(frozen=True)
class Choice:
    optimize: Optimize
    compact: frozenset[str] = frozenset()
    """The layers with these outputs are compiled for the least flash instead."""
    arena_size: int | None = None
    """What scratch may fill the arena up to; 0 for no more than it must."""
    copy_weights: bool = False


def choose(graph: Graph, optimize: Optimize, budget: Budget, compile: Callable[[Choice], ModelFile]) -> Choice:
    """Raises UnsupportedError, with the least that would do, if nothing fits."""
    ladders = []
    for goal in dict.fromkeys((optimize, *_GOALS)):
        ladders.append(ladder := _Ladder(graph, goal, compile))
        rung = ladder.first(budget.fits_flash)
        if rung <= ladder.top and budget.fits_ram(file := ladder.file(rung)):
            return (
                _spend_ram(ladder.choice(rung), file, budget, compile) if optimize == "speed" else ladder.choice(rung)
            )

    ram = min(ram_size(ladder.file(0)) for ladder in ladders)
    if budget.ram is not None and budget.ram < ram:
        raise UnsupportedError(
            f"{graph.name} needs at least {ram:,} bytes of RAM, stack included: {ram - budget.ram:,} more than the "
            f"budget of {budget.ram:,}. Raise the budget, or use a smaller model."
        )
    highest = [(ladder, ladder.first(lambda file: not budget.fits_ram(file)) - 1) for ladder in ladders]
    flash = min(flash_size(ladder.file(rung)) for ladder, rung in highest if rung >= 0)
    within = "" if budget.ram is None else f" within {budget.ram:,} bytes of RAM"
    raise UnsupportedError(
        f"{graph.name} needs at least {flash:,} bytes of flash{within}, code included, and the budget is "
        f"{budget.flash:,}. Raise the budget, or use a smaller model."
    )


@dataclass(frozen=True)
class _Ladder:
    """At each rung one more layer gives up its fast kernel, first where that saves most flash for each MAC."""

    graph: Graph
    goal: Optimize
    compile: Callable[[Choice], ModelFile]

    @property
    def top(self) -> int:
        return 0 if self.goal == "flash" else len(self.graph.nodes)

    @cached_property
    def _nodes(self) -> list[Node]:
        def saving_per_mac(node: Node) -> float:
            return (_stored(node, self.goal) - _stored(node, "flash")) / (1 + OPERATORS[node.operator].macs(node))

        return sorted(self.graph.nodes, key=saving_per_mac, reverse=True)

    def choice(self, rung: int) -> Choice:
        return Choice(
            self.goal, frozenset(node.output.name for node in (self._nodes[:rung] if rung else ())), arena_size=0
        )

    def file(self, rung: int) -> ModelFile:
        return self.compile(self.choice(rung))

    def first(self, holds: Callable[[ModelFile], bool]) -> int:
        """The lowest rung from which on this holds; above the top if there is none."""
        if holds(self.file(0)):
            return 0
        return bisect_left(range(self.top + 1), True, lo=1, key=lambda rung: holds(self.file(rung)))


def _stored(node: Node, optimize: Optimize) -> int:
    steps = OPERATORS[node.operator].lower(node, optimize)
    buffers = [] if isinstance(steps, Alias) else [buffer for step in steps for buffer in step.buffers]
    return sum(len(buffer) for buffer in buffers if isinstance(buffer, bytes))


def _spend_ram(tight: Choice, file: ModelFile, budget: Budget, compile: Callable[[Choice], ModelFile]) -> Choice:
    spare = None if budget.ram is None else (budget.ram - ram_size(file)) // _ARENA_ALIGNMENT * _ARENA_ALIGNMENT
    roomy = replace(tight, arena_size=None if spare is None else file.arena_size + spare)
    # Copying takes a little flash, and so may a parameter block that is no longer shared.
    return next(c for c in (replace(roomy, copy_weights=True), roomy, tight) if budget.fits_flash(compile(c)))
