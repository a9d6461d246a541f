"""Lets an int8 product read and write the heads of attention where they lie.

Exporters cut queries, keys and values out of a projection, transpose them, and repeat the keys for each query of a
group. All of that only picks elements, so strides can do it. So they can for the transpose that joins the heads again.
"""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import product

import numpy as np

from nnrig.compiler.passes.dead_nodes import remove_dead_nodes
from nnrig.compiler.passes.rewriting import pinned_tensors, readers_of, reshaped
from nnrig.graph import Array, Graph, Node, Tensor, same_quantization
from nnrig.kernels.matmul import runs_strided
from nnrig.ops.locality import RESHAPES
from nnrig.ops.reference import run_node
from nnrig.ops.registry import OPERATORS
from nnrig.ops.strided_matmul import StridedOptions, Walk, geometry_of

_ORDERING = ("TRANSPOSE", *RESHAPES)
_PICKING = (*_ORDERING, "SLICE", "STRIDED_SLICE", "SPLIT", "SPLIT_V", "UNPACK", "TILE", "BROADCAST_TO")
_MOST_MOVES, _MOST_ELEMENTS = 16, 1 << 22
"""These bound the search, which follows every element's index."""

_Place = tuple[Tensor, Array]
"""A tensor, and the index in it of each element of an operand, as [batch, row, column]."""


def read_heads_in_place(graph: Graph, kept: frozenset[str]) -> Graph:
    readers, pinned = readers_of(graph), pinned_tensors(graph, kept)
    writers = {tensor: node for node in graph.nodes for tensor in node.outputs}
    replaced: dict[Node, list[Node]] = {}
    for node in filter(_is_worth_a_search, graph.nodes):
        at, chain = geometry_of(node), _followers(node.output, readers, pinned)
        choices = (
            _sources(node.input(0), at.left.places(at.batches, at.rows, at.depth), writers, pinned),
            _sources(node.input(1), at.right.places(at.batches, at.depth, at.columns), writers, pinned),
            _destinations(node.output, chain),
        )
        # From the farthest tensors to the nearest. The last choice would leave all as it is.
        *tried, _ = product(*(list(each)[::-1] for each in choices))
        if nodes := next(filter(None, (_strided(node, places) for places in tried)), None):
            output = nodes[-1].output
            skipped = chain[: [node.output, *(each.output for each in chain)].index(output)]
            replaced |= {node: nodes} | {each: [] for each in skipped}
            writers[output] = nodes[-1]
    if not replaced:
        return graph
    changed = tuple(each for node in graph.nodes for each in replaced.get(node, [node]))
    return remove_dead_nodes(replace(graph, nodes=changed), kept)


def _is_worth_a_search(node: Node) -> bool:
    if node.operator != "BATCH_MATMUL" or node.input(1).data is not None or not runs_strided(node):
        return False
    at = geometry_of(node)
    return at.macs // min(at.rows, at.columns, at.depth) <= _MOST_ELEMENTS


def _picked(node: Node, output: Tensor) -> Array:
    """For each element of this output, its index in the layer's input."""
    source = node.input(OPERATORS[node.operator].typed_input)
    indices = np.arange(source.volume, dtype=np.int32).reshape(source.shape)
    operands = [indices if each is source else each.data if each else None for each in node.inputs]
    return run_node(node, operands)[node.outputs.index(output)].ravel()


def _sources(
    tensor: Tensor, places: Array, writers: Mapping[Tensor, Node], pinned: Collection[Tensor]
) -> Iterator[_Place]:
    """The operand, and the tensors that it was picked from."""
    yield tensor, places
    for _ in range(_MOST_MOVES):
        if tensor in pinned or not (node := writers.get(tensor)) or node.operator not in _PICKING:
            return
        source = node.input(OPERATORS[node.operator].typed_input)
        if source.volume > _MOST_ELEMENTS:
            return
        tensor, places = source, _picked(node, tensor)[places]
        if node.operator not in RESHAPES:
            yield tensor, places


def _followers(tensor: Tensor, readers: Mapping[Tensor, Sequence[Node]], pinned: Collection[Tensor]) -> list[Node]:
    chain: list[Node] = []
    while len(chain) < _MOST_MOVES and tensor not in pinned and len(readers[tensor]) == 1:
        [node] = readers[tensor]
        if node.operator not in _ORDERING or not same_quantization(tensor, node.output):
            break
        chain.append(node)
        tensor = node.output
    return chain


def _destinations(tensor: Tensor, chain: Sequence[Node]) -> Iterator[_Place]:
    places = np.arange(tensor.volume).reshape(tensor.shape)
    yield tensor, places
    for node in chain:
        if node.operator not in RESHAPES:
            places = np.argsort(_picked(node, node.output))[places]
            yield node.output, places


def _strided(node: Node, places: Sequence[_Place]) -> list[Node]:
    """The product of the matrices at these places, if they lie at strides that a kernel takes."""
    at, matrices = geometry_of(node), [indices.reshape(-1, *indices.shape[-2:]) for _, indices in places]
    sizes, steps = _loops(np.stack([each[:, 0, 0] for each in matrices], axis=1))
    walks = []
    for index, each in enumerate(matrices):
        row, column = (int(line[1] - line[0]) if len(line) > 1 else 0 for line in (each[0, :, 0], each[0, 0]))
        walks.append(Walk(int(each[0, 0, 0]), tuple(step[index] for step in steps), row, column))
        is_regular = np.array_equal(walks[-1].places(sizes, *each.shape[1:]).ravel(), each.ravel())
        if not is_regular or min(row, column, *walks[-1].batches) < 0:
            return []
    *sources, output = (tensor for tensor, _ in places)
    operands = tuple(map(_scaled_as, sources, node.given_inputs))
    relabellings = [
        Node("RESHAPE", (old,), (new,)) for old, new in zip(sources, operands, strict=True) if old is not new
    ]
    options = StridedOptions(sizes, at.rows, at.columns, at.depth, *walks)
    strided = Node("STRIDED_MATMUL", operands, (output,), options, node.origin)
    return [*relabellings, strided] if runs_strided(strided) else []


def _scaled_as(source: Tensor, operand: Tensor) -> Tensor:
    """A reshape on the way may have changed what the bytes stand for."""
    if same_quantization(source, operand):
        return source
    return replace(reshaped(source, source.shape), quantization=operand.quantization)


def _loops(starts: Array) -> tuple[tuple[int, ...], list[list[int]]]:
    """The sizes of the nested loops that come nearest to visiting these [batch, tensor], and each one's steps."""
    sizes, steps = list[int](), list[list[int]]()
    while len(starts) > 1:
        step = starts[1] - starts[0]
        breaks = 1 + np.flatnonzero((np.diff(starts, axis=0) != step).any(axis=1))
        size = int(np.gcd.reduce([*breaks, len(starts)]))
        size = size if size > 1 else len(starts)
        sizes.insert(0, size)
        steps.insert(0, step.tolist())
        starts = starts[::size]
    return tuple(sizes), steps
