"""Which part of its inputs a part of a layer's output depends on, and the layer that computes just that part."""

import math
from dataclasses import dataclass, replace

import numpy as np

from nnrig.graph import Node, Shape, Tensor
from nnrig.ops.axes import axis_of, integers, resized
from nnrig.ops.convolution.definition import window_of
from nnrig.ops.elementwise.functions import RARE
from nnrig.ops.movement.padding import widths_of
from nnrig.ops.movement.slicing import picked_ranges, sliced
from nnrig.ops.normalization import layer_axes
from nnrig.ops.pool import margins_of, pool_window
from nnrig.ops.reduction import REDUCTIONS, reduced_axes
from nnrig.ops.views import part, view_after
from nnrig.ops.window import Axis, Window

RESHAPES = ("RESHAPE", "SQUEEZE", "EXPAND_DIMS")
CONVOLUTIONS = ("CONV_2D", "DEPTHWISE_CONV_2D")
POOLS = ("AVERAGE_POOL_2D", "MAX_POOL_2D", "L2_POOL_2D")
PADS = ("PAD", "PADV2")
_BY_ROW = ("SOFTMAX", "LOG_SOFTMAX", "L2_NORMALIZATION")
_ELEMENTWISE = """
    ABS ADD CAST CEIL CLIP COS DEQUANTIZE DIV ELU EQUAL ERF EXP FLOOR FLOOR_DIV FLOOR_MOD GELU GREATER GREATER_EQUAL
    HARD_SIGMOID HARD_SWISH LEAKY_RELU LESS LESS_EQUAL LOG LOGICAL_AND LOGICAL_NOT LOGICAL_OR LOGISTIC LOOKUP MAXIMUM
    MINIMUM MUL NEG NOT_EQUAL POW PRELU QUANTIZE RECIPROCAL RELU RELU6 RELU_0_TO_1 RELU_N1_TO_1 ROUND RSQRT SELECT_V2
    SIGN SIN SOFTPLUS SQRT SQUARE SQUARED_DIFFERENCE SUB TANH
"""
ELEMENTWISE = frozenset((*_ELEMENTWISE.split(), *RARE))
"""Each output element depends only on the input elements that broadcast to its place."""


@dataclass(frozen=True)
class Reach:
    """How the positions along an axis of a layer's output read one of its inputs."""

    axis: int
    """Of the input."""
    along: Axis
    """A slice that skips the first positions has a negative padding."""


def reach(node: Node, axis: int) -> tuple[Reach | None, ...] | None:
    """One for each input, or None for an input that every position reads whole, such as weights.

    None if the layer is not local along this axis of its output.
    """
    if len(node.outputs) != 1 or not (found := _reaches(node, axis)):
        return None
    cut = [(node.output, axis), *((node.input(index), each.axis) for index, each in found.items())]
    if any(t.quantization and t.quantization.per_channel and t.quantization.axis == at for t, at in cut):
        return None
    return tuple(found.get(index) for index in range(len(node.inputs)))


def restricted(
    node: Node, axis: int, outputs: range, skipping: bool = False
) -> tuple[Node, tuple[range | None, ...]] | None:
    """The layer that computes only the positions `outputs`, and the positions of each input that it takes.

    Its tensors are the `part_of` the node's, and its padding is explicit. The inputs' positions are next to each
    other, unless `outputs` has a step or it is `skipping` those that it does not read. None if the layer is not
    local, or if these outputs read only padding.
    """
    if not (reaches := reach(node, axis)):
        return None
    inputs, taken = list(node.inputs), list[range | None]([None] * len(reaches))
    parts: dict[tuple[Tensor, int, range], Tensor] = {}
    for index, each in enumerate(reaches):
        if each:
            positions, along = _narrowed(each.along, outputs, skipping or outputs.step > 1)
            if not positions:
                return None
            key = (node.input(index), each.axis, positions)
            inputs[index], taken[index] = parts.setdefault(key, part_of(*key)), positions
    smaller = replace(node, inputs=tuple(inputs), outputs=(part_of(node.output, axis, outputs),))
    return with_geometry(node, smaller, axis, along), tuple(taken)


def part_of(tensor: Tensor, axis: int, positions: range) -> Tensor:
    """A tensor of the same name with only these positions; the tensor itself if they are all."""
    if len(positions) == tensor.shape[axis]:
        return tensor
    pick = part(axis, slice(positions.start, positions.stop, positions.step))
    shape = resized(tensor.shape, axis, len(positions))
    if tensor.data is not None:
        return replace(tensor, shape=shape, data=np.ascontiguousarray(pick(tensor.data)))
    return replace(tensor, shape=shape, view=view_after(tensor, pick))


def with_geometry(node: Node, changed: Node, axis: int, along: Axis) -> Node:
    """`changed` is the node on tensors of other lengths along the axis. Make it read its first input by `along`."""
    if node.operator in (*CONVOLUTIONS, *POOLS):
        window = _window(node)
        axes = (along if axis == 1 else window.y, along if axis == 2 else window.x)
        options = replace(
            node.options,
            stride=tuple(each.stride for each in axes),
            dilation=tuple(each.dilation for each in axes),
            padding=tuple(_margins(each) for each in axes),
        )
        return replace(changed, options=replace(options, ceil_mode=False) if node.operator in POOLS else options)
    if node.operator in PADS:
        widths = np.array(widths_of(node), node.input(1).dtype)
        widths[axis] = _margins(along)
        return replace(changed, inputs=(changed.input(), replace(node.input(1), data=widths), *node.inputs[2:]))
    if ranges := picked_ranges(node):
        positions = range(-along.padding, along.span - along.padding, along.stride)
        return sliced(changed.input(), (*ranges[:axis], positions, *ranges[axis + 1 :]), changed.output, node.origin)
    return changed


def _margins(along: Axis) -> tuple[int, int]:
    return along.padding, max(along.span - along.padding - along.input, 0)


def _narrowed(along: Axis, outputs: range, skipping: bool) -> tuple[range, Axis]:
    """The positions that these outputs read, and how they read them."""
    stride = along.stride * outputs.step if len(outputs) > 1 else 0
    dilation = along.dilation if along.filter > 1 else 0
    step = (math.gcd(stride, dilation) or 1) if skipping else 1
    first, last = (each * along.stride - along.padding for each in (outputs[0], outputs[-1]))
    before = max(-(first // step), 0)
    positions = range(first + before * step, min(last + along.reach, along.input), step)
    return positions, Axis(
        len(positions), len(outputs), along.filter, stride // step or 1, dilation // step or 1, before
    )


def _window(node: Node) -> Window:
    return pool_window(node) if node.operator in POOLS else window_of(node)


def _reaches(node: Node, axis: int) -> dict[int, Reach]:
    """By the input's index."""
    name, shape = node.operator, node.output.shape
    same = Axis(shape[axis], shape[axis], 1, 1, 1, 0)
    if name in (*CONVOLUTIONS, *POOLS):
        window = _window(node)
        if (axis == 3 and name in CONVOLUTIONS) or _counts_some_padding(node, window):
            return {}
        return {0: Reach(axis, {1: window.y, 2: window.x}.get(axis, same))}
    if name in PADS:
        return {0: Reach(axis, replace(same, input=node.input().shape[axis], padding=widths_of(node)[axis][0]))}
    if (ranges := picked_ranges(node)) and shape == tuple(map(len, ranges)):
        along = Axis(node.input().shape[axis], shape[axis], 1, ranges[axis].step, 1, -ranges[axis].start)
        return {0: Reach(axis, along)}
    return {index: Reach(at, same) for index, at in _like_axes(node, axis).items()}


def _counts_some_padding(node: Node, window: Window) -> bool:
    """Whether an average counts its padding, but not the cells by which `ceil_mode` overhangs that."""
    if node.operator not in POOLS or not node.options.count_include_pad:
        return False
    return any(_margins(a)[1] > after for a, (_, after) in zip((window.y, window.x), margins_of(node), strict=True))


def _like_axes(node: Node, axis: int) -> dict[int, int]:
    """For a layer whose each position reads the same position of its inputs: their axes, by the input's index."""
    name, shape = node.operator, node.output.shape
    is_last = axis == len(shape) - 1
    if name in ELEMENTWISE or (name == "LAYER_NORMALIZATION" and axis not in layer_axes(node)):
        places = {index: axis - len(shape) + len(tensor.shape) for index, tensor in enumerate(node.inputs) if tensor}
        return {index: at for index, at in places.items() if at >= 0 and node.input(index).shape[at] == shape[axis]}
    if name in RESHAPES or (name == "FULLY_CONNECTED" and not is_last):
        return _reshaped_axis(node.input().shape, shape, axis)
    if name == "BATCH_MATMUL" and axis == len(shape) - 2:
        return {0: len(node.input().shape) - (1 if node.options.adj_x else 2)}
    if name == "TRANSPOSE":
        return {0: axis_of(integers(node, 1)[axis], len(shape))}
    if name in REDUCTIONS:
        reduced = reduced_axes(node)
        left = [at for at in range(len(node.input().shape)) if node.options.keep_dims or at not in reduced]
        return {} if left[axis] in reduced else {0: left[axis]}
    if name in ("CONCATENATION", "BATCH_NORMALIZATION") and axis != axis_of(node.options.axis, len(shape)):
        return dict.fromkeys(range(len(node.inputs) if name == "CONCATENATION" else 1), axis)
    return {0: axis} if name in _BY_ROW and not is_last else {}


def _reshaped_axis(source: Shape, shape: Shape, axis: int) -> dict[int, int]:
    outer = math.prod(shape[:axis])
    alike = [at for at, size in enumerate(source) if size == shape[axis] and math.prod(source[:at]) == outer]
    return {0: alike[0]} if alike else {}
