"""Reads the tensors of a TFLite flatbuffer. No offset or length in it is trusted.

A constant gets plain values, however it is stored: INT4 and INT2 become int8; BFLOAT16, and integers with a scale for
each block, become float32.
"""

import math
from dataclasses import replace
from typing import Any

import numpy as np
import tflite

from nnrig.errors import UnsupportedError
from nnrig.frontends.damage import DamageError
from nnrig.frontends.tflite.compression import looked_up, zeros_of
from nnrig.frontends.tflite.fields import Fields
from nnrig.frontends.tflite.options import enum_name
from nnrig.frontends.tflite.sparsity import sparse_places
from nnrig.frontends.tflite.storage import Storage
from nnrig.frontends.tflite.vectors import checked, vector
from nnrig.graph import MAX_TENSOR_SIZE, Array, Quantization, Shape, Tensor, describe_shape

_LONGEST_SHAPE = 32
_NUMPY_TYPES = {"FLOAT16", "FLOAT32", "FLOAT64", "BOOL", "INT8", "INT16", "INT32", "INT64"}
_NUMPY_TYPES |= {"UINT8", "UINT16", "UINT32", "UINT64"}
_NEWER_TYPES = {19: "INT2", 20: "UINT4", 21: "FLOAT8_E4M3FN", 22: "FLOAT8_E5M2"}
"""Than the `tflite` package's schema."""
_WIDENED = {"INT2": (2, "int8"), "INT4": (4, "int8"), "BFLOAT16": (16, "float32")}
"""Only constants may have these types. With their bits, and what they become."""
_BLOCKWISE = 2
_OTHER_SCALES = {1: "custom quantisation", 3: "scales along several axes"}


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


def _scheme(entry: Any) -> int:
    return int(entry.Quantization().DetailsType()) if entry.Quantization() else 0


class Tensors:
    """Of one subgraph."""

    def __init__(self, storage: Storage, subgraph: int) -> None:
        self._storage, self._number, model = storage, subgraph, storage.model
        self.subgraph = model.Subgraphs(checked(subgraph, model.SubgraphsLength(), "subgraph"))

    def entry(self, index: int) -> Any:
        return self.subgraph.Tensors(checked(index, self.subgraph.TensorsLength(), "tensor"))

    def is_blockwise(self, index: int) -> bool:
        return _scheme(self.entry(index)) == _BLOCKWISE

    def read(self, index: int, name: str) -> Tensor:
        """One that holds no numbers gets the type `object`, so that the check can list the layers that use it."""
        tensor, entry = self._as_stored(index, name), self.entry(index)
        if not tensor.quantization and (what := _OTHER_SCALES.get(_scheme(entry))):
            raise self._refusal(name, what, "Export it with a scale for each tensor, channel or block.")
        return self._with_block_scales(tensor, entry.Quantization().Details()) if self.is_blockwise(index) else tensor

    def _refusal(self, name: str, what: str, advice: str) -> UnsupportedError:
        return UnsupportedError(
            f"{self._storage.name} has a tensor '{name}' with {what}, which nnrig cannot run. {advice}"
        )

    def _as_stored(self, index: int, name: str) -> Tensor:
        entry, storage = self.entry(index), self._storage
        shape = tuple(int(size) for size in vector(entry, "Shape")[:_LONGEST_SHAPE])
        kind = _NEWER_TYPES.get(entry.Type()) or enum_name(tflite.TensorType, entry.Type())
        stored = storage.bytes_of(entry, name)
        if kind in _WIDENED and not len(stored):
            raise self._refusal(name, f"{kind} activations", f"Export it with {kind} only for weights.")
        if kind not in _WIDENED and entry.Type() in _NEWER_TYPES:
            raise self._refusal(name, f"the type {kind}", "Export it with INT4, INT8 or 16-bit float weights.")
        dtype = np.dtype(_WIDENED[kind][1] if kind in _WIDENED else kind.lower() if kind in _NUMPY_TYPES else object)
        check_shape(storage.name, name, shape, dtype)
        tensor = Tensor(name, shape, dtype, _quantization(entry.Quantization(), name, dtype))
        if 0 in shape or (len(stored) and dtype.hasobject):
            return replace(tensor, data=np.broadcast_to(np.zeros((), dtype), shape))
        table, sparsity = storage.lookup_table(self._number, index), entry.Sparsity()
        if dtype.hasobject or not (len(stored) or sparsity):
            return tensor
        if table or sparsity or kind in _WIDENED:
            storage.reserve(tensor.size)
        if table:
            return replace(tensor, data=looked_up(tensor, stored, table.bits, storage.buffer(table.buffer)))
        if not sparsity:
            return replace(tensor, data=_values(tensor, kind, stored, tensor.volume).reshape(shape))
        places, dense = sparse_places(name, shape, sparsity), zeros_of(tensor)
        dense.ravel()[places] = _values(tensor, kind, stored, len(places))
        return replace(tensor, data=dense)

    def _with_block_scales(self, tensor: Tensor, details: Any) -> Tensor:
        """The blocks lie along the last axis. Their scales and zero points are tensors of their own."""
        if not details:
            raise DamageError(f"the tensor '{tensor.name}' lacks its blockwise scales")
        fields, advice = Fields(details), "Export it with blocks only along the last axis of weights."
        if tensor.data is None or tensor.dtype.kind not in "iu" or fields.has(3):
            raise self._refusal(tensor.name, "blockwise scales of this form", advice)
        block, at = fields.number(2, "Int32"), fields.number(1, "Int32")
        scales = self._as_stored(fields.number(0, "Int32"), f"{tensor.name}/scales").data
        zeros = self._as_stored(at, f"{tensor.name}/zero points").data if at >= 0 else np.zeros(1)
        if block <= 0 or not tensor.shape or tensor.shape[-1] % block:
            raise self._refusal(tensor.name, f"blockwise scales for every {block} values", advice)
        count = tensor.volume // block
        if scales is None or zeros is None or scales.size != count or zeros.size not in (1, count):
            raise DamageError(f"the tensor '{tensor.name}' has not one scale and zero point for each of its blocks")
        self._storage.reserve(4 * tensor.volume)
        zeros, scales = (each.astype(np.float32).reshape(-1, 1) for each in (zeros, scales))
        with np.errstate(all="ignore"):
            values = ((tensor.data.reshape(count, block) - zeros) * scales).astype(np.float32)
        return Tensor(tensor.name, tensor.shape, values.dtype, data=values.reshape(tensor.shape))


def _values(tensor: Tensor, kind: str, stored: Array, count: int) -> Array:
    bits = _WIDENED[kind][0] if kind in _WIDENED else 8 * tensor.dtype.itemsize
    if len(stored) < (size := -(-count * bits // 8)):
        raise DamageError(f"the tensor '{tensor.name}' holds {len(stored):,} of its {size:,} bytes")
    if kind == "BFLOAT16":
        return np.asarray(stored[:size].view(np.uint16).astype(np.uint32) << 16).view(np.float32)
    if bits < 8:
        # The first value of a byte lies in its lowest bits.
        highest = stored[:size, None] << np.arange(8 - bits, -1, -bits, dtype=np.uint8)
        return np.asarray(highest.view(np.int8).ravel()[:count] >> (8 - bits))
    return stored[:size].view(tensor.dtype)  # Without a copy, since any number of tensors may name one buffer.


def _quantization(entry: Any, name: str, dtype: np.dtype[Any]) -> Quantization | None:
    scales = vector(entry, "Scale") if entry else np.zeros(0, np.float32)
    if not len(scales):
        return None
    zero_points = vector(entry, "ZeroPoint")
    if not np.isfinite(scales).all() or len(zero_points) not in (0, 1, len(scales)):
        raise DamageError(f"the scales of the tensor '{name}' are not finite, or not one to each zero point")
    if dtype == np.int16 and scales.tolist() == [0]:
        # The converter's scale for a tensor that it only ever saw as zeros, such as a first state.
        scales = np.array([np.finfo(np.float32).smallest_subnormal])
    return Quantization(scales, np.resize(zero_points, len(scales)).astype(np.int64), entry.QuantizedDimension())
