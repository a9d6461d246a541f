"""The step `align`: turns and scales a picture so that its landmarks come to fixed places."""

from typing import ClassVar, Literal, Self

import numpy as np
from PIL import Image
from pydantic import NonNegativeInt, model_validator

from nnrig.errors import InputError
from nnrig.graph import Array
from nnrig.processing.item import Item
from nnrig.processing.step import ModelInfo, Preprocess
from nnrig.processing.steps.image import Byte, Side, pixels_of, wanted_size

Method = Literal["affine2", "affine3", "rigid5", "umeyama"]

_POINTS_OF = {"affine2": 2, "affine3": 3, "rigid5": 5}
_FACE = (
    np.array([[38.2946, 51.6963], [73.5318, 51.5014], [56.0252, 71.7366], [41.5493, 92.3655], [70.7299, 92.2041]]) + 0.5
) / 112
"""Where ArcFace and its kin expect the eyes, the nose and the mouth's corners, in shares of the picture."""
_PARTS = {
    (68, 5): (range(36, 42), range(42, 48), [30], [48], [54]),
    (49, 5): (range(19, 25), range(25, 31), [13], [31], [37]),
    (5, 3): ([0], [1], [3, 4]),
    (3, 2): ([0], [1]),
}
"""By the counts before and after, which landmarks are averaged. The 49 are the 68 less the jaw and two of the lips."""


def face_points(points: Array, count: int) -> Array:
    """The eyes' centres; with 3, the mouth's too; with 5, the nose and the mouth's corners in its place."""
    given = len(points)
    for (before, after), parts in _PARTS.items():
        if len(points) == before and after >= count:
            points = np.array([points[list(part)].mean(axis=0) for part in parts])
    if len(points) != count:
        raise InputError(
            f"The step 'align' needs {count} landmarks, or a face's 5, 49 or 68 to derive them from, and got {given}. "
            "Give those, or pick some with 'use'."
        )
    return points


def fit_transform(method: Method, given: Array, wanted: Array) -> Array:
    """The matrix that takes the given points nearest to the wanted ones, by least squares."""
    ours, theirs = given - given.mean(axis=0), wanted - wanted.mean(axis=0)
    if method == "affine3":
        linear = np.linalg.lstsq(ours, theirs)[0].T
    else:
        # In the plane, Umeyama's solution is a complex number: a turn and a scale, and never a mirror image.
        z, w = ours @ [1, 1j], theirs @ [1, 1j]
        product = np.vdot(z, w)
        factor = product / ((abs(product) if method == "rigid5" else np.vdot(z, z)) or 1)
        linear = np.array([[factor.real, -factor.imag], [factor.imag, factor.real]])
    if np.linalg.matrix_rank(linear, rtol=1e-6) < 2:
        raise InputError("The landmarks, or the step's 'points', coincide or lie on one line. Check them.")
    return np.vstack([np.column_stack([linear, wanted.mean(axis=0) - linear @ given.mean(axis=0)]), [0, 0, 1]])


class Align(Preprocess):
    name: ClassVar[str] = "align"
    reads: ClassVar[tuple[str, ...]] = ("landmarks",)
    method: Method = "umeyama"
    width: Side | None = None
    height: Side | None = None
    points: tuple[tuple[float, float], ...] | None = None
    """Where the landmarks go, in pixels of the result. By default, those of a face."""
    use: tuple[NonNegativeInt, ...] | None = None
    """Which of the given landmarks, in the order of `points`."""
    fill: Byte = 0

    @model_validator(mode="after")
    def _enough_points(self) -> Self:
        if self.points is not None and len(self.points) != (
            count := _POINTS_OF.get(self.method, max(len(self.points), 2))
        ):
            raise ValueError(f"{self.method} needs {count} 'points', not {len(self.points)}. Give x and y of each.")
        return self

    def apply(self, item: Item, model: ModelInfo) -> Item:
        pixels, size = pixels_of(item, self.name), wanted_size(self.width, self.height, model)
        wanted = np.array(self.points) if self.points else face_points(_FACE, _POINTS_OF.get(self.method, 5)) * size
        given = face_points(item.from_original(self._chosen(item)), len(wanted))
        back = np.linalg.inv(fit_transform(self.method, given, wanted))
        planes = (
            Image.fromarray(plane).transform(
                size, Image.Transform.AFFINE, back[:2].ravel().tolist(), Image.Resampling.BILINEAR, fillcolor=self.fill
            )
            for plane in pixels.transpose(2, 0, 1)
        )
        return item.moved(np.dstack([np.asarray(plane) for plane in planes]), back)

    def _chosen(self, item: Item) -> Array:
        if not item.landmarks:
            raise InputError(f"The step 'align' needs the landmarks of {item.name}. Give them with --landmarks.")
        if self.use and max(self.use) >= len(item.landmarks):
            raise InputError(
                f"'use' names landmark {max(self.use)}, and there are {len(item.landmarks)}. Count from 0."
            )
        return np.array([item.landmarks[at] for at in self.use] if self.use else item.landmarks)
