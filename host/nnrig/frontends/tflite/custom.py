"""The custom operators that nnrig knows. Their options are a FlexBuffers map."""

from dataclasses import fields
from typing import TypeVar

from flatbuffers import flexbuffers

from nnrig.ops.detection import DetectionOptions
from nnrig.ops.processing.normalize import NormalizeOptions

DETECTION = "TFLite_Detection_PostProcess"
NORMALIZE = "NnrigNormalize"
_MAX_KEYS = 64
_Options = TypeVar("_Options", DetectionOptions, NormalizeOptions)


def stored_options(kind: type[_Options], data: bytes) -> _Options | None:
    """Keys that are left out have their defaults. None if the bytes are no map."""
    defaults = kind()
    try:
        stored = flexbuffers.GetRoot(data).AsMap
        entries = {stored.Keys[i].AsKey: stored.Values[i] for i in range(min(len(stored), _MAX_KEYS))}
        values = {
            field.name: type(getattr(defaults, field.name))(entry.AsFloat if entry.IsFloat else entry.AsInt)
            for field in fields(kind)
            if (entry := entries.get(field.name)) is not None and (entry.IsNumeric or entry.IsBool)
        }
    except (ValueError, LookupError, TypeError, OverflowError):
        return None
    return kind(**values)
