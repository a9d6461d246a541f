"""Folds a PAD of zeros into the convolution after it, whose kernel pads without a copy."""

from dataclasses import replace

import numpy as np

from nnrig.compiler.passes.rewriting import merge_pairs, reshaped
from nnrig.graph import Graph, Node, same_quantization
from nnrig.ops.convolution.definition import window_of
from nnrig.ops.locality import RESHAPES
from nnrig.ops.window import Axis, Pair


def fold_padding(graph: Graph, kept: frozenset[str]) -> Graph:
    return merge_pairs(graph, kept, _merged)


def _merged(pad: Node, reader: Node) -> list[Node]:
    if pad.operator != "PAD" or reader.input() is not pad.output or not same_quantization(pad.input(), pad.output):
        return []
    if reader.operator in RESHAPES and same_quantization(pad.output, reader.output):
        return _padded_later(pad, reader)
    widths = pad.input(1).values
    if reader.operator not in ("CONV_2D", "DEPTHWISE_CONV_2D") or widths[[0, 3]].any():
        return []
    window = window_of(reader)
    padding = (_widened(window.y, *widths[1].tolist()), _widened(window.x, *widths[2].tolist()))
    return [replace(reader, inputs=(pad.input(), *reader.inputs[1:]), options=replace(reader.options, padding=padding))]


def _widened(axis: Axis, before: int, after: int) -> Pair:
    beyond = max(int(axis.starts[-1]) + axis.reach - axis.input, 0)
    return axis.padding + before, beyond + after


def _padded_later(pad: Node, reshape: Node) -> list[Node]:
    """A 1-D convolution gets its fourth axis after the PAD. Add the axis first, so that the two meet."""
    shape, values, widths = pad.output.shape, pad.input(), pad.input(1)
    for axis in (1, 2) if len(shape) == 3 else ():
        if reshape.output.shape == (*shape[:axis], 1, *shape[axis:]):
            image = reshaped(values, (*values.shape[:axis], 1, *values.shape[axis:]))
            widths = replace(widths, shape=(4, 2), data=np.insert(widths.values, axis, 0, axis=0))
            return [Node("RESHAPE", (values,), (image,)), replace(pad, inputs=(image, widths), outputs=reshape.outputs)]
    return []
