"""Reads axes, sizes and other operands that must be known when compiling."""

from collections.abc import Callable, Sequence

import numpy as np

from nnrig.frontends.onnx.builder import Operand
from nnrig.frontends.onnx.layer import Layer, ObstacleError
from nnrig.graph import Array, Tensor
from nnrig.ops import weights
from nnrig.ops.axes import axis_of as axis_among
from nnrig.ops.operator import require

Translators = dict[str, Callable[..., Tensor | Sequence[Operand]]]
_MOST_INTEGERS = 1 << 16


def known(tensor: Tensor, what: str) -> Array:
    if tensor.data is None:
        raise ObstacleError(f"with {what} computed from the input", "Export it with constants there.")
    require(tensor.dtype.kind not in "OUc", f"it has no real numbers for {what}")
    return tensor.data


def real_values(tensor: Tensor, what: str) -> Array:
    """What a constant stands for, in float64."""
    return np.asarray(weights.real_values(tensor, known(tensor, what)))


def integers(tensor: Tensor, what: str) -> list[int]:
    require(tensor.dtype.kind in "iu" and tensor.volume <= _MOST_INTEGERS, f"it has no list of integers for {what}")
    return list(known(tensor, what).ravel().tolist())


def listed(layer: Layer, name: str, tensor: Operand) -> list[int]:
    """A list that was an attribute in older opsets, and is an input in newer ones. Empty if it is neither."""
    return integers(tensor, name) if tensor else list(layer.integers(name, ()))


def axis_of(axis: int, tensor: Tensor, added: int = 0) -> int:
    return axis_among(axis, len(tensor.shape) + added)


def axes_of(axes: Sequence[int], tensor: Tensor, added: int = 0) -> list[int]:
    found = [axis_of(axis, tensor, added) for axis in axes]
    require(len(set(found)) == len(found), "it names an axis twice")
    return found
