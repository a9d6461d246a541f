"""A detector's anchors: for each box, the x and y of a centre, a width and a height, in shares of the picture."""

import io
from collections.abc import Sequence

import numpy as np

from nnrig.csv_file import is_number, open_csv
from nnrig.errors import InputError
from nnrig.files import DAMAGED_ARRAY, Content
from nnrig.graph import Array

Size = float | tuple[float, float]
"""In pixels: a side, or a width and a height."""


def grid_anchors(width: int, height: int, strides: Sequence[int], sizes: Sequence[Sequence[Size]]) -> Array:
    """Grid by grid, row by row, and in each cell size by size."""
    grids = []
    for stride, own in zip(strides, sizes, strict=True):
        across, down = ((np.arange(cells) + 0.5) / cells for cells in (-(-width // stride), -(-height // stride)))
        shares = np.array([np.broadcast_to(size, 2) for size in own]) / (width, height)
        columns = np.broadcast_arrays(across[:, None], down[:, None, None], shares[:, 0], shares[:, 1])
        grids.append(np.stack(columns, axis=-1).reshape(-1, 4))
    return np.concatenate(grids).astype(np.float32)


def grid_anchor_count(width: int, height: int, strides: Sequence[int], sizes: Sequence[Sequence[Size]]) -> int:
    return sum(
        -(-width // stride) * -(-height // stride) * len(own) for stride, own in zip(strides, sizes, strict=True)
    )


def read_anchors(file: Content) -> Array:
    """From a `.npy`, a `.bin` of little-endian float32, or a table."""
    advice = "Give four numbers for each anchor."
    try:
        if file.name.lower().endswith(".npy"):
            numbers = np.asarray(np.lib.format.read_array(io.BytesIO(file.data)), np.float32)
        elif file.name.lower().endswith(".bin"):
            numbers = np.frombuffer(file.data, "<f4").reshape(-1, 4)
        else:
            numbers = _from_table(file)
    except (*DAMAGED_ARRAY, TypeError, InputError) as error:
        raise InputError(f"{file} holds no anchors: {str(error).rstrip('.')}. {advice}") from error
    if numbers.shape[-1:] != (4,) or not np.isfinite(numbers).all():
        raise InputError(f"{file} holds {numbers.size:,} numbers, which are not finite or not in fours. {advice}")
    return numbers.reshape(-1, 4).astype(np.float32)


def _from_table(file: Content) -> Array:
    table, rows = open_csv(file, 4), list[Array]()
    for line, cells in table.rows():
        cells = [cell for cell in cells if cell]
        if rows or all(map(is_number, cells)):
            if len(cells) != 4:
                raise InputError(f"line {line} has {len(cells)} cells")
            rows.append(table.numbers(cells))
    return np.array(rows)
