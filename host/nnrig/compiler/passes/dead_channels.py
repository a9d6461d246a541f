"""Removes int8 channels that cannot matter, exactly.

Training with weight decay leaves filters that give one value whatever the input. A channel is dropped if every
convolution that reads it has zero weights for it, or can fold its constant value into its bias. Depthwise layers
carry channels through, so a producer and the depthwise layers after it lose the same ones.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from nnrig.compiler.passes.rewriting import readers_of
from nnrig.graph import Array, Graph, Node, Tensor
from nnrig.ops.convolution.channels import Channels
from nnrig.ops.convolution.definition import as_filters, channel_axis, window_of
from nnrig.ops.fixed_point import wrap_int32
from nnrig.ops.views import view_after

_VARIES = 1000
"""In place of a channel's constant value; no int8."""
_CONVOLUTIONS = ("CONV_2D", "DEPTHWISE_CONV_2D", "FULLY_CONNECTED")


def remove_dead_channels(graph: Graph, kept: frozenset[str]) -> Graph:
    readers = readers_of(graph)
    constants: dict[Tensor, Array] = {}
    for node in graph.nodes:
        if _mixes_channels(node) or _carries_channels(node):
            constants[node.output] = _constant_outputs(node, constants.get(node.input()))

    live: dict[Tensor, Array] = {}
    for node in reversed(graph.nodes):
        if _mixes_channels(node):
            family = _family(node.output, readers)
            if not any(tensor in graph.outputs or tensor.name in kept for tensor in family):
                live |= _live_channels(family, readers, constants, live)

    narrowed = {tensor: _narrowed(tensor, channels) for tensor, channels in live.items()}
    return replace(graph, nodes=tuple(_rewritten(node, live, narrowed, constants) for node in graph.nodes))


def _is_int8_convolution(node: Node) -> bool:
    if node.operator not in _CONVOLUTIONS:
        return False
    image, weights, bias = node.input(0), node.input(1), node.optional_input(2)
    return (
        image.dtype == weights.dtype == node.output.dtype == np.int8
        and all(tensor.data is not None for tensor in (weights, bias) if tensor)
        and weights.quantization is not None
        and not weights.quantization.zero_points.any()
        and image.shape[-1:] == (window_of(node).input_channels,)
    )


def _mixes_channels(node: Node) -> bool:
    """Every output channel reads every input channel."""
    return _is_int8_convolution(node) and as_filters(node, node.input(1).values).shape[3] == node.input().shape[-1]


def _carries_channels(node: Node) -> bool:
    """Output channel c reads input channel c alone."""
    return (
        node.operator == "DEPTHWISE_CONV_2D"
        and _is_int8_convolution(node)
        and node.input().shape[-1] == node.output.shape[-1] > 1
    )


def _foldable(node: Node, values: Array) -> Array:
    """The input channels that look the same under every tap; padding reads as the zero point."""
    window = window_of(node)
    padded = window.y.is_padded or window.x.is_padded
    return np.asarray(values == node.input().zero_point if padded else values != _VARIES)


def _folded(node: Node, values: Array, which: Array) -> Channels:
    """The node's channels, with the inputs that `which` marks moved from the filters into the biases."""
    channels = Channels.of(node)
    shape = (-1, 1, 1, 1) if _carries_channels(node) else (1, 1, 1, -1)
    centred = ((values - channels.input_zero) * which).reshape(shape)
    biases = wrap_int32(channels.biases + (channels.filters * centred).sum(axis=(1, 2, 3)))
    return replace(channels, filters=channels.filters * ~which.reshape(shape), biases=biases)


def _constant_outputs(node: Node, inputs: Array | None) -> Array:
    channels = Channels.of(node) if inputs is None else _folded(node, inputs, _foldable(node, inputs))
    lowest, highest = map(channels.outputs, channels.sum_range())
    return np.where(channels.is_monotonic() & (lowest == highest), lowest, _VARIES)


def _family(tensor: Tensor, readers: Mapping[Tensor, list[Node]]) -> list[Tensor]:
    family = [tensor]
    for member in family:
        family += [node.output for node in readers[member] if _carries_channels(node)]
    return family


def _live_channels(
    family: Sequence[Tensor],
    readers: Mapping[Tensor, list[Node]],
    constants: Mapping[Tensor, Array],
    live: Mapping[Tensor, Array],
) -> dict[Tensor, Array]:
    """The same mask for the whole family; nothing if no channel can go."""
    needed = np.zeros(family[0].shape[-1], bool)
    for tensor in family:
        for node in readers[tensor]:
            if _mixes_channels(node):
                filters = as_filters(node, node.input(1).values)[live.get(node.output, slice(None))]
                needed |= filters.any(axis=(0, 1, 2)) & ~_foldable(node, constants[tensor])
            elif not _carries_channels(node):
                return {}
    needed[0] |= not needed.any()
    return {} if needed.all() else dict.fromkeys(family, needed)


def _narrowed(tensor: Tensor, live: Array) -> Tensor:
    view = view_after(tensor, lambda values: values[..., live])
    return replace(tensor, shape=(*tensor.shape[:-1], int(live.sum())), view=view)


def _rewritten(
    node: Node, live: Mapping[Tensor, Array], narrowed: Mapping[Tensor, Tensor], constants: Mapping[Tensor, Array]
) -> Node:
    if not any(tensor in live for tensor in (*node.given_inputs, *node.outputs)):
        return node
    image, weights, output = node.input(0), node.input(1), node.output
    values, biases, quantization = weights.values, Channels.of(node).biases, weights.quantization
    assert quantization
    if image in live and _mixes_channels(node):
        biases = _folded(node, constants[image], ~live[image] & _foldable(node, constants[image])).biases
        values = values[..., live[image]]
    if output in live:
        values, biases = values.compress(live[output], channel_axis(node)), biases[live[output]]
        if quantization.per_channel:
            scales, zero_points = quantization.scales[live[output]], quantization.zero_points[live[output]]
            quantization = replace(quantization, scales=scales, zero_points=zero_points)
    weights = replace(weights, shape=values.shape, quantization=quantization, data=values)
    bias = Tensor(f"{weights.name}/bias", biases.shape, np.dtype(np.int32), data=biases.astype(np.int32))
    return replace(node, inputs=(narrowed.get(image, image), weights, bias), outputs=(narrowed.get(output, output),))
