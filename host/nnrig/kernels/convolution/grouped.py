"""Narrow groups run faster when several are merged into one, with zeros for the weights between them."""

from dataclasses import replace

import numpy as np

from nnrig.graph import Node
from nnrig.kernels.convolution.geometry import group_count, is_depthwise
from nnrig.kernels.record import NO_KERNEL, Kernel
from nnrig.ops.convolution.definition import as_filters, group_depth

_WIDE_ENOUGH = 8
"""Input channels of a group."""


def _takes(node: Node) -> bool:
    """A depthwise layer has kernels of its own, which are weak only with few channels or a depth multiplier."""
    weights, channels = node.input(1), node.output.shape[-1]
    if weights.data is None or node.input().dtype.itemsize > 1:
        return False
    is_narrow = group_count(node) > 1 and group_depth(node) < _WIDE_ENOUGH
    return is_narrow and not (is_depthwise(node) and channels == group_count(node) >= _WIDE_ENOUGH)


def _merged(node: Node) -> Node:
    weights, groups, depth = node.input(1), group_count(node), group_depth(node)
    assert weights.quantization
    together = next((n for n in range(1, groups) if groups % n == 0 and n * depth >= _WIDE_ENOUGH), groups)
    filters = as_filters(node, weights.values)
    merged = np.empty((*filters.shape[:3], together, depth), filters.dtype)
    merged[:] = weights.quantization.zero_points.reshape(-1, 1, 1, 1, 1)
    channels = np.arange(len(filters))
    merged[channels, :, :, channels // (len(filters) // groups) % together] = filters
    data = merged.reshape(*filters.shape[:3], -1)
    weights = replace(weights, shape=data.shape, quantization=replace(weights.quantization, axis=0), data=data)
    return replace(node, operator="CONV_2D", inputs=(node.input(), weights, *node.inputs[2:]))


KERNELS = (
    Kernel(
        NO_KERNEL,
        ("CONV_2D", "DEPTHWISE_CONV_2D"),
        lambda node, merged: [],
        lambda node: 0,
        0,
        takes=_takes,
        form="with groups merged",
        via=_merged,
    ),
)
