"""Turns the user's arrays into a model's inputs, and its outputs back into arrays. Nothing is cast silently."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from nnrig.errors import InputError
from nnrig.graph import Array, Shape, Tensor, describe_shape
from nnrig.graph.shape_profiles import no_profile_error
from nnrig.inputs.arrays import read_arrays
from nnrig.ops.axes import resized
from nnrig.processing.tensor_bytes import typed_values
from nnrig.targets import Model


@dataclass(frozen=True)
class Samples:
    arrays: tuple[Array, ...]
    """One per model input, with the samples on a leading axis."""
    form: str = "axis"
    """How the user counted samples: not at all (`single`), on an extra `axis`, or in place of a `batch` of 1."""

    def __len__(self) -> int:
        return len(self.arrays[0])

    def __getitem__(self, index: int) -> list[Array]:
        return [np.asarray(array[index]) for array in self.arrays]

    @property
    def shapes(self) -> list[Shape]:
        """Of one sample."""
        return [array.shape[1:] for array in self.arrays]

    def part(self, start: int, stop: int) -> "Samples":
        return Samples(tuple(array[start:stop] for array in self.arrays))

    def in_same_form(self, values: Sequence[Array]) -> Array:
        """One output's values for all samples, counted as the inputs were."""
        if self.form == "single":
            return values[0]
        in_batch = self.form == "batch" and values[0].shape[:1] == (1,)
        return np.concatenate(values) if in_batch else np.stack(values)


def read_samples_for(model: Model, path: Path) -> Samples:
    return samples_for(model, read_arrays(path, model.inputs, "input"))


def samples_for(model: Model, arrays: Sequence[Array]) -> Samples:
    """As `as_samples`, at the shape profile that the arrays fit best: as one sample, if any has their very shapes."""
    if (slide := model.slide) and len(arrays) == len(model.inputs):
        arrays = [_in_frames(array, tensor, slide.axis) for array, tensor in zip(arrays, model.inputs, strict=True)]
    profiles, shapes = model.profile_inputs, [array.shape for array in arrays]
    if not profiles or len(arrays) != len(model.inputs):
        return as_samples(arrays, model.inputs)
    # A first axis that the profiles vary is part of the shape, and never counts samples.
    is_varied = [len({tensor.shape[:1] for tensor in same}) > 1 for same in zip(*profiles, strict=True)]
    ranks = {}
    for index, inputs in enumerate(profiles):
        forms = [_fitting_form(shape, tensor) for shape, tensor in zip(shapes, inputs, strict=True)]
        if all(form and not (form == "batch" and varied) for form, varied in zip(forms, is_varied, strict=True)):
            ranks[index] = sum(form != "single" for form in forms)
    if not ranks:
        raise no_profile_error(model.name, profiles, shapes)
    return as_samples(arrays, profiles[min(ranks, key=ranks.__getitem__)])


def _in_frames(array: Array, frame: Tensor, axis: int) -> Array:
    """An array with several frames along the axis that slides, or several such, as one frame after another."""
    own = array.ndim - len(frame.shape) + axis
    if _fitting_form(array.shape, frame) or not (0 <= own < array.ndim and array.size):
        return array
    if not _fitting_form(resized(array.shape, own, 1), frame):
        return array
    stretches = array.reshape(-1, *resized(frame.shape, axis, array.shape[own]))
    return np.moveaxis(stretches, axis + 1, 1).reshape(-1, *frame.shape)


def as_samples(arrays: Sequence[Array], inputs: Sequence[Tensor]) -> Samples:
    if len(arrays) != len(inputs):
        raise InputError(f"The model has {len(inputs)} inputs, and got {len(arrays)} arrays. Give one for each.")
    forms = [_form(array.shape, tensor) for array, tensor in zip(arrays, inputs, strict=True)]
    typed = [typed_values(a, tensor).reshape(-1, *tensor.shape) for a, tensor in zip(arrays, inputs, strict=True)]
    if len(counts := {len(array) for array in typed}) > 1 or counts == {0}:
        held = " and ".join(str(len(array)) for array in typed)
        raise InputError(f"The input arrays hold {held} samples. Give each the same number, at least 1.")
    return Samples(tuple(typed), "axis" if "axis" in forms else forms[0])


def _fitting_form(shape: Shape, tensor: Tensor) -> str | None:
    if shape == tensor.shape:
        return "single"
    if shape[1:] == tensor.shape:
        return "axis"
    if shape and tensor.shape[:1] == (1,) and shape[1:] == tensor.shape[1:]:
        return "batch"
    return None


def _form(shape: Shape, tensor: Tensor) -> str:
    if form := _fitting_form(shape, tensor):
        return form
    wanted = describe_shape(tensor.shape)
    several = describe_shape(tensor.shape[1:]) if len(tensor.shape) > 1 and tensor.shape[0] == 1 else wanted
    hint = ""
    if math.prod(shape) == tensor.volume or (len(shape) > 1 and math.prod(shape[1:]) == tensor.volume):
        hint = " It has the right number of values: reshape or transpose it."
    raise InputError(
        f"The input '{tensor.name}' has shape {wanted}, and its array has {describe_shape(shape)}. "
        f"Give {wanted}, or Nx{several} for N samples.{hint}"
    )
