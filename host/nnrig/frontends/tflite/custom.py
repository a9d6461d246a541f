"""The options of custom operators, which are a FlexBuffers map: nnrig's own operators', and its users'."""

from dataclasses import fields
from typing import Any, TypeVar

from flatbuffers import flexbuffers

from nnrig.ops.custom import CustomOptions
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


def user_options(operator: Any) -> CustomOptions:
    data = operator.CustomOptionsAsNumpy().tobytes() if operator.CustomOptionsLength() else b""
    try:
        entries = flexbuffers.GetRoot(data).AsMap
        # One level only: nested containers may share their parts, and so be far larger than the file.
        values = {key.AsKey: _flat(entries[key.AsKey]) for key in entries.Keys}
    except Exception:  # the bytes are the operator's own, in any format
        values = {}
    return CustomOptions(data, {key: value for key, value in values.items() if value is not None})


def _flat(value: Any, inner: bool = False) -> object:
    if value.IsVector or value.IsTypedVector or value.IsFixedTypedVector:
        if inner or value.IsMap:
            return None
        entries = (
            value.AsVector
            if value.IsVector
            else value.AsTypedVector
            if value.IsTypedVector
            else value.AsFixedTypedVector
        )
        return [_flat(each, inner=True) for each in entries]
    return value.Value
