"""One function for each ONNX operator, which adds the nodes that compute it.

It takes the builder, the layer, and a tensor (or None) for each input; it returns the output, or a list of them.
"""

from collections.abc import Sequence

from nnrig.frontends.onnx.builder import Builder, Operand
from nnrig.frontends.onnx.layer import Layer
from nnrig.frontends.onnx.translators import (
    blocks,
    classical,
    convolution,
    dynamic,
    einsum,
    elementwise,
    indexing,
    matrices,
    movement,
    normalization,
    pools,
    recurrent,
    reductions,
    resize,
    sequences,
    spectra,
)
from nnrig.graph import Tensor

_MODULES = (
    blocks,
    classical,
    convolution,
    dynamic,
    einsum,
    elementwise,
    indexing,
    matrices,
    movement,
    normalization,
    pools,
    recurrent,
    reductions,
    resize,
    sequences,
    spectra,
)
TRANSLATORS = {name: function for module in _MODULES for name, function in module.TRANSLATORS.items()}

PICKING = {*movement.TRANSLATORS, *indexing.TRANSLATORS, "MaxPool", "GlobalMaxPool"} - {"Pad"}
"""These only pick values, so they need no QuantizeLinear after them to work on integers."""
INTEGER = {*PICKING, "Pad", "Conv", "ConvTranspose", "Gemm", "MatMul", "AveragePool", "GlobalAveragePool", "Resize"}
INTEGER |= {"Upsample", "Add", "Sub", "Mul", "Relu", "Clip", "PRelu", "Softmax", "ReduceMean", "ReduceMax", "ReduceMin"}
INTEGER |= {"LayerNormalization", "RMSNormalization", "Where"}
"""These are integer layers between DequantizeLinear and QuantizeLinear. Other functions of one value become tables."""


def translate(builder: Builder, layer: Layer, operands: Sequence[Operand]) -> Sequence[Operand]:
    results = TRANSLATORS[layer.operator](builder, layer, *operands)
    return [results] if isinstance(results, Tensor) else results
