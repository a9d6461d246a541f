"""Non-maximum suppression: keeps the best boxes that no better one overlaps."""

from dataclasses import dataclass

import numpy as np

from nnrig.graph import Array
from nnrig.ops.detection import overlaps


@dataclass(frozen=True)
class NmsOptions:
    max_results: int = 100
    score_threshold: float = 0.5
    """The least score that is kept."""
    overlap_threshold: float = 0.45
    """The most intersection over union that is kept."""
    by_class: bool = True
    """A box suppresses only those of its class. Otherwise each box has its best class alone, and suppresses any."""


@np.errstate(all="ignore")
def nms(options: NmsOptions, corners: Array, scores: Array) -> tuple[Array, Array]:
    """The int32 indices and classes of the boxes that are kept, best first.

    `corners` is [box, 4]: the low corner, then the high one, with x or y first. `scores` is [box, class].
    """
    corners, scores = corners.astype(np.float32), scores.astype(np.float32)
    passing = scores >= np.float32(options.score_threshold)
    if not options.by_class:
        passing &= np.arange(scores.shape[1]) == np.where(passing, scores, -np.inf).argmax(axis=1)[:, None]
    waiting = np.argwhere(passing)[np.argsort(-scores[passing], kind="stable")]
    kept: list[Array] = []
    while len(waiting) and len(kept) < options.max_results:
        best, waiting = waiting[0], waiting[1:]
        kept.append(best)
        covered = overlaps(corners[best[0]], corners[waiting[:, 0]]) > np.float32(options.overlap_threshold)
        waiting = waiting[~(covered & ((waiting[:, 1] == best[1]) | (not options.by_class)))]
    boxes, classes = np.array(kept, np.int32).reshape(-1, 2).T
    return boxes, classes
