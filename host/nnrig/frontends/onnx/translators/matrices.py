"""Gemm and MatMul. With constant weights, each is a fully connected layer."""

from dataclasses import replace

import numpy as np

from nnrig.frontends.onnx.builder import Builder, Operand
from nnrig.frontends.onnx.layer import Layer, ObstacleError
from nnrig.frontends.onnx.translators.operands import Translators, real_values
from nnrig.graph import Tensor
from nnrig.ops.convolution import DenseOptions
from nnrig.ops.matmul import MatmulOptions
from nnrig.ops.operator import require


def as_bias(b: Builder, bias: Operand, x: Tensor, weights: Tensor) -> Operand:
    """An integer layer's bias is on the scale of its products. The weights' first axis counts the channels."""
    if not bias or not b.target:
        return bias
    if not x.quantization or not weights.quantization or len(weights.quantization.scales) not in (1, weights.shape[0]):
        raise ObstacleError("with weights that have no scale for each output")
    reals = real_values(bias, "a bias").ravel()
    require(len(reals) == weights.shape[0], "its bias has not one value per channel")
    dtype = np.dtype(np.int64 if x.dtype == np.int16 else np.int32)
    with np.errstate(all="ignore"):
        steps = np.rint(reals / (x.scale * weights.quantization.scales.astype(np.float64)))
    if not (np.abs(steps) < 2.0 ** (8 * dtype.itemsize - 1)).all():
        raise ObstacleError("with a bias too large for its scales")
    return b.constant(steps, dtype)


def _is_bias(addend: Tensor, left: Tensor, right: Tensor) -> bool:
    constant = addend.data is not None and right.data is not None and len(right.shape) == 2
    return (
        constant and addend.shape[-1:] == (addend.volume,) == right.shape[1:] and len(addend.shape) <= len(left.shape)
    )


def _dense(b: Builder, x: Tensor, weights: Tensor, bias: Operand) -> Tensor:
    """The weights are [output, input]."""
    require(x.shape[-1:] == weights.shape[1:], "its matrices' sizes do not match")
    shape = (*x.shape[:-1], weights.shape[0])
    bias = bias and as_bias(b, b.reshape(bias, shape[-1:]), x, weights)
    return b.compute("FULLY_CONNECTED", x, weights, bias, options=DenseOptions(), shape=shape)


def matmul(b: Builder, layer: Layer, left: Tensor, right: Tensor, bias: Operand = None) -> Tensor:
    """`bias` comes from a Gemm, or from an Add that is part of the same integer layer."""
    require(left.shape and right.shape, "an operand is a scalar")
    if bias and not _is_bias(bias, left, right):
        raise ObstacleError("with an Add that is no bias")
    if right.data is not None and len(right.shape) == 2:
        return _dense(b, left, b.transpose(right, (1, 0)), bias)
    rows = left if len(left.shape) > 1 else b.reshape(left, (1, left.volume))
    columns = right if len(right.shape) > 1 else b.reshape(right, (right.volume, 1))
    y = b.compute("BATCH_MATMUL", rows, columns, options=MatmulOptions())
    return b.reshape(y, (*y.shape[:-2], *left.shape[-2:-1], *right.shape[1:][-1:]))


def _times(b: Builder, x: Tensor, factor: float) -> Tensor:
    if factor == 1:
        return x
    if not b.target:
        return b.compute("MUL", x, b.constant(factor, x.dtype))
    if not x.quantization or x.data is None or not 0 < factor < np.inf:
        raise ObstacleError("with an alpha or beta that no scale can take up")
    return b.relabel(x, replace(x.quantization, scales=x.quantization.scales * np.float32(factor)))


def _gemm(b: Builder, layer: Layer, left: Tensor, right: Tensor, addend: Operand = None) -> Tensor:
    require(left.shape and len(right.shape) == 2, "an operand is no matrix")
    left = b.move_axis(left, -1, -2) if layer.integer("transA", 0) and len(left.shape) > 1 else left
    right = b.transpose(right, (1, 0)) if layer.integer("transB", 0) else right
    alpha, beta = layer.real("alpha", 1), layer.real("beta", 1)
    addend = _times(b, addend, beta) if addend and beta else None
    if right.data is None:
        y = _times(b, matmul(b, layer, left, right), alpha)
    elif addend and _is_bias(addend, left, right):
        return matmul(b, layer, left, _times(b, right, alpha), addend)
    else:
        y = matmul(b, layer, left, _times(b, right, alpha))
    if addend and b.target:
        raise ObstacleError("with an addend that is no bias")
    return b.compute("ADD", y, addend) if addend else y


TRANSLATORS: Translators = {"Gemm": _gemm, "MatMul": matmul}
