"""squared_distances and pairwise_coupling."""

import numpy as np

from nnrig.graph import Node
from nnrig.kernels.record import Kernel, per_mac
from nnrig.kernels.step import Lowered, Scratch, Step, constant, params


def _lower_distances(node: Node) -> Lowered:
    (rows, features), points, block = node.input().shape, node.input(1).values, constant("NN_POINTS_PER_BLOCK")
    packed = np.pad(points, ((0, -len(points) % block), (0, 0))).reshape(-1, block, features).swapaxes(1, 2)
    sizes = params("NNSquaredDistances", rows=rows, features=features, points=len(points))
    return [Step("squared_distances", sizes, (node.input(), packed.tobytes(), node.output))]


def _lower_coupling(node: Node) -> Lowered:
    rows, classes = node.output.shape
    sizes, scratch = params("NNPairwiseCoupling", rows=rows, classes=classes), Scratch(4 * classes * (classes + 1))
    return [Step("pairwise_coupling", sizes, (node.input(), node.output, scratch))]


def _coupling_cycles(node: Node) -> float:
    return 200 * node.output.volume * node.output.shape[1]


KERNELS = (
    Kernel("squared_distances", ("SQUARED_DISTANCES",), _lower_distances, per_mac(6, 8), 500),
    Kernel("pairwise_coupling", ("PAIRWISE_COUPLING",), _lower_coupling, _coupling_cycles, 800),
)
