"""Views of a tensor, as numpy picks them."""

from collections.abc import Callable

import numpy as np

from nnrig.graph import Array, Shape, Tensor
from nnrig.ops.operator import require

View = Callable[[Array], Array]
"""Picks elements by slicing, transposing or broadcasting. It must not copy."""


def part(axis: int, span: slice) -> View:
    return lambda values: values[(slice(None),) * axis + (span,)]


def spread_to(shape: Shape) -> View:
    return lambda values: np.broadcast_to(values, shape)


def view_after(tensor: Tensor, change: Callable[[Array], Array]) -> Callable[[Array], Array]:
    """The view of a tensor that holds `change` of this one's values."""
    earlier = tensor.view
    return (lambda values: change(earlier(values))) if earlier else change


def require_one_type(*tensors: Tensor) -> None:
    require(len({tensor.dtype for tensor in tensors}) == 1, "its tensors differ in type")
