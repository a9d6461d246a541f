"""Reads the vectors, indices and strings of a TFLite flatbuffer."""

from typing import Any

import numpy as np

from nnrig.frontends.damage import DamageError
from nnrig.graph import Array

MAX_NAME_LENGTH = 4096


def vector(table: Any, field: str) -> Array:
    """The generated code gives 0 for a vector that is absent."""
    values = getattr(table, f"{field}AsNumpy")()
    return values if isinstance(values, np.ndarray) else np.zeros(0, np.int32)


def checked(index: int, count: int, what: str) -> int:
    if not 0 <= index < count:
        raise DamageError(f"it refers to {what} {index}, and has {count}")
    return index


def text(raw: bytes | None) -> str:
    return (raw or b"")[:MAX_NAME_LENGTH].decode(errors="replace").replace("\0", "\ufffd")
