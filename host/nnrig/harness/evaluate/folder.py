"""A folder with, for each class, a folder of samples or a CSV file of them."""

import os
import re
import warnings
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import partial
from itertools import islice
from pathlib import Path

import numpy as np

from nnrig.csv_file import open_csv
from nnrig.errors import InputError
from nnrig.graph import Array, Tensor
from nnrig.harness.evaluate.archive import fitted
from nnrig.harness.evaluate.dataset import Dataset, Example, Reading
from nnrig.harness.evaluate.rows import are_raw, as_inputs, is_heading, open_rows, raw_notes
from nnrig.harness.samples import read_arrays
from nnrig.processing.tensor_bytes import typed_values

TABLES = (".csv", ".tsv", ".txt")
_PICTURES = (".png", ".jpg", ".jpeg", ".bmp", ".pgm", ".ppm", ".gif", ".tif", ".tiff", ".webp")
_CLUTTER = re.compile(r"\..*|~\$.*|__macosx|thumbs\.db|desktop\.ini|(readme|license|labels)(\.\w+)?", re.IGNORECASE)
_FILES_TO_JUDGE = 20


def _entries(folder: Path) -> Iterator[Path]:
    """Sorted as people count, so that a stream's 10 follows its 9."""
    try:
        names = [name for name in os.listdir(folder) if not _CLUTTER.fullmatch(name)]  # noqa: PTH208 - paths are large
    except OSError as error:
        raise InputError(f"Cannot list {folder}: {error.strerror}. Check its permissions.") from error
    names.sort(key=lambda name: re.sub(r"\d+", lambda digits: digits[0].zfill(12), name))
    return (folder / name for name in names)


def files_under(folder: Path) -> Iterator[Path]:
    for entry in _entries(folder):
        if not entry.is_dir():
            yield entry
        elif not folder.resolve().is_relative_to(entry.resolve()):  # a link that leads back up
            yield from files_under(entry)


def _numbers(path: Path) -> Array:
    """All those of a file that holds one sample, in rows of any length."""
    file = open_csv(path, 1 << 30)
    rows = [[cell for cell in cells if cell] for _, cells in file.rows()]
    first = next((at for at, cells in enumerate(rows) if not is_heading(cells)), len(rows))
    return file.numbers([cell for cells in rows[first:] for cell in cells])


def _picture(path: Path, tensor: Tensor, pixel_range: tuple[float, float] | None) -> Array:
    from PIL import Image, ImageOps

    shape = tensor.shape[1:] if len(tensor.shape) > 2 and tensor.shape[0] == 1 else tensor.shape
    shape = (*shape, 1) if len(shape) == 2 else shape
    channels_first = len(shape) == 3 and shape[2] not in (1, 3)
    if len(shape) != 3 or shape[0 if channels_first else 2] not in (1, 3):
        raise InputError(f"it is a picture, and the model takes {tensor.describe()}")
    height, width, channels = (*shape[1:], shape[0]) if channels_first else shape
    try:
        with warnings.catch_warnings(action="error", category=Image.DecompressionBombWarning), Image.open(path) as file:
            upright = ImageOps.exif_transpose(file)
            if upright.mode.startswith("I;16"):
                upright = Image.fromarray((np.asarray(upright) >> 8).astype(np.uint8))
            image = upright.convert("L" if channels == 1 else "RGB").resize((width, height), Image.Resampling.BILINEAR)
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError, Image.DecompressionBombWarning) as error:
        raise InputError(f"it is no whole picture ({error})") from error
    pixels = np.asarray(image, np.int32).reshape(height, width, channels)
    pixels = (pixels.transpose(2, 0, 1) if channels_first else pixels).reshape(tensor.shape)
    if not pixel_range and tensor.dtype.name in ("int8", "uint8"):
        return np.asarray(pixels + np.iinfo(tensor.dtype).min, tensor.dtype)
    black, white = pixel_range or (0, 1)
    return typed_values(black + pixels / 255 * (white - black), tensor)


def _read_file(path: Path, inputs: Sequence[Tensor], raw: bool, reading: Reading) -> list[Array]:
    suffix = path.suffix.lower()
    if not path.is_file():
        raise InputError("it is no plain file")
    if suffix in (".npy", ".npz"):
        return list(map(fitted, read_arrays(path, inputs, "input"), inputs))
    if suffix in TABLES:
        return as_inputs(_numbers(path), inputs, raw)
    if suffix in _PICTURES and len(inputs) == 1:
        return [_picture(path, inputs[0], reading.pixel_range)]
    raise InputError("it is no .npy, .npz or .csv file" + ", and no picture" * (len(inputs) == 1))


def _class_folders(root: Path, folders: list[Path], inputs: Sequence[Tensor], reading: Reading) -> Dataset:
    starts = [path for folder in folders for path in islice(files_under(folder), _FILES_TO_JUDGE)]
    numbers = []
    for path in islice((path for path in starts if path.suffix.lower() in TABLES), _FILES_TO_JUDGE):
        with suppress(InputError):
            numbers.append(_numbers(path))
    raw = are_raw(numbers, inputs, reading)

    def examples() -> Iterator[Example]:
        for folder in folders:
            for path in files_under(folder):
                yield Example(str(path.relative_to(root)), folder.name, partial(_read_file, path, inputs, raw, reading))

    notes = raw_notes(raw, inputs, reading)
    if not reading.pixel_range and any(path.suffix.lower() in _PICTURES for path in starts):
        span = f"all of {inputs[0].dtype.name}" if inputs[0].dtype.itemsize == 1 else "0 to 1"
        notes += (f"Pixels were spread over {span}; `--pixel-range` sets another range.",)
    return Dataset(examples, notes)


def _class_tables(paths: list[Path], inputs: Sequence[Tensor], reading: Reading) -> Dataset:
    tables = [open_rows(path, inputs, None, reading) for path in paths]
    raw = are_raw([row for table in tables for row in table.first_numbers()], inputs, reading)

    def examples() -> Iterator[Example]:
        for path, table in zip(paths, tables, strict=True):
            yield from table.examples(inputs, raw, path.stem)

    return Dataset(examples, raw_notes(raw, inputs, reading))


def labelled_folder(root: Path, inputs: Sequence[Tensor], reading: Reading) -> Dataset:
    entries = [
        entry for entry in _entries(root) if not (reading.labels and entry.resolve() == reading.labels.resolve())
    ]
    if folders := [entry for entry in entries if entry.is_dir()]:
        return _class_folders(root, folders, inputs, reading)
    if tables := [entry for entry in entries if entry.suffix.lower() in TABLES]:
        return _class_tables(tables, inputs, reading)
    raise InputError(f"{root} holds no classes. Give it a folder or a CSV file for each, named after the class.")
