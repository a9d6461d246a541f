"""Tracks in which order each tensor lies, and adds the nodes that bring it into another."""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass, replace

import numpy as np

from nnrig.compiler.passes.layout import runs as walk
from nnrig.compiler.passes.layout.runs import Order, Runs
from nnrig.compiler.passes.rewriting import reshaped, substituted
from nnrig.graph import Node, Shape, Tensor
from nnrig.ops.views import view_after

_MOST_RUNS = 6
"""The rank of a transpose that the kernels can do."""


@dataclass(frozen=True)
class Placement:
    holder: Tensor
    """The tensor of the new graph that holds the elements."""
    runs: Runs
    order: Order | None
    """Says more than `runs`: where the axes of one cell belong."""


def own_order(tensor: Tensor) -> Order:
    return tuple(range(len(tensor.shape)))


def _held(tensor: Tensor, runs: Runs, shape: Shape) -> Tensor:
    """A tensor of `shape` that holds the elements of `tensor` as `runs` says."""
    if len(runs) < 2 and shape == tensor.shape:
        return tensor
    if tensor.data is not None:
        return replace(tensor, shape=shape, data=walk.to_memory(tensor.data, runs).reshape(shape))
    return replace(
        tensor, shape=shape, view=view_after(tensor, lambda values: walk.to_memory(values, runs).reshape(shape))
    )


class Memory:
    def __init__(self) -> None:
        self.nodes: list[Node] = []
        """The new graph."""
        self._placements: dict[Tensor, Placement] = {}
        self._copies: dict[tuple[Tensor, Runs], dict[Shape, Tensor]] = defaultdict(dict)
        self._written: set[Tensor] = set()

    def placement(self, tensor: Tensor) -> Placement:
        return self._placements.get(tensor) or Placement(tensor, walk.joined([(tensor.volume, 1)]), own_order(tensor))

    def note_reshape(self, source: Tensor, result: Tensor) -> None:
        old = self.placement(source)
        order = old.order if source.shape == result.shape else walk.order_of(old.runs, result.shape)
        self._placements[result] = replace(old, order=order)

    def note_transpose(self, source: Tensor, permutation: Order, result: Tensor) -> None:
        old, runs = self._transposed(source, source.shape, permutation)
        if old.order is None:
            order = walk.order_of(runs, result.shape)
        else:
            order = walk.permuted(walk.inverse(permutation), old.order)
        self._placements[result] = Placement(old.holder, runs, order)

    def result(self, tensor: Tensor, runs: Runs, order: Order | None, shape: Shape) -> Tensor:
        """The output, of `shape`, for a node that computes `tensor` in that order."""
        holder = _held(tensor, runs, shape)
        self._placements[tensor] = Placement(holder, runs, order)
        return holder

    def result_in(self, tensor: Tensor, order: Order, shape: Shape | None = None) -> Tensor:
        shape = walk.permuted(tensor.shape, order) if shape is None else shape
        return self.result(tensor, walk.runs_in(tensor.shape, order), order, shape)

    def plain(self, tensor: Tensor) -> Tensor:
        return self.operand(tensor, own_order(tensor)) if tensor in self._placements else tensor

    def operand(self, tensor: Tensor, order: Order, shape: Shape | None = None) -> Tensor:
        """A tensor that holds this one in `order`, which may count leading axes that broadcasting adds."""
        full = (1,) * (len(order) - len(tensor.shape)) + tensor.shape
        shape = walk.permuted(full, order) if shape is None else shape
        wanted = _held(tensor, walk.runs_in(full, order), shape)
        if tensor.data is not None:
            return wanted
        old, runs = self._transposed(tensor, full, order)
        if len(runs) < 2 and shape == old.holder.shape:
            return old.holder
        copies = self._copies[old.holder, runs]
        if shape not in copies:
            if copies and len(runs) > 1:
                self._written.add(wanted)
                self.nodes.append(Node("RESHAPE", (next(iter(copies.values())),), (wanted,)))
            else:
                self._move(tensor, old, runs, wanted)
            copies[shape] = wanted
        return copies[shape]

    def pin(self, tensor: Tensor) -> None:
        """Make the tensor itself exist."""
        if self.placement(tensor).holder is not tensor and tensor not in self._written:
            old = self.placement(tensor)
            self._move(tensor, old, old.runs, tensor)
            self._copies[old.holder, old.runs][tensor.shape] = tensor

    def named_nodes(self, source_names: Collection[str]) -> tuple[Node, ...]:
        """The new graph, in which a holder with a made-up name takes that of the first source tensor in it."""
        renamed: dict[Tensor, Tensor] = {}
        for tensor, each in self._placements.items():
            if tensor.name in source_names and each.holder.name not in source_names and each.holder not in renamed:
                held = _held(tensor, each.runs, each.holder.shape)
                renamed[each.holder] = reshaped(held, held.shape) if held in self._written else held
        return substituted(self.nodes, renamed)

    def _transposed(self, tensor: Tensor, shape: Shape, permutation: Order) -> tuple[Placement, Runs]:
        old = self.placement(tensor)
        runs = walk.transposed(old.runs, shape, permutation)
        if runs is None or len(runs) > _MOST_RUNS:
            old = Placement(self.plain(tensor), walk.joined([(tensor.volume, 1)]), own_order(tensor))
            runs = walk.transposed(old.runs, shape, permutation)
        assert runs is not None
        return old, runs

    def _move(self, tensor: Tensor, old: Placement, runs: Runs, wanted: Tensor) -> None:
        """Compute `wanted`, which holds `tensor`, by walking the old holder along `runs`."""
        source = old.holder
        self._written.add(wanted)
        if len(runs) < 2:
            self.nodes.append(Node("RESHAPE", (source,), (wanted,)))
        elif permutation := _permutation(source.shape, runs, wanted.shape):
            self._transpose(source, permutation, wanted)
        else:
            shape, permutation = walk.as_transpose(runs)
            before = reshaped(_held(tensor, old.runs, shape), shape)
            after = reshaped(wanted, walk.permuted(shape, permutation))
            self.nodes.append(Node("RESHAPE", (source,), (before,)))
            self._transpose(before, permutation, after)
            self.nodes.append(Node("RESHAPE", (after,), (wanted,)))

    def _transpose(self, source: Tensor, permutation: Order, result: Tensor) -> None:
        axes = np.array(permutation, np.int32)
        operand = Tensor(f"{result.name}/permutation", axes.shape, axes.dtype, data=axes)
        self.nodes.append(Node("TRANSPOSE", (source, operand), (result,)))


def _permutation(source: Shape, runs: Runs, wanted: Shape) -> Order | None:
    """The transpose of `source` that has the shape `wanted` and walks along `runs`, if there is one."""
    order = walk.order_of(runs, wanted)
    if order is None or sorted(source) != sorted(wanted):
        return None
    # The axes of one cell may go anywhere: pair them up last.
    ours = sorted(order, key=lambda axis: wanted[axis] == 1)
    theirs = sorted(range(len(source)), key=lambda axis: source[axis] == 1)
    permutation = walk.permuted(theirs, walk.inverse(tuple(ours)))
    return permutation if walk.permuted(source, permutation) == wanted else None
