"""blend_s8: ADD and SUB as a weighted sum, where one can be found that is exact on every pair of bytes."""

import itertools
from functools import lru_cache

import numpy as np

from nnrig.graph import Array, Node, Quantization, Tensor
from nnrig.kernels.elementwise.clamp import clamp_steps
from nnrig.kernels.fields import repeats_as_rows
from nnrig.kernels.overlaps import in_place
from nnrig.kernels.record import Kernel
from nnrig.kernels.step import Lowered, Step, constant, params
from nnrig.ops.elementwise.arithmetic import activation_of, rescales_values
from nnrig.ops.elementwise.quantized_arithmetic import reference

_Form = tuple[list[int], int]
"""The two factors, and the offset."""

_BYTES = np.arange(-128, 128)
_NUDGES = np.array(sorted(itertools.product(range(-12, 13), repeat=2), key=lambda pair: pair[0] ** 2 + pair[1] ** 2))
_STRETCHES = (0, 2**-22, 2**-20, 2**-18, 2**-17)
"""Factors that are larger by such a share send ties away from zero."""
_CLOSE_PAIRS = 128


def sums_giving(outputs: Array, bits: int) -> tuple[Array, Array]:
    """The least and the greatest int32 that gives each, once it is shifted down by `bits` and saturated."""
    wanted = outputs.astype(int)
    return np.where(wanted > -128, wanted << bits, -(2**31)), np.where(wanted < 127, (wanted + 1) << bits, 2**31) - 1


def _sums(factors: Array, a: Array, b: Array) -> Array:
    return np.asarray((factors[..., :1] * a >> 8) + (factors[..., 1:] * b >> 8))


@lru_cache(maxsize=1024)
def _search(operator: str, *quantizations: tuple[float, int]) -> _Form | None:
    """Tries factors around the true ones on the pairs that lie closest to a rounding edge, and the best on all."""
    first, second, output = (
        Tensor("", (), np.dtype(np.int8), Quantization(np.array([scale], np.float32), np.array([zero])))
        for scale, zero in quantizations
    )
    one = 1 << constant("NN_BLEND_BITS")
    true = np.array([first.scale, -second.scale if operator == "SUB" else second.scale]) / output.scale * one * 256
    if np.abs(true).max() > 0.99 * 2**31:
        return None
    wanted = reference(Node(operator, (first, second), (output,)), _BYTES[:, None], _BYTES, "NONE").ravel().astype(int)
    least, most = sums_giving(wanted, constant("NN_BLEND_BITS"))
    a, b = np.repeat(_BYTES, 256), np.tile(_BYTES, 256)
    sums = _sums(true.round().astype(int), a, b)
    close = np.concatenate([np.argpartition(room, _CLOSE_PAIRS)[:_CLOSE_PAIRS] for room in (sums - least, most - sums)])
    for stretch, nudges in itertools.product(_STRETCHES, (_NUDGES[:1], _NUDGES)):
        tried = (true * (1 + stretch)).round().astype(int) + nudges
        sums = _sums(tried, a[close], b[close])
        factors = tried[np.argmax((most[close] - sums).min(1) + (sums - least[close]).min(1))]
        sums = _sums(factors, a, b)
        if (offset := (least - sums).max()) <= (most - sums).min():
            return factors.tolist(), int(offset) % 2**32
    return None


def _form(node: Node) -> _Form | None:
    return _search(node.operator, *((each.scale, each.zero_point) for each in (*node.given_inputs[:2], node.output)))


def _order(node: Node) -> list[int]:
    """The longer operand comes first."""
    return sorted(range(2), key=lambda at: -node.input(at).volume)


def _takes(node: Node) -> bool:
    whole, row = map(node.input, _order(node))
    is_int8 = rescales_values(node) and node.output.dtype == np.int8
    return is_int8 and whole.volume == node.output.volume and repeats_as_rows(row, node.output)


def _lower(node: Node) -> Lowered:
    (whole, row), output, form = map(node.input, _order(node)), node.output, _form(node)
    assert form
    factors = [form[0][at] for at in _order(node)]
    block = params("NNBlendS8", rows=output.volume // row.volume, length=row.volume, factors=factors, offset=form[1])
    step = Step("blend_s8", block, (whole, row, output), in_place(output, whole, row))
    return [step, *clamp_steps(activation_of(node), output)]


def _cycles(node: Node) -> float:
    length = node.input(_order(node)[1]).volume
    return node.output.volume * (6.2 + (50 + 8 * (length % 16)) / length)


def _refusal(node: Node) -> str | None:
    return None if _form(node) else "no weighted sum rounds as TFLite does with these scales"


KERNELS = (Kernel("blend_s8", ("ADD", "SUB"), _lower, _cycles, 900, takes=_takes, refusal=_refusal),)
