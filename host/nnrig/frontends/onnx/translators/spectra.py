"""STFT and DFT. ONNX holds a complex number as a last axis of length 2, and a real one as one of length 1."""

import math

import numpy as np

from nnrig.frontends.onnx.builder import Builder, Operand
from nnrig.frontends.onnx.layer import Layer
from nnrig.frontends.onnx.translators.movement import sliced
from nnrig.frontends.onnx.translators.operands import Translators, axis_of, integers
from nnrig.graph import Tensor
from nnrig.ops.movement.gather import GatherOptions
from nnrig.ops.operator import require
from nnrig.ops.stft import StftOptions


def _number(tensor: Tensor, what: str) -> int:
    values = integers(tensor, what)
    require(len(values) == 1, f"it has {len(values)} values for {what}")
    return values[0]


def _rectangle(b: Builder, length: int, height: float = 1) -> Tensor:
    require(length > 0, "its frames are empty")
    b.storage.reserve((length,), np.dtype(np.float32))
    return b.constant(np.full(length, height, np.float32))


def _scaled(b: Builder, x: Tensor, factors: object) -> Tensor:
    return b.compute("MUL", x, b.constant(factors, np.float32))


def _both_sides(b: Builder, half: Tensor, length: int) -> Tensor:
    """In a real signal's spectrum, [..., bin, 2], the upper bins are the conjugates of the lower ones."""
    b.storage.reserve((length, 2), np.dtype(np.int64))
    bins = np.arange(length)
    whole = b.move(
        "GATHER", half, b.indices(np.minimum(bins, length - bins)), options=GatherOptions(len(half.shape) - 2)
    )
    return _scaled(b, whole, np.where(bins[:, None] > length // 2, [1, -1], 1))


def _spectra(b: Builder, x: Tensor, window: Tensor, step: int, is_one_sided: bool) -> Tensor:
    """From [signal, sample, 1 or 2] to [signal, frame, bin, 2]."""

    def of_part(at: int) -> Tensor:
        part = b.reshape(sliced(b, x, {2: range(at, at + 1)}), x.shape[:2])
        half = b.compute("STFT", part, window, options=StftOptions(step))
        return half if is_one_sided else _both_sides(b, half, window.volume)

    if x.shape[2] == 1:
        return of_part(0)
    real, imaginary = of_part(0), of_part(1)
    return b.compute("ADD", real, _scaled(b, sliced(b, imaginary, {3: range(1, -1, -1)}), [-1, 1]))


def _stft(b: Builder, layer: Layer, x: Tensor, step: Tensor, window: Operand = None, length: Operand = None) -> Tensor:
    x = b.reshape(x, (*x.shape, 1)) if len(x.shape) == 2 else x
    require(len(x.shape) == 3 and x.shape[2] in (1, 2), "its signal is neither real nor complex")
    samples = _number(length, "a frame's length") if length else window.volume if window else x.shape[1]
    require(not window or window.shape == (samples,), f"its window does not have {samples} values")
    is_one_sided = bool(layer.integer("onesided", 1))
    return _spectra(b, x, window or _rectangle(b, samples), _number(step, "a step"), is_one_sided)


def _with_length(b: Builder, x: Tensor, length: int) -> Tensor:
    """Crops [signal, sample, part], or adds zeros."""
    if (missing := length - x.shape[1]) > 0:
        return b.move("PAD", x, b.indices([[0, 0], [0, missing], [0, 0]]))
    return sliced(b, x, {1: range(length)})


def _dft(b: Builder, layer: Layer, x: Tensor, size: Operand = None, which: Operand = None) -> Tensor:
    """An inverse is the conjugate of the transform of the conjugate, over the length."""
    axis = axis_of(_number(which, "an axis") if which else layer.integer("axis", 1 if layer.opset < 20 else -2), x)
    require(axis < len(x.shape) - 1 and x.shape[-1] in (1, 2), "its signal is neither real nor complex")
    inverts, is_one_sided = bool(layer.integer("inverse", 0)), bool(layer.integer("onesided", 0))
    gives_reals = inverts and is_one_sided
    length = _number(size, "a length") if size else 2 * (x.shape[axis] - 1) if gives_reals else x.shape[axis]
    window = _rectangle(b, length, 1 / max(length, 1) if inverts else 1)
    moved = b.move_axis(x, axis, -2)
    rows = b.reshape(moved, (math.prod(moved.shape[:-2]), *moved.shape[-2:]))
    if gives_reals:
        require(x.shape[-1] == 2, "its spectrum is not complex")
        rows = _both_sides(b, _with_length(b, rows, length // 2 + 1), length)
    rows = _with_length(b, rows, length)
    rows = _scaled(b, rows, [1, -1]) if inverts and x.shape[-1] == 2 else rows
    y = _spectra(b, rows, window, length, is_one_sided and not inverts)
    if inverts:
        y = sliced(b, y, {3: range(1)}) if gives_reals else _scaled(b, y, [1, -1])
    return b.move_axis(b.reshape(y, (*moved.shape[:-2], *y.shape[2:])), -2, axis)


TRANSLATORS: Translators = {"DFT": _dft, "STFT": _stft}
