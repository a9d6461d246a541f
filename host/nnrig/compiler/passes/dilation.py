"""Turns SPACE_TO_BATCH_ND, a convolution and BATCH_TO_SPACE_ND back into the dilated convolution that they stand for.

TensorFlow writes a dilated convolution so, and its converter often leaves it, above all in one dimension.
"""

from collections.abc import Mapping
from dataclasses import replace

from nnrig.compiler.passes.rewriting import pinned_tensors, readers_of, reshaped
from nnrig.graph import Graph, Node, Shape, Tensor, same_quantization
from nnrig.ops.convolution.definition import window_of
from nnrig.ops.locality import CONVOLUTIONS, RESHAPES
from nnrig.ops.movement.rearranging import blocks_of

_LONGEST_CHAIN = 8


def restore_dilation(graph: Graph, kept: frozenset[str]) -> Graph:
    pinned = pinned_tensors(graph, kept)
    followers = {
        tensor: readers[0]
        for tensor, readers in readers_of(graph).items()
        if len(readers) == 1 and tensor not in pinned and tensor not in readers[0].inputs[1:]
    }
    replacements: dict[Node, list[Node]] = {}
    for node in graph.nodes:
        if node.operator == "SPACE_TO_BATCH_ND" and (merged := _dilated(chain := _chain(node, followers))):
            replacements |= {link: [] for link in chain} | {chain[-1]: merged}
    return replace(graph, nodes=tuple(each for node in graph.nodes for each in replacements.get(node, [node])))


def _chain(start: Node, followers: Mapping[Tensor, Node]) -> list[Node]:
    """As far as the next BATCH_TO_SPACE_ND."""
    chain = [start]
    while len(chain) < _LONGEST_CHAIN and chain[-1].operator != "BATCH_TO_SPACE_ND" and chain[-1].output in followers:
        chain.append(followers[chain[-1].output])
    return chain


def _as_image(shape: Shape, spare_axis: int) -> Shape:
    return shape if len(shape) == 4 else (*shape[:spare_axis], 1, *shape[spare_axis:])


def _dilated(chain: list[Node]) -> list[Node]:
    first, last = chain[0], chain[-1]
    working = [node for node in chain[1:-1] if node.operator not in RESHAPES]
    if last.operator != "BATCH_TO_SPACE_ND" or len(working) != 1 or working[0].operator not in CONVOLUTIONS:
        return []
    [convolution], source, output = working, first.input(), last.output
    (*block, pads), (*same_block, crops) = blocks_of(first), blocks_of(last)
    # A 1-D signal lies along the image's width or along its height.
    spare_axis = 1 if convolution.input().shape[1] == 1 and len(source.shape) == 3 else 2
    window = window_of(convolution)
    if (
        (block, len(pads)) != (same_block, len(crops))
        or _as_image(first.output.shape, spare_axis) != convolution.input().shape
        or _as_image(last.input().shape, spare_axis) != convolution.output.shape
        or any(axis.is_padded or axis.stride > 1 or axis.dilation > 1 for axis in (window.y, window.x))
        or not all(same_quantization(node.input(), node.output) for node in chain if node is not convolution)
    ):
        return []
    padding = [(pad[0] - crop[0], pad[1] - crop[1]) for pad, crop in zip(pads[1:-1], crops[1:-1], strict=True)]
    if min(map(min, padding)) < 0:
        return []
    if len(padding) == 1:
        padding.insert(spare_axis - 1, (0, 0))
    options = replace(
        convolution.options, dilation=tuple(block[::-1] if spare_axis == 1 else block), padding=tuple(padding)
    )
    image, result = (t if len(t.shape) == 4 else reshaped(t, _as_image(t.shape, spare_axis)) for t in (source, output))
    dilated = replace(convolution, inputs=(image, *convolution.inputs[1:]), outputs=(result,), options=options)
    if image is source:
        return [dilated]
    return [Node("RESHAPE", (source,), (image,)), dilated, Node("RESHAPE", (result,), (output,))]
