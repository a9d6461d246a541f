"""Lays out the arena: when each tensor is alive, where it lies, and what is left over for scratch."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

from nnrig.compiler.planner import Block, Offsets, Sharing, alive_by_step, extent, plan, widest_gap
from nnrig.graph import Graph, Tensor
from nnrig.kernels.step import Step
from nnrig.nnm.format import round_up


@dataclass(frozen=True)
class Arena:
    size: int
    tensors: Mapping[Tensor, int]
    steps: Mapping[Step, tuple[Step, int]]
    """Each step as refitted to the room that it has, with the offset of its scratch."""
    blocks: Mapping[Tensor, Block]
    """When each tensor is alive. An alias has its owner's."""


def lay_out(
    graph: Graph,
    steps: Sequence[Step],
    owners: Mapping[Tensor, Tensor],
    kept: Collection[Tensor],
    allowance: int | None,
    lasting: Collection[Tensor] = (),
    size: int | None = None,
) -> Arena:
    """`owners` maps an alias to the tensor whose bytes it is. `kept` tensors survive a run; `lasting` ones, all runs.

    With no `allowance` the arena is as small as can be. With one, kernels run faster on more scratch, up to an
    arena that many bytes larger than the tensors would need if no output shared memory with its input.
    A `size` sets that limit instead.
    """
    blocks = _tensor_blocks(graph, steps, owners, kept, lasting)
    tensor_blocks = list(dict.fromkeys(blocks.values()))
    scratch = {step: Block(round_up(step.scratch_size), at, at) for at, step in enumerate(steps) if step.scratch_size}
    sharings = _sharings(steps, blocks)
    offsets = plan([*tensor_blocks, *scratch.values()], sharings)
    backwards = {s.output.first for s in sharings if -s.lead < offsets[s.output] - offsets[s.source] < s.source.size}
    alive = alive_by_step(tensor_blocks)
    limit = extent(offsets)
    if size is not None:
        limit = max(limit, size)
    elif allowance is not None:
        limit = max(limit, max(sum(block.size for block in at) for at in [[], *alive.values()]) + allowance)

    fitted = {}
    for at, given in enumerate(steps):
        step = given.backwards if given.backwards and at in backwards else given
        fitted[given] = (step, offsets[scratch[given]] if given in scratch else 0)
        if step.refit and given in scratch:
            offset, room = widest_gap(_spans(alive[at], offsets), limit)
            fitted[given] = (step.refit(room), offset)
    ends = [offset + step.scratch_size for step, offset in fitted.values()]
    used = max([0, *ends, *(offsets[block] + block.size for block in tensor_blocks)])
    return Arena(used, {tensor: offsets[block] for tensor, block in blocks.items()}, fitted, blocks)


def _spans(blocks: Sequence[Block], offsets: Offsets) -> list[tuple[int, int]]:
    return [(offsets[block], block.size) for block in blocks]


def _tensor_blocks(
    graph: Graph,
    steps: Sequence[Step],
    owners: Mapping[Tensor, Tensor],
    kept: Collection[Tensor],
    lasting: Collection[Tensor],
) -> dict[Tensor, Block]:
    uses = [(tensor, -1) for tensor in (*graph.inputs, *lasting)]
    uses += [(b, at) for at, step in enumerate(steps) for b in step.buffers if isinstance(b, Tensor)]
    uses += [(tensor, len(steps)) for tensor in (*graph.outputs, *kept, *lasting)]
    first: dict[Tensor, int] = {}
    last: dict[Tensor, int] = {}
    for tensor, at in uses:
        owner = owners.get(tensor, tensor)
        if owner.data is None:
            first.setdefault(owner, at)
            last[owner] = at
    blocks = {tensor: Block(round_up(tensor.size), first[tensor], last[tensor]) for tensor in first}
    return blocks | {alias: blocks[owner] for alias, owner in owners.items() if owner in blocks}


def _sharings(steps: Sequence[Step], blocks: Mapping[Tensor, Block]) -> list[Sharing]:
    sharings = []
    for at, step in enumerate(steps):
        read = [blocks.get(buffer) for buffer in step.buffers if isinstance(buffer, Tensor)]
        offered = [blocks.get(overlap.source) for overlap in step.overlaps]
        for overlap, source in zip(step.overlaps, offered, strict=True):
            output = blocks[overlap.output]
            # A block that the step also reads in another role is not free to be overwritten.
            if source and source.last == at == output.first and read.count(source) == offered.count(source):
                lag = None if overlap.lag is None else round_up(overlap.lag)
                sharings.append(Sharing(source, output, round_up(overlap.lead), overlap.exact, lag))
    return sharings
