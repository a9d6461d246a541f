"""LinearClassifier and LinearRegressor."""

from nnrig.frontends.onnx.builder import Builder
from nnrig.frontends.onnx.layer import Layer
from nnrig.frontends.onnx.translators.classical import scores
from nnrig.frontends.onnx.translators.operands import Translators
from nnrig.graph import Tensor
from nnrig.ops.operator import require


def _sums(b: Builder, layer: Layer, x: Tensor) -> Tensor:
    weights, bias = (scores.reals(b, layer, name) for name in ("coefficients", "intercepts"))
    return scores.dense(b, scores.rows_of(b, x), weights, bias)


def _classifier(b: Builder, layer: Layer, x: Tensor) -> list[Tensor]:
    sums, classes, transform = _sums(b, layer, x), scores.classes_of(b, layer), layer.text("post_transform", "NONE")
    if (sums.shape[1], len(classes)) == (1, 2):
        best, sums = scores.second_if_above(b, sums, 0), scores.both_classes(b, sums, transform == "NONE")
    else:
        require(sums.shape[1] == len(classes), f"it has {sums.shape[1]} scores for {len(classes)} classes")
        best = scores.best_of(b, sums)
    return [scores.label_at(b, classes, best), scores.transformed(b, sums, transform)]


def _regressor(b: Builder, layer: Layer, x: Tensor) -> Tensor:
    sums = _sums(b, layer, x)
    require(sums.shape[1] == layer.integer("targets", 1), "its coefficients do not suit its input and its targets")
    return scores.transformed(b, sums, layer.text("post_transform", "NONE"))


TRANSLATORS: Translators = {"LinearClassifier": _classifier, "LinearRegressor": _regressor}
