"""Folds BatchNorm, biases and other arithmetic with one constant per channel into a float layer's weights."""

from dataclasses import replace

import numpy as np

from nnrig.compiler.passes.rewriting import merge_pairs
from nnrig.graph import Array, Graph, Node, Tensor
from nnrig.ops.normalization import batch_norm_line

WEIGHTED = {"CONV_2D": (0, 2), "DEPTHWISE_CONV_2D": (3, 2), "FULLY_CONNECTED": (0, 2), "TRANSPOSE_CONV": (0, 3)}
"""The axis of the weights that counts the channels, and which input is the bias."""
ARITHMETIC = ("ADD", "SUB", "MUL", "DIV")


def fold_scaling(graph: Graph, kept: frozenset[str]) -> Graph:
    return merge_pairs(graph, kept, _merged)


def _merged(layer: Node, reader: Node) -> list[Node]:
    if layer.operator not in WEIGHTED or layer.options.activation != "NONE":
        return []
    channel_axis, bias_at = WEIGHTED[layer.operator]
    weights, bias = layer.input(1), layer.optional_input(bias_at)
    if any(tensor.dtype != np.float32 or tensor.data is None for tensor in (weights, bias) if tensor):
        return []
    with np.errstate(all="ignore"):
        line = _factors_and_offsets(reader, layer.output)
        if not line:
            return []
        factors, offsets = line
        others = [axis for axis in range(len(weights.shape)) if axis != channel_axis]
        scaled = (weights.values * np.expand_dims(factors, others)).astype(np.float32)
        biases = ((bias.values.ravel() if bias else 0) * factors + offsets).astype(np.float32)
    if not (np.isfinite(scaled).all() and np.isfinite(biases).all()):
        return []
    bias = Tensor(f"{weights.name}/bias", biases.shape, biases.dtype, data=biases)
    inputs = (layer.input(), replace(weights, data=scaled), *layer.inputs[2:bias_at], bias)
    options = replace(layer.options, activation=getattr(reader.options, "activation", "NONE"))
    return [replace(layer, inputs=inputs, outputs=reader.outputs, options=options)]


def _factors_and_offsets(node: Node, tensor: Tensor) -> tuple[Array, Array] | None:
    """What `node` does to each channel of `tensor`, if it only scales and shifts it."""
    if node.operator == "BATCH_NORMALIZATION" and node.options.axis in (-1, len(tensor.shape) - 1):
        gains, offsets = batch_norm_line(node)
        return gains.ravel(), offsets.ravel()
    if node.operator not in ARITHMETIC or node.output.shape != tensor.shape:
        return None
    first = node.input(0) is tensor
    constant = node.input(1 if first else 0)
    if constant.data is None or max(constant.shape[:-1], default=1) > 1:
        return None
    values = np.broadcast_to(constant.data.ravel().astype(np.float64), tensor.shape[-1:])
    ones, zeros = np.ones_like(values), np.zeros_like(values)
    return {
        "ADD": (ones, values),
        "SUB": (ones, -values) if first else (-ones, values),
        "MUL": (values, zeros),
        "DIV": (1 / values, zeros) if first else None,
    }[node.operator]
