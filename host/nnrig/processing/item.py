"""One sample, on its way from a file to the model."""

from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from nnrig.errors import InputError
from nnrig.graph import Array

Box = tuple[float, float, float, float]
"""Left, top, right and bottom. Coordinates count from a picture's corner, so its first pixel's centre is 0.5, 0.5."""
Points = tuple[tuple[float, float], ...]
"""The x and y of each."""


@dataclass(frozen=True, eq=False)
class Item:
    name: str
    """Of its file."""
    values: Array
    layout: Literal["hwc", "chw"] | None = None
    """Of a picture's axes. None for anything else."""
    size: tuple[int, int] | None = None
    """The width and height of the original picture."""
    to_original: Array = field(default_factory=lambda: np.eye(3))
    """The matrix that takes x, y, 1 in `values` to the original picture."""
    region: Box | None = None
    """What the caller wants looked at, in the original picture."""
    landmarks: Points = ()
    """The caller's, in the original picture."""
    rate: float | None = None
    """Rows a second, of a recording or a signal."""
    start: float | None = None
    """Where a window begins in its file: in seconds, or in rows if there is no rate."""

    @property
    def extent(self) -> tuple[int, int]:
        """The width and height of `values`."""
        height, width = self.values.shape[-2:] if self.layout == "chw" else self.values.shape[:2]
        return width, height

    def moved(self, values: Array, matrix: Array) -> "Item":
        """With other pixels, whose x, y, 1 `matrix` takes to the present ones'."""
        return replace(self, values=values, to_original=self.to_original @ matrix)

    def in_original(self, points: Array) -> Array:
        """x and y lie along the last axis."""
        return _mapped(self.to_original, points)

    def from_original(self, points: Array) -> Array:
        return _mapped(np.linalg.inv(self.to_original), points)


def _mapped(matrix: Array, points: Array) -> Array:
    return np.asarray(points @ matrix[:2, :2].T + matrix[:2, 2])


def checked_hints(region: ArrayLike | None, landmarks: ArrayLike | None) -> tuple[Box | None, Points]:
    try:
        edges, numbers = (np.array([] if each is None else each, np.float64) for each in (region, landmarks))
    except (ValueError, TypeError) as error:
        raise InputError(f"A region and landmarks are numbers ({error}). Give pixels.") from error
    edges = edges.ravel()
    if not all((np.abs(each) < 1e9).all() for each in (edges, numbers)):
        raise InputError("A coordinate is NaN, or far outside any picture. Give pixels.")
    if region is not None and (len(edges) != 4 or (edges[:2] >= edges[2:]).any()):
        raise InputError(f"The region {edges[:8].tolist()} is no box. Give left, top, right and bottom, in pixels.")
    if numbers.size % 2 or (numbers.ndim > 1 and numbers.shape[-1] != 2):
        raise InputError(f"The landmarks have {numbers.size} numbers, which are not in pairs. Give x and y of each.")
    return None if region is None else box_around(edges.reshape(2, 2)), as_points(numbers)


def as_points(numbers: Array) -> Points:
    return tuple((x, y) for x, y in numbers.reshape(-1, 2).tolist())


def corners_of(box: Box) -> Array:
    left, top, right, bottom = box
    return np.array([[left, top], [right, top], [right, bottom], [left, bottom]], np.float64)


def box_around(points: Array) -> Box:
    (left, top), (right, bottom) = points.min(axis=0).tolist(), points.max(axis=0).tolist()
    return left, top, right, bottom
