"""What the packings of int8 weights share."""

import numpy as np

from nnrig.graph import Array
from nnrig.ops.window import Window


def padded(values: Array, axis: int, multiple: int) -> Array:
    """With zeros, up to a multiple along one axis."""
    widths = [(0, 0)] * values.ndim
    widths[axis] = (0, -values.shape[axis] % multiple)
    return np.pad(values, widths)


def in_blocks(values: Array, size: int, groups: int = 1) -> Array:
    """From [channel, ...] to [block, channel of the block, ...].

    A group's last block ends at its last channel. Where the group has less than one block, that channel is repeated.
    """
    count = len(values) // groups
    firsts = np.minimum(np.arange(0, count, size), max(count - size, 0))
    channels = np.minimum(firsts[:, None] + np.arange(size), count - 1)
    return np.asarray(values[(np.arange(groups)[:, None, None] * count + channels).reshape(-1, size)])


def as_runs(filters: Array, window: Window) -> Array:
    """[channel, run, byte]: a run is a filter row, or one tap if x is dilated or there are groups."""
    depth = filters.shape[3]
    taps = window.x.filter if window.x.dilation == 1 and depth == window.input_channels else 1
    return filters.reshape(len(filters), -1, taps * depth)


def by_group(groups: int, *parts: Array) -> bytes:
    """Each group's share of the first part, then of the next."""
    return np.hstack([np.frombuffer(part.tobytes(), np.uint8).reshape(groups, -1) for part in parts]).tobytes()


def as_bytes(weights: Array) -> tuple[Array, int]:
    """Int8 weights, and the pair of offsets with which nn_widen_words() restores these. Their span must fit a byte."""
    offset = max(int(weights.max()) - 127, 0) + min(int(weights.min()) + 128, 0)
    return (weights - offset).astype(np.int8), (offset & 0xFFFF) * 0x10001
