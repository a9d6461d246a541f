"""Gives the arena a first part that can lie in fast RAM, and moves the busiest of its contents there."""

from collections import Counter, defaultdict
from collections.abc import Sequence

from nnrig.compiler.arena import Arena
from nnrig.compiler.planner import Block, Offsets, lowest_outside
from nnrig.graph import Tensor
from nnrig.kernels.step import Step
from nnrig.nnm.format import layout, round_up
from nnrig.nnm.writer import Contents, InArena


def with_fast_part(arena: Arena, steps: Sequence[Step], size: int) -> Arena:
    """What does not move keeps its place, `size` bytes later. So does all that is alive before or after a run: the
    fast RAM is free between runs, and the program's own transfers need not reach it."""
    fitted = {step: _within(size, step, arena.steps[step][0]) for step in steps}
    scratch = {
        step: Block(round_up(fitted[step].scratch_size), at, at) for at, step in enumerate(steps) if step.scratch_size
    }
    uses = Counter(arena.blocks.get(each) for step in steps for each in step.buffers if isinstance(each, Tensor))
    inner = [block for block in dict.fromkeys(arena.blocks.values()) if block.first >= 0 and block.last < len(steps)]
    # Kernels go over their scratch many times. A tensor that waits for a later layer holds its room idly.
    inner.sort(key=lambda block: (uses[block] / (block.last - block.first + 1), block.size), reverse=True)
    moved = _placed([*scratch.values(), *inner], size)

    def place(block: Block | None, offset: int) -> int:
        return moved[block] if block in moved else size + offset

    tensors = {tensor: place(arena.blocks[tensor], offset) for tensor, offset in arena.tensors.items()}
    placed = {step: (fitted[step], place(scratch.get(step), arena.steps[step][1])) for step in steps}
    ends = [offset + arena.blocks[tensor].size for tensor, offset in tensors.items()]
    ends += [placed[step][1] + block.size for step, block in scratch.items()]
    return Arena(max([size, *ends]), tensors, placed, arena.blocks)


def fast_size_used(contents: Contents) -> int:
    """The least fast part that holds what lies in this one."""
    places = [place for layer in contents.layers for step in layer.steps for place in step.buffers]
    ends = [
        each.offset + each.size for each in places if isinstance(each, InArena) and each.offset < contents.fast_size
    ]
    return round_up(max(ends, default=0), layout().constant("NNM_FAST_UNIT"))


def _within(size: int, given: Step, fitted: Step) -> Step:
    """With less scratch, if it can then have it in the fast part."""
    return fitted.refit(size) if fitted.refit and given.scratch_size <= size < fitted.scratch_size else fitted


def _placed(blocks: Sequence[Block], size: int) -> Offsets:
    """Those that find room when each in turn is placed as low as it can be."""
    offsets: Offsets = {}
    taken = defaultdict[int, list[tuple[int, int]]](list)
    for block in blocks:
        life = range(block.first, block.last + 1)
        offset = lowest_outside(list({(start - block.size, end) for at in life for start, end in taken[at]}))
        if offset + block.size <= size:
            offsets[block] = offset
            for at in life:
                taken[at].append((offset, offset + block.size))
    return offsets
