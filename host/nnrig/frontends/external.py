"""Reads weights that a model keeps in a file beside it."""

from pathlib import Path

from nnrig.errors import InputError


def read_beside(model: str, folder: Path | None, tensor: str, location: str, offset: int, length: int) -> bytes:
    """The file must lie in the model's `folder`, or below it."""
    where = f"{model} keeps '{tensor}' in the file '{location}'"
    if not folder:
        raise InputError(f"{where}, which did not come with it. Save the model as one file.")
    try:
        path = (folder / location).resolve()
        if not path.is_relative_to(folder.resolve()):
            raise InputError(f"{where}, which lies outside the model's folder. Save the model again, with its data.")
        if not path.is_file():
            raise InputError(f"{where}, which is missing from {folder}. Copy it there.")
        if (size := path.stat().st_size) < offset + length:
            raise InputError(f"{where}, which has {size:,} of at least {offset + length:,} bytes. Copy it again.")
        with path.open("rb") as file:
            file.seek(offset)
            return file.read(length)
    except (OSError, RuntimeError) as error:
        raise InputError(f"{where}, which cannot be read: {error}. Check the file.") from error
