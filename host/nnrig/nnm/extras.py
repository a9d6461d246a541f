"""What a `.nnm` file carries that no run needs. It is the file's tail, so it can be replaced without the source."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from nnrig.graph import Array
from nnrig.nnm.format import datatype_number, datatype_of, layout, read_string, read_structs, read_words
from nnrig.nnm.writer import File, sealed
from nnrig.toolchain.headers import header

Parameter = Array | bytes | tuple[str, ...]
"""Numbers are float32, int32, int16 or int8."""
Parameters = Mapping[str, Parameter]
PARAMETER_TYPES = ("float32", "int32", "int16", "int8")
APP_RESOURCE = "nnrig.app"
"""The resource that holds the app file. The files that its steps name are `nnrig.app/NAME`."""
_ALIGNMENT = 8


@dataclass(frozen=True)
class Resource:
    """A file that a model carries."""

    name: str
    data: bytes
    mime: str | None = None
    meta: str | None = None


@dataclass(frozen=True)
class Extras:
    labels: tuple[str, ...] = ()
    icons: tuple[bytes, ...] = ()
    """By label; empty where it has none."""
    resources: tuple[Resource, ...] = ()
    uuid: str | None = None
    serial: int = 0
    parameters: Sequence[Parameters] = field(default=(), hash=False)
    """By layer."""

    def over(self, earlier: "Extras") -> "Extras":
        """These, with what they leave unsaid taken from `earlier`."""
        resources = {resource.name: resource for resource in (*earlier.resources, *self.resources)}
        labelled = self if self.labels else earlier
        return Extras(
            labelled.labels,
            labelled.icons,
            tuple(resources.values()),
            self.uuid or earlier.uuid,
            self.serial or earlier.serial,
            self.parameters or earlier.parameters,
        )


def with_extras(blob: bytes, extras: Extras) -> bytes:
    """The file with these extras in place of its own."""
    head = layout().unpack("NnmHeader", blob)
    body, head.extras = blob[: head.extras or head.size], 0
    if extras == Extras():
        return sealed(head, body)
    file = File(body)
    head.extras = file.reserve(layout().size("NnmExtras"))
    sets: dict[tuple[bytes, ...], int] = {}
    table = layout().pack(
        "NnmExtras",
        uuid=_optional(file, extras.uuid),
        serial=extras.serial,
        labels=file.words([file.string(label) for label in extras.labels]),
        icons=file.array([layout().pack("NnmArray", **_bytes(file, icon)) for icon in extras.icons]),
        resources=_handles(file, [_resource(file, resource) for resource in extras.resources]),
        parameters=file.words([_parameter_set(file, body, parameters, sets) for parameters in extras.parameters]),
    )
    file.data[head.extras : head.extras + len(table)] = table
    return sealed(head, bytes(file.data))


def _optional(file: File, text: str | None) -> int:
    return 0 if text is None else file.string(text)


def _bytes(file: File, data: bytes) -> dict[str, int]:
    return {"offset": file.add(data, _ALIGNMENT), "count": len(data)}


def _handles(file: File, entries: Sequence[bytes]) -> dict[str, int]:
    """An array whose entries start with their own offsets."""
    start = file.reserve(0)
    for entry in entries:
        file.data += len(file.data).to_bytes(4, "little") + entry[4:]
    return {"offset": start, "count": len(entries)}


def _resource(file: File, resource: Resource) -> bytes:
    texts = {name: _optional(file, getattr(resource, name)) for name in ("name", "meta", "mime")}
    return layout().pack("NnmResource", data=_bytes(file, resource.data), **texts)


def _parameter_set(file: File, body: bytes, parameters: Parameters, sets: dict[tuple[bytes, ...], int]) -> int:
    """Most layers share their set with others."""
    entries = tuple(_parameter(file, body, key, value) for key, value in parameters.items())
    if entries and entries not in sets:
        sets[entries] = file.add(layout().pack("NnmArray", **_handles(file, entries)))
    return sets.get(entries, 0)


def _type(name: str) -> int:
    return header("include/nn_tensor.h").constant(f"NNTensorType_{name}")


def _parameter(file: File, body: bytes, key: str, value: Parameter) -> bytes:
    if isinstance(value, tuple):
        fields: dict[str, Any] = {"datatype": _type("STR"), "data": file.words([file.string(text) for text in value])}
    else:
        content = value if isinstance(value, bytes) else value.tobytes()
        # A constant's values are in the file already.
        offset = body.find(content, layout().size("NnmHeader"))
        offset = offset if offset > 0 and offset % 4 == 0 else file.add(content)
        fields = {"datatype": _type("RAW"), "data": {"offset": offset, "count": len(content)}}
        if not isinstance(value, bytes):
            fields["data"]["count"] = value.size
            fields |= {"datatype": datatype_number(value.dtype), "shape": file.words(value.shape)}
    return layout().pack("NnmParameter", key=file.string(key), **fields)


def read_extras(blob: bytes) -> Extras:
    """Raises ValueError or LookupError if they are damaged."""
    if not (offset := layout().unpack("NnmHeader", blob).extras):
        return Extras()
    table = layout().unpack("NnmExtras", blob, offset)

    def text(at: int) -> str | None:
        return read_string(blob, at) if at else None

    resources = (
        Resource(read_string(blob, entry.name), _read_bytes(blob, entry.data), text(entry.mime), text(entry.meta))
        for entry in read_structs(blob, "NnmResource", table.resources)
    )
    offsets = read_words(blob, table.parameters)
    sets = {at: _read_parameters(blob, at) if at else {} for at in set(offsets)}
    return Extras(
        tuple(read_string(blob, at) for at in read_words(blob, table.labels)),
        tuple(_read_bytes(blob, icon) for icon in read_structs(blob, "NnmArray", table.icons)),
        tuple(resources),
        text(table.uuid),
        table.serial,
        tuple(sets[at] for at in offsets),
    )


def _read_bytes(blob: bytes, array: Any) -> bytes:
    return np.frombuffer(blob, np.uint8, array.count, array.offset).tobytes()


def _read_parameters(blob: bytes, offset: int) -> Parameters:
    def value(entry: Any) -> Parameter:
        if entry.datatype == _type("STR"):
            return tuple(read_string(blob, at) for at in read_words(blob, entry.data))
        if entry.datatype == _type("RAW"):
            return _read_bytes(blob, entry.data)
        numbers = np.frombuffer(blob, datatype_of(entry.datatype), entry.data.count, entry.data.offset)
        return numbers.reshape(read_words(blob, entry.shape))

    entries = read_structs(blob, "NnmParameter", layout().unpack("NnmArray", blob, offset))
    return {read_string(blob, entry.key): value(entry) for entry in entries}
