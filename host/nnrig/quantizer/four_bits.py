"""Rounds a layer's weights to 4 bits so that its outputs, and not the weights themselves, change least.

The inputs of a layer are correlated, so the weights that are still to be rounded can make up for much of the error of
those that have been. This is the method known as GPTQ. Each channel gets the scale with which it works best.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from nnrig.graph import Array, Graph, Node, Tensor
from nnrig.ops import reference
from nnrig.ops.convolution.definition import group_depth, window_of
from nnrig.ops.window import taps
from nnrig.quantizer.network import FourBits, Layer, Weights

_OPERATORS = ("CONV_2D", "FULLY_CONNECTED")
"""A depthwise layer has few weights beside its other numbers, and suffers most from coarse ones."""
_LOW, _HIGH = -8, 7
_LEAST_WEIGHTS = 512
"""Fewer save less flash than the code for 4 bits takes."""
_SHARES = np.linspace(1, 0.5, 11)
"""Of the scale that clips no weight. Each is tried."""
_MOST_TERMS = 1024
"""Of a channel's products that make up for one another. Time and memory grow with the square."""
_MOST_PIXELS = 2048
"""That are taken from one sample."""
_DAMPING = 0.01
_BATCH = 64
"""Terms whose errors are passed on together, in one matrix product."""


class _Inputs:
    """The moments of what one layer's weights multiply."""

    def __init__(self, node: Node) -> None:
        self._window, self._rng = window_of(node), np.random.default_rng(0)
        terms = node.input(1).volume // self._window.output_channels
        self.count, self._total = 0, np.zeros(terms)
        self.parts = np.array_split(np.arange(terms), -(-terms // _MOST_TERMS))
        self._products = [np.zeros((len(part), len(part))) for part in self.parts]

    def add(self, values: Array) -> None:
        window = self._window
        image = values.reshape(window.batches, window.y.input, window.x.input, -1)
        patches = np.zeros((*window.output_shape[:3], window.y.filter, window.x.filter, image.shape[3]), np.float32)
        for (row, column), outputs, inputs in taps(window):
            patches[outputs][..., row, column, :] = image[inputs]
        rows = patches.reshape(window.pixels, -1)[self._rng.permutation(window.pixels)[:_MOST_PIXELS]].astype(
            np.float64
        )
        self.count += len(rows)
        self._total += rows.sum(axis=0)
        for part, products in zip(self.parts, self._products, strict=True):
            some = rows[:, part]
            products += some.T @ some

    @property
    def mean(self) -> Array:
        return self._total / self.count

    def products(self, at: int, is_centred: bool) -> Array:
        """For one of the parts. The fewer the samples, the less their correlations are trusted."""
        mean = self.mean[self.parts[at]] * is_centred
        products = self._products[at] / self.count - np.outer(mean, mean)
        sizes, doubt = np.maximum(np.diag(products), 0), len(mean) / (len(mean) + self.count)
        floor = _DAMPING * sizes.mean() + 1e-6 * np.square(mean).mean() or 1
        return np.asarray((1 - doubt) * products + np.diag(doubt * sizes + floor))


@dataclass(frozen=True, eq=False)
class Rounded:
    """One layer's weights in 4 bits."""

    weights: FourBits
    before: Node
    after: Node
    """The float layer with the values that they stand for."""


def round_to_four_bits(
    graph: Graph, layers: Iterable[Layer], samples: Iterable[Sequence[Array]], corrects_biases: bool
) -> dict[Layer, Rounded]:
    """Those of the layers that are convolutions without groups or dense layers, and large enough."""
    by_name, found = (
        {node.name: node for node in graph.nodes if node.operator in _OPERATORS},
        dict[Layer, tuple[Node, Array]](),
    )
    for layer in layers:
        node = by_name.get(layer.weights.node) if layer.weights else None
        if layer.weights and node and _suits(node) and (places := _places(layer.weights, node)) is not None:
            found[layer] = node, places
    inputs, memory = {node: _Inputs(node) for node, _ in found.values()}, reference.Memory()

    def run(node: Node, operands: Sequence[Array | None]) -> tuple[Array, ...]:
        if node in inputs:
            inputs[node].add(np.asarray(operands[0]))
        return reference.run_node(node, operands)

    with np.errstate(all="ignore"):
        for sample in samples if found else ():
            for _ in reference.trace(graph, sample, memory, run=run):
                pass
    rounded = {}
    for layer, (node, places) in found.items():
        assert layer.weights
        has_bias = corrects_biases and layer.weights.bias is not None
        rounded[layer] = _rounded(layer.weights, node, places, inputs.pop(node), has_bias)
    return rounded


def _suits(node: Node) -> bool:
    return node.input(1).volume >= _LEAST_WEIGHTS and group_depth(node) == window_of(node).input_channels


def _places(weights: Weights, node: Node) -> Array | None:
    """Where the file's array has each of the node's weights, as [channel, term]. ONNX puts the input channel first."""
    if weights.axis is None:
        return None
    by_channel = np.moveaxis(np.arange(weights.values.size).reshape(weights.values.shape), weights.axis, 0)
    for order in (by_channel, np.moveaxis(by_channel, 1, -1)):
        if np.array_equal(weights.values.flat[order.ravel()], node.input(1).values.ravel()):
            return order.reshape(len(order), -1)
    return None


def _rounded(weights: Weights, node: Node, places: Array, inputs: _Inputs, has_bias: bool) -> Rounded:
    values = weights.values.ravel()[places].astype(np.float64)
    widest = np.maximum(values.max(axis=1) / _HIGH, values.min(axis=1) / _LOW).clip(np.finfo(np.float32).tiny)
    products = [inputs.products(at, has_bias) for at in range(len(inputs.parts))]
    factors = list(map(_factored, products))
    steps, scales, least = np.zeros(values.shape), np.zeros(len(values), np.float32), np.full(len(values), np.inf)
    for share in _SHARES:
        tried = np.float32(share) * widest.astype(np.float32)
        parts = [
            _compensated(values[:, at] / tried[:, None], *each) for at, each in zip(inputs.parts, factors, strict=True)
        ]
        harm = sum(each for _, each in parts) * share**2
        better = harm < least
        steps[better] = np.hstack([each for each, _ in parts])[better]
        scales[better], least[better] = tried[better], harm[better]

    reals, stored = steps * scales[:, None], np.zeros(weights.values.shape, np.int8)
    stored.flat[places] = steps
    drift = (reals - values) @ inputs.mean * has_bias
    matrix, bias = node.input(1), node.optional_input(2)
    biases = ((bias.values.ravel() if bias else 0) - drift).astype(np.float32)
    operands = (
        node.input(),
        replace(matrix, data=reals.astype(np.float32).reshape(matrix.shape)),
        Tensor(f"{matrix.name}/bias", biases.shape, biases.dtype, data=biases),
    )
    return Rounded(FourBits(stored, scales, drift), node, replace(node, inputs=operands))


def _factored(products: Array) -> tuple[Array, Array]:
    """The terms from the largest input to the smallest, and the upper Cholesky factor of the inverse in that order."""
    order = np.argsort(-np.diag(products), kind="stable")
    backwards = products[np.ix_(order[::-1], order[::-1])]
    return order, np.linalg.inv(np.linalg.cholesky(backwards)[::-1, ::-1])


def _compensated(wanted: Array, order: Array, factor: Array) -> tuple[Array, Array]:
    """From weights in steps, [channel, term], to whole ones; and each channel's mean squared error of its output."""
    left, steps = wanted.T[order], np.empty(wanted.T.shape)
    errors = np.empty(left.shape)
    for first in range(0, len(order), _BATCH):
        batch = slice(first, first + _BATCH)
        left[batch] -= factor[:first, batch].T @ errors[:first]
        for at in range(len(order))[batch]:
            value = left[at] - factor[first:at, at] @ errors[first:at]
            steps[order[at]] = np.rint(value).clip(_LOW, _HIGH)
            errors[at] = (value - steps[order[at]]) / factor[at, at]
    return steps.T, np.square(errors).sum(axis=0)
