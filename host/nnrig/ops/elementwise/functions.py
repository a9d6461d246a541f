"""The functions of one real number, in float32."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from nnrig.graph import Array, Node


@dataclass(frozen=True)
class LeakyReluOptions:
    alpha: float


@dataclass(frozen=True)
class ClipOptions:
    low: float = -math.inf
    high: float = math.inf


@dataclass(frozen=True)
class EluOptions:
    """gamma * (alpha * (e**x - 1) if x < 0 else x), which covers SELU."""

    alpha: float = 1.0
    gamma: float = 1.0


@dataclass(frozen=True)
class HardSigmoidOptions:
    """alpha * x + beta, kept between 0 and 1."""

    alpha: float = 0.2
    beta: float = 0.5


@dataclass(frozen=True)
class GeluOptions:
    approximate: bool = False


@dataclass(frozen=True)
class Call:
    """A function, with its two parameters."""

    function: str
    a: float = 0
    b: float = 0

    def __call__(self, values: Array) -> Array:
        with np.errstate(all="ignore"):
            return np.asarray(_FUNCTIONS[self.function](values, *np.array([self.a, self.b], "f4")), np.float32)


def precisely(function: Callable[[Array], Array], x: Array) -> Array:
    """Correctly rounded, which numpy's float32 functions are not. Tables must not depend on the host."""
    return np.asarray(function(np.asarray(x, np.float64)), np.float64).astype(np.float32)


_erf, _erfc = np.vectorize(math.erf, "d"), np.vectorize(math.erfc, "d")


def _gelu_by_tanh(x: Array) -> Array:
    return np.asarray(0.5 * x * (1 + precisely(np.tanh, math.sqrt(2 / math.pi) * (x + 0.044715 * x * x * x))))


HYPERBOLIC: dict[str, np.ufunc] = {"LOG1P": np.log1p, "EXPM1": np.expm1, "SINH": np.sinh, "COSH": np.cosh}
HYPERBOLIC |= {"ASINH": np.arcsinh, "ACOSH": np.arccosh, "ATANH": np.arctanh}
ANGULAR: dict[str, np.ufunc] = {"TAN": np.tan, "ASIN": np.arcsin, "ACOS": np.arccos, "ATAN": np.arctan}
RARE = HYPERBOLIC | ANGULAR
"""Only ONNX has these, under the same names."""

_FUNCTIONS: dict[str, Callable[..., Array]] = {
    **{name: lambda x, a, b, function=function: precisely(function, x) for name, function in RARE.items()},
    "CLIP": lambda x, a, b: np.minimum(np.maximum(x, a), b),
    "LEAKY_RELU": lambda x, a, b: np.where(x < 0, a * x, x),
    "HARD_SIGMOID": lambda x, a, b: np.clip(a * x + b, 0, 1),
    "HARD_SWISH": lambda x, a, b: x * np.clip(x + 3, 0, 6) / 6,
    "ABS": lambda x, a, b: np.abs(x),
    "NEG": lambda x, a, b: -x,
    "SIGN": lambda x, a, b: np.sign(x),
    "SQUARE": lambda x, a, b: x * x,
    "RECIPROCAL": lambda x, a, b: 1 / x,
    "SQRT": lambda x, a, b: np.sqrt(x),
    "RSQRT": lambda x, a, b: 1 / np.sqrt(x),
    "EXP": lambda x, a, b: precisely(np.exp, x),
    "LOGISTIC": lambda x, a, b: 1 / (1 + precisely(np.exp, -x)),
    "TANH": lambda x, a, b: precisely(np.tanh, x),
    "ELU": lambda x, a, b: b * np.where(x < 0, a * precisely(np.expm1, x), x),
    "GELU_BY_TANH": lambda x, a, b: _gelu_by_tanh(x),
    "LOG": lambda x, a, b: precisely(np.log, x),
    "SOFTPLUS": lambda x, a, b: np.logaddexp(x, 0),
    "ERF": lambda x, a, b: precisely(_erf, x),
    "GELU": lambda x, a, b: 0.5 * x * precisely(_erfc, x * -math.sqrt(0.5)),
    "SIN": lambda x, a, b: precisely(np.sin, x),
    "COS": lambda x, a, b: precisely(np.cos, x),
    "FLOOR": lambda x, a, b: np.floor(x),
    "CEIL": lambda x, a, b: np.ceil(x),
    "ROUND": lambda x, a, b: np.rint(x),
}
_CLIPS = {"RELU": (0, math.inf), "RELU6": (0, 6), "RELU_N1_TO_1": (-1, 1), "RELU_0_TO_1": (0, 1)}


def call_of(node: Node) -> Call:
    options = node.options
    match node.operator:
        case name if name in _CLIPS:
            return Call("CLIP", *_CLIPS[name])
        case "CLIP":
            return Call("CLIP", options.low, options.high)
        case "LEAKY_RELU":
            return Call("LEAKY_RELU", options.alpha)
        case "HARD_SIGMOID":
            return Call("HARD_SIGMOID", options.alpha, options.beta)
        case "ELU":
            options = options or EluOptions()
            return Call("ELU", options.alpha, options.gamma)
        case "GELU" if options and options.approximate:
            return Call("GELU_BY_TANH")
    return Call(node.operator)
