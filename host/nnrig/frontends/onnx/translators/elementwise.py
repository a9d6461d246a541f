"""Arithmetic, comparisons, activations and casts."""

import math
from collections.abc import Callable
from functools import partial, reduce

import numpy as np

from nnrig.frontends.onnx.builder import Builder, Operand, element_type
from nnrig.frontends.onnx.doubles import narrow_type
from nnrig.frontends.onnx.layer import Layer, ObstacleError
from nnrig.frontends.onnx.storage import numpy_type
from nnrig.frontends.onnx.translators.operands import Translators, axis_of, integers, known, real_values
from nnrig.graph import Tensor
from nnrig.ops.elementwise.arithmetic import ArithmeticOptions
from nnrig.ops.elementwise.functions import (
    RARE,
    ClipOptions,
    EluOptions,
    GeluOptions,
    HardSigmoidOptions,
    LeakyReluOptions,
)
from nnrig.ops.operator import require

_BOOL = element_type(bool)
_SAME_NAME = {"Abs", "Ceil", "Cos", "Erf", "Exp", "Floor", "Log", "Neg", "Reciprocal", "Relu", "Round", "Sign", "Sin"}
_SAME_NAME |= {"Softplus", "Sqrt", "Tanh", *map(str.capitalize, RARE)}
_PLAIN = {name: name.upper() for name in _SAME_NAME} | {"HardSwish": "HARD_SWISH", "Sigmoid": "LOGISTIC"}
_PLAIN |= {"And": "LOGICAL_AND", "Not": "LOGICAL_NOT", "Or": "LOGICAL_OR", "PRelu": "PRELU"}
_WITH_OPTIONS: dict[str, tuple[str, Callable[[Layer], object]]] = {
    "Elu": ("ELU", lambda x: EluOptions(x.real("alpha", 1))),
    "Gelu": ("GELU", lambda x: GeluOptions(x.text("approximate", "none") == "tanh")),
    "HardSigmoid": ("HARD_SIGMOID", lambda x: HardSigmoidOptions(x.real("alpha", 0.2), x.real("beta", 0.5))),
    "LeakyRelu": ("LEAKY_RELU", lambda x: LeakyReluOptions(x.real("alpha", 0.01))),
    "Selu": ("ELU", lambda x: EluOptions(x.real("alpha", 1.67326319), x.real("gamma", 1.05070102))),
}
_CHAINED = {"Add": "ADD", "Sum": "ADD", "Sub": "SUB", "Mul": "MUL", "Div": "DIV", "Max": "MAXIMUM", "Min": "MINIMUM"}
_COMPARISONS = {"Equal": "EQUAL", "Xor": "NOT_EQUAL", "Greater": "GREATER", "Less": "LESS"}
_COMPARISONS |= {"GreaterOrEqual": "GREATER_EQUAL", "LessOrEqual": "LESS_EQUAL"}
_CLAMPS = {(0.0, math.inf): "RELU", (0.0, 6.0): "RELU6", (-1.0, 1.0): "RELU_N1_TO_1"}


def _plain(b: Builder, layer: Layer, *operands: Tensor) -> Tensor:
    return b.compute(_PLAIN[layer.operator], *operands)


def _with_options(b: Builder, layer: Layer, x: Tensor) -> Tensor:
    operator, options = _WITH_OPTIONS[layer.operator]
    return b.compute(operator, x, options=options(layer))


def _chained(operator: str, b: Builder, layer: Layer, *operands: Tensor) -> Tensor:
    return reduce(partial(b.compute, operator, options=ArithmeticOptions()), operands)


def _mean(b: Builder, layer: Layer, *operands: Tensor) -> Tensor:
    return _with(b, "DIV", _chained("ADD", b, layer, *operands), len(operands))


def _with(b: Builder, operator: str, x: Tensor, number: float) -> Tensor:
    return b.compute(operator, x, b.constant(np.array(number).astype(x.dtype)))


def _compare(b: Builder, layer: Layer, left: Tensor, right: Tensor) -> Tensor:
    return b.convert(_COMPARISONS[layer.operator], _BOOL, left, right)


def _where(b: Builder, layer: Layer, condition: Tensor, chosen: Tensor, otherwise: Tensor) -> Tensor:
    if b.target:
        if not (chosen.quantization and otherwise.quantization):
            raise ObstacleError("with float and integer inputs")
        chosen, otherwise = b.requantize(chosen, b.target), b.requantize(otherwise, b.target)
    return b.convert("SELECT_V2", chosen, condition, chosen, otherwise)


def cast(b: Builder, x: Tensor, dtype: np.dtype[np.generic]) -> Tensor:
    return x if x.dtype == dtype else b.convert("CAST", element_type(dtype), x)


def _cast(b: Builder, layer: Layer, x: Tensor) -> Tensor:
    to = numpy_type(layer.integer("to"))
    if to.kind == "O" and x.dtype.kind == "i" and b.classes.indices:
        return x  # It stands for a class's name already.
    if to.kind == "i" and x.dtype.kind == "f" and b.widened and (maker := b.source_of(x)) and maker.origin in b.widened:
        return b.reshape(cast(b, maker.input(), to), x.shape)  # skl2onnx passes class numbers through float64.
    y = cast(b, x, narrow_type(to))
    if to == np.float64 and x.dtype.kind == "i" and y.data is None:
        b.widened.update(filter(None, [b.nodes[-1].origin]))
    return y


def _one_hot(b: Builder, layer: Layer, indices: Tensor, depth: Tensor, values: Tensor) -> Tensor:
    sizes, axis = real_values(depth, "a depth").ravel(), axis_of(layer.integer("axis", -1), indices, added=1)
    require(len(sizes) == 1 and 1 <= sizes[0] < 2**31 and values.volume == 2, "its depth or its values are unsound")
    count, dtype = int(sizes[0]), indices.dtype if indices.dtype == np.int32 else np.dtype(np.int64)
    b.storage.reserve((2, count), dtype)
    x = b.reshape(cast(b, indices, dtype), (*indices.shape[:axis], 1, *indices.shape[axis:]))
    classes = np.arange(count, dtype=dtype).reshape(-1, *[1] * (len(indices.shape) - axis))
    hot = [b.convert("EQUAL", _BOOL, x, b.constant(each)) for each in (classes, classes - count)]
    off, on = map(b.constant, known(values, "values").ravel())
    return _where(b, layer, b.compute("LOGICAL_OR", *hot), on, off)


def _pow(b: Builder, layer: Layer, x: Tensor, exponent: Tensor) -> Tensor:
    if x.dtype.kind != "f" and exponent.dtype.kind == "f":
        return cast(b, b.compute("POW", cast(b, x, exponent.dtype), exponent), x.dtype)
    if exponent.data is not None:
        squares = exponent.volume == 1 and len(exponent.shape) <= len(x.shape) and exponent.data.item() == 2
        if squares and x.dtype.kind == "f":
            return b.compute("SQUARE", x)  # Far cheaper than powf.
        exponent = b.constant(exponent.data.astype(x.dtype))
    return b.compute("POW", x, cast(b, exponent, x.dtype))


def _mod(b: Builder, layer: Layer, x: Tensor, divisor: Tensor) -> Tensor:
    if layer.integer("fmod", 0):
        raise ObstacleError("with fmod")
    return b.compute("FLOOR_MOD", x, divisor)


def _clip(b: Builder, layer: Layer, x: Tensor, low: Operand = None, high: Operand = None) -> Tensor:
    if any(bound and bound.data is None for bound in (low, high)):
        x = b.compute("MAXIMUM", x, low) if low else x
        return b.compute("MINIMUM", x, high) if high else x
    require(all(bound.volume == 1 for bound in (low, high) if bound), "a bound is not one number")
    least = real_values(low, "a bound").item() if low else layer.real("min", -math.inf)
    most = real_values(high, "a bound").item() if high else layer.real("max", math.inf)
    if (least, most) in _CLAMPS and (b.target or x.dtype.kind == "f"):
        return b.compute(_CLAMPS[least, most], x)
    return b.compute("CLIP", x, options=ClipOptions(min(least, most), most))


def _celu(b: Builder, layer: Layer, x: Tensor) -> Tensor:
    alpha = layer.real("alpha", 1)
    return b.compute("ELU", _with(b, "DIV", x, alpha), options=EluOptions(1, alpha))


def _thresholded_relu(b: Builder, layer: Layer, x: Tensor) -> Tensor:
    above = b.convert("GREATER", _BOOL, x, b.constant(layer.real("alpha", 1), x.dtype))
    return _where(b, layer, above, x, b.constant(0, x.dtype))


def _is_inf(b: Builder, layer: Layer, x: Tensor) -> Tensor:
    signs = [sign for sign, side in ((-1, "negative"), (1, "positive")) if layer.integer(f"detect_{side}", 1)]
    wanted = b.constant(signs[-1] * math.inf if signs else math.nan, x.dtype)
    return b.convert("EQUAL", _BOOL, b.compute("ABS", x) if len(signs) == 2 else x, wanted)


def _trilu(b: Builder, layer: Layer, x: Tensor, offset: Operand = None) -> Tensor:
    shifts = integers(offset, "a diagonal") if offset else [0]
    require(len(x.shape) >= 2 and len(shifts) == 1, "its input is no matrix, or its diagonal is not one number")
    b.storage.reserve(x.shape[-2:], np.dtype(np.int64))
    diagonals = np.arange(x.shape[-1]) - np.arange(x.shape[-2])[:, None]
    is_kept = diagonals >= shifts[0] if layer.integer("upper", 1) else diagonals <= shifts[0]
    return _where(b, layer, b.constant(is_kept), x, b.constant(0, x.dtype))


def _swish(b: Builder, layer: Layer, x: Tensor) -> Tensor:
    alpha = layer.real("alpha", 1)
    return b.compute("MUL", x, b.compute("LOGISTIC", x if alpha == 1 else _with(b, "MUL", x, alpha)))


TRANSLATORS: Translators = {
    **dict.fromkeys(_PLAIN, _plain),
    **dict.fromkeys(_WITH_OPTIONS, _with_options),
    **dict.fromkeys(_COMPARISONS, _compare),
    **{name: partial(_chained, operator) for name, operator in _CHAINED.items()},
    "Cast": _cast,
    "CastLike": lambda b, layer, x, like: cast(b, x, like.dtype),
    "Celu": _celu,
    "Clip": _clip,
    "Erfc": lambda b, layer, x: b.compute("SUB", b.constant(1, x.dtype), b.compute("ERF", x)),
    "IsInf": _is_inf,
    "IsNaN": lambda b, layer, x: b.convert("NOT_EQUAL", _BOOL, x, x),
    "Mean": _mean,
    "Mish": lambda b, layer, x: b.compute("MUL", x, b.compute("TANH", b.compute("SOFTPLUS", x))),
    "Mod": _mod,
    "OneHot": _one_hot,
    "Pow": _pow,
    "Softsign": lambda b, layer, x: b.compute("DIV", x, _with(b, "ADD", b.compute("ABS", x), 1)),
    "Swish": _swish,
    "ThresholdedRelu": _thresholded_relu,
    "Trilu": _trilu,
    "Where": _where,
}
