"""Writes a `.nnm` file. The same layers always give the same bytes."""

import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from nnrig.cpus import cpu_named
from nnrig.errors import UnsupportedError
from nnrig.graph import Tensor
from nnrig.nnm.format import CHECKED_FROM, MAX_STRING, datatype_number, kernel_numbers, layout, round_up

_FLASH_LINE = 8
_Fields = dict[str, int]


@dataclass(frozen=True)
class InArena:
    offset: int
    size: int


Place = InArena | bytes
"""Bytes are stored in the file."""


@dataclass(frozen=True)
class PlacedStep:
    kernel: str
    params: bytes
    buffers: Sequence[Place]


@dataclass(frozen=True)
class PlacedLayer:
    operator: str
    tensor: Tensor
    place: Place | None
    """None if the tensor never exists as the source model describes it."""
    inputs: Sequence[int] = ()
    steps: Sequence[PlacedStep] = ()


@dataclass(frozen=True)
class Contents:
    """A model, or one of its shape profiles."""

    layers: Sequence[PlacedLayer]
    setup: Sequence[PlacedStep]
    arena_size: int
    inputs: Sequence[int]
    outputs: Sequence[int]
    pinned: Sequence[int]
    fast_size: int = 0
    """The arena's first bytes, which may lie apart from the rest."""


class File:
    """Grows by blocks, and stores equal ones once."""

    def __init__(self, start: bytes) -> None:
        self.data = bytearray(start)
        self.base = 0
        """Where the header lies that `add` counts its offsets from."""
        self._offsets: dict[bytes, int] = {}

    def reserve(self, size: int, alignment: int = 4) -> int:
        self.data += bytes(-len(self.data) % alignment + size)
        return len(self.data) - size

    def add(self, block: bytes, alignment: int = 4) -> int:
        if block not in self._offsets or self._offsets[block] % min(alignment, 4):
            self._offsets[block] = self.reserve(0, alignment)
            self.data += block
        return self._offsets[block] - self.base

    def string(self, text: str) -> int:
        return self.add(text.replace("\0", "\ufffd").encode(errors="replace")[: MAX_STRING - 1] + b"\0", alignment=1)

    def array(self, entries: Sequence[bytes]) -> _Fields:
        return {"offset": self.add(b"".join(entries)), "count": len(entries)}

    def words(self, values: Sequence[int]) -> _Fields:
        return self.array([value.to_bytes(4, "little") for value in values])

    def buffer(self, place: Place | None) -> _Fields:
        if place is None:
            return {"space": layout().constant("NNM_NOWHERE")}
        if isinstance(place, InArena):
            return {"space": layout().constant("NNM_IN_ARENA"), "offset": place.offset, "size": place.size}
        # Padded, so that a constant and a kernel's view of its whole words are stored once.
        offset = self.add(place.ljust(round_up(len(place)), b"\0"), _FLASH_LINE)
        return {"space": layout().constant("NNM_IN_FILE"), "offset": offset, "size": len(place)}


def write(name: str, cpu: str, profiles: Sequence[Contents]) -> bytes:
    """With one entry in `profiles`, the model's shapes are fixed."""
    arena_size, limit = max(each.arena_size for each in profiles), layout().constant("NNM_MAX_SIZE")
    if arena_size > limit:
        raise UnsupportedError(f"{name} needs an arena of {arena_size:,} bytes; the limit is {limit:,}.")
    header_size = layout().size("NnmHeader")
    file, heads = File(bytes(header_size * len(profiles))), []
    for index, contents in enumerate(profiles):
        file.base = index * header_size
        fields = {
            "cpu": cpu_named(cpu).number,
            "fast_units": contents.fast_size // layout().constant("NNM_FAST_UNIT"),
            "profile": index,
            "profile_count": len(profiles) if len(profiles) > 1 else 0,
            "arena_size": round_up(arena_size, 8),
            "name": file.string(name),
            "inputs": file.words(contents.inputs),
            "outputs": file.words(contents.outputs),
            "layers": file.array([_layer(file, layer) for layer in contents.layers]),
            "setup": file.array([_step(file, step) for step in contents.setup]),
            "pinned": file.words(contents.pinned),
        }
        heads.append(layout().pack("NnmHeader", size=len(file.data) - file.base, **fields))
    file.data[: header_size * len(profiles)] = b"".join(heads)
    first = layout().unpack("NnmHeader", heads[0])
    first.magic, first.version = layout().constant("NNM_MAGIC"), layout().constant("NNM_VERSION")
    return sealed(first, bytes(file.data))


def sealed(head: Any, blob: bytes) -> bytes:
    """The file under this NnmHeader, with its size and its checksum set."""
    body = blob[layout().size("NnmHeader") :] + bytes(-len(blob) % 4)
    if (size := round_up(len(blob))) > (limit := layout().constant("NNM_MAX_SIZE")):
        raise UnsupportedError(f"The model compiles to {size:,} bytes; the limit is {limit:,}.")
    head.size = size
    head.checksum = zlib.crc32(body, zlib.crc32(layout().ffi.buffer(head)[CHECKED_FROM:]))
    return bytes(layout().ffi.buffer(head)) + body


def _layer(file: File, layer: PlacedLayer) -> bytes:
    quantization = layer.tensor.quantization
    scales = quantization.scales if quantization else np.zeros(0)
    zero_points = quantization.zero_points if quantization else np.zeros(0)
    return layout().pack(
        "NnmLayer",
        name=file.string(layer.tensor.name),
        operator_name=file.string(layer.operator),
        datatype=datatype_number(layer.tensor.dtype),
        axis=quantization.axis if quantization and quantization.per_channel else -1,
        shape=file.words(layer.tensor.shape),
        scales={
            "offset": file.add(scales.astype("<f4").tobytes() + zero_points.astype("<i4").tobytes()),
            "count": len(scales),
        },
        inputs=file.words(layer.inputs),
        steps=file.array([_step(file, step) for step in layer.steps]),
        data=file.buffer(layer.place),
    )


def _step(file: File, step: PlacedStep) -> bytes:
    return layout().pack(
        "NnmStep",
        kernel=kernel_numbers()[step.kernel],
        params={"offset": file.add(step.params), "count": len(step.params)},
        buffers=file.array([layout().pack("NnmBuffer", **file.buffer(place)) for place in step.buffers]),
    )
