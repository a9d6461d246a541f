"""bend_s8: PRELU with constant slopes, and the leaky ReLU that is spelt as a MUL by constants and a MAXIMUM."""

from functools import lru_cache

import numpy as np

from nnrig.graph import Array, Node, Tensor
from nnrig.kernels.elementwise.blend import sums_giving
from nnrig.kernels.fields import repeats_as_rows
from nnrig.kernels.record import Kernel
from nnrig.kernels.step import Lowered, Overlap, Step, constant, params
from nnrig.ops.elementwise.arithmetic import activation_of, rescales_values
from nnrig.ops.elementwise.quantized_arithmetic import reference

_BYTES = np.arange(-128, 128)
_LEAST_ROWS = 4
"""With fewer, the lines take more flash than the time is worth."""


def _operands(node: Node) -> tuple[Tensor, Tensor]:
    """The variable, and the slopes."""
    first, second = node.given_inputs[:2]
    return (second, first) if node.operator == "MUL" and second.data is None else (first, second)


def _fit(x: Array, wanted: Array) -> Array | None:
    """A slope and an offset for each row of `wanted`. The room for an offset is concave in the slope: so it bisects."""
    if not len(x):
        return np.zeros((len(wanted), 2), int)
    least, most = sums_giving(wanted, constant("NN_BEND_BITS"))
    slopes = np.zeros((len(wanted), 1), int)
    for bit in reversed(range(-1, 23)):
        lows, highs = least - slopes * x, most - slopes * x
        misses = lows.max(1) > highs.min(1)
        if not misses.any():
            return np.stack([slopes[:, 0], lows.max(1)], 1)
        slopes[:, 0] += misses * np.sign(x[lows.argmax(1)] - x[highs.argmin(1)]) << max(bit, 0)
    return None


@lru_cache(maxsize=16)
def _lines(node: Node, maximum: Node | None = None) -> bytes | None:
    source, slopes = _operands(node)
    distinct, channels = np.unique(slopes.values.ravel(), return_inverse=True)
    first, second = (_BYTES, distinct[:, None]) if source is node.input(0) else (distinct[:, None], _BYTES)
    wanted = reference(node, first, second, activation_of(node))
    if maximum:
        wanted = np.maximum(wanted, _BYTES)
    is_below = source.zero_point > _BYTES
    below, above = (_fit(_BYTES[side], wanted[:, side]) for side in (is_below, ~is_below))
    return None if below is None or above is None else np.hstack([below, above])[channels].astype("<i4").tobytes()


def _takes(node: Node, maximum: Node | None = None) -> bool:
    (source, slopes), output = _operands(node), node.output
    if maximum and ({*maximum.given_inputs} != {source, output} or maximum.output.volume != output.volume):
        return False
    is_int8 = rescales_values(node) and source.dtype == slopes.dtype == output.dtype == np.int8
    is_by_channel = slopes.data is not None and repeats_as_rows(slopes, output)
    return is_int8 and is_by_channel and source.volume == output.volume >= _LEAST_ROWS * slopes.volume


def _refusal(*nodes: Node) -> str | None:
    return None if _lines(*nodes) else "two straight lines do not give its results"


def _lower(*nodes: Node) -> Lowered:
    (source, slopes), output, lines = _operands(nodes[0]), nodes[-1].output, _lines(*nodes)
    assert lines
    block = params("NNBendS8", rows=output.volume // slopes.volume, channels=slopes.volume, knee=source.zero_point)
    return [Step("bend_s8", block, (source, lines, output), (Overlap(source, output, exact=True),))]


def _cycles(node: Node, maximum: Node | None = None) -> float:
    return 11.5 * node.output.volume + 70 * _operands(node)[1].volume


KERNELS = (
    Kernel("bend_s8", ("PRELU",), _lower, _cycles, 700, takes=_takes, refusal=_refusal),
    Kernel("bend_s8", ("MUL",), _lower, _cycles, 700, takes=_takes, refusal=_refusal, then=[("MAXIMUM",)]),
)
