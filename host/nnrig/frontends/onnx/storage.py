"""Reads the values of stored tensors, from the model or from files beside it, and bounds their memory."""

import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from google.protobuf.message import DecodeError
from onnx import GraphProto, ModelProto, TensorProto, helper, numpy_helper

from nnrig.frontends.damage import DamageError
from nnrig.frontends.external import read_beside
from nnrig.frontends.onnx.layer import ObstacleError, text_of
from nnrig.graph import MAX_TENSOR_SIZE, Array, Shape, describe_shape

_FREE_BYTES = 1 << 26
_BYTES_PER_STORED_BYTE = 32
"""An int8 weight may be widened to float32, and then sliced, joined and transposed."""
_MAX_STORED_BYTES = 1 << 30
_MAX_RANK = 16


def numpy_type(number: int) -> np.dtype[Any]:
    try:
        return np.dtype(helper.tensor_dtype_to_np_dtype(number))
    except KeyError:
        raise DamageError(f"it uses the element type number {number}, which ONNX lacks") from None


def external_tensors(graph: GraphProto) -> Iterator[TensorProto]:
    attributes = [each for node in graph.node for each in node.attribute]
    stored = [*graph.initializer, *(each.t for each in attributes if each.HasField("t"))]
    yield from (tensor for tensor in stored if tensor.data_location == TensorProto.EXTERNAL)
    for each in attributes:
        if each.HasField("g"):
            yield from external_tensors(each.g)


def locations_in(model: bytes) -> set[str]:
    try:
        tensors = external_tensors(ModelProto.FromString(model).graph)
    except DecodeError:
        return set()
    return {text_of(entry.value) for tensor in tensors for entry in tensor.external_data if entry.key == "location"}


class Storage:
    def __init__(self, model: str, folder: Path | None) -> None:
        self._model, self._folder = model, folder
        self._stored = self._computed = 0

    def read(self, proto: TensorProto) -> Array:
        name, shape, dtype = text_of(proto.name), tuple(proto.dims), numpy_type(proto.data_type)
        size = math.prod(max(each, 1) for each in shape[:_MAX_RANK]) * dtype.itemsize
        if len(shape) > _MAX_RANK or min(shape, default=0) < 0 or size > MAX_TENSOR_SIZE:
            raise DamageError(
                f"the tensor '{name}' has the shape {describe_shape(shape[:_MAX_RANK])}, "
                f"and the limit is {MAX_TENSOR_SIZE:,} bytes"
            )
        if self._stored + size > _MAX_STORED_BYTES:
            raise DamageError(f"its tensors hold over {_MAX_STORED_BYTES:,} bytes")
        try:
            if proto.data_location == TensorProto.EXTERNAL:
                raw = self._external(proto, math.prod(shape) * dtype.itemsize)
                proto = TensorProto(dims=shape, data_type=proto.data_type, raw_data=raw)
            values = numpy_helper.to_array(proto)
        except (ValueError, TypeError, OverflowError) as error:
            raise DamageError(f"the values of '{name}' do not fill its shape, {describe_shape(shape)}") from error
        self._stored += values.nbytes
        # Any byte but 0 is true; the kernels count on 1.
        return values.view(np.uint8) != 0 if dtype == np.bool else values

    def reserve(self, shape: Shape, dtype: np.dtype[Any]) -> None:
        """Call this before computing a constant."""
        size = math.prod(max(each, 1) for each in shape) * dtype.itemsize
        limit = _FREE_BYTES + _BYTES_PER_STORED_BYTE * self._stored
        if size > MAX_TENSOR_SIZE or self._computed + size > limit:
            what = f"with a constant of shape {describe_shape(shape)}, which is too large to compute"
            raise ObstacleError(what, "Check its sizes.")
        self._computed += size

    def _external(self, proto: TensorProto, most: int) -> bytes:
        entries = {text_of(entry.key): text_of(entry.value) for entry in proto.external_data}
        offset, length = int(entries.get("offset") or 0), int(entries.get("length") or most)
        if offset < 0 or not 0 <= length <= most:
            raise ValueError
        return read_beside(self._model, self._folder, text_of(proto.name), entries.get("location", ""), offset, length)
