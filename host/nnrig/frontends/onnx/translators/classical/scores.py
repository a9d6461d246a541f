"""What the models of ai.onnx.ml share: their rows of features, the transforms of their scores, and their labels."""

import math
from typing import Any

import numpy as np
from onnx import AttributeProto

from nnrig.frontends.onnx.builder import Builder, element_type
from nnrig.frontends.onnx.layer import Layer
from nnrig.frontends.onnx.translators.elementwise import cast
from nnrig.frontends.onnx.translators.movement import concatenate
from nnrig.frontends.onnx.translators.reductions import reduced
from nnrig.graph import Array, Tensor
from nnrig.ops.convolution import DenseOptions
from nnrig.ops.elementwise.arithmetic import ArithmeticOptions
from nnrig.ops.movement.gather import GatherOptions
from nnrig.ops.operator import require
from nnrig.ops.reduction import ArgOptions
from nnrig.ops.softmax import SoftmaxOptions

FLOAT, INDEX = np.dtype(np.float32), np.dtype(np.int64)
TRANSFORMS = ("NONE", "SOFTMAX", "LOGISTIC", "SOFTMAX_ZERO", "PROBIT")
"""In the order of TreeEnsemble's numbers for them."""
_NEARLY_ZERO = 1e-7
_WINITZKI = 0.147


def rows_of(b: Builder, x: Tensor) -> Tensor:
    require(len(x.shape) in (1, 2), f"its input has {len(x.shape)} dimensions")
    return b.reshape(cast(b, x, FLOAT), (1, *x.shape)[-2:])


def reals(b: Builder, layer: Layer, name: str) -> Array:
    """In float64, from a list, or from a tensor that has this name or ends in `_as_tensor`. Empty if there is none."""
    for key in (f"{name}_as_tensor", name):
        if key in layer.attributes and layer.attributes[key].type == AttributeProto.TENSOR:
            values = b.storage.read(layer.attributes[key].t)
            require(values.dtype.kind in "fiu", f"its attribute {key} holds no numbers")
            return values.astype(np.float64).ravel()
    return np.array(layer.reals(name, ()), np.float64)


def arithmetic(b: Builder, operator: str, left: Any, right: Any) -> Tensor:
    """Either operand may be numbers."""
    with np.errstate(over="ignore"):
        operands = [each if isinstance(each, Tensor) else b.constant(each, FLOAT) for each in (left, right)]
    return b.compute(operator, *operands, options=ArithmeticOptions())


def compared(b: Builder, operator: str, x: Tensor, numbers: Any) -> Tensor:
    return b.convert(operator, element_type(bool), x, b.constant(numbers, x.dtype))


def where(b: Builder, condition: Tensor, numbers: Any, otherwise: Tensor) -> Tensor:
    return b.convert("SELECT_V2", otherwise, condition, b.constant(numbers, otherwise.dtype), otherwise)


def dense(b: Builder, rows: Tensor, weights: Array, bias: Array | None = None) -> Tensor:
    """The weights have a row for each output, and may be flat."""
    count, features = rows.shape
    require(weights.size and weights.size % features == 0, f"its coefficients do not suit {features} features")
    outputs = weights.size // features
    require(bias is None or bias.size in (0, 1, outputs), f"its intercepts do not suit {outputs} scores")
    with np.errstate(over="ignore"):
        matrix = b.constant(weights.reshape(outputs, features), FLOAT)
        offsets = b.constant(np.broadcast_to(bias, outputs), FLOAT) if bias is not None and bias.size else None
    return b.compute("FULLY_CONNECTED", rows, matrix, offsets, options=DenseOptions(), shape=(count, outputs))


def both_classes(b: Builder, score: Tensor, total: float = 0) -> Tensor:
    """From the second class's score. The first class gets what is left of `total`."""
    return concatenate(b, [arithmetic(b, "SUB", total, score), score], 1)


def transformed(b: Builder, scores: Tensor, transform: str) -> Tensor:
    require(transform in TRANSFORMS, f"its post_transform is '{transform}'")
    if transform == "SOFTMAX":
        return b.compute("SOFTMAX", scores, options=SoftmaxOptions(1.0))
    if transform == "LOGISTIC":
        return b.compute("LOGISTIC", scores)
    if transform == "SOFTMAX_ZERO":
        powers = b.compute("EXP", arithmetic(b, "SUB", scores, reduced(b, "REDUCE_MAX", scores, [1])))
        powers = where(b, compared(b, "LESS_EQUAL", b.compute("ABS", scores), _NEARLY_ZERO), 0, powers)
        return arithmetic(b, "DIV", powers, reduced(b, "SUM", powers, [1]))
    return _probit(b, scores) if transform == "PROBIT" else scores


def _probit(b: Builder, shares: Tensor) -> Tensor:
    """By Winitzki's formula for the inverse of erf, as in ONNX's own reference."""
    x = arithmetic(b, "SUB", arithmetic(b, "MUL", shares, 2), 1)
    log = b.compute("LOG", arithmetic(b, "MUL", arithmetic(b, "SUB", 1, x), arithmetic(b, "ADD", x, 1)))
    middle = arithmetic(b, "ADD", arithmetic(b, "MUL", log, 0.5), 2 / (math.pi * _WINITZKI))
    root = b.compute("SQRT", arithmetic(b, "SUB", b.compute("SQUARE", middle), arithmetic(b, "DIV", log, _WINITZKI)))
    size = b.compute("SQRT", arithmetic(b, "MUL", arithmetic(b, "SUB", root, middle), 2))
    return arithmetic(b, "MUL", size, b.compute("SIGN", x))


def classes_of(b: Builder, layer: Layer) -> Array:
    """What the model gives for each of the layer's classes."""
    numbers = layer.integers("classlabels_ints", ()) or layer.integers("classlabels_int64s", ())
    names = layer.texts("classlabels_strings", ())
    require(names or numbers, "it has no class labels")
    return b.classes.values_for(np.array(names, object) if names else np.array(numbers, INDEX))


def best_of(b: Builder, scores: Tensor) -> Tensor:
    return b.convert("ARG_MAX", element_type(INDEX), scores, b.indices(1), options=ArgOptions())


def second_if_above(b: Builder, score: Tensor, threshold: float) -> Tensor:
    return b.reshape(cast(b, compared(b, "GREATER", score, threshold), INDEX), score.shape[:1])


def label_at(b: Builder, classes: Array, index: Tensor) -> Tensor:
    if np.array_equal(classes, np.arange(len(classes))):
        return cast(b, index, classes.dtype)
    return b.move("GATHER", b.constant(classes), index, options=GatherOptions())
