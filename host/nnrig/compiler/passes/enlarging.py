"""Moves a table or a change of scale ahead of the RESIZE_NEAREST_NEIGHBOR that repeats its inputs."""

from dataclasses import replace

import numpy as np

from nnrig.compiler.passes.rewriting import has_channel_scales, merge_pairs
from nnrig.graph import Graph, Node, same_quantization
from nnrig.ops.locality import ELEMENTWISE
from nnrig.ops.reference import run_node
from nnrig.ops.views import view_after


def enlarge_last(graph: Graph, kept: frozenset[str]) -> Graph:
    return merge_pairs(graph, kept, _swapped)


def _swapped(resize: Node, reader: Node) -> list[Node]:
    if resize.operator != "RESIZE_NEAREST_NEIGHBOR" or reader.operator not in ELEMENTWISE or reader.inputs[1:]:
        return []
    source, output = resize.input(), reader.output
    if output.dtype != source.dtype or has_channel_scales(reader) or not same_quantization(source, resize.output):
        return []
    numbers = np.arange(source.volume).reshape(source.shape)
    [repeated] = run_node(resize, [numbers, *(tensor.data if tensor else None for tensor in resize.inputs[1:])])
    found, places = np.unique(repeated, return_index=True)
    if not len(found) == source.volume < output.volume:
        return []
    view = view_after(output, lambda values: values.ravel()[places].reshape(source.shape))
    small = replace(output, shape=source.shape, view=view)
    return [
        replace(reader, inputs=(source,), outputs=(small,)),
        replace(resize, inputs=(small, *resize.inputs[1:]), outputs=(output,)),
    ]
