"""The geometry of the page's pictures. Positions and sizes are in percent of their frame."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from nnrig.checks.memory_plan import Plan
from nnrig.checks.verify.compare import LayerReport
from nnrig.graph import Array
from nnrig.graph.layer_names import LayerName
from nnrig.wording import layer_label

_MOST_CELLS = 64
_MOST_TICKS = 12
_THINNEST = 1.5
_FAINTEST = 0.25
"""Of a cell with any error, so that a single one shows."""


@dataclass(frozen=True)
class Box:
    x: float
    y: float
    width: float
    height: float
    title: str
    kind: str = "error"
    strength: float = 1


def _binned(counts: Array, axis: int) -> tuple[Array, Array]:
    """Sums over at most _MOST_CELLS stretches of an axis, and where each starts."""
    starts = np.unique(np.linspace(0, counts.shape[axis], _MOST_CELLS, endpoint=False).astype(int))
    return np.add.reduceat(counts, starts, axis), starts


def heat_map(counts: Array, rows: str, columns: str) -> list[Box]:
    """A box for each part of a matrix that has errors. `rows` and `columns` name its axes; `rows` may be empty."""
    by_row, tops = _binned(counts, 0)
    binned, lefts = _binned(by_row, 1)
    height, width = 100 / len(tops), 100 / len(lefts)
    return [
        Box(
            x * width,
            y * height,
            width,
            height,
            f"{f'{rows} {tops[y]}, ' if rows else ''}{columns} {lefts[x]}: {binned[y, x]:,} wrong",
            strength=_FAINTEST + (1 - _FAINTEST) * binned[y, x] / binned.max(),
        )
        for y, x in np.argwhere(binned)
    ]


def layer_strip(report: LayerReport) -> list[Box]:
    """Errors along the tensor's elements in order."""
    return heat_map(report.difference.counts.reshape(1, -1), "", "element") if report.difference else []


def plan_boxes(plan: Plan, at_fault: Sequence[str] = ()) -> list[Box]:
    """Steps run from left to right, and the arena from the bottom up."""
    steps, size = np.array(plan.steps), plan.arena_size or 1
    boxes = {}
    for block in plan.blocks:
        first, end = np.searchsorted(steps, block.first), np.searchsorted(steps, block.last, "right")
        if first < end:
            owner = "scratch of " if block.kind == "scratch" else ""
            height = max(100 * block.size / size, _THINNEST)
            boxes[block] = Box(
                100 * first / len(steps),
                max(100 * (1 - block.offset / size) - height, 0),
                100 * (end - first) / len(steps),
                height,
                f"{owner}{layer_label(block.name)}: {block.size:,} bytes at offset {block.offset:,}",
                f"{block.kind} fault" if block.name in at_fault else block.kind,
            )
    return [boxes[block] for block in sorted(boxes, key=lambda block: (block.name in at_fault, -block.size))]


@dataclass(frozen=True)
class Peak:
    layer: LayerName
    size: int
    box: Box


def plan_peak(plan: Plan) -> Peak:
    """The first step that uses most of the arena."""
    sizes = [plan.bytes_at(step) for step in plan.steps]
    at, width = int(np.argmax(sizes)), 100 / len(sizes)
    return Peak(plan.in_source[plan.steps[at]], sizes[at], Box(at * width, 0, width, 100, "the peak", "peak"))


def plan_ticks(plan: Plan) -> list[tuple[float, LayerName]]:
    """As many layers as fit under a narrow picture, each at the middle of its step."""
    count = len(plan.steps)
    stride = -(-count // _MOST_TICKS)
    return [(100 * (at + 0.5) / count, plan.in_source[plan.steps[at]]) for at in range(stride // 2, count, stride)]
