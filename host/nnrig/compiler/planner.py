"""Gives blocks of memory their offsets, so that those alive at the same time stay out of each other's way."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass

from nnrig.errors import UnsupportedError


@dataclass(frozen=True, eq=False)
class Block:
    size: int
    first: int
    last: int
    """The block is alive from step `first` to step `last`, inclusive."""


@dataclass(frozen=True)
class Sharing:
    """`output` may overlap `source` if it starts `lead` or more bytes before it, or `lag` or more after it.

    If `exact`, it may only start where the source does.
    """

    source: Block
    output: Block
    lead: int
    exact: bool
    lag: int | None = None


Offsets = dict[Block, int]

_MOST_RETRIES = 12
_EFFORT = 4000
"""Retries times pairs of blocks alive together, so that compile time stays linear in a large model."""
_ORDERS_EFFORT = 4_000_000
"""Likewise for the orders that are tried."""
_MOST_ALIVE = 4096
_ORDERS: tuple[Callable[[Block], tuple[int, ...]], ...] = (
    lambda block: (-block.size, -block.first),
    lambda block: (-block.size, block.first),
    # An output lies at or below its source, so chains pack best from their end.
    lambda block: (-block.first, -block.size),
    lambda block: (block.first, -block.size),
    lambda block: (-block.size * (block.last - block.first + 1), -block.first),
)


def plan(blocks: Sequence[Block], sharings: Iterable[Sharing]) -> Offsets:
    """The smallest of many greedy plans. Offsets are sums and differences of the sizes, leads and lags."""
    rivals = _rivals(blocks)
    pairs = 1 + sum(map(len, rivals.values()))
    allowed = {(sharing.source, sharing.output): sharing for sharing in sharings}

    def place(order: Iterable[Block]) -> Offsets:
        offsets: Offsets = {}
        for block in order:
            placed = [rival for rival in rivals[block] if rival in offsets]
            offsets[block] = lowest_outside([s for r in placed for s in _barred(block, r, offsets[r], allowed)])
        return offsets

    def improved(offsets: Offsets) -> Iterator[Offsets]:
        """Each time, the block that ends highest moves ahead of one more that is in its way."""
        yield offsets
        for _ in range(min(_MOST_RETRIES, _EFFORT // pairs)):
            order = list(offsets)
            highest = max(order, key=lambda block: offsets[block] + block.size, default=None)
            ahead = [at for at in map(order.index, rivals[highest]) if at < order.index(highest)] if highest else []
            if not highest or not ahead:
                return
            order.remove(highest)
            order.insert(max(ahead), highest)
            yield (offsets := place(order))

    # Scratch lives for one step, so it can often take whatever gap the tensors leave.
    orders = [sorted(blocks, key=key) for key in _ORDERS]
    orders += [sorted(order, key=lambda block: block.first == block.last) for order in orders]
    return min(
        (offsets for order in orders[: 1 + _ORDERS_EFFORT // pairs] for offsets in improved(place(order))), key=extent
    )


def extent(offsets: Offsets) -> int:
    return max((offset + block.size for block, offset in offsets.items()), default=0)


def alive_by_step(blocks: Iterable[Block]) -> dict[int, list[Block]]:
    alive = defaultdict(list)
    for block in blocks:
        for step in range(block.first, block.last + 1):
            alive[step].append(block)
    return alive


def widest_gap(taken: Iterable[tuple[int, int]], limit: int) -> tuple[int, int]:
    """The offset and size of the largest free stretch below `limit`, between (offset, size) pairs."""
    gaps, free_from = [], 0
    for offset, size in [*sorted(taken), (limit, 0)]:
        gaps.append((free_from, offset - free_from))
        free_from = max(free_from, offset + size)
    return max(gaps, key=lambda gap: gap[1])


def _rivals(blocks: Sequence[Block]) -> dict[Block, list[Block]]:
    rivals = defaultdict(list)
    alive: list[Block] = []
    for block in sorted(blocks, key=lambda block: block.first):
        alive = [other for other in alive if other.last >= block.first]
        if len(alive) == _MOST_ALIVE:
            raise UnsupportedError(f"The model needs over {_MOST_ALIVE:,} tensors at once. Join some of its branches.")
        for other in alive:
            rivals[block].append(other)
            rivals[other].append(block)
        alive.append(block)
    return rivals


def _barred(block: Block, rival: Block, at: int, allowed: dict[tuple[Block, Block], Sharing]) -> list[tuple[int, int]]:
    """The open intervals in which `block` may not start, with `rival` placed."""
    below, above = at - block.size, at + rival.size
    sharing = allowed.get((rival, block)) or allowed.get((block, rival))
    if not sharing:
        return [(below, above)]
    if sharing.exact:
        return [(below, at), (at, above)]
    before, after = sharing.lead, sharing.source.size if sharing.lag is None else sharing.lag
    if sharing.source is block:
        before, after = after, before
    return [(max(below, at - before), min(above, at + after))]


def lowest_outside(intervals: list[tuple[int, int]]) -> int:
    """The least offset that lies in none of these open intervals."""
    offset = 0
    for start, end in sorted(intervals):
        if start < offset < end:
            offset = end
    return offset
