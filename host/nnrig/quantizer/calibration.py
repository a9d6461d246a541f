"""Reads calibration samples as `run` reads inputs, but one at a time."""

import os
import zipfile
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from nnrig.errors import InputError
from nnrig.graph import Array, Tensor
from nnrig.harness.evaluate.archive import StoredArray
from nnrig.harness.media import app_of, content_of, is_media, media_in
from nnrig.harness.samples import array_key, as_samples, reading_arrays
from nnrig.processing.assumed import assumed_span
from nnrig.processing.tensor_bytes import typed_values
from nnrig.quantizer.network import Form
from nnrig.targets import Model

_ADVICE = "Save it with numpy.savez(path, input_0=samples)."
_RAW_FORMS = {"uint8": Form("int8", 1, -128), "int8": Form("int8", 1, 0), "int16": Form("int16", 1, 0)}
"""An app hands values of these types to an integer input as they are, whatever its scale."""


@dataclass(frozen=True)
class Calibration:
    name: str
    count: int
    read: Callable[[], Iterator[list[Array]]]
    """Starts anew with each call."""
    paths: Sequence[Path] = ()
    has_labels: bool = False
    raw_forms: Mapping[str, Form] = field(default_factory=dict)
    """What an input's form must be, if it has that type."""
    notes: Sequence[str] = ()

    def finite(self, inputs: Sequence[Tensor]) -> Iterator[list[Array]]:
        for index, sample in enumerate(self.read()):
            for values, tensor in zip(sample, inputs, strict=True):
                if values.dtype.kind == "f" and not np.isfinite(values).all():
                    what = "NaN" if np.isnan(values).any() else "infinity, or a number too large for float32,"
                    raise InputError(
                        f"Sample {index} of {self.name} holds {what} in '{tensor.name}', which no range can hold. "
                        "Remove that sample, or mend what made it."
                    )
            yield sample


def open_calibration(given: str | os.PathLike[str] | Array | Sequence[Array], model: Model) -> Calibration:
    if isinstance(given, str | os.PathLike):
        path = Path(given)
        return _from_media(path, model) if is_media(path, model) else _from_file(path, model.inputs)
    return _from_arrays(list(map(np.asarray, [given] if isinstance(given, np.ndarray) else given)), model.inputs)


def _from_media(path: Path, model: Model) -> Calibration:
    """Reads all files once here, so that a bad one is found before the long work."""
    app, tensor = app_of(model), model.inputs[0]
    files = media_in(path, app)

    def read() -> Iterator[list[Array]]:
        return ([values] for file in files for _, values in app.inputs(content_of(file)))

    types = Counter(item.values.dtype.name for file in files for item, _ in app.inputs(content_of(file)))
    raw = _RAW_FORMS.get(next(iter(types)))
    notes = [] if model.app else [f"Pixels were spread over {assumed_span(tensor)}; an app file can say otherwise."]
    return Calibration(str(path), types.total(), read, files, raw_forms={tensor.name: raw} if raw else {}, notes=notes)


def _from_arrays(arrays: Sequence[Array], inputs: Sequence[Tensor]) -> Calibration:
    with np.errstate(over="ignore"):
        samples = as_samples(arrays, inputs)
    return Calibration("the calibration data", len(samples), lambda: map(samples.__getitem__, range(len(samples))))


def _from_file(path: Path, inputs: Sequence[Tensor]) -> Calibration:
    def read() -> Iterator[list[Array]]:
        with _opened(path, inputs) as (arrays, _):
            yield from map(list, zip(*map(_samples, arrays, inputs), strict=True))

    with _opened(path, inputs) as (arrays, keys):
        # These take no memory, and have their shapes checked as any input's are.
        blanks = [np.broadcast_to(np.zeros((), t.dtype), each.shape) for each, t in zip(arrays, inputs, strict=True)]
    return Calibration(path.name, len(as_samples(blanks, inputs)), read, [path], "labels" in map(str.casefold, keys))


@contextmanager
def _opened(path: Path, inputs: Sequence[Tensor]) -> Iterator[tuple[list[StoredArray], list[str]]]:
    """The array for each input, and the names of all the file's arrays."""
    with reading_arrays(path, _ADVICE), path.open("rb") as file, ExitStack() as stack:
        if file.peek(2)[:2] == b"PK":
            archive = stack.enter_context(zipfile.ZipFile(file))
            entries = {name.removesuffix(".npy"): name for name in archive.namelist()}
            keys = [array_key(path, list(entries), f"input_{at}", tensor) for at, tensor in enumerate(inputs)]
            yield [StoredArray.of(stack.enter_context(archive.open(entries[key]))) for key in keys], list(entries)
        elif len(inputs) > 1:
            raise InputError(f"The model has {len(inputs)} inputs, and {path} is no archive of arrays. Use a .npz.")
        else:
            yield [StoredArray.of(file)], []


def _samples(array: StoredArray, tensor: Tensor) -> Iterator[Array]:
    for values in [np.stack(list(array.rows()))] if array.shape == tensor.shape else array.rows():
        with np.errstate(over="ignore"):
            typed = typed_values(np.asarray(values), tensor)
        yield typed.reshape(tensor.shape)
