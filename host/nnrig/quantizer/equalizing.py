"""Evens out the channels of a tensor between two layers with weights, since all its channels share one scale.

The first layer's filters are divided by a factor for each channel, and the second's weights are multiplied by it.
"""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace

import numpy as np

from nnrig.graph import Array, Graph, Node, Tensor
from nnrig.quantizer.network import Layer, Network, Weights, readers_of
from nnrig.quantizer.statistics import WEIGHTED, Channels, multiplied

_FAMILIES = ({"CONV_2D", "DEPTHWISE_CONV_2D", "FULLY_CONNECTED"}, {"Conv"}, {"Gemm", "MatMul"})
"""Within each, tensors have their channels along the same axis."""
_INPUT_AXES = {"CONV_2D": 3, "DEPTHWISE_CONV_2D": 0, "FULLY_CONNECTED": 1, "Conv": 1}
_PROPORTIONAL = (*WEIGHTED, "ADD", "RELU", "RESHAPE", "TRANSPOSE")
"""A layer with weights that ends in one of these has no clamp but at 0."""
_SHARES = (0.25, 0.5, 0.75)
"""Of the evening out, how much the tensor gets. The weights get the rest. With all, no channel would have headroom."""
_WIDEST_RATIO = 2**10
_WORTH_CHANGING = 0.5
"""Of the squared error that rounding causes in the second layer."""


def equalized_weights(
    network: Network,
    graph: Graph,
    channels: Mapping[Tensor, Channels],
    spared: Collection[Layer],
    levels: tuple[int, int],
) -> dict[Layer, Weights]:
    """Of the layers that change. `graph` is the network's, as `channels` were seen on it.

    `levels` counts the integers of an activation, and those of a weight.
    """
    changed: dict[Layer, Weights] = {}
    for first, second, node in _pairs(network, graph, spared):
        assert first.weights and second.weights and first.weights.axis is not None
        seen, before = channels[multiplied(node)], changed.get(first, first.weights)
        if before.values.shape[first.weights.axis] != len(seen.squares):
            continue
        columns = _input_channels(second, len(seen.squares))
        if (factors := _best_factors(second.weights, columns, seen, levels)) is not None:
            along = [-1 if axis == before.axis else 1 for axis in range(before.values.ndim)]
            bias = None if before.bias is None else (before.bias / factors).astype(np.float32)
            changed[first] = replace(before, values=before.values / factors.reshape(along), bias=bias)
            changed[second] = replace(second.weights, values=second.weights.values * factors[columns])
    return changed


def _pairs(network: Network, graph: Graph, spared: Collection[Layer]) -> Iterator[tuple[Layer, Layer, Node]]:
    """A layer, the only reader of its output, and the node that multiplies by that one's weights."""
    readers, nodes = readers_of(network.layers), graph.nodes
    weighted = {node.name: node for node in nodes if node.operator in WEIGHTED}
    makers = {tensor.name: node for node in nodes for tensor in node.outputs}
    needed = {tensor.name for tensor in network.graph.outputs}.union(*(each.old_states for each in network.layers))
    usable = {
        layer
        for layer in network.layers
        if layer.weights and layer.weights.axis is not None and layer not in spared and "int8" not in layer.obstacles
    }
    for first in filter(usable.__contains__, network.layers):
        name = first.outputs[0]
        if name in needed or len(readers[name]) != 1 or (second := readers[name][0]) not in usable:
            continue
        assert second.weights
        node, last = weighted.get(second.weights.node), makers[name]
        is_proportional = last.operator in _PROPORTIONAL and getattr(last.options, "activation", "NONE") in (
            "NONE",
            "RELU",
        )
        is_alike = any({first.operator, second.operator} <= each for each in _FAMILIES)
        if node and is_proportional and is_alike and _reads_channels(node):
            yield first, second, node


def _reads_channels(node: Node) -> bool:
    """A dense layer may flatten its input, or read it transposed."""
    is_turned = node.origin and node.origin.operator == "Gemm" and node.input().name.startswith(f"{node.name}/")
    return node.operator != "FULLY_CONNECTED" or (node.input().shape[-1:] == node.input(1).shape[1:] and not is_turned)


def _input_channels(layer: Layer, count: int) -> Array:
    """For each weight, the channel that it multiplies."""
    assert layer.weights and layer.weights.axis is not None
    shape, axis = layer.weights.values.shape, layer.weights.axis
    places, inner = np.indices(shape, sparse=True), _INPUT_AXES.get(layer.operator, 1 - axis)
    group = places[axis] // (shape[axis] * shape[inner] // count)
    return np.broadcast_to(group * shape[inner] + places[inner], shape)


@np.errstate(all="ignore")
def _best_factors(weights: Weights, columns: Array, seen: Channels, levels: tuple[int, int]) -> Array | None:
    """The tensor's range stays about what it was."""
    assert weights.axis is not None
    rows, columns = (
        np.moveaxis(each, weights.axis, 0).reshape(each.shape[weights.axis], -1) for each in (weights.values, columns)
    )
    largest = np.zeros(len(seen.squares))
    np.maximum.at(largest, columns.ravel(), np.abs(rows).ravel())
    reach = np.maximum(-seen.low, seen.high)

    def squared_error(factors: Array) -> float:
        scaled = rows * factors[columns]
        step = ((seen.high / factors).max() - (seen.low / factors).min()) / levels[0]
        steps = 2 * np.abs(scaled).max(axis=1) / levels[1]
        return float(step**2 * np.square(scaled).sum() + steps**2 @ (seen.squares / factors**2)[columns].sum(axis=1))

    def factors_for(share: float) -> Array:
        ranges, sizes = (np.maximum(each / each.max(), 1 / _WIDEST_RATIO) for each in (reach, largest))
        factors = ranges**share / sizes ** (1 - share)
        # A channel that calibration never saw active is not made more sensitive.
        return np.asarray(np.where(reach > 0, factors * (ranges / factors).max(), 1), np.float32)

    best = min(map(factors_for, _SHARES), key=squared_error)
    return best if squared_error(best) < _WORTH_CHANGING * squared_error(np.ones_like(best)) else None
