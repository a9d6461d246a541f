"""Computes only the positions of each tensor that something reads.

A slice thus moves back through the local layers before it. A crop becomes less padding, and where only every n-th
output of a dilated convolution is read, its dilation becomes a stride.
"""

import math
from collections.abc import Iterator, Mapping
from dataclasses import replace

from nnrig.compiler.passes.dead_nodes import remove_dead_nodes
from nnrig.compiler.passes.rewriting import has_channel_scales, pinned_tensors, reshaped
from nnrig.graph import Graph, Node, Tensor, same_quantization
from nnrig.ops.locality import CONVOLUTIONS, POOLS, RESHAPES, part_of, reach, restricted, with_geometry
from nnrig.ops.movement.gather import gather_roles
from nnrig.ops.movement.slicing import VIEWS, picked_ranges, ranges_of, sliced
from nnrig.ops.registry import OPERATORS
from nnrig.ops.window import Axis

Box = tuple[range, ...]
"""Some positions along each axis."""
_WORTH_A_SLICE = 3 / 4
"""A layer that reads more of an input than this, and whose own output is read whole, takes that input whole."""
_CALL = 100
"""What starting a layer costs, in values."""


def skip_unread(graph: Graph, kept: frozenset[str]) -> Graph:
    """Unless the slices that it adds would cost more than it saves."""
    return min(graph, narrowed(graph, kept), key=_work)


def _work(graph: Graph) -> int:
    working = (node for node in graph.nodes if node.operator not in RESHAPES)
    return sum(_CALL + OPERATORS[node.operator].macs(node) + sum(t.volume for t in node.outputs) for node in working)


def narrowed(graph: Graph, kept: frozenset[str]) -> Graph:
    nodes = tuple(each for node in graph.nodes for each in _as_slices(node))
    graph = remove_dead_nodes(replace(graph, nodes=nodes), kept)
    pinned = pinned_tensors(graph, kept)
    read = {tensor: _whole(tensor) for tensor in pinned}
    for node in reversed(graph.nodes):
        for tensor, box in _needs(node, read):
            read[tensor] = tuple(map(_covering, box, read.get(tensor, box)))
    built = _Builder(pinned)
    for node in graph.nodes:
        built.add(node, read)
    return replace(graph, nodes=tuple(built.nodes))


def _whole(tensor: Tensor) -> Box:
    return tuple(map(range, tensor.shape))


def _covering(*spans: range) -> range:
    start = min(span[0] for span in spans)
    step = math.gcd(*(position - start for span in spans for position in span[:2]))
    return range(start, max(span[-1] for span in spans) + 1, step or 1)


def _as_slices(node: Node) -> list[Node]:
    """Any layer that takes evenly spaced positions, as slices that keep every axis."""
    if has_channel_scales(node) or not (boxes := _picked(node)) or not all(boxes):
        return [node]
    source, nodes = node.input(OPERATORS[node.operator].typed_input), []
    for output, box in zip(node.outputs, boxes, strict=True):
        shape = tuple(map(len, box))
        result = output if output.shape == shape else reshaped(output, shape)
        nodes.append(sliced(source, box, result, node.origin))
        if result is not output:
            nodes.append(Node("RESHAPE", (result,), (output,), origin=node.origin))
    return nodes


def _picked(node: Node) -> list[Box]:
    """For each output."""
    if node.operator in VIEWS:
        source = node.input(OPERATORS[node.operator].typed_input)
        return [ranges_of(view, source.shape) for view in VIEWS[node.operator](node)]
    if node.operator != "GATHER":
        return []
    table, addressing = gather_roles(node)
    if (given := addressing.indices.tensor.data) is None or node.options.batch_dims:
        return []
    axis, positions = node.options.axis % len(table.shape), addressing.indices.rows(node, given).tolist()
    span = _covering(*(range(each, each + 1) for each in positions))
    return [(*_whole(table)[:axis], span, *_whole(table)[axis + 1 :])] if list(span) == positions else []


def _slice_of(node: Node, read: Mapping[Tensor, Box]) -> Box | None:
    """If the node is a slice: the positions of its input that are read through it."""
    if has_channel_scales(node) or not (box := picked_ranges(node)):
        return None
    return tuple(span[part.start : part.stop : part.step] for span, part in zip(box, read[node.output], strict=True))


def _needs(node: Node, read: Mapping[Tensor, Box]) -> Iterator[tuple[Tensor, Box]]:
    box = _slice_of(node, read)
    boxes = {0: box} if box else _cut(node, read, {})[2]
    return ((node.input(index), each) for index, each in boxes.items())


def _cut(
    node: Node, read: Mapping[Tensor, Box], held: Mapping[Tensor, Box]
) -> tuple[Node, list[range], dict[int, Box]]:
    """The node that computes what is read, the positions that it computes, and those of each input that it takes.

    Where it can, it takes an input just as that is `held`.
    """
    boxes = {index: list(_whole(t)) for index, t in enumerate(node.inputs) if t and t.data is None}
    computed, smaller = list(_whole(node.output)) if len(node.outputs) == 1 else [], node
    for axis, everything in enumerate(computed):
        outputs = read[node.output][axis]
        if len(everything) == 1 or not (found := restricted(smaller, axis, outputs, skipping=True)):
            continue
        reaches = reach(smaller, axis) or ()
        taken = {(at, each.axis): span for at in boxes if (each := reaches[at]) and (span := found[1][at])}
        if outputs == everything and all(
            len(span) > _WORTH_A_SLICE * len(boxes[at][along]) for (at, along), span in taken.items()
        ):
            continue
        if node.operator in (*CONVOLUTIONS, *POOLS) and axis in (1, 2) and node.input() in held:
            given = held[node.input()][axis]
            if (outputs, given) == (everything, boxes[0][axis]):
                continue
            if widened := _widened(found[0], axis, taken[0, axis], given):
                found, taken = (widened, ()), {(0, axis): given}
        smaller, computed[axis] = found[0], outputs
        for (at, along), span in taken.items():
            boxes[at][along] = span
    return smaller, computed, {index: tuple(box) for index, box in boxes.items()}


def _widened(node: Node, axis: int, taken: range, given: range) -> Node | None:
    """A convolution or a pool of the positions `taken`, as one that finds them among those `given`."""
    reaches, (factor, spare) = reach(node, axis), divmod(taken.step, given.step)
    if spare or not (reaches and reaches[0]):
        return None
    old = reaches[0].along
    stride, dilation = (old.stride * factor, old.dilation * factor if old.filter > 1 else 1)
    new = Axis(len(given), old.output, old.filter, stride, dilation, old.padding * factor - given.index(taken[0]))
    if new.padding < 0 or new.input + new.padding - new.span >= stride:
        return None
    image = replace(node.input(), shape=(*node.input().shape[:axis], len(given), *node.input().shape[axis + 1 :]))
    return with_geometry(node, replace(node, inputs=(image, *node.inputs[1:])), axis, new)


def _boxed(tensor: Tensor, box: Box) -> Tensor:
    for axis, span in enumerate(box):
        tensor = part_of(tensor, axis, span)
    return tensor


class _Builder:
    def __init__(self, pinned: set[Tensor]) -> None:
        self.nodes: list[Node] = []
        self._pinned = pinned
        self._held: dict[Tensor, Box] = {}
        """The positions that were computed, of each tensor of the old graph."""
        self._parts: dict[tuple[Tensor, Box], Tensor] = {}

    def add(self, node: Node, read: Mapping[Tensor, Box]) -> None:
        for tensor in node.given_inputs:
            if tensor not in self._held:
                self._hold(tensor, _whole(tensor), tensor)
        if box := _slice_of(node, read):
            self._add_slice(node, box, read[node.output])
            return
        smaller, computed, boxes = _cut(node, read, self._held)
        inputs = (self._part(node.input(at), boxes[at]) if at in boxes else t for at, t in enumerate(smaller.inputs))
        self.nodes.append(replace(smaller, inputs=tuple(inputs)))
        if computed:
            self._hold(node.output, tuple(computed), smaller.output)

    def _hold(self, tensor: Tensor, box: Box, holder: Tensor) -> None:
        self._held[tensor], self._parts[tensor, box] = box, holder

    def _add_slice(self, node: Node, taken: Box, computed: Box) -> None:
        source, output = node.input(), node.output
        if taken == self._held[source] and output not in self._pinned and same_quantization(source, output):
            self._hold(output, computed, self._parts[source, taken])
        else:
            self._hold(output, computed, _boxed(output, computed))
            self.nodes.append(replace(self._copy(source, taken, self._parts[output, computed]), origin=node.origin))

    def _part(self, tensor: Tensor, box: Box) -> Tensor:
        if (tensor, box) not in self._parts:
            self._parts[tensor, box] = _boxed(tensor, box)
            self.nodes.append(self._copy(tensor, box, self._parts[tensor, box]))
        return self._parts[tensor, box]

    def _copy(self, tensor: Tensor, box: Box, output: Tensor) -> Node:
        held = self._held[tensor]
        within = [
            range(given.index(span[0]), given.index(span[-1]) + 1, span.step // given.step or 1)
            for span, given in zip(box, held, strict=True)
        ]
        return sliced(self._parts[tensor, held], within, output)
