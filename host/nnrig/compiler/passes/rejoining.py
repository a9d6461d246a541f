"""Where a concatenation takes all the slices of a tensor, in order, gives it that tensor instead.

A block that splits its channels, works on one half and joins all again, as YOLO's do, then copies fewer pieces.
"""

from collections.abc import Mapping
from dataclasses import replace

from nnrig.compiler.passes.rewriting import has_channel_scales, reshaped
from nnrig.graph import Graph, Node, Tensor, same_quantization
from nnrig.ops.locality import part_of
from nnrig.ops.movement.joining import pieces_of
from nnrig.ops.movement.slicing import picked_ranges


def rejoin_slices(graph: Graph, kept: frozenset[str]) -> Graph:
    """Leaves the slices, for `remove_dead_nodes` to judge."""
    makers = {tensor: node for node in graph.nodes for tensor in node.outputs}
    nodes = [each for node in graph.nodes for each in (_rejoined(node, makers) if _joins(node) else [node])]
    return replace(graph, nodes=tuple(nodes))


def _joins(node: Node) -> bool:
    return node.operator == "CONCATENATION" and not has_channel_scales(node)


def _rejoined(node: Node, makers: Mapping[Tensor, Node]) -> list[Node]:
    axis, waiting = pieces_of(node)[0], list(node.given_inputs)
    added, pieces = [], list[Tensor]()
    while waiting:
        # Each slice may be brought to the output's scale first.
        rescaling = _rescaling(waiting[0], node, makers)
        slices = [each.input() if rescaling and (each := _rescaling(t, node, makers)) else t for t in waiting]
        whole, count = _sliced_up(slices, axis, makers)
        if not whole or not all(same_quantization(waiting[0], tensor) for tensor in waiting[:count]):
            whole, count = waiting[0], 1
        elif rescaling:
            start = sum(piece.shape[axis] for piece in pieces)
            rescaled = part_of(node.output, axis, range(start, start + whole.shape[axis]))
            added.append(replace(rescaling, inputs=(whole,), outputs=(reshaped(rescaled, rescaled.shape),)))
            whole = added[-1].output
        pieces.append(whole)
        del waiting[:count]
    return [*added, replace(node, inputs=tuple(pieces))]


def _rescaling(tensor: Tensor, joining: Node, makers: Mapping[Tensor, Node]) -> Node | None:
    maker = makers.get(tensor)
    is_one = maker and maker.operator == "QUANTIZE" and maker.input().dtype == tensor.dtype
    return maker if is_one and same_quantization(tensor, joining.output) else None


def _sliced_up(tensors: list[Tensor], axis: int, makers: Mapping[Tensor, Node]) -> tuple[Tensor | None, int]:
    """The tensor that the first few of these make up, and how many do."""
    first = makers.get(tensors[0])
    if not first or not picked_ranges(first):
        return None, 0
    whole, start = first.input(), 0
    for count, tensor in enumerate(tensors, 1):
        maker, box = makers.get(tensor), list(map(range, whole.shape))
        if len(box) != len(tensor.shape) or not maker or maker.inputs[:1] != (whole,):
            break
        box[axis] = range(start, start := start + tensor.shape[axis])
        is_next = picked_ranges(maker) == tuple(box) and tensor.shape == tuple(map(len, box))
        if not (is_next and same_quantization(tensor, whole)):
            break
        if start == whole.shape[axis]:
            return whole, count
    return None, 0
