"""SVMClassifier and SVMRegressor, which hold libsvm's models."""

from itertools import pairwise

import numpy as np

from nnrig.frontends.onnx.builder import Builder
from nnrig.frontends.onnx.layer import Layer, ObstacleError
from nnrig.frontends.onnx.translators.classical import scores
from nnrig.frontends.onnx.translators.classical.scores import FLOAT, arithmetic, dense, reals
from nnrig.frontends.onnx.translators.elementwise import cast
from nnrig.frontends.onnx.translators.movement import concatenate, sliced
from nnrig.frontends.onnx.translators.operands import Translators
from nnrig.graph import Array, Tensor
from nnrig.ops.classical.svm import MAX_CLASSES
from nnrig.ops.elementwise.functions import ClipOptions
from nnrig.ops.movement.gather import GatherOptions
from nnrig.ops.operator import require

_LEAST_PROBABILITY = 1e-7
_MOST_MULTIPLIED = 8


def _support_vectors(b: Builder, layer: Layer, count: int, rows: Tensor) -> Array:
    vectors = reals(b, layer, "support_vectors")
    require(vectors.size == count * rows.shape[1], f"its {count} support vectors do not suit {rows.shape[1]} features")
    return vectors.reshape(count, -1)


def _kernel(b: Builder, layer: Layer, rows: Tensor, vectors: Array) -> Tensor:
    """[row, vector]"""
    kind, settings = layer.text("kernel_type", "LINEAR"), layer.reals("kernel_params", (0, 0, 0))
    if kind == "LINEAR":
        return dense(b, rows, vectors)
    require(kind in ("POLY", "RBF", "SIGMOID") and len(settings) == 3, "its kernel's type or parameters are unsound")
    gamma, offset, degree = settings
    if kind == "RBF":
        distances = b.compute("SQUARED_DISTANCES", rows, b.constant(vectors, FLOAT))
        return b.compute("EXP", arithmetic(b, "MUL", distances, -gamma))
    power = base = dense(b, rows, gamma * vectors, np.array([offset]))
    if kind == "SIGMOID":
        return b.compute("TANH", base)
    if degree not in range(1, _MOST_MULTIPLIED + 1):
        return b.compute("POW", base, b.constant(degree, FLOAT))
    for _ in range(int(degree) - 1):  # Far cheaper than powf.
        power = arithmetic(b, "MUL", power, base)
    return power


def _regressor(b: Builder, layer: Layer, x: Tensor) -> Tensor:
    rows, weights, count = scores.rows_of(b, x), reals(b, layer, "coefficients"), layer.integer("n_supports", 0)
    require(len(weights) == (count or rows.shape[1]), "its coefficients do not suit its support vectors or its input")
    if count:
        rows = _kernel(b, layer, rows, _support_vectors(b, layer, count, rows))
    y = dense(b, rows, weights, np.array(layer.reals("rho")[:1]))
    if layer.integer("one_class", 0):
        return arithmetic(b, "SUB", arithmetic(b, "MUL", cast(b, scores.compared(b, "GREATER", y, 0), FLOAT), 2), 1)
    return scores.transformed(b, y, layer.text("post_transform", "NONE"))


def _decisions(b: Builder, layer: Layer, rows: Tensor, counts: tuple[int, ...]) -> Tensor:
    """For each pair of classes, a sum over the support vectors of both. It is positive if the first one wins."""
    classes, weights, rho = len(counts), reals(b, layer, "coefficients"), reals(b, layer, "rho")
    first, second = np.triu_indices(classes, 1)
    are_sound = min(counts) >= 0 and len(weights) == (classes - 1) * sum(counts) and len(rho) == len(first)
    require(are_sound, "its coefficients do not suit its support vectors and its classes")
    vectors, weights = _support_vectors(b, layer, sum(counts), rows), weights.reshape(classes - 1, -1)
    shares = [slice(*ends) for ends in pairwise(np.cumsum([0, *counts]).tolist())]
    values = _kernel(b, layer, rows, vectors)
    # Each class has a row of coefficients against each other class.
    if classes == 2 or layer.text("kernel_type", "LINEAR") == "LINEAR":
        b.storage.reserve((len(first), len(vectors)), weights.dtype)
        matrix = np.zeros((len(first), len(vectors)))
        for row, i, j in zip(matrix, first, second, strict=True):
            row[shares[i]], row[shares[j]] = weights[j - 1, shares[i]], weights[i, shares[j]]
        return dense(b, values, matrix, rho)  # The compiler multiplies a linear kernel into this.
    halves = (first * (classes - 1) + second - 1, second * (classes - 1) + first)
    nothing = b.constant(np.zeros((rows.shape[0], classes - 1), FLOAT))
    parts = [
        dense(b, sliced(b, values, {1: range(share.start, share.stop)}), weights[:, share]) if count else nothing
        for share, count in zip(shares, counts, strict=True)
    ]
    sums = concatenate(b, parts, 1)
    ahead, behind = (b.move("GATHER", sums, b.indices(each), options=GatherOptions(1)) for each in halves)
    return arithmetic(b, "ADD", arithmetic(b, "ADD", ahead, behind), rho)


def _most_voted(b: Builder, decisions: Tensor, classes: int) -> Tensor:
    """A class starts with the votes of its pairs with earlier classes, and loses each that those win."""
    b.storage.reserve((classes, decisions.shape[1]), FLOAT)
    first, second = (np.arange(classes)[:, None] == each for each in np.triu_indices(classes, 1))
    wins = cast(b, scores.compared(b, "GREATER", decisions, 0), FLOAT)
    return scores.best_of(b, dense(b, wins, first.astype(FLOAT) - second, np.arange(classes)))


def _probabilities(b: Builder, layer: Layer, decisions: Tensor) -> Tensor:
    """Platt's sigmoid for each pair."""
    slopes, offsets = (reals(b, layer, name) for name in ("prob_a", "prob_b"))
    require(len(slopes) == len(offsets) == decisions.shape[1], "its prob_a and prob_b do not suit its classes")
    wins = b.compute("LOGISTIC", arithmetic(b, "SUB", arithmetic(b, "MUL", decisions, -slopes), offsets))
    wins = b.compute("CLIP", wins, options=ClipOptions(_LEAST_PROBABILITY, 1 - _LEAST_PROBABILITY))
    return b.compute("PAIRWISE_COUPLING", wins)


def _classifier(b: Builder, layer: Layer, x: Tensor) -> list[Tensor]:
    rows, classes, counts = scores.rows_of(b, x), scores.classes_of(b, layer), layer.integers("vectors_per_class", ())
    if len(classes) > MAX_CLASSES:
        raise ObstacleError(f"with over {MAX_CLASSES:,} classes", "Use a linear model or trees.")
    if not any(counts):
        y = dense(b, rows, reals(b, layer, "coefficients"), np.array(layer.reals("rho")[:1]))
        require(y.shape[1] == len(classes), f"it has {y.shape[1]} scores for {len(classes)} classes")
        best = scores.best_of(b, y)
    else:
        require(len(counts) == len(classes) > 1, "its support vectors do not suit its classes")
        y = _decisions(b, layer, rows, counts)
        best = _most_voted(b, y, len(classes))
        if layer.reals("prob_a", ()):
            y = _probabilities(b, layer, y)
        elif len(classes) == 2:
            y = scores.both_classes(b, y)
    return [scores.label_at(b, classes, best), scores.transformed(b, y, layer.text("post_transform", "NONE"))]


TRANSLATORS: Translators = {"SVMClassifier": _classifier, "SVMRegressor": _regressor}
