"""Moves the work around decision trees into them.

skl2onnx writes an isolation forest as one layer for each tree, which gives its leaf's number, and thirty more that work
out a depth from that. All of it is known for each leaf, so the whole forest becomes one layer.
"""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from nnrig.compiler.passes.rewriting import merge_pairs, pinned_tensors
from nnrig.graph import Array, Graph, Node, Tensor
from nnrig.ops.axes import axis_of
from nnrig.ops.classical.trees import FEATURE, IF_TRUE, Trees
from nnrig.ops.locality import ELEMENTWISE
from nnrig.ops.reduction import reduced_axes
from nnrig.ops.reference import run_node

_TREES = "TREE_ENSEMBLE"
_MOST_VALUES = 1 << 22
_ByLeaf = Mapping[Tensor, tuple[Node, Array]]
"""For a tensor whose each row follows from one tree's leaf: that tree's layer, and the row for each of its leaves."""


def fold_into_trees(graph: Graph, kept: frozenset[str]) -> Graph:
    """Leaves dead layers behind."""
    if all(node.operator != _TREES for node in graph.nodes):
        return graph
    graph = merge_pairs(graph, kept, _without_gather)
    by_leaf: dict[Tensor, tuple[Node, Array]] = {}
    nodes = []
    for node in graph.nodes:
        if node.operator == _TREES and node.input(1).volume == 1:
            leaves = node.input(4).values
            by_leaf[node.output] = node, np.where(np.isnan(leaves), np.float32(0), leaves)
        elif found := _for_each_leaf(node, by_leaf):
            tree, rows = by_leaf[node.output] = found
            if rows.dtype == np.float32 and rows.shape[1:] == (1,) and not np.isnan(rows).any():
                node = _layer(node, tree, tree.input(), Trees.of(tree)._replace(leaves=rows))
        nodes.append(node)
    return replace(graph, nodes=tuple(nodes))


def join_trees(graph: Graph, kept: frozenset[str]) -> Graph:
    """The sum of an ensemble and one more tree is a larger ensemble, which adds in the same order."""
    makers: dict[Tensor, Node] = {}
    reads = Counter(tensor for node in graph.nodes for tensor in node.given_inputs)
    pinned, nodes = pinned_tensors(graph, kept), dict[Node, None]()
    for node in graph.nodes:
        parts = [makers[each] for each in node.given_inputs if each in makers and reads[each] == 1]
        if len(parts) == 2 and _is_their_sum(node, *parts) and pinned.isdisjoint(node.given_inputs):
            del nodes[parts[0]], nodes[parts[1]]
            node = _layer(node, parts[0], parts[0].input(), _joined(*map(Trees.of, parts)))
        if node.operator == _TREES and node.options.aggregate == "sum":
            makers[node.output] = node
        nodes[node] = None
    return replace(graph, nodes=tuple(nodes))


def _layer(instead_of: Node, like: Node, rows: Tensor, trees: Trees) -> Node:
    name = instead_of.output.name
    tables = (Tensor(f"{name}/{part}", x.shape, x.dtype, data=x) for part, x in zip(trees._fields, trees, strict=True))
    return replace(instead_of, operator=_TREES, inputs=(rows, *tables), options=like.options)


def _without_gather(gather: Node, tree: Node) -> Sequence[Node]:
    if (gather.operator, tree.operator) != ("GATHER", _TREES) or gather.options.batch_dims:
        return []
    rows, picks = gather.input(), gather.input(1).data
    if picks is None or picks.ndim != 1 or axis_of(gather.options.axis, len(rows.shape)) != 1 or picks.min() < 0:
        return []
    trees = Trees.of(tree)
    branches = trees.branches.copy()
    branches[:, FEATURE] = np.minimum(picks, rows.shape[1] - 1)[branches[:, FEATURE]]
    return [_layer(tree, tree, rows, trees._replace(branches=branches))]


def _for_each_leaf(node: Node, by_leaf: _ByLeaf) -> tuple[Node, Array] | None:
    """Runs the layer with a row for each leaf in place of its own rows."""
    varying = [tensor for tensor in node.given_inputs if tensor.data is None]
    if not varying or any(tensor not in by_leaf for tensor in varying) or not _keeps_rows_apart(node, varying):
        return None
    tree, *others = {by_leaf[tensor][0] for tensor in varying}
    count = tree.input(4).shape[0]
    if others or count * node.output.volume > _MOST_VALUES:
        return None
    tall = {tensor: replace(tensor, shape=(count, *tensor.shape[1:])) for tensor in (*varying, node.output)}
    operands = [by_leaf[tensor][1] if tensor in by_leaf else tensor.values for tensor in node.given_inputs]
    with np.errstate(all="ignore"):
        [rows] = run_node(node.with_tensors(tall), operands)
    return tree, np.asarray(rows)


def _keeps_rows_apart(node: Node, varying: Sequence[Tensor]) -> bool:
    shape, constants = node.output.shape, [tensor for tensor in node.given_inputs if tensor.data is not None]
    if len(node.outputs) > 1 or node.output.quantization or any(each.shape[:1] != shape[:1] for each in varying):
        return False
    if node.operator in ELEMENTWISE:
        are_shared = all(len(each.shape) < len(shape) or each.shape[0] == 1 for each in constants)
        return are_shared and all(len(each.shape) == len(shape) for each in varying)
    if node.operator == "GATHER":
        return node.input().data is not None and len(node.input().shape) == 1
    if node.operator == "REDUCE_MIN":
        return 0 not in reduced_axes(node)
    return node.operator == "RESHAPE" and not constants


def _is_their_sum(node: Node, first: Node, second: Node) -> bool:
    is_sum = node.operator == "ADD" and node.options.activation == "NONE"
    are_alike = first.input() is second.input() and first.output.shape == second.output.shape
    return is_sum and are_alike and second.input(1).volume == 1


def _joined(first: Trees, second: Trees) -> Trees:
    branches = second.branches.copy()
    links = branches[:, IF_TRUE:]
    links += np.where(links < 0, -len(first.leaves), len(first.branches))
    moved = second._replace(roots=second.roots + len(first.branches), branches=branches)
    return Trees(*map(np.concatenate, zip(first, moved, strict=True)))
