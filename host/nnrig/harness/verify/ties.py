"""Lets the reference round as the target did, where a computed float lies on the edge between two steps.

Floats may differ a little from the reference's, so a QUANTIZE after them may rightly give either step. The integer
layers that follow are still held exactly, from the step that the target chose. A mean of centred values is nothing
but rounding; only where each layer is judged on its own inputs may it be the target's.
"""

from collections.abc import Iterable, Sequence

import numpy as np

from nnrig.graph import Array, Node, Tensor
from nnrig.harness.verify.difference import largest_magnitude, tolerance_for
from nnrig.ops.reference import run_node
from nnrig.targets import LayerTrace

SUMS = ("MEAN", "SUM", "AVERAGE_POOL_2D")
MOVES = ("RESHAPE", "TRANSPOSE")
_EXACT = ("DEQUANTIZE", "QUANTIZE", *MOVES)


def cancels(node: Node, operand: Array | None, *results: Array) -> bool:
    """Whether the node is a float sum or mean, and these results are all zero within its operand's tolerance."""
    if node.operator not in SUMS or operand is None or operand.dtype.kind != "f":
        return False
    return all(np.isfinite(each).all() and largest_magnitude(each) <= tolerance_for(operand) for each in results)


def only_moves(node: Node, maker: Node) -> bool:
    """Whether the node just rearranges `maker`'s result, as part of the same layer of the source model."""
    return node.operator in MOVES and node.origin is not None and node.origin == maker.origin


class Ties:
    """For one sample; call it with each node in turn."""

    def __init__(self, traces: Iterable[LayerTrace], isolated: bool) -> None:
        self._isolated = isolated
        self._traces = {trace.tensor.name: trace for trace in traces}
        self._inexact: set[Tensor] = set()
        self._bounds: dict[Tensor, list[Array]] = {}
        """The lowest and highest right values of a tensor, until the target shows which it took."""
        self._sums: dict[Tensor, tuple[Node, Array | None]] = {}
        """The sum whose result a tensor holds, and its terms."""

    def __call__(self, node: Node, operands: Sequence[Array | None], result: Array) -> Array:
        source, output = node.optional_input(0), node.output
        if node.operator not in _EXACT or (source in self._inexact and output.dtype.kind == "f"):
            self._inexact.update(tensor for tensor in node.outputs if tensor.dtype.kind == "f")
            trace = self._traces.get(output.name)
            summed = self._sum_in(node, operands) if self._isolated else None
            is_noise = summed and trace and cancels(*summed, result, trace.values)
            return _in_source_order(trace, result) if trace and is_noise else result
        if source in self._inexact and operands[0] is not None:
            margin = np.float32(tolerance_for(operands[0]))
            extremes = [operands[0] - margin, operands[0] + margin]
        elif source in self._bounds:
            extremes = self._bounds[source]
        else:
            return result
        bounds = [run_node(node, [each, *operands[1:]])[0] for each in extremes]
        if output.name not in self._traces:
            self._bounds[output] = bounds
            return result
        return _as_on_target(result, bounds, self._traces[output.name])

    def _sum_in(self, node: Node, operands: Sequence[Array | None]) -> tuple[Node, Array | None] | None:
        if node.operator in SUMS:
            self._sums[node.output] = node, operands[0]
        elif node.operator in MOVES and (earlier := self._sums.get(node.input())) and only_moves(node, earlier[0]):
            self._sums[node.output] = earlier
        return self._sums.get(node.output)


def _in_source_order(trace: LayerTrace, like: Array) -> Array:
    """The view of a float tensor only moves its elements."""
    numbers, values = np.arange(like.size).reshape(like.shape), np.array(like)
    values.flat[trace.tensor.view(numbers) if trace.tensor.view else numbers] = trace.values
    return values


def _as_on_target(ours: Array, bounds: Sequence[Array], trace: LayerTrace) -> Array:
    view = trace.tensor.view or (lambda values: values)
    differs = view(ours) != trace.values
    if not differs.any():
        return ours
    # A view may move elements and change their type, so ask it for one bit of their places at a time.
    numbers, blank = np.arange(ours.size).reshape(ours.shape), view(np.zeros_like(ours))
    bits = range(ours.size.bit_length())
    places = np.sum([(view((numbers >> bit & 1).astype(ours.dtype)) != blank)[differs] << bit for bit in bits], axis=0)
    settled = np.array(ours)
    for bound in bounds:
        taken = places[(view(bound) == trace.values)[differs]]
        settled.flat[taken] = bound.flat[taken]
    return settled
