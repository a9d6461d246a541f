"""Reads flatbuffer tables by the numbers of their fields, where the `tflite` package has no class or no such field."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from flatbuffers import number_types
from flatbuffers.table import Table

from nnrig.frontends.tflite.vectors import MAX_NAME_LENGTH, text

_WORD = 4


@dataclass(frozen=True)
class Fields:
    """Fields count from 0, in the schema's order. A union takes two."""

    table: Any

    @staticmethod
    def of(generated: Any) -> "Fields":
        return Fields(generated._tab)

    @staticmethod
    def root(data: bytes) -> "Fields":
        return Fields(Table(data, int.from_bytes(data[:_WORD], "little")))

    def _offset(self, field: int) -> int:
        return int(self.table.Offset(_WORD + 2 * field))

    def has(self, field: int) -> bool:
        return bool(self._offset(field))

    def number(self, field: int, kind: str = "Uint32", default: int = 0) -> int:
        offset = self._offset(field)
        return (
            int(self.table.Get(getattr(number_types, f"{kind}Flags"), self.table.Pos + offset)) if offset else default
        )

    def length(self, field: int) -> int:
        """Of a vector or a string."""
        return int(self.table.VectorLen(offset)) if (offset := self._offset(field)) else 0

    def text(self, field: int) -> str:
        """Only the start of a long one is read, since any number of tables may share it."""
        start = self.table.Vector(self._offset(field)) if self.has(field) else 0
        return text(bytes(self.table.Bytes[start : start + min(self.length(field), MAX_NAME_LENGTH)]))

    def tables(self, field: int, first: int = 0) -> Iterator["Fields"]:
        if offset := self._offset(field):
            start = self.table.Vector(offset)
            for at in range(first, self.length(field)):
                yield Fields(Table(self.table.Bytes, self.table.Indirect(start + _WORD * at)))
