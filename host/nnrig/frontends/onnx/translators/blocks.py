"""MatMulNBits and GatherBlockQuantized: float layers whose weights have a scale for each block.

They become layers with the floats that those weights stand for. The compiler packs such floats in 4 bits again.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from onnx import helper

from nnrig.frontends.onnx.builder import Builder, Operand
from nnrig.frontends.onnx.layer import Layer, ObstacleError
from nnrig.frontends.onnx.translators import movement
from nnrig.frontends.onnx.translators.matrices import matmul
from nnrig.frontends.onnx.translators.operands import Translators, axis_of, known
from nnrig.graph import Array, Tensor
from nnrig.ops.operator import require

_FLOAT = np.dtype(np.float32)


def _bits(layer: Layer) -> int:
    if (bits := layer.integer("bits", 4)) not in (2, 4, 8):
        raise ObstacleError(f"with {bits} bits", "Quantise it to 2, 4 or 8 bits.")
    return bits


def _unpacked(packed: Array, bits: int) -> Array:
    """Along the last axis. A byte's first value lies in its lowest bits."""
    values = packed[..., None] >> np.arange(0, 8, bits, dtype=np.uint8) & np.uint8(2**bits - 1)
    return np.asarray(values.reshape(*packed.shape[:-1], -1))


def _scales(tensor: Tensor) -> Array:
    if tensor.dtype != _FLOAT:
        raise ObstacleError(f"with {tensor.dtype.name} scales", "Export the model as float32.")
    return known(tensor, "scales")


def _matmul_nbits(
    b: Builder,
    layer: Layer,
    x: Tensor,
    packed: Tensor,
    scale: Tensor,
    zero: Operand = None,
    groups: Operand = None,
    bias: Operand = None,
) -> Tensor:
    depth, outputs, size, bits = layer.integer("K"), layer.integer("N"), layer.integer("block_size"), _bits(layer)
    if layer.integer("weight_prepacked", 0):
        raise ObstacleError("with weights that are packed for a GPU", "Quantise it without prepacking.")
    require(min(depth, outputs, size) > 0 and size % 8 == 0, "its K, N or block_size is unsound")
    blocks = -(-depth // size)
    fits = packed.dtype == np.uint8 and packed.volume == outputs * blocks * size * bits // 8
    require(fits and scale.volume == outputs * blocks, "its weights or its scales do not suit its K, N and block_size")
    b.storage.reserve((outputs, depth), _FLOAT)

    zeros = np.full((outputs, blocks), 2 ** (bits - 1))
    if zero:
        is_packed = zero.dtype == np.uint8
        count = -(-blocks * bits // 8) if is_packed else blocks
        require(zero.volume == outputs * count, "it has not one zero point for each block")
        zeros = known(zero, "zero points").reshape(outputs, count)
        zeros = _unpacked(zeros, bits) if is_packed else zeros
    block_of = known(groups, "g_idx").ravel()[:depth] if groups else np.arange(depth) // size
    is_sound = block_of.dtype.kind == "i" and len(block_of) == depth and 0 <= block_of.min() <= block_of.max() < blocks
    require(is_sound, "its g_idx does not name a block for each input")

    steps = _unpacked(known(packed, "weights").reshape(outputs, -1), bits)[:, :depth].astype(_FLOAT)
    with np.errstate(all="ignore"):
        weights = (steps - zeros[:, block_of].astype(_FLOAT)) * _scales(scale).reshape(outputs, blocks)[:, block_of]
    return matmul(b, layer, x, b.constant(weights.T), bias)


def _gather_blocks(
    b: Builder, layer: Layer, table: Tensor, indices: Tensor, scale: Tensor, zero: Operand = None
) -> Tensor | Sequence[Operand]:
    if table.dtype.name not in ("int4", "uint4", "uint8"):
        raise ObstacleError(f"from {table.dtype.name}", "Quantise the table to integers.")
    axis, size = axis_of(layer.integer("quantize_axis", 1), table), layer.integer("block_size", 128)
    require(size > 0 and len(scale.shape) == len(table.shape), "its block_size or its scales' rank is unsound")
    require(not zero or (zero.dtype == table.dtype and zero.shape), "its zero points do not suit its table")
    steps, scales, zeros = known(table, "a table"), _scales(scale), known(zero, "zero points") if zero else None
    if table.dtype == np.uint8:
        bits = _bits(layer)
        steps = _unpacked(steps, bits)
        zeros = np.full(scales.shape, 2 ** (bits - 1)) if zeros is None else _unpacked(zeros, bits)
        zeros = zeros[..., : scales.shape[-1]]
    zeros = np.zeros(scales.shape) if zeros is None else zeros
    block_of = np.arange(steps.shape[axis]) // size
    expected = (*steps.shape[:axis], -(-len(block_of) // size), *steps.shape[axis + 1 :])
    require(scales.shape == zeros.shape == expected, "it has not one scale and one zero point for each block")
    b.storage.reserve(steps.shape, _FLOAT)
    with np.errstate(all="ignore"):
        reals = (steps.astype(_FLOAT) - zeros.astype(_FLOAT).take(block_of, axis)) * scales.take(block_of, axis)
    gather = replace(layer, attributes={"axis": helper.make_attribute("axis", layer.integer("gather_axis", 0))})
    return movement.TRANSLATORS["Gather"](b, gather, b.constant(reals), indices)


TRANSLATORS: Translators = {
    "com.microsoft.GatherBlockQuantized": _gather_blocks,
    "com.microsoft.MatMulNBits": _matmul_nbits,
}
