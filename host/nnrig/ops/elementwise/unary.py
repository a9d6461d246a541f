"""The activations and the other functions of one element."""

from collections.abc import Iterator

import numpy as np

from nnrig.graph import Array, Node
from nnrig.ops.elementwise import quantized_unary
from nnrig.ops.elementwise.arithmetic import clipped
from nnrig.ops.elementwise.conversion import same_shape
from nnrig.ops.elementwise.functions import RARE, GeluOptions, LeakyReluOptions, call_of
from nnrig.ops.elementwise.quantized import is_quantized, mixture_limits
from nnrig.ops.operator import NUMBERS, REAL, Operator, TfliteOptions

_ON_INTEGERS = ("ABS", "NEG")


def _limits(node: Node) -> Iterator[str]:
    call = call_of(node)
    if reasons := mixture_limits(node.input(), node.output):
        yield from reasons
    elif np.isnan([call.a, call.b]).any():
        yield "a parameter that is not a number"
    elif is_quantized(node.output):
        yield from quantized_unary.limits(node)
    elif node.output.dtype.kind != "f" and call.function not in ("CLIP", "SIGN", *_ON_INTEGERS):
        yield f"{node.output.dtype.name} tensors that have no scale"


def integer_range(node: Node) -> tuple[float, float]:
    return (-1, 1) if node.operator == "SIGN" else (call_of(node).a, call_of(node).b)


def _reference(node: Node, values: Array, *unused: Array) -> Array:
    if is_quantized(node.output):
        return quantized_unary.reference(node, values)
    if values.dtype.kind == "f":
        return call_of(node)(values)
    if node.operator in _ON_INTEGERS:
        return np.asarray(np.abs(values) if node.operator == "ABS" else np.negative(values))
    return clipped(values, *integer_range(node))


def _operator(
    name: str, *onnx: str, types: tuple[str, ...] = REAL, tflite: TfliteOptions | None = None, notes: str = ""
) -> Operator:
    return Operator(name, 1, same_shape, _limits, _reference, types=types, onnx=onnx, tflite=tflite, notes=notes)


_FLOAT = ("float32",)
_BYTES = ("float32", "int8", "uint8")
OPERATORS = (
    _operator("RELU", "Relu"),
    _operator(
        "RELU6", "Clip", notes="Rescales to the output's scale, as LiteRT does; TFLite Micro ignores that scale."
    ),
    _operator("RELU_N1_TO_1", "Clip"),
    _operator("RELU_0_TO_1", "Clip"),
    _operator("CLIP", "Clip", types=NUMBERS),
    _operator(
        "LEAKY_RELU", "LeakyRelu", "QLinearLeakyRelu", tflite=TfliteOptions("LeakyReluOptions", LeakyReluOptions)
    ),
    _operator("ELU", "Elu", "Selu"),
    _operator("GELU", "Gelu-20", tflite=TfliteOptions("GeluOptions", GeluOptions)),
    _operator("HARD_SIGMOID", "HardSigmoid"),
    _operator("HARD_SWISH", "HardSwish-14"),
    _operator("LOGISTIC", "Sigmoid", "QLinearSigmoid"),
    _operator("TANH", "Tanh"),
    _operator("SOFTPLUS", "Softplus"),
    _operator("ABS", "Abs", types=NUMBERS),
    _operator("NEG", "Neg", types=NUMBERS),
    _operator("SIGN", "Sign", types=("float32", "int32", "int64")),
    _operator("SQUARE"),
    _operator("SQRT", "Sqrt", types=_BYTES),
    _operator("RSQRT", notes="A quantised input of 0 or less gives the largest output."),
    _operator("RECIPROCAL", "Reciprocal", types=_BYTES),
    _operator("EXP", "Exp"),
    _operator("LOG", "Log"),
    _operator("ERF", "Erf"),
    _operator("SIN", "Sin"),
    _operator("COS", "Cos"),
    _operator("FLOOR", "Floor", types=_FLOAT),
    _operator("CEIL", "Ceil", types=_FLOAT),
    _operator("ROUND", "Round-11", types=_FLOAT),
    *(_operator(name, name.capitalize() + "-29" * name.endswith(("1P", "M1")), types=_FLOAT) for name in RARE),
)
