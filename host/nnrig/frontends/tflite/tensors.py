"""Reads the tensors of a TFLite flatbuffer. No offset or length in it is trusted."""

import math
from dataclasses import replace
from typing import Any

import numpy as np
import tflite

from nnrig.errors import UnsupportedError
from nnrig.frontends.damage import DamageError
from nnrig.frontends.tflite.options import enum_name
from nnrig.graph import MAX_TENSOR_SIZE, Array, Quantization, Shape, Tensor, describe_shape

MAX_NAME_LENGTH = 4096
_LONGEST_SHAPE = 32
_NUMPY_TYPES = {"FLOAT16", "FLOAT32", "FLOAT64", "BOOL", "INT8", "INT16", "INT32", "INT64"}
_NUMPY_TYPES |= {"UINT8", "UINT16", "UINT32", "UINT64"}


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


def stored_bytes(data: bytes, model: Any, index: int) -> Array:
    if index == 0 and not model.BuffersLength():
        return np.zeros(0, np.uint8)
    buffer = model.Buffers(checked(index, model.BuffersLength(), "buffer"))
    if buffer.Offset() > 1:
        # Large models keep their weights after the flatbuffer.
        return np.frombuffer(data, np.uint8, buffer.Size(), buffer.Offset())
    return vector(buffer, "Data")


def open_axes(entry: Any) -> tuple[int, ...]:
    """Those whose sizes the converter did not know."""
    signature = vector(entry, "ShapeSignature")
    return tuple(map(int, np.flatnonzero(signature < 0))) if len(signature) == entry.ShapeLength() else ()


def check_shape(model: str, name: str, shape: Shape, dtype: np.dtype[Any]) -> None:
    size = math.prod(max(size, 1) for size in shape) * dtype.itemsize
    if len(shape) >= _LONGEST_SHAPE or min(shape, default=0) < 0 or size > MAX_TENSOR_SIZE:
        raise UnsupportedError(
            f"{model} has a tensor '{name}' of shape {describe_shape(shape)}. "
            f"Export it with fixed shapes, and tensors of at most {MAX_TENSOR_SIZE:,} bytes."
        )


def read_tensor(model: str, name: str, entry: Any, stored: Array) -> Tensor:
    """A tensor that nnrig cannot read gets the type `object`, so that the check can list the layers that use it."""
    shape = tuple(int(size) for size in vector(entry, "Shape")[:_LONGEST_SHAPE])
    kind = "SPARSE" if entry.Sparsity() else enum_name(tflite.TensorType, entry.Type())
    packed = kind == "INT4" and len(stored) > 0
    dtype = np.dtype("int8" if packed else kind.lower() if kind in _NUMPY_TYPES else object)
    check_shape(model, name, shape, dtype)
    data = None
    if 0 in shape or (len(stored) and dtype.hasobject):
        data = np.broadcast_to(np.zeros((), dtype), shape)
    elif len(stored):
        count = math.prod(shape)
        if len(stored) < (size := (count + 1) // 2 if packed else count * dtype.itemsize):
            raise DamageError(f"the tensor '{name}' holds {len(stored):,} of its {size:,} bytes")
        # Without a copy, since any number of tensors may name one buffer.
        data = (_unpacked(stored[:size])[:count] if packed else stored[:size].view(dtype)).reshape(shape)
    quantization = _quantization(entry.Quantization(), name)
    if dtype == np.int16 and quantization and quantization.scales.tolist() == [0]:
        # The converter's scale for a tensor that it only ever saw as zeros, such as a first state.
        quantization = replace(quantization, scales=np.array([np.finfo(np.float32).smallest_subnormal]))
    return Tensor(name, shape, dtype, quantization, data)


def _unpacked(pairs: Array) -> Array:
    """Each byte holds two int4, the first in its low half."""
    return np.asarray(np.stack([pairs << 4, pairs], 1).view(np.int8).ravel() >> 4)


def _quantization(entry: Any, name: str) -> Quantization | None:
    scales = vector(entry, "Scale") if entry else np.zeros(0, np.float32)
    if not len(scales):
        return None
    zero_points = vector(entry, "ZeroPoint")
    if not np.isfinite(scales).all() or len(zero_points) not in (0, 1, len(scales)):
        raise DamageError(f"the scales of the tensor '{name}' are not finite, or not one to each zero point")
    return Quantization(scales, np.resize(zero_points, len(scales)).astype(np.int64), entry.QuantizedDimension())
