"""SQUARED_DISTANCES and PAIRWISE_COUPLING: the parts of a support vector machine that no other layer does well."""

import math
from collections.abc import Iterator
from itertools import combinations

import numpy as np

from nnrig.graph import Array, Node, Shape
from nnrig.ops.operator import Operator, require, require_rank

MAX_CLASSES = 1024
_MOST_SWEEPS = 100
_TOLERANCE = np.float32(0.005)


def _all_float(node: Node) -> Iterator[str]:
    if any(tensor.dtype != np.float32 for tensor in (*node.given_inputs, node.output)):
        yield "tensors other than float32"


def _distance_shapes(node: Node) -> list[Shape]:
    rows, points = node.input(), node.input(1)
    require_rank(rows, 2, "input")
    require(points.volume and points.shape[1:] == rows.shape[1:], "its points and its input differ in their features")
    return [(rows.shape[0], points.shape[0])]


@np.errstate(all="ignore")
def _distances(node: Node, rows: Array, points: Array) -> Array:
    return np.array([np.square(points - row).sum(1) for row in rows.astype(np.float64)], np.float32)


def _coupling_shapes(node: Node) -> list[Shape]:
    require_rank(node.input(), 2, "input")
    rows, pairs = node.input().shape
    classes = math.isqrt(2 * pairs) + 1
    require(math.comb(classes, 2) == pairs, f"no number of classes makes {pairs} pairs")
    return [(rows, classes)]


def _coupling_limits(node: Node) -> Iterator[str]:
    yield from _all_float(node)
    if node.output.shape[1] > MAX_CLASSES:
        yield f"over {MAX_CLASSES:,} classes"


def _coupled(wins: Array, count: int) -> Array:
    """Wu, Lin and Weng's second method: the p of sum 1 that makes pQp least, found one element at a time.

    It starts and stops as libsvm does, well short of the exact answer, so that it gives scikit-learn's numbers.
    """
    q = np.zeros((count, count), np.float32)
    for (i, j), win, loss in zip(combinations(range(count), 2), wins, 1 - wins, strict=True):
        q[i, j] = q[j, i] = -(win * loss)
        q[i, i] += loss * loss
        q[j, j] += win * win
    p = np.ones(count, np.float32) / count
    for _ in range(_MOST_SWEEPS):
        slopes = np.cumsum(q * p, 1)[:, -1]
        cost = np.cumsum(p * slopes)[-1]
        if not (np.abs(slopes - cost) >= _TOLERANCE / count).any():
            break
        for i in range(count):
            step = (cost - slopes[i]) / q[i, i]
            total = 1 + step
            cost = (cost + step * (step * q[i, i] + 2 * slopes[i])) / total / total
            p[i] += step
            slopes, p = (slopes + step * q[i]) / total, p / total
    return p


@np.errstate(all="ignore")
def _coupling(node: Node, wins: Array) -> Array:
    return np.stack([_coupled(row, node.output.shape[1]) for row in wins])


OPERATORS = (
    Operator(
        "SQUARED_DISTANCES",
        2,
        _distance_shapes,
        _all_float,
        _distances,
        lambda node: node.input().shape[0] * node.input(1).volume,
        types=("float32",),
        constant_inputs=(1,),
        notes="From each row to each support vector of an RBF kernel, or to each neighbour.",
        onnx=("SVMClassifier", "SVMRegressor", "CDist"),
    ),
    Operator(
        "PAIRWISE_COUPLING",
        1,
        _coupling_shapes,
        _coupling_limits,
        _coupling,
        types=("float32",),
        notes=f"The probabilities of up to {MAX_CLASSES:,} classes, from those of each pair.",
        onnx=("SVMClassifier",),
    ),
)
