"""CDist, the distances that nearest neighbours start from."""

from nnrig.frontends.onnx.builder import Builder
from nnrig.frontends.onnx.layer import Layer, ObstacleError
from nnrig.frontends.onnx.translators.operands import Translators, known
from nnrig.graph import Tensor


def _distances(b: Builder, layer: Layer, rows: Tensor, points: Tensor) -> Tensor:
    known(points, "points")
    if (metric := layer.text("metric", "sqeuclidean")) not in ("euclidean", "sqeuclidean"):
        raise ObstacleError(f"with the metric {metric}", "Use the Euclidean one.")
    squares = b.compute("SQUARED_DISTANCES", rows, points)
    return b.compute("SQRT", squares) if metric == "euclidean" else squares


TRANSLATORS: Translators = {"com.microsoft.CDist": _distances}
