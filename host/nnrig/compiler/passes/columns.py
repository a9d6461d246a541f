"""Runs sums of single columns side by side, in the same order and so with the same rounding.

skl2onnx turns an SVM's decisions for each pair of classes into a score for each class one number at a time, which takes
hundreds of layers for ten classes.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from nnrig.graph import Array, Graph, Node, Shape, Tensor
from nnrig.ops.axes import axis_of
from nnrig.ops.elementwise.arithmetic import ArithmeticOptions
from nnrig.ops.movement.gather import GatherOptions

_FEWEST_SUMS = 4
_MOST_TERMS = 1024


class _Term(NamedTuple):
    """sign * source[:, column] + offset"""

    source: Tensor
    column: int
    sign: float = 1
    offset: float = 0


_Sum = tuple[_Term, ...]
"""From left to right."""


def sum_columns_together(graph: Graph, kept: frozenset[str]) -> Graph:
    """Leaves dead layers behind."""
    sums: dict[Tensor, _Sum] = {}
    nodes: list[Node] = []
    for node in graph.nodes:
        if _is_column(node.output) and (terms := _sum_of(node, sums)):
            sums[node.output] = terms
        parts = [sums.get(tensor, ()) for tensor in node.given_inputs]
        nodes += _side_by_side(node, parts) if _joins_alike_sums(node, parts) else [node]
    return replace(graph, nodes=tuple(nodes))


def _is_column(tensor: Tensor) -> bool:
    return tensor.dtype == np.float32 and tensor.shape[1:] == (1,)


def _sum_of(node: Node, sums: dict[Tensor, _Sum]) -> _Sum:
    if node.operator == "SLICE" and node.input().shape[0] == node.output.shape[0]:
        return (_Term(node.input(), int(node.input(1).values[1])),)
    if node.operator not in ("NEG", "ADD") or not (left := sums.get(node.input())):
        return ()
    is_plain = len(left) == 1 and not left[0].offset
    if node.operator == "NEG":
        return (left[0]._replace(sign=-left[0].sign),) if is_plain else ()
    if node.options.activation != "NONE" or node.input().shape != node.output.shape or len(left) == _MOST_TERMS:
        return ()
    if len(right := sums.get(node.input(1), ())) == 1 and node.input(1).shape == node.output.shape:
        return (*left, *right)
    is_number = node.input(1).data is not None and node.input(1).volume == 1
    return (left[0]._replace(offset=node.input(1).values.item()),) if is_plain and is_number else ()


def _joins_alike_sums(node: Node, parts: list[_Sum]) -> bool:
    if node.operator != "CONCATENATION" or len(parts) < _FEWEST_SUMS or len(parts[0]) < 2:
        return False
    are_alike = len({len(part) for part in parts}) == len({term.source for part in parts for term in part}) == 1
    return are_alike and axis_of(node.options.axis, 2) == 1 and node.options.activation == "NONE"


def _side_by_side(joining: Node, parts: list[_Sum]) -> list[Node]:
    nodes: list[Node] = []

    def made_up(role: str, shape: Shape, data: Array | None = None) -> Tensor:
        dtype = joining.output.dtype if data is None else data.dtype
        return Tensor(f"{joining.output.name}/{role}{len(nodes)}", shape, dtype, data=data)

    def layer(operator: str, x: Tensor, other: Tensor | Array, shape: Shape, options: object) -> Tensor:
        second = other if isinstance(other, Tensor) else made_up("constant", other.shape, other)
        nodes.append(Node(operator, (x, second), (made_up(operator.lower(), shape),), options, joining.origin))
        return nodes[-1].output

    (rows, width), depth, plain = joining.output.shape, len(parts[0]), ArithmeticOptions()
    columns, signs, offsets = np.array([[term[1:] for term in part] for part in parts]).T
    terms = layer("GATHER", parts[0][0].source, columns.astype(np.int32), (rows, depth, width), GatherOptions(1))
    for operator, values in (("MUL", signs), ("ADD", offsets)):
        terms = layer(operator, terms, values.astype(np.float32), terms.shape, plain)
    total = layer("GATHER", terms, np.array(0, np.int32), (rows, width), GatherOptions(1))
    for at in range(1, depth):
        addend = layer("GATHER", terms, np.array(at, np.int32), total.shape, GatherOptions(1))
        total = layer("ADD", total, addend, total.shape, plain)
    return [*nodes[:-1], replace(nodes[-1], outputs=joining.outputs)]
