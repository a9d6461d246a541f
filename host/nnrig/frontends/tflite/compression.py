"""TFLite Micro's compressed weights: indices into tables of values, or a bit for each value that was not pruned."""

from typing import NamedTuple

import numpy as np

from nnrig.errors import UnsupportedError
from nnrig.frontends.damage import DamageError
from nnrig.frontends.tflite.fields import Fields
from nnrig.graph import Array, Tensor

METADATA = "COMPRESSION_METADATA"
DECODE = "CUSTOM:TFLM_DECODE"
_HEADER_SIZE = 16
_LOOKUP, _HUFFMAN, _PRUNING = range(3)
_ONE_TABLE = 15


class LookupTable(NamedTuple):
    buffer: int
    bits: int


def lookup_tables(model: str, metadata: bytes, subgraph: int) -> dict[int, LookupTable]:
    """By the index of the tensor that each is for."""
    root = Fields.root(metadata)
    if (version := root.number(0, default=1)) > 1:
        raise UnsupportedError(f"{model} has compressed weights of version {version}. Give the uncompressed model.")
    own = next(root.tables(1, subgraph), None)
    return {x.number(0, "Int32"): LookupTable(x.number(1), x.number(2, "Uint8")) for x in own.tables(0)} if own else {}


def _require(condition: object, tensor: Tensor) -> None:
    if not condition:
        raise DamageError(f"the compressed values of '{tensor.name}' do not suit its shape")


def _bits(tensor: Tensor, packed: Array, width: int) -> Array:
    """A row for each element, from its highest bit."""
    _require(1 <= width <= 7 and 8 * len(packed) >= tensor.volume * width, tensor)
    return np.unpackbits(packed, count=tensor.volume * width).reshape(-1, width)


def _elements(tensor: Tensor, stored: Array) -> Array:
    return stored[: len(stored) - len(stored) % tensor.dtype.itemsize].view(tensor.dtype)


def _channel_axis(tensor: Tensor) -> int | None:
    return tensor.quantization.axis if tensor.quantization and tensor.quantization.per_channel else None


def _along(tensor: Tensor, axis: int, values: Array) -> Array:
    _require(0 <= axis < len(tensor.shape) and len(values) == tensor.shape[axis], tensor)
    return values.reshape(-1, *[1] * (len(tensor.shape) - axis - 1))


def _looked_up(tensor: Tensor, packed: Array, bits: int, values: Array, axis: int | None, stride: int) -> Array:
    """Each channel along `axis` has a table of `stride` values."""
    indices = (np.packbits(_bits(tensor, packed, bits), 1) >> (8 - bits)).reshape(tensor.shape).astype(np.int32)
    if axis is not None:
        _require(0 <= axis < len(tensor.shape), tensor)
        indices += _along(tensor, axis, np.arange(tensor.shape[axis], dtype=np.int32) * stride)
    _require(indices.max(initial=0) < len(values), tensor)
    return np.asarray(values[indices])


def looked_up(tensor: Tensor, packed: Array, bits: int, table: Array) -> Array:
    """The values of a tensor that the metadata lists."""
    values, channels = _elements(tensor, table), len(tensor.quantization.scales) if tensor.quantization else 1
    return _looked_up(tensor, packed, bits, values, _channel_axis(tensor), len(values) // channels)


def decoded(model: str, tensor: Tensor, packed: Array, ancillary: Array) -> Array:
    """The values of one output of a DECODE operator. `ancillary` is a header, and then the values."""
    _require(len(ancillary) >= _HEADER_SIZE, tensor)
    method, _, _, _, version, details, stride = ancillary[:7].tolist()
    values = _elements(tensor, ancillary[_HEADER_SIZE:])
    if method not in (_LOOKUP, _PRUNING) or version != 1:
        how = "Huffman coding" if method == _HUFFMAN else f"the method number {method}, version {version}"
        raise UnsupportedError(
            f"{model} has compressed weights, '{tensor.name}', with {how}. nnrig reads look-up tables and pruning. "
            "Give the uncompressed model."
        )
    if method == _LOOKUP:
        axis: int | None = details >> 4
        # Earlier tools left the axis at 0, and gave a table to each channel that has a scale.
        if axis == 0 and (not tensor.shape or len(values) != stride * tensor.shape[0] or _channel_axis(tensor)):
            axis = _channel_axis(tensor)
        return _looked_up(tensor, packed, details & 7, values, None if axis == _ONE_TABLE else axis, stride)
    is_kept, result = _bits(tensor, packed, 1).reshape(tensor.shape) == 1, zeros_of(tensor)
    _require(is_kept.sum() <= len(values), tensor)
    result[is_kept] = values[: is_kept.sum()]
    return result


def zeros_of(tensor: Tensor) -> Array:
    """What stands for 0 in each of its places."""
    zeros = np.zeros(tensor.shape, tensor.dtype)
    if tensor.quantization and tensor.dtype.kind in "iu":
        axis, points = _channel_axis(tensor), tensor.quantization.zero_points.astype(tensor.dtype)
        zeros += points[0] if axis is None else _along(tensor, axis, points)
    return zeros
