"""The layers that can work on their operands in whatever order these lie."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from nnrig.compiler.passes.layout import runs as walk
from nnrig.compiler.passes.layout.memory import Memory, own_order
from nnrig.compiler.passes.layout.runs import Order
from nnrig.graph import Array, Node, Shape, Tensor
from nnrig.kernels.matrix_s4 import block_matrix
from nnrig.ops.locality import ELEMENTWISE
from nnrig.ops.normalization import group_sizes
from nnrig.ops.reduction import ReduceOptions

_PER_AXIS_INPUTS = {"PAD": (1,), "PADV2": (1,), "MIRROR_PAD": (1,), "TILE": (1,), "SLICE": (1, 2)}
_PER_AXIS_INPUTS |= {"STRIDED_SLICE": (1, 2, 3)}
_REDUCTIONS = ("MEAN", "SUM", "REDUCE_MAX", "REDUCE_MIN", "REDUCE_PROD", "REDUCE_ANY", "REDUCE_ALL")
_ARGS = ("ARG_MAX", "ARG_MIN")
_POOLS = {"AVERAGE_POOL_2D": "MEAN", "MAX_POOL_2D": "REDUCE_MAX"}
_SPLITS = {"SPLIT": (1, 0), "SPLIT_V": (0, 2)}
"""Which inputs are the values and the axis."""


def follow(node: Node, memory: Memory) -> bool:
    """Add a form of the node that moves no elements beforehand, if it has one."""
    rule = _RULES.get(node.operator)
    computed = any(tensor.data is None for tensor in node.given_inputs)
    if followed := rule and computed and rule(node, memory):
        memory.nodes.append(followed)
    return bool(followed)


def _leader(tensors: Sequence[Tensor], memory: Memory) -> Tensor:
    """The operand that would cost most to move; among equals, one that is transposed."""
    computed = (tensor for tensor in tensors if tensor.data is None)
    return max(computed, key=lambda each: (each.volume, memory.placement(each).order not in (None, own_order(each))))


def _order(tensor: Tensor, memory: Memory) -> Order:
    return memory.placement(tensor).order or own_order(tensor)


def _with_values(tensor: Tensor, values: Array) -> Tensor:
    return replace(tensor, shape=values.shape, data=values.astype(tensor.dtype))


def _with_inputs(node: Node, inputs: dict[int, Tensor], outputs: Sequence[Tensor], memory: Memory) -> Node:
    operands = tuple(inputs.get(at) or (tensor and memory.plain(tensor)) for at, tensor in enumerate(node.inputs))
    return replace(node, inputs=operands, outputs=tuple(outputs))


def _elementwise(node: Node, memory: Memory) -> Node:
    output, leader = node.output, _leader(node.given_inputs, memory)
    place = memory.placement(leader)
    if leader.shape == output.shape and all(each is leader or each.volume == 1 for each in node.given_inputs):
        inputs = [
            place.holder if each is leader else memory.operand(each, own_order(each), ()) for each in node.given_inputs
        ]
        result = memory.result(output, place.runs, place.order, place.holder.shape)
        return replace(node, inputs=tuple(inputs), outputs=(result,))

    added = len(output.shape) - len(leader.shape)
    order = (*range(added), *(axis + added for axis in _order(leader, memory)))
    full = walk.permuted(output.shape, order)
    # With the very shape of the leader's holder, no RESHAPE stands between this layer and the one before it.
    frame = place.holder.shape if _squeezed(place.holder.shape) == _squeezed(full) else full

    def framed(tensor: Tensor) -> Tensor:
        shape = walk.permuted((1,) * (len(order) - len(tensor.shape)) + tensor.shape, order)
        sizes = (size for size, extent in zip(shape, full, strict=True) if extent > 1)
        return memory.operand(tensor, order, tuple(next(sizes) if extent > 1 else 1 for extent in frame))

    inputs = [framed(tensor) for tensor in node.given_inputs]
    return replace(node, inputs=tuple(inputs), outputs=(memory.result_in(output, order, frame),))


def _relabelling(node: Node, memory: Memory) -> Node | None:
    """A RESHAPE that changes only the scale."""
    return (
        _elementwise(replace(node, inputs=node.inputs[:1]), memory) if node.input().shape == node.output.shape else None
    )


def _dynamic_quantize(node: Node, memory: Memory) -> Node:
    """Its scale and zero point are the same in any order."""
    followed = _elementwise(node, memory)
    return replace(followed, outputs=(followed.output, *node.outputs[1:]))


def _batch_norm(node: Node, memory: Memory) -> Node:
    order, holder = _order(node.input(), memory), memory.placement(node.input()).holder
    axis, shape = order.index(node.options.axis % len(order)), walk.permuted(node.output.shape, order)
    if axis == len(order) - 1 and holder.shape[-1:] == shape[-1:]:
        axis, shape = -1, holder.shape
    inputs, result = {0: memory.operand(node.input(), order, shape)}, memory.result_in(node.output, order, shape)
    return replace(_with_inputs(node, inputs, [result], memory), options=replace(node.options, axis=axis))


def _layer_norm(node: Node, memory: Memory) -> Node | None:
    order = _order(node.input(), memory)
    axes = [order.index(axis) for axis in node.options.axes(len(order))]
    sizes = group_sizes(walk.permuted(node.output.shape, order), axes)
    if not sizes or (sizes["along"] > 1 and node.output.dtype != np.float32):
        return None
    inputs = tuple(tensor and memory.operand(tensor, order) for tensor in node.inputs)
    result = memory.result_in(node.output, order)
    return replace(node, inputs=inputs, outputs=(result,), options=node.options.over(axes, len(order)))


def _squeezed(shape: Shape) -> Shape:
    return tuple(size for size in shape if size > 1)


def _concatenation(node: Node, memory: Memory) -> Node:
    order = _order(_leader(node.given_inputs, memory), memory)
    inputs = tuple(memory.operand(tensor, order) for tensor in node.given_inputs)
    options = replace(node.options, axis=order.index(node.options.axis % len(order)))
    return replace(node, inputs=inputs, outputs=(memory.result_in(node.output, order),), options=options)


def _per_axis(node: Node, memory: Memory) -> Node | None:
    order, indices = _order(node.input(), memory), _PER_AXIS_INPUTS[node.operator]
    if any(node.input(at).shape[:1] != (len(order),) for at in indices):
        return None
    if node.operator == "STRIDED_SLICE" and node.options != type(node.options)():
        return None
    inputs = {at: _with_values(node.input(at), node.input(at).values[list(order)]) for at in indices}
    inputs[0] = memory.operand(node.input(), order)
    return _with_inputs(node, inputs, [memory.result_in(node.output, order)], memory)


def _moved_axes(axes: Tensor, order: Order) -> Tensor:
    return _with_values(axes, np.array(walk.inverse(order))[axes.values])


def _reduction(node: Node, memory: Memory) -> Node | None:
    order, axes = _order(node.input(), memory), node.input(1)
    if not order:
        return None
    reduced = set((axes.values.ravel() % len(order)).tolist())
    left = [axis for axis in order if axis not in reduced or len(node.output.shape) == len(order)]
    result = memory.result_in(node.output, tuple(sorted(left).index(axis) for axis in left))
    return _with_inputs(node, {0: memory.operand(node.input(), order), 1: _moved_axes(axes, order)}, [result], memory)


def _global_pool(node: Node, memory: Memory) -> Node | None:
    """A float pool over the whole image is a reduction. Keras's exporter writes one for a mean over the last axis."""
    image, options = node.input(), node.options
    whole = (options.filter, options.padding, options.activation) == (image.shape[1:3], "VALID", "NONE")
    if not whole or image.dtype != np.float32 or len(memory.placement(image).runs) < 2:
        return None
    axes = Tensor(f"{node.output.name}/axes", (2,), np.dtype(np.int32), data=np.array([1, 2], np.int32))
    return _reduction(
        Node(_POOLS[node.operator], (image, axes), node.outputs, ReduceOptions(True), node.origin), memory
    )


def _split(node: Node, memory: Memory) -> Node:
    values, axis = _SPLITS[node.operator]
    order = _order(node.input(values), memory)
    inputs = {values: memory.operand(node.input(values), order), axis: _moved_axes(node.input(axis), order)}
    return _with_inputs(node, inputs, [memory.result_in(tensor, order) for tensor in node.outputs], memory)


def _gather(node: Node, memory: Memory) -> Node | None:
    if len(node.input(1).shape) != 1 or node.options.batch_dims:
        return None
    order = _order(node.input(), memory)
    moved = _with_inputs(node, {0: memory.operand(node.input(), order)}, [memory.result_in(node.output, order)], memory)
    return replace(moved, options=replace(node.options, axis=order.index(node.options.axis % len(order))))


def _update(node: Node, memory: Memory) -> Node | None:
    """PyTorch transposes a cache's axis of positions to the front and back. Without that, it is updated in place."""
    table, indices, updates = node.given_inputs
    if indices.shape[1:] != (1,) or node.options.batch_dims:
        return None
    order = _order(table, memory)
    operands = {0: memory.operand(table, order), 2: memory.operand(updates, order)}
    moved = _with_inputs(node, operands, [memory.result_in(node.output, order)], memory)
    return replace(moved, options=replace(node.options, axis=order.index(node.options.axis % len(order))))


def _fully_connected(node: Node, memory: Memory) -> Node | None:
    """If each row lies in one piece, the weights take on its order."""
    place, weights = memory.placement(node.input()), node.input(1)
    depth = weights.shape[1]
    rows = node.input().volume // depth
    axes = walk.by_axis(place.runs, (rows, depth))
    if len(place.runs) < 2 or weights.data is None or not axes or axes[0] != walk.joined([(rows, depth)]):
        return None
    columns = walk.to_memory(np.arange(depth), axes[1])
    reordered = replace(weights, data=weights.values[:, columns])
    if weights.dtype.kind == "f" and block_matrix(weights) and not block_matrix(reordered):
        return None  # 4-bit weights would be parted from their blocks' scales.
    return _with_inputs(node, {0: place.holder, 1: reordered}, node.outputs, memory)


_RULES: dict[str, Callable[[Node, Memory], Node | None]] = {
    "BATCH_NORMALIZATION": _batch_norm,
    "CONCATENATION": _concatenation,
    "DYNAMIC_QUANTIZE": _dynamic_quantize,
    "FULLY_CONNECTED": _fully_connected,
    "GATHER": _gather,
    "LAYER_NORMALIZATION": _layer_norm,
    "RESHAPE": _relabelling,
    "SUBTRACT_ZERO_POINT": _elementwise,
    "UPDATE_ND": _update,
    **dict.fromkeys(ELEMENTWISE, _elementwise),
    **dict.fromkeys(_PER_AXIS_INPUTS, _per_axis),
    **dict.fromkeys((*_REDUCTIONS, *_ARGS), _reduction),
    **dict.fromkeys(_POOLS, _global_pool),
    **dict.fromkeys(_SPLITS, _split),
}
