"""SHIFT drops the first frame of its first input, and appends its second input as the last."""

import numpy as np

from nnrig.graph import Array, Node
from nnrig.ops.elementwise.conversion import same_shape
from nnrig.ops.operator import ANY_TYPE, Operator, no_limits


def shift_axis(node: Node) -> int:
    return int(np.argmax(np.subtract(node.input(0).shape, node.input(1).shape)))


def _reference(node: Node, frames: Array, new: Array) -> Array:
    return np.concatenate([np.delete(frames, 0, shift_axis(node)), new], shift_axis(node))


_NOTES = "In no model: the compiler keeps the frames of a sliding window with it."
OPERATORS = (Operator("SHIFT", 2, same_shape, no_limits, _reference, types=ANY_TYPE, notes=_NOTES),)
