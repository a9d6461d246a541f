"""Finds the bytes of a TFLite model's constants: in its flatbuffer, after it, or in files beside it."""

import struct
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import tflite

from nnrig.errors import UnsupportedError
from nnrig.frontends.damage import DamageError
from nnrig.frontends.external import read_beside
from nnrig.frontends.tflite import compression
from nnrig.frontends.tflite.fields import Fields
from nnrig.frontends.tflite.vectors import checked, vector
from nnrig.graph import Array

_FREE_BYTES = 1 << 26
_BYTES_PER_STORED_BYTE = 32
_MAX_EXTERNAL_BYTES = 1 << 30
_MAX_EXTERNAL_FILES = 4096
_LOOKUP_TABLE_SIZE = 256
"""What Python takes to list one. Subgraphs may share a long list."""
_GROUPS, _EXTERNAL_BUFFERS = 8, 9
"""Fields of a Model."""
_EXTERNAL_BUFFER = 10
"""Of a Tensor."""


def external_names(data: bytes) -> set[str]:
    """Of the files that a model keeps weights in."""
    try:
        return set(Storage(data, "").files)
    except (struct.error, TypeError, DamageError):
        return set()


class Storage:
    def __init__(self, data: bytes, name: str, folder: Path | None = None) -> None:
        self.name, self.size, self.model = name, len(data), tflite.Model.GetRootAs(data)
        self._data, self._folder = data, folder
        self._external = self._expanded = 0
        self._lookup_tables: dict[int, dict[int, compression.LookupTable]] = {}

    @cached_property
    def files(self) -> list[str]:
        if (count := Fields.of(self.model).length(_GROUPS)) > _MAX_EXTERNAL_FILES:
            raise DamageError(f"it lists {count:,} external files, and the limit is {_MAX_EXTERNAL_FILES:,}")
        return [group.text(0) for group in Fields.of(self.model).tables(_GROUPS)]

    def buffer(self, index: int) -> Array:
        if index == 0 and not self.model.BuffersLength():
            return np.zeros(0, np.uint8)
        buffer = self.model.Buffers(checked(index, self.model.BuffersLength(), "buffer"))
        if buffer.Offset() > 1:
            # Large models keep their weights after the flatbuffer.
            return np.frombuffer(self._data, np.uint8, buffer.Size(), buffer.Offset())
        return vector(buffer, "Data") if buffer.DataLength() else np.zeros(0, np.uint8)

    def bytes_of(self, entry: Any, name: str) -> Array:
        """Of a tensor. One that is no constant has none."""
        if not (key := Fields.of(entry).number(_EXTERNAL_BUFFER)):
            return self.buffer(entry.Buffer())
        if not (found := self._external_buffers.get(key)):
            raise DamageError(f"the tensor '{name}' lies in the external buffer {key}, which it does not list")
        if (packing := found.text(4)) not in ("", "unpacked"):
            raise UnsupportedError(
                f"{self.name} keeps '{name}' in an external buffer with the packing '{packing}'. "
                "Export it with unpacked weights."
            )
        location = self.files[checked(found.number(1), len(self.files), "external file")]
        offset, length = found.number(2, "Uint64"), found.number(3, "Uint64")
        self._external += length
        if self._external > _MAX_EXTERNAL_BYTES:
            raise UnsupportedError(
                f"The external buffers of {self.name} hold over {_MAX_EXTERNAL_BYTES:,} bytes. Use a smaller model."
            )
        return np.frombuffer(read_beside(self.name, self._folder, name, location, offset, length), np.uint8)

    def lookup_table(self, subgraph: int, tensor: int) -> compression.LookupTable | None:
        if self._compression and subgraph not in self._lookup_tables:
            self._lookup_tables[subgraph] = compression.lookup_tables(self.name, self._compression, subgraph)
            self.reserve(_LOOKUP_TABLE_SIZE * len(self._lookup_tables[subgraph]))
        return self._lookup_tables.get(subgraph, {}).get(tensor)

    def reserve(self, size: int) -> None:
        """Call this before unpacking a constant of so many bytes."""
        self._expanded += size
        if self._expanded > (limit := _FREE_BYTES + _BYTES_PER_STORED_BYTE * (self.size + self._external)):
            raise UnsupportedError(
                f"The sparse, packed or compressed weights of {self.name} come to over {limit:,} bytes, "
                "which is the limit for a file of its size. Check their shapes."
            )

    @cached_property
    def _external_buffers(self) -> dict[int, Fields]:
        return {each.number(0): each for each in Fields.of(self.model).tables(_EXTERNAL_BUFFERS)}

    @cached_property
    def _compression(self) -> bytes:
        entries = map(self.model.Metadata, range(self.model.MetadataLength()))
        found = next((each for each in entries if Fields.of(each).text(0) == compression.METADATA), None)
        return self.buffer(found.Buffer()).tobytes() if found else b""
