"""Weights in 4 bits say that flash is short. So such a model gives up large kernels for some of its speed."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from nnrig.compiler.candidates import Candidate, Group, group_of
from nnrig.compiler.select import Selection
from nnrig.cpus import Cpu

_SLOWEST = 1.22
"""Times the cycles of the same model with 8-bit weights. The promise is 1.3, and these cycles are rough."""
_CYCLES_PER_FLASH = 2
"""One percent of the flash is worth so many percent of the cycles."""


def with_less_code(selection: Selection, cpu: Cpu) -> Selection:
    """Unchanged unless layers with 4-bit weights store most of the model. The best bargains are taken first."""
    narrow = {group for group, pick in selection.items() if any(name.endswith("_s4") for name in pick.names)}
    if 2 * sum(selection[group].stored for group in narrow) <= sum(pick.stored for pick in selection.values()):
        return selection
    with_8_bits = (_with_8_bits(group, cpu) if group in narrow else pick.cycles for group, pick in selection.items())
    most_cycles = _SLOWEST * sum(with_8_bits)
    while True:
        flash, cycles, prices = _flash(selection), _cycles(selection), list[tuple[float, Selection]]()
        for other in _without_one_kernel(selection):
            saved, lost = 1 - _flash(other) / flash, _cycles(other) / cycles - 1
            if saved > 0 and lost <= _CYCLES_PER_FLASH * saved and _cycles(other) <= most_cycles:
                prices.append((lost / saved, other))
        if not prices:
            return selection
        selection = min(prices, key=lambda each: each[0])[1]


def _without_one_kernel(selection: Selection) -> Iterator[Selection]:
    """Its layers go to kernels that are there anyway, or to those and one more. None raises the peak of RAM."""
    linked, peak = _names(selection), max(pick.ram for pick in selection.values())
    for name in sorted(linked):
        users = [group for group, pick in selection.items() if name in pick.names]
        unlinked = {each for group in users for candidate in group.candidates for each in candidate.names} - linked
        for more in (set[str](), *({each} for each in sorted(unlinked))):
            allowed = linked - {name} | more
            left = {group: [c for c in group.candidates if c.names <= allowed and c.ram <= peak] for group in users}
            if all(left.values()):
                yield {**selection, **{group: _fastest(*each) for group, each in left.items()}}


def _with_8_bits(group: Group, cpu: Cpu) -> float:
    """Its cycles if its weights took a byte each."""
    first, *rest = group.nodes
    weights = first.optional_input(1)
    if weights and weights.data is not None and weights.dtype in (np.int8, np.uint8):
        wide = replace(weights, data=weights.data * 8)
        twin = group_of([replace(first, inputs=(first.inputs[0], wide, *first.inputs[2:])), *rest], cpu)
        return _fastest(*group.candidates, *twin.candidates).cycles
    return _fastest(*group.candidates).cycles


def _fastest(*candidates: Candidate) -> Candidate:
    return min(candidates, key=lambda each: each.cycles)


def _names(selection: Selection) -> set[str]:
    return {name for pick in selection.values() for name in pick.names}


def _cycles(selection: Selection) -> float:
    return sum(pick.cycles for pick in selection.values())


def _flash(selection: Selection) -> int:
    picks = selection.values()
    code = {kernel.name: kernel.code for pick in picks for kernel in pick.kernels}
    blocks = {block for pick in picks for block in pick.blocks}
    return sum(code.values()) + sum(map(len, blocks)) + sum(pick.entries_size for pick in picks)
