"""TREE_ENSEMBLE: decision trees on [row, feature], whose leaves vote for [row, target]."""

from collections.abc import Iterator
from dataclasses import dataclass
from enum import IntEnum
from typing import Literal, NamedTuple

import numpy as np

from nnrig.graph import Array, Node, Shape
from nnrig.ops.operator import Operator, require, require_rank

MAX_TARGETS = (1 << 16) - 1
Aggregate = Literal["sum", "min", "max"]
FEATURE, TEST, IF_MISSING, IF_TRUE, IF_FALSE = range(5)
"""The columns of the branches."""


class Test(IntEnum):
    """Of a feature against a threshold, as ONNX names and numbers them."""

    LEQ = 0
    LT = 1
    GTE = 2
    GT = 3
    EQ = 4
    NEQ = 5


class Trees(NamedTuple):
    """The layer's constant inputs, in their order."""

    roots: Array
    """Each tree's first branch. Its others follow, up to the next tree's first."""
    branches: Array
    """[branch, column]. A NaN makes the test true where IF_MISSING is 1, and false where it is 0.

    IF_TRUE and IF_FALSE each hold a later branch of the same tree, or the complement of a leaf's number.
    """
    thresholds: Array
    leaves: Array
    """[leaf, target]. NaN stands for no vote, and a target that gets none is 0."""

    @staticmethod
    def of(node: Node) -> "Trees":
        return Trees(*(tensor.values for tensor in node.given_inputs[1:5]))

    @property
    def owners(self) -> Array:
        """The tree of each branch."""
        return np.repeat(np.arange(len(self.roots)), np.diff(self.roots, append=len(self.branches)))

    def leaves_reached(self, rows: Array) -> Array:
        """[row, tree]"""
        at = np.tile(self.roots, (len(rows), 1))
        while (walking := at >= 0).any():
            branches, threshold = self.branches[at[walking]], self.thresholds[at[walking]]
            x = rows[np.nonzero(walking)[0], branches[:, FEATURE]]
            tests = [x <= threshold, x < threshold, x >= threshold, x > threshold, x == threshold, x != threshold]
            passed = np.where(np.isnan(x), branches[:, IF_MISSING], np.choose(branches[:, TEST], tests))
            at[walking] = np.where(passed, branches[:, IF_TRUE], branches[:, IF_FALSE])
        return ~at


@dataclass(frozen=True)
class TreeOptions:
    aggregate: Aggregate = "sum"
    """Sums are float32, in the trees' order."""


def _shapes(node: Node) -> list[Shape]:
    require_rank(node.input(), 2, "input")
    roots, branches, thresholds, leaves = trees = Trees.of(node)
    forms = [(each.ndim, each.dtype.name) for each in trees]
    are_tables = forms == [(1, "int32"), (2, "int32"), (1, "float32"), (2, "float32")]
    require(are_tables and branches.shape == (len(thresholds), 5) and len(roots), "its tables do not suit each other")
    ends = np.append(roots[1:], len(branches))
    require(roots[0] == 0 and (roots < ends).all(), "its trees are out of order")
    (rows, features), children = node.input().shape, branches[:, IF_TRUE:].T
    inside = (np.arange(len(branches)) < children) & (children < ends[trees.owners])
    require(np.where(children < 0, ~children < len(leaves), inside).all(), "a branch leads back, or out of its tree")
    require(((branches[:, FEATURE] >= 0) & (branches[:, FEATURE] < features)).all(), f"it has only {features} features")
    are_known = np.isin(branches[:, TEST], list(Test)) & np.isin(branches[:, IF_MISSING], (0, 1))
    require(are_known.all(), "a branch has an unknown test")
    return [(rows, leaves.shape[1])]


def _limits(node: Node) -> Iterator[str]:
    if node.output.shape[1] > MAX_TARGETS:
        yield f"over {MAX_TARGETS:,} targets"
    if node.output.dtype != np.float32:
        yield f"a {node.output.dtype.name} output"


@np.errstate(all="ignore")
def _reference(node: Node, rows: Array, *tables: Array) -> Array:
    trees = Trees(*tables)
    votes = trees.leaves[trees.leaves_reached(rows)]
    if node.options.aggregate == "sum":
        return np.asarray(np.nancumsum(votes, 1)[:, -1])
    scores = (np.fmin if node.options.aggregate == "min" else np.fmax).reduce(votes, 1)
    return np.where(np.isnan(scores), np.float32(0), scores)


OPERATORS = (
    Operator(
        "TREE_ENSEMBLE",
        5,
        _shapes,
        _limits,
        _reference,
        types=("float32",),
        constant_inputs=(1, 2, 3, 4),
        notes=f"[Decision trees](scikit-learn.md), with up to {MAX_TARGETS:,} targets.",
        onnx=("TreeEnsemble", "TreeEnsembleClassifier", "TreeEnsembleRegressor"),
    ),
)
