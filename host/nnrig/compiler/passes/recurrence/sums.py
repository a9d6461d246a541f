"""Reads a float tensor as a sum of matrix products and a bias, however its exporter has cut and added them."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from nnrig.graph import Array, Graph, Node, Tensor, same_quantization
from nnrig.ops.locality import RESHAPES
from nnrig.ops.reference import run_node
from nnrig.ops.weights import weight_rows

_PICKING = (*RESHAPES, "SLICE", "STRIDED_SLICE", "SPLIT", "SPLIT_V", "UNPACK", "GATHER")
_DEEPEST_SUM = 3


@dataclass(frozen=True, eq=False)
class Part:
    """Some elements of a tensor, by their flat positions."""

    tensor: Tensor
    positions: Array

    @property
    def is_whole(self) -> bool:
        return np.array_equal(self.positions.ravel(), np.arange(self.tensor.volume))

    @property
    def is_span(self) -> bool:
        return np.array_equal(self.positions.ravel(), self.positions.flat[0] + np.arange(self.positions.size))

    def follows(self, earlier: "Part") -> bool:
        """Whether the two are neighbouring rows of one tensor."""
        is_alike = (self.tensor, self.positions.shape) == (earlier.tensor, earlier.positions.shape)
        return is_alike and earlier.is_span and np.array_equal(self.positions, earlier.positions + self.positions.size)


@dataclass(frozen=True, eq=False)
class Product:
    source: Part
    """[batch, depth]"""
    weights: Tensor
    """[unit, depth]"""


@dataclass(frozen=True, eq=False)
class Sum:
    products: tuple[Product, ...]
    bias: Array


def _positions(tensor: Tensor) -> Array:
    return np.arange(tensor.volume).reshape(tensor.shape)


def _keeps_values(node: Node, source: Tensor) -> bool:
    is_real = source.dtype == np.float32 or (source.dtype in (np.int8, np.int16) and source.quantization is not None)
    return is_real and all(same_quantization(source, each) for each in node.outputs)


class Tracer:
    """Follows tensors back to what computes them."""

    def __init__(self, graph: Graph) -> None:
        self._writers = {tensor: node for node in graph.nodes for tensor in node.outputs}
        self._parts: dict[Tensor, Part] = {}
        for node in graph.nodes:
            computed = [tensor for tensor in node.given_inputs if tensor.data is None]
            if node.operator in _PICKING and len(computed) == 1 and _keeps_values(node, computed[0]):
                part = self.part(computed[0])
                operands = [part.positions if t is computed[0] else t.data if t else None for t in node.inputs]
                for tensor, picked in zip(node.outputs, run_node(node, operands), strict=True):
                    self._parts[tensor] = Part(part.tensor, picked)

    def part(self, tensor: Tensor) -> Part:
        """Where its elements were before any slices and reshapes."""
        return self._parts.get(tensor) or Part(tensor, _positions(tensor))

    def whole(self, tensor: Tensor) -> Tensor:
        """What it is a mere reshape of."""
        part = self._parts.get(tensor)
        return part.tensor if part and part.is_whole else tensor

    def operands(self, tensor: Tensor, operator: str) -> Iterator[tuple[Tensor, ...]]:
        """Those of the element-wise `operator` that computes the tensor, in each order that gives the same."""
        node = self._plain_writer(self.whole(tensor))
        if node and node.operator == operator:
            yield node.given_inputs
            yield from [node.given_inputs[::-1]] if operator in ("ADD", "MUL") else []

    def sum(self, tensor: Tensor, like: Tensor) -> Sum | None:
        """Of `tensor` spread to the shape of `like`, whose last axis counts the units."""
        fits = tensor.shape == like.shape[len(like.shape) - len(tensor.shape) :] or tensor.volume == like.volume
        if not fits or not like.shape:
            return None
        positions = np.resize(np.arange(tensor.volume), (like.volume // like.shape[-1], like.shape[-1]))
        return self._sum(tensor, positions, _DEEPEST_SUM)

    def _plain_writer(self, tensor: Tensor) -> Node | None:
        node = self._writers.get(tensor)
        return node if node and getattr(node.options, "activation", "NONE") == "NONE" else None

    def _sum(self, tensor: Tensor, positions: Array, depth: int) -> Sum | None:
        if tensor.data is not None:
            values = tensor.data.ravel()[positions].astype(np.float64)
            return Sum((), values[0]) if (values == values[0]).all() else None
        part = self.part(tensor)
        node, positions = self._plain_writer(part.tensor), part.positions.ravel()[positions]
        if node and node.operator == "FULLY_CONNECTED":
            return self._product(node, positions)
        if not node or node.operator != "ADD" or not depth:
            return None
        left, right = (
            self._sum(each, np.broadcast_to(_positions(each), node.output.shape).ravel()[positions], depth - 1)
            for each in node.given_inputs
        )
        return left and right and Sum(left.products + right.products, left.bias + right.bias)

    def _product(self, node: Node, positions: Array) -> Sum | None:
        weights, bias = node.input(1), node.optional_input(2)
        rows, units = np.divmod(positions, weights.shape[0])
        constant = all(each.data is not None for each in node.given_inputs[1:])
        if not constant or (rows != rows[:, :1]).any() or (units != units[0]).any():
            return None
        part = self.part(node.input())
        source = Part(part.tensor, part.positions.reshape(-1, weights.shape[1])[rows[:, 0]])
        biases = bias.values.ravel()[units[0]].astype(np.float64) if bias else np.zeros(units.shape[1])
        return Sum((Product(source, weight_rows([weights], units[0])),), biases)
