"""TreeEnsemble, and the older TreeEnsembleClassifier and TreeEnsembleRegressor."""

from nnrig.frontends.onnx.builder import Builder
from nnrig.frontends.onnx.layer import Layer
from nnrig.frontends.onnx.translators.classical import scores
from nnrig.frontends.onnx.translators.classical.tree_tables import Listing, as_trees, by_node_ids, by_positions
from nnrig.frontends.onnx.translators.operands import Translators
from nnrig.graph import Array, Tensor
from nnrig.ops.classical.trees import Aggregate, TreeOptions
from nnrig.ops.operator import require

_AGGREGATES: dict[str, Aggregate] = {"AVERAGE": "sum", "SUM": "sum", "MIN": "min", "MAX": "max"}
"""In the order of TreeEnsemble's numbers for them."""


def _voted(b: Builder, x: Tensor, listing: Listing, targets: int, aggregate: str, base: Array | None = None) -> Tensor:
    require(aggregate in _AGGREGATES, f"its aggregate_function is '{aggregate}'")
    rows, options = scores.rows_of(b, x), TreeOptions(_AGGREGATES[aggregate])
    trees = as_trees(b, listing, rows.shape[1], targets, options.aggregate)
    y = b.compute("TREE_ENSEMBLE", rows, *map(b.constant, trees), options=options)
    if aggregate == "AVERAGE":
        y = scores.arithmetic(b, "DIV", y, len(trees.roots))
    if base is None or not base.any():
        return y
    require(len(base) in (1, targets), f"its base values do not suit {targets} scores")
    return scores.arithmetic(b, "ADD", y, base)


def _ensemble(b: Builder, layer: Layer, x: Tensor) -> Tensor:
    aggregate, transform = layer.integer("aggregate_function", 1), layer.integer("post_transform", 0)
    are_known = 0 <= aggregate < len(_AGGREGATES) and 0 <= transform < len(scores.TRANSFORMS)
    require(are_known, "its aggregate_function or its post_transform is unknown")
    y = _voted(b, x, by_positions(b, layer), layer.integer("n_targets"), list(_AGGREGATES)[aggregate])
    return scores.transformed(b, y, scores.TRANSFORMS[transform])


def _regressor(b: Builder, layer: Layer, x: Tensor) -> Tensor:
    targets, aggregate = layer.integer("n_targets"), layer.text("aggregate_function", "SUM")
    y = _voted(b, x, by_node_ids(b, layer, "target"), targets, aggregate, scores.reals(b, layer, "base_values"))
    return scores.transformed(b, y, layer.text("post_transform", "NONE"))


def _classifier(b: Builder, layer: Layer, x: Tensor) -> list[Tensor]:
    classes, listing = scores.classes_of(b, layer), by_node_ids(b, layer, "class")
    base, transform, votes = scores.reals(b, layer, "base_values"), layer.text("post_transform", "NONE"), listing.votes
    if len(classes) != 2 or len(set(votes.targets)) != 1:
        y = _voted(b, x, listing, len(classes), "SUM", base)
        return [scores.label_at(b, classes, scores.best_of(b, y)), scores.transformed(b, y, transform)]
    # The leaves hold only the second class's score: a probability if none is negative, and otherwise a margin.
    score = _voted(b, x, listing._replace(votes=votes._replace(targets=[0] * len(votes.targets))), 1, "SUM", base[-1:])
    total = float(transform in ("NONE", "PROBIT") and (votes.weights >= 0).all())
    label = scores.label_at(b, classes, scores.second_if_above(b, score, total / 2))
    return [label, scores.transformed(b, scores.both_classes(b, score, total), transform)]


TRANSLATORS: Translators = {
    "TreeEnsemble": _ensemble,
    "TreeEnsembleClassifier": _classifier,
    "TreeEnsembleRegressor": _regressor,
}
