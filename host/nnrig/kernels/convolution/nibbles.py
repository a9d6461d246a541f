"""Integer weights that fit 4 bits, and the two packings that `nibbles.h` reads.

The values decide, so it makes no difference which format or type they came in.
"""

import numpy as np

from nnrig.graph import Array
from nnrig.kernels.convolution.packing import padded

_LARGEST = 15
_LEAST_WEIGHTS = 64
"""Fewer may be so small by chance, and save less than a second kernel's code costs."""
_LIFT = 16
"""Keeps unpacked bytes positive, so that none borrows from its neighbour."""
LIFTED = (-_LIFT & 0xFFFF) * 0x10001
"""The offsets with which nn_widen_words() takes that off."""


def least_weights(filters: Array) -> Array:
    """Of each channel, whose weights are less their zero point. Padding adds zeros, so 0 counts as one."""
    return np.asarray(filters.reshape(len(filters), -1).min(axis=1, initial=0)).astype(np.int32)


def fits_nibbles(filters: Array) -> bool:
    greatest = filters.reshape(len(filters), -1).max(axis=1, initial=0)
    return filters.size >= _LEAST_WEIGHTS and bool((greatest - least_weights(filters) <= _LARGEST).all())


def for_unpacking(words: Array, lift: int = _LIFT) -> tuple[Array, Array]:
    """Each block's offsets and nibbles, from which nn_unpack_nibbles() makes these words.

    They are [block, index, low or high nibble, half, byte], and the third and the last axis count channels. Each half
    comes out as its first byte plus 256 times its second, with `lift` added to both.
    """
    least = words.min(axis=(1, 3), initial=0).astype(np.int32)
    nibbles = (words - least[:, None, :, None]).astype(np.uint8)
    return ((least + lift) @ [1, 256]).astype("<i2"), nibbles[:, :, 0] | nibbles[:, :, 1] << 4


def for_dot(rows: Array) -> tuple[Array, Array]:
    """From [channel, input] to the halfwords of nn_dot_nibbles(), [block, input]; and each block's least weights."""
    rows = padded(rows, 0, 4)
    least = least_weights(rows)
    nibbles = (rows - least[:, None]).astype(np.int32).reshape(len(rows) // 4, 4, -1)
    return (nibbles.swapaxes(1, 2) @ [1, 16, 256, 4096]).astype("<u2"), least.astype(np.int8)
