"""Arithmetic, comparisons, functions of one element, and conversions."""

import math

import numpy as np
import tflite

from nnrig.ops.elementwise.functions import RARE, ClipOptions, HardSigmoidOptions
from nnrig.ops.operator import ANY_TYPE, QUANTIZED
from support.generated.families.case import family


def operands(c, alike=False, change=None):
    """Two operands that broadcast, of which one may be a constant, and the shape of their result."""
    shape = c.shape()
    shapes = [shape, c.part_of(shape)] if c.flag() else [c.part_of(shape), c.pick(shape, c.part_of(shape))]
    a = c.tensor(shapes[0])
    b = c.like(a, shapes[1]) if alike else c.tensor(shapes[1])
    constant = c.pick(None, None, a, b)
    given = [c.given(a, constant=constant is a), c.given(b, change and (lambda x: change(x, b)), constant is b)]
    return given, np.broadcast_shapes(*shapes)


def not_zero(values, tensor):
    return np.where(values == tensor.zero_point, tensor.zero_point ^ 1, values)


@family("ADD", "SUB", "MUL")
def fused_arithmetic(c):
    inputs, shape = operands(c, change=not_zero)
    # With a tiny reach, the product is scaled up.
    reach = c.pick(8, 8, 8, 0.01 if c.operator == "MUL" else 0.5)
    activation = c.pick("NONE", "NONE", "RELU", "RELU6", "RELU_N1_TO_1")
    c.apply(
        inputs,
        c.tensor(shape, c.quantization(reach)),
        f"{c.operator.title()}Options",
        FusedActivationFunction=activation,
    )


@family("DIV")
def divide(c):
    a = c.tensor(c.shape())
    b = c.tensor(c.part_of(a.shape))
    # For a small byte, TFLite shifts by more than 31 bits, and what it gives is undefined.
    far = (a.zero_point + c.rng.integers(33, 224, a.shape)) % 256 if c.dtype in ("int8", "uint8") else None
    a = c.given(a, far)
    inputs = [a, c.given(b, lambda x: not_zero(x, b), c.flag())]
    c.apply(inputs, c.tensor(a.shape), "DivOptions", FusedActivationFunction=c.pick("NONE", "RELU6"))


@family("MAXIMUM", "MINIMUM", "LOGICAL_AND", "LOGICAL_OR")
def extremes(c):
    inputs, shape = operands(c, alike=True)
    c.apply(inputs, c.like(inputs[0], shape))


@family("SQUARED_DIFFERENCE", "FLOOR_DIV", "FLOOR_MOD")
def plain_arithmetic(c):
    inputs, shape = operands(c, change=not_zero)
    c.apply(inputs, c.tensor(shape, c.quantization(16)))


@family("PRELU")
def prelu(c):
    x, dtype = c.variable(c.shape()), "int8" if c.dtype == "int16" else c.dtype
    slopes = c.given(c.tensor(c.part_of(x.shape), c.quantization(1, dtype), dtype), constant=c.flag())
    c.apply([x, slopes], c.tensor(x.shape))


@family("POW")
def power(c):
    shape = c.shape()
    base = c.variable(shape, np.abs if c.dtype == "float32" else lambda x: x % 21 - 10)
    exponent = c.variable(c.part_of(shape), lambda x: x / 2 if c.dtype == "float32" else x % 6)
    c.apply([base, exponent], c.tensor(shape))


@family("EQUAL", "NOT_EQUAL", "LESS", "LESS_EQUAL", "GREATER", "GREATER_EQUAL")
def comparison(c):
    shape = c.shape()
    a = c.variable(shape, lambda x: np.floor(x) % 5)
    b = c.pick(c.like(a, c.part_of(shape)), c.tensor(c.part_of(shape)) if c.dtype != "int16" else c.like(a, shape))
    c.apply([a, c.given(b, lambda x: c.pick(np.floor(x) % 5, x))], c.tensor(shape, dtype="bool"))


@family("SELECT", "SELECT_V2")
def select(c):
    shape = c.shape()
    shapes = [c.pick(shape, shape[:1]), shape, shape]
    if c.operator == "SELECT_V2":
        shapes = [c.part_of(shape) for _ in range(3)]
    condition, then = c.given(c.tensor(shapes[0], dtype="bool")), c.variable(shapes[1])
    result = shape if c.operator == "SELECT" else np.broadcast_shapes(*shapes)
    c.apply([condition, then, c.given(c.like(then, shapes[2]))], c.like(then, result))


def every_value(c, x, positive=False):
    """A byte takes all of its values."""
    values = np.arange(x.shape[-1]).astype(x.dtype) if x.dtype in ("int8", "uint8") else c.random(x)
    if positive:
        values = np.abs(values) + 0.01 if x.dtype == "float32" else np.maximum(values, x.zero_point + 1)
    return c.given(x, values)


def unary(c, reach=4, positive=False, output=None, table="", **options):
    scale, zero_point = c.quantization(c.pick(1, 4, 8))
    if positive and c.dtype in ("int8", "uint8"):
        zero_point = np.iinfo(c.dtype).min + c.pick(0, 0, 77)
    x = every_value(c, c.tensor((1, c.between(256, 259)), (scale, zero_point)), positive)
    c.apply(
        [x],
        c.like(x, x.shape) if output == "alike" else c.tensor(x.shape, output or c.quantization(reach)),
        table,
        **options,
    )


family("RELU", "RELU_N1_TO_1", "RELU_0_TO_1", "ELU", "HARD_SWISH", "ABS", "NEG", "SIGN", "LOGICAL_NOT")(unary)
family("FLOOR", "CEIL", "ROUND")(unary)
family("SIN", "COS")(lambda c: unary(c, 1.5))
family("EXP", "SQUARE")(lambda c: unary(c, 30))
family("LOG", "SQRT", "RSQRT")(lambda c: unary(c, positive=True))
family("RELU6")(lambda c: unary(c, output="alike"))
family("GELU")(lambda c: unary(c, table="GeluOptions", Approximate=c.flag()))
family("LEAKY_RELU")(lambda c: unary(c, table="LeakyReluOptions", Alpha=c.pick(0.01, 0.2, 1.7, -0.3, 0.0)))


@family("LOGISTIC", "TANH")
def sigmoid(c):
    scale, middle = (2**-8, 0) if c.operator == "LOGISTIC" else (2**-7, 128)
    output = {"int8": (scale, middle - 128), "uint8": (scale, middle), "int16": (2**-15, 0)}.get(c.dtype)
    if c.dtype == "int16" and c.flag():
        x = c.variable((1, 300)) if c.flag() else c.given(c.tensor((1, 300), (2.0 ** c.between(-14, -9), 0)))
        c.apply([x], c.tensor(x.shape, output))
    else:
        unary(c, output=output)


@family("CLIP", "HARD_SIGMOID", "SOFTPLUS", "RECIPROCAL", "ERF")
def beyond_tflite(c):
    low, high, alpha = c.between(-3, 0), c.between(0, 500), c.rng.uniform(0.1, 1)
    c.own_options, c.formula = {
        "CLIP": (ClipOptions(low, high), lambda x: np.clip(x, low, high)),
        "HARD_SIGMOID": (HardSigmoidOptions(alpha, 0.4), lambda x: np.clip(alpha * x + 0.4, 0, 1)),
        "SOFTPLUS": (None, lambda x: np.log(1 + np.exp(x))),
        "RECIPROCAL": (None, lambda x: 1 / x),
        "ERF": (None, np.vectorize(math.erf)),
    }[c.operator]
    unary(c, positive=c.operator == "RECIPROCAL")


@family(*RARE)
def rare_function(c):
    c.formula = np.vectorize(getattr(math, c.operator.lower()))
    x = c.variable(c.shape(), lambda x: 1 + np.abs(x) if c.operator == "ACOSH" else x / (1 + np.abs(x)))
    c.apply([x], c.tensor(x.shape))


@family("QUANTIZE")
def quantize(c):
    targets = {
        "float32": QUANTIZED,
        "int8": (*QUANTIZED, "int32"),
        "uint8": ("int8", "uint8"),
        "int16": ("int8", "int16", "int32"),
        "int32": ("int8", "int16"),
    }
    dtype = c.pick(*targets[c.dtype])
    output = c.tensor((1, 256), (0.001, 0) if dtype == "int32" else None, dtype)
    x = c.tensor(output.shape, (0.004, 0) if c.dtype == "int32" else None)
    # Some floats lie halfway between two steps.
    ties = (
        (lambda v: np.where(v > 1, (np.round(v * 9) - 30.5) * np.float32(output.scales), v))
        if x.dtype == "float32"
        else None
    )
    c.apply([c.given(x, ties)], output)


@family("DEQUANTIZE")
def dequantize(c):
    x = c.given(c.tensor(c.shape(), (0.004, 0) if c.dtype == "int32" else None))
    if c.dtype == "int32":
        c.formula = lambda x: x
    c.apply([x], c.tensor(x.shape, dtype="float32"))


@family("CAST")
def cast(c):
    dtype, plain = c.pick(*ANY_TYPE), ((), 0)
    x = c.given(c.tensor(c.shape(), plain), np.abs if dtype == "uint8" else None)
    types = {"InDataType": getattr(tflite.TensorType, c.dtype.upper())}
    c.apply([x], c.tensor(x.shape, plain, dtype), "CastOptions", **types)
