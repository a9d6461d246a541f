"""Reads the two ways in which ONNX lists trees, and puts each tree's branches in an order that leads only forward."""

from collections.abc import Callable, Hashable, Sequence
from typing import Any, NamedTuple, TypeVar

import numpy as np

from nnrig.frontends.onnx.builder import Builder
from nnrig.frontends.onnx.layer import Layer, ObstacleError
from nnrig.frontends.onnx.translators.classical.scores import FLOAT, reals
from nnrig.graph import Array
from nnrig.ops.classical.trees import MAX_TARGETS, Aggregate, Test, Trees
from nnrig.ops.operator import require

MAX_BRANCHES = 1 << 22
_MEMBER = 6
_TESTS = {f"BRANCH_{test.name}": test for test in Test}
_JOINS: dict[Aggregate, np.ufunc] = {"min": np.fmin, "max": np.fmax}
Key = TypeVar("Key", bound=Hashable)


class _Branch(NamedTuple):
    feature: int
    test: int
    if_missing: bool
    threshold: float
    if_true: Any
    if_false: Any


class Votes(NamedTuple):
    leaves: Sequence[int]
    targets: Sequence[int]
    weights: Array


class Listing(NamedTuple):
    """Trees as a file has them. Each root and child is the key of a branch, or of a leaf."""

    roots: Sequence[Any]
    branches: dict[Any, _Branch]
    leaves: dict[Any, int]
    votes: Votes


def _columns(*columns: Any) -> Any:
    require(len(set(map(len, columns))) == 1, "its lists of nodes or of leaves differ in length")
    return zip(*columns, strict=True)


def _tracks_true(layer: Layer, count: int) -> Sequence[int]:
    return layer.integers("nodes_missing_value_tracks_true", ()) or [0] * count


def by_node_ids(b: Builder, layer: Layer, prefix: str) -> Listing:
    """Of TreeEnsembleClassifier and TreeEnsembleRegressor. A tree's first node is its root."""
    modes = layer.texts("nodes_modes")
    lists = (layer.integers(f"nodes_{name}ids") for name in ("tree", "node", "feature", "truenode", "falsenode"))
    roots, branches, leaves = dict[int, Any](), dict[Any, _Branch](), dict[Any, int]()
    nodes = _columns(*lists, modes, _tracks_true(layer, len(modes)), reals(b, layer, "nodes_values").tolist())
    for tree, node, feature, if_true, if_false, mode, if_missing, threshold in nodes:
        require((key := (tree, node)) not in branches and key not in leaves, "a tree has two nodes of one number")
        roots.setdefault(tree, key)
        if mode == "LEAF":
            leaves[key] = len(leaves)
        else:
            require(mode in _TESTS, "a node has an unknown mode")
            branches[key] = _Branch(
                feature, _TESTS[mode], bool(if_missing), threshold, (tree, if_true), (tree, if_false)
            )
    voters = list(_columns(layer.integers(f"{prefix}_treeids"), layer.integers(f"{prefix}_nodeids")))
    require(all(key in leaves for key in voters), "a weight belongs to no leaf")
    votes = Votes(
        [leaves[key] for key in voters], layer.integers(f"{prefix}_ids"), reals(b, layer, f"{prefix}_weights")
    )
    return Listing(list(roots.values()), branches, leaves, votes)


def by_positions(b: Builder, layer: Layer) -> Listing:
    """Of TreeEnsemble. A test for membership becomes one for equality with each member in turn."""
    modes, members = reals(b, layer, "nodes_modes").tolist(), reals(b, layer, "membership_values")
    sets = iter(np.split(members, np.flatnonzero(np.isnan(members))))
    children = [
        [("leaf" if is_leaf else 0, at) for is_leaf, at in _columns(*map(layer.integers, names))]
        for names in (("nodes_trueleafs", "nodes_truenodeids"), ("nodes_falseleafs", "nodes_falsenodeids"))
    ]
    features, splits = layer.integers("nodes_featureids"), reals(b, layer, "nodes_splits").tolist()
    branches = dict[Any, _Branch]()
    for at, node in enumerate(_columns(features, modes, _tracks_true(layer, len(modes)), splits, *children)):
        feature, mode, if_missing, threshold, if_true, if_false = node
        require(mode in range(_MEMBER + 1), "a node has an unknown mode")
        test, thresholds = int(mode), [threshold]
        if mode == _MEMBER:
            own = next(sets, members[:0])
            test, thresholds = Test.EQ, own[~np.isnan(own)].tolist() or [np.nan]
        for turn, each in enumerate(thresholds):
            otherwise = (turn + 1, at) if turn + 1 < len(thresholds) else if_false
            branches[turn, at] = _Branch(feature, test, bool(if_missing), each, if_true, otherwise)
    targets = layer.integers("leaf_targetids")
    leaves, votes = {("leaf", at): at for at in range(len(targets))}, reals(b, layer, "leaf_weights")
    return Listing(
        [(0, at) for at in layer.integers("tree_roots")], branches, leaves, Votes(range(len(targets)), targets, votes)
    )


def _forward_order(root: Key, children: Callable[[Key], Sequence[Key]]) -> list[Key]:
    """Each branch comes before its children, also where it shares them with another."""
    finished: dict[Key, bool] = {}
    waiting, order = [(root, False)], []
    while waiting:
        key, is_done = waiting.pop()
        if is_done:
            order.append(key)
        elif key in finished:
            require(finished[key], "a tree's branches form a cycle")
            continue
        else:
            waiting += [(key, True), *((child, False) for child in children(key))]
        finished[key] = is_done
    return order[::-1]


def _leaf_table(b: Builder, listing: Listing, targets: int, aggregate: Aggregate) -> Array:
    votes = listing.votes
    require(len(votes.leaves) == len(votes.targets) == len(votes.weights), "its lists of weights differ in length")
    require(targets > 0 and all(0 <= each < targets for each in votes.targets), f"it has only {targets} targets")
    require(not np.isnan(votes.weights).any(), "a weight is NaN")
    if targets > MAX_TARGETS:
        raise ObstacleError(f"with over {MAX_TARGETS:,} targets")
    b.storage.reserve((len(listing.leaves), targets), FLOAT)
    table = np.full((len(listing.leaves), targets), np.nan, FLOAT)
    places = tuple(np.array(each, np.intp) for each in (votes.leaves, votes.targets))
    if aggregate == "sum":
        table[places] = 0
    with np.errstate(all="ignore"):
        _JOINS.get(aggregate, np.add).at(table, places, votes.weights.astype(FLOAT))
    return table


def as_trees(b: Builder, listing: Listing, features: int, targets: int, aggregate: Aggregate) -> Trees:
    known, leaves = listing.branches, listing.leaves
    keys = (*listing.roots, *(key for each in known.values() for key in (each.if_true, each.if_false)))
    require(listing.roots and all(key in known or key in leaves for key in keys), "it leads to a node that it lacks")
    require(all(0 <= each.feature < features for each in known.values()), f"its input has only {features} features")
    roots, rows, thresholds = [], list[tuple[int, ...]](), []
    for root in listing.roots:
        roots.append(len(rows))
        if root in leaves:
            places, branches = {}, [_Branch(0, Test.LEQ, False, 0, root, root)]
        else:
            order = _forward_order(root, lambda key: [each for each in known[key][-2:] if each in known])
            places, branches = {key: at for at, key in enumerate(order, len(rows))}, [known[key] for key in order]
        for feature, test, if_missing, threshold, *children in branches:
            links = (~leaves[key] if key in leaves else places[key] for key in children)
            rows.append((feature, test, if_missing or test == Test.NEQ, *links))  # A NaN is unequal to anything.
            thresholds.append(threshold)
        if len(rows) > MAX_BRANCHES:
            raise ObstacleError(f"with over {MAX_BRANCHES:,} branches", "Train fewer or smaller trees.")
    # The compiler looks at a leaf once for each link to it, and any number of branches may share one.
    repeats = sum(link < 0 for row in rows for link in row[-2:]) - len(leaves)
    b.storage.reserve((repeats, min(targets, MAX_TARGETS)), FLOAT)
    with np.errstate(over="ignore"):
        tables = (np.array(roots, np.int32), np.array(rows, np.int32), np.array(thresholds).astype(FLOAT))
    return Trees(*tables, _leaf_table(b, listing, targets, aggregate))
