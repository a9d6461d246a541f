"""tree_ensemble: every test becomes a comparison of integers, and links and leaves take their smallest form."""

import math
from typing import NamedTuple

import numpy as np

from nnrig.graph import Array, Node
from nnrig.kernels.record import Kernel
from nnrig.kernels.step import Lowered, Step, constant, params
from nnrig.ops.classical.trees import FEATURE, IF_FALSE, IF_MISSING, IF_TRUE, TEST, Test, Trees

_LOWEST, _HIGHEST = -(1 << 31), (1 << 31) - 1


class _Forks(NamedTuple):
    """Branches that go right where a feature's key is above their limit."""

    roots: Array
    owners: Array
    tests: Array
    limits: Array
    children: Array
    """[fork, side]: a fork, or the complement of a leaf."""


def _keys(values: Array) -> Array:
    bits = values.view(np.int32).astype(np.int64)
    return np.where(bits < 0, bits ^ _HIGHEST, bits)


def _forks(trees: Trees) -> _Forks:
    """A test for equality takes two: the first sends greater values away, and the second smaller ones."""
    branches, thresholds, test = trees.branches, trees.thresholds, trees.branches[:, TEST]
    is_double = np.isin(test, (Test.EQ, Test.NEQ))
    counts = 1 + is_double
    places = np.cumsum(counts) - counts
    children = branches[:, [IF_TRUE, IF_FALSE]]
    children = np.where(children < 0, children, places[np.maximum(children, 0)])
    is_negated = np.isin(test, (Test.GTE, Test.GT, Test.NEQ))
    children[is_negated] = children[is_negated, ::-1]
    missing_goes_right = branches[:, IF_MISSING] == is_negated

    # Zero has two keys, -1 and 0. No number passes a test against NaN, but for NEQ.
    at_most = np.where(thresholds == 0, 0, _keys(thresholds))
    below = np.where(thresholds == 0, -1, _keys(thresholds)) - 1
    limits = np.where(np.isin(test, (Test.LT, Test.GTE)), below, at_most)
    limits = np.where(np.isnan(thresholds), np.where(is_negated & ~is_double, _HIGHEST, _LOWEST), limits)

    tests = 2 * branches[:, FEATURE].astype(np.int64) + missing_goes_right
    forks = _Forks(
        places[trees.roots], *(np.repeat(each, counts, 0) for each in (trees.owners, tests, limits, children))
    )
    second = places[is_double] + 1
    forks.children[second - 1, 0] = second
    forks.children[second] = forks.children[second, ::-1]
    forks.limits[second] = below[is_double]
    forks.tests[second] |= 1
    return forks


class _Leaves(NamedTuple):
    numbers: Array
    """Of each link to a leaf, from its tree's first."""
    firsts: Array
    """Each tree's first leaf and first target."""
    total: int
    span: int
    tables: tuple[bytes, bytes, bytes]
    """The starts, targets and weights."""


def _leaves(weights: Array, casts: Array, owners: Array, span: int, is_shared: bool) -> _Leaves:
    """For each link to a leaf, that leaf's weights, which of them it `casts`, and its tree. Equal leaves become one."""
    trees, targets = owners[-1] + 1, weights.shape[1]
    firsts = np.zeros((trees, 2), np.int64)
    if span:
        voted = np.logical_or.reduceat(casts, np.searchsorted(owners, np.arange(trees)))
        firsts[:, 1] = np.minimum(voted.argmax(1), targets - span)
        weights = np.take_along_axis(np.where(casts, weights, 0), firsts[owners, 1:] + np.arange(span), 1)
    else:
        weights = np.where(casts, weights, np.nan)
    keyed = np.column_stack([owners * (not is_shared), weights.view(np.int32)])
    distinct, kept, numbers = np.unique(keyed, return_index=True, return_inverse=True, axis=0)
    firsts[:, 0] = np.searchsorted(distinct[:, 0], np.arange(trees) * (not is_shared))
    tables = (b"", b"", weights[kept].tobytes())
    if not span:
        starts, columns = np.append(0, np.cumsum(casts[kept].sum(1))), np.nonzero(casts[kept])[1]
        tables = (starts.astype("<u4").tobytes(), columns.astype("<u2").tobytes(), weights[kept][casts[kept]].tobytes())
    return _Leaves(numbers.ravel() - firsts[owners, 0], firsts, len(kept), span, tables)


def _widest_vote(casts: Array, owners: Array) -> int:
    """The most targets between the first and the last that one tree votes for."""
    voted = np.logical_or.reduceat(casts, np.searchsorted(owners, np.arange(owners[-1] + 1)))
    spans = casts.shape[1] - voted[:, ::-1].argmax(1) - voted.argmax(1)
    return int(spans.max(initial=1, where=voted.any(1)))


def _step(node: Node, forks: _Forks, leaves: _Leaves) -> Step:
    children = 2 * (forks.children - np.arange(len(forks.children))[:, None] - 1)
    children[forks.children < 0] = 2 * leaves.numbers + 1
    links = np.column_stack([forks.tests, children])
    links = links.astype(np.min_scalar_type(links.max()))
    block = params(
        "NNTreeEnsemble",
        rows=node.input().shape[0],
        features=node.input().shape[1],
        targets=node.output.shape[1],
        trees=len(forks.roots),
        branches=len(links),
        leaves=leaves.total,
        weights=len(leaves.tables[-1]) // 4,
        span=leaves.span,
        link_size=links.itemsize,
        aggregate=constant(f"NN_VOTES_{node.options.aggregate.upper()}"),
    )
    heads, limits = np.column_stack([forks.roots, leaves.firsts]).astype("<u4"), forks.limits.astype("<i4")
    tables = (heads.tobytes(), limits.tobytes(), links.tobytes(), *leaves.tables)
    return Step("tree_ensemble", block, (node.input(), *tables, node.output))


def _lower(node: Node) -> Lowered:
    trees, sums = Trees.of(node), node.options.aggregate == "sum"
    forks = _forks(trees)
    weights, owners = trees.leaves[~forks.children[forks.children < 0]], forks.owners[np.nonzero(forks.children < 0)[0]]
    casts = ~np.isnan(weights) & ((weights != 0) | (not sums))
    spans = (_widest_vote(casts, owners), 0) if sums else (0,)
    forms = (_leaves(weights, casts, owners, span, is_shared) for span in spans for is_shared in (True, False))
    steps = (_step(node, forks, leaves) for leaves in forms)
    return [min(steps, key=lambda step: sum(len(each) for each in step.buffers if isinstance(each, bytes)))]


def _cycles(node: Node) -> float:
    trees, branches = node.input(1).volume, node.input(3).volume
    return node.input().shape[0] * trees * (90 + 30 * math.log2(1 + branches / trees))


KERNELS = (Kernel("tree_ensemble", ("TREE_ENSEMBLE",), _lower, _cycles, 1200),)
