"""CONV_2D, DEPTHWISE_CONV_2D and FULLY_CONNECTED: all three are a grouped convolution."""

from nnrig.ops.convolution.definition import ConvOptions, DenseOptions, limits, macs, reference, shapes
from nnrig.ops.operator import REAL, Operator

_WEIGHTS = (
    "Float layers take float32, float16 or 8-bit weights. Quantised ones take 8-bit weights, with a scale and a zero "
    "point per tensor or per channel, and a constant bias. Weights that fit 4 bits are stored in 4, except "
    "in depthwise layers."
)

OPERATORS = tuple(
    Operator(name, 2, shapes, limits, reference, macs, types=REAL, notes=notes, onnx=onnx)
    for name, notes, onnx in (
        ("CONV_2D", f"1-D or 2-D, grouped, dilated. {_WEIGHTS}", ("Conv", "QLinearConv")),
        ("DEPTHWISE_CONV_2D", "Any depth multiplier. Weights as for CONV_2D.", ("Conv", "QLinearConv")),
        ("FULLY_CONNECTED", "Weights as for CONV_2D, not shuffled.", ("Gemm", "MatMul", "QLinearMatMul")),
    )
)

__all__ = ["OPERATORS", "ConvOptions", "DenseOptions"]
