"""A `.npz` of samples and labels, read a sample at a time: numpy itself would load each array whole."""

import math
import zipfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.lib import format as npy

from nnrig.errors import InputError
from nnrig.graph import Array, Shape, Tensor, describe_shape
from nnrig.harness.evaluate.dataset import Dataset, Example
from nnrig.harness.samples import reading_arrays
from nnrig.processing.tensor_bytes import typed_values
from nnrig.wording import listed

_LABEL_KEYS = ("labels", "label", "y", "y_test", "targets", "target")
_INPUT_KEYS = ("x", "x_test", "inputs", "data", "images")
_ADVICE = "Save it with numpy.savez(path, input_0=samples, labels=labels), with no arrays of objects."
_MOST_UNSTREAMED = 256 << 20


@dataclass(frozen=True)
class StoredArray:
    """An array in an open `.npy`, of which only the header has been read."""

    file: IO[bytes]
    shape: Shape
    by_columns: bool
    dtype: np.dtype[Any]

    @staticmethod
    def of(file: IO[bytes]) -> "StoredArray":
        read_header = npy.read_array_header_1_0 if npy.read_magic(file) == (1, 0) else npy.read_array_header_2_0
        shape, by_columns, dtype = read_header(file)
        if dtype.hasobject or not shape:
            raise ValueError(file.name)
        return StoredArray(file, shape, by_columns, dtype)

    def rows(self) -> Iterator[Array]:
        size = math.prod(self.shape[1:]) * self.dtype.itemsize
        if size * (self.shape[0] if self.by_columns else 1) > _MOST_UNSTREAMED:
            raise InputError(
                f"{self.file.name} is too large to read in this order. Save numpy.ascontiguousarray of it."
            )
        if self.by_columns:
            yield from np.frombuffer(self.file.read(size * self.shape[0]), self.dtype).reshape(self.shape, order="F")
            return
        for _ in range(self.shape[0]):
            yield np.frombuffer(self.file.read(size), self.dtype).reshape(self.shape[1:])


def _member(archive: zipfile.ZipFile, stack: ExitStack, what: str, keys: Sequence[str]) -> StoredArray:
    names = {name.removesuffix(".npy").casefold(): name for name in archive.namelist()}
    name = next((names[key.casefold()] for key in keys if key.casefold() in names), None)
    if name is None:
        raise InputError(
            f"{archive.filename} has no array '{keys[0]}' for the {what}; it has {listed(list(names))}. {_ADVICE}"
        )
    return StoredArray.of(stack.enter_context(archive.open(name)))


def fitted(array: Array, tensor: Tensor) -> Array:
    """Axes of length 1 may be left out, and all may be flattened into one."""
    check_shape(array.shape, tensor)
    if array.dtype.kind == "f" and not np.isfinite(array).all():
        raise InputError("it holds NaN or infinity")
    return typed_values(array, tensor).reshape(tensor.shape)


def check_shape(shape: Shape, tensor: Tensor) -> None:
    if [size for size in shape if size != 1] not in ([size for size in tensor.shape if size != 1], [tensor.volume]):
        raise InputError(f"a sample has shape {describe_shape(shape)}, and '{tensor.name}' takes {tensor.describe()}")


def _label(value: Array, classes: int) -> str:
    if value.size == classes > 1 and value.dtype.kind in "biuf":
        return str(value.argmax()) if np.isfinite(value).all() and value.any() else ""
    item = value.item()
    return item.decode(errors="replace") if isinstance(item, bytes) else str(int(item) if value.dtype == bool else item)


def _examples(path: Path, inputs: Sequence[Tensor], classes: int) -> Iterator[Example]:
    def read(arrays: Sequence[Array]) -> list[Array]:
        return [fitted(np.asarray(array), tensor) for array, tensor in zip(arrays, inputs, strict=True)]

    with reading_arrays(path, _ADVICE), zipfile.ZipFile(path) as archive, ExitStack() as stack:
        labels = _member(archive, stack, "labels", _LABEL_KEYS)
        members = [
            _member(archive, stack, "samples", (f"input_{at}", tensor.name, *(_INPUT_KEYS * (len(inputs) == 1))))
            for at, tensor in enumerate(inputs)
        ]
        if any(member.shape[0] != labels.shape[0] for member in members) or math.prod(labels.shape[1:]) not in (
            1,
            classes,
        ):
            shapes = listed([describe_shape(member.shape) for member in members])
            raise InputError(
                f"{path} has samples of {shapes} and labels of {describe_shape(labels.shape)}. "
                f"Give one label for each sample: a number, a name, or {classes} one-hot values."
            )
        for index, (label, *arrays) in enumerate(zip(labels.rows(), *(each.rows() for each in members), strict=True)):
            yield Example(f"{path.name} sample {index}", _label(np.asarray(label), classes), partial(read, arrays))


def labelled_archive(path: Path, inputs: Sequence[Tensor], classes: int) -> Dataset:
    return Dataset(partial(_examples, path, inputs, classes))
