"""L2_NORMALIZATION, LAYER_NORMALIZATION and BATCH_NORMALIZATION."""

import math
from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace

import numpy as np

from nnrig.graph import Array, Node, Shape
from nnrig.ops import standardizing
from nnrig.ops.activation import activation_limits, real_range
from nnrig.ops.axes import axis_of
from nnrig.ops.broadcast import broadcast_shape
from nnrig.ops.elementwise.arithmetic import clipped
from nnrig.ops.elementwise.quantized import is_quantized, mixture_limits, saturate, steps_from_zero
from nnrig.ops.fixed_functions import inverse_root
from nnrig.ops.fixed_point import requantize
from nnrig.ops.lines import Line
from nnrig.ops.operator import Operator, TfliteOptions, require, scale_limits

LEAST_NORM = 1e-6
_MAX_QUANTIZED_DEPTH = 1 << 15


@dataclass(frozen=True)
class L2Options:
    activation: str = "NONE"


@dataclass(frozen=True)
class LayerNormOptions:
    """The inputs are the values, and optionally a scale and a bias that broadcast against them."""

    axis: int = -1
    """This axis and all after it are normalised together, except those that are `apart`."""
    epsilon: float = 1e-5
    apart: tuple[int, ...] = ()
    activation: str = "NONE"
    rounded_mean: bool = False
    """Subtract the mean as a float32 holds it, as separate layers do. That shows if it dwarfs the deviations."""
    centred: bool = True
    """Without this it is an RMSNorm, which subtracts no mean. Only for int8."""

    def axes(self, rank: int) -> tuple[int, ...]:
        """Those that a mean and a variance span."""
        return tuple(axis for axis in range(axis_of(self.axis, rank), rank) if axis not in self.apart)

    def over(self, axes: Collection[int], rank: int) -> "LayerNormOptions":
        first = min(axes, default=0)
        return replace(self, axis=first, apart=tuple(axis for axis in range(first, rank) if axis not in axes))


@dataclass(frozen=True)
class BatchNormOptions:
    """The inputs are the values, and a scale, a bias, a mean and a variance for each index along `axis`."""

    axis: int = -1
    epsilon: float = 1e-5


def row_shapes(node: Node) -> list[Shape]:
    require(node.input().shape, "its input is a scalar")
    return [node.input().shape]


def _l2_limits(node: Node) -> Iterator[str]:
    output = node.output
    if node.options and node.options.activation != "NONE":
        yield "a fused activation"
    if reasons := mixture_limits(node.input(), output):
        yield from reasons
    elif output.dtype.kind != "f":
        if not is_quantized(output) or (output.scale, output.zero_point) != (1 / 128, np.iinfo(output.dtype).min + 128):
            yield "an output that is not quantised to span -1 to 1"
        if output.shape[-1] > _MAX_QUANTIZED_DEPTH:
            yield f"rows of over {_MAX_QUANTIZED_DEPTH:,} quantised values"


def _l2(node: Node, values: Array, *unused: Array) -> Array:
    if values.dtype.kind == "f":
        norms = np.sqrt(np.square(values, dtype=np.float64).sum(-1, keepdims=True))
        return np.asarray(values / np.maximum(norms, LEAST_NORM), np.float32)
    x = steps_from_zero(values, node.input())
    multiplier, shift = inverse_root(np.square(x).sum(-1, keepdims=True))
    scaled = requantize(x << 7, multiplier, shift) if values.dtype == np.uint8 else requantize(x, multiplier, shift + 7)
    return saturate(scaled + node.output.zero_point, node.output)


def _float_limits(node: Node) -> Iterator[str]:
    return iter(mixture_limits(*node.given_inputs, node.output))


def layer_axes(node: Node) -> tuple[int, ...]:
    options: LayerNormOptions = node.options
    return options.axes(len(node.input().shape))


def _layer_shapes(node: Node) -> list[Shape]:
    shape = node.input().shape
    layer_axes(node)
    for tensor in node.given_inputs[1:]:
        require(broadcast_shape(shape, tensor.shape) == shape, "its scale or bias is larger than its input")
    return [shape]


def group_sizes(shape: Shape, axes: Collection[int]) -> dict[str, int] | None:
    """The shape as the kernel sees it, if its four axes are enough."""
    sizes = dict.fromkeys(("outer", "along", "groups", "inner"), 1)
    slots = [("outer", False), ("along", True), ("groups", False), ("inner", True)]
    for axis in reversed([axis for axis, size in enumerate(shape) if size > 1]):
        if slots[-1][1] != (axis in axes):
            slots.pop()
        if not slots:
            return None
        sizes[slots[-1][0]] *= shape[axis]
    return sizes


def row_depth(node: Node) -> int:
    """How many values a LAYER_NORMALIZATION normalises together."""
    return math.prod(node.input().shape[axis] for axis in layer_axes(node))


def _by_channel(node: Node) -> list[Array]:
    """The real scale and bias for each value of a row."""
    shape, axes = node.input().shape, layer_axes(node)
    row = [size if axis in axes else 1 for axis, size in enumerate(shape)]
    given = (tensor.values if (tensor := node.optional_input(at)) else idle for at, idle in ((1, 1), (2, 0)))
    return [np.broadcast_to(np.asarray(each, np.float64), row).ravel() for each in given]


def fixed_form(node: Node) -> tuple[int, Array]:
    """The epsilon and the channels of an int8 LAYER_NORMALIZATION."""
    scale, bias = _by_channel(node)
    epsilon = standardizing.fixed_epsilon(node.options.epsilon, node.input(), len(scale))
    return round(epsilon), standardizing.fixed_channels(scale, bias, node.output)


def _int8_layer_limits(node: Node) -> Iterator[str]:
    source, output, axes = node.input(), node.output, layer_axes(node)
    sizes, rank = group_sizes(source.shape, axes), len(source.shape)
    others = node.given_inputs[1:]
    varying = {rank - len(each.shape) + at for each in others for at, size in enumerate(each.shape) if size > 1}
    if reasons := mixture_limits(source, output) or scale_limits(source, output):
        yield from reasons
    elif any(each.data is None or each.dtype != np.float32 for each in others) or not varying <= set(axes):
        yield "int8 values, and a scale or a bias that is not one constant row of float32"
    elif not sizes or sizes["along"] > 1 or row_depth(node) > standardizing.MOST_DEPTH:
        yield f"int8 values that do not lie in rows of at most {standardizing.MOST_DEPTH:,}"
    elif node.options.activation != "NONE":
        yield "int8 values and a fused activation"
    elif (
        not 0
        <= standardizing.fixed_epsilon(node.options.epsilon, source, row_depth(node))
        <= standardizing.MOST_EPSILON
    ):
        yield "a negative epsilon, or one that dwarfs all int8 values"
    else:
        gain, bias = (np.abs(each).max() / output.scale for each in _by_channel(node))
        if not (gain <= standardizing.MOST_GAIN and bias <= standardizing.MOST_BIAS):
            yield "an output scale that is too fine for its scale or its bias"


def _layer_limits(node: Node) -> Iterator[str]:
    if node.input().dtype == np.int8:
        yield from _int8_layer_limits(node)
        return
    if not node.options.centred:
        yield "float values that it does not centre"
    yield from _float_limits(node)
    yield from activation_limits(node.options.activation)
    if not group_sizes(node.input().shape, layer_axes(node)):
        yield "axes that alternate with the others more than three times"


def _layer(node: Node, values: Array, scale: Array | None = None, bias: Array | None = None) -> Array:
    if values.dtype == np.int8:
        rows, zero_point = (
            values.reshape(-1, row_depth(node)),
            None if node.options.centred else node.input().zero_point,
        )
        return standardizing.standardized(rows, zero_point, *fixed_form(node)).reshape(values.shape)
    x, axes = values.astype(np.float64), layer_axes(node)
    with np.errstate(all="ignore"):
        mean = x.mean(axes, keepdims=True).astype(np.float32 if node.options.rounded_mean else np.float64)
        standard = (x - mean) / np.sqrt(x.var(axes, keepdims=True) + node.options.epsilon)
        result = standard * (1 if scale is None else scale) + (0 if bias is None else bias)
    return clipped(np.asarray(result, np.float32), *real_range(node.options.activation))


def _channel_shape(node: Node) -> Shape:
    shape = node.input().shape
    axis = axis_of(node.options.axis, len(shape))
    return (shape[axis], *[1] * (len(shape) - 1 - axis))


def _batch_shapes(node: Node) -> list[Shape]:
    channels = _channel_shape(node)[0]
    require(all(node.input(i).volume == channels for i in range(1, 5)), "its statistics are not one per channel")
    return [node.input().shape]


def _batch(node: Node, values: Array, *statistics: Array) -> Array:
    scale, bias, mean, variance = (each.astype(np.float64).reshape(_channel_shape(node)) for each in statistics[:4])
    with np.errstate(all="ignore"):
        return np.asarray((values - mean) / np.sqrt(variance + node.options.epsilon) * scale + bias, np.float32)


def batch_norm_line(node: Node) -> Line:
    """In a shape that broadcasts against the input."""
    scale, bias, mean, variance = (node.input(i).values.reshape(_channel_shape(node)) for i in range(1, 5))
    return Line.of_batch_norm(scale, bias, mean, variance, node.options.epsilon)


OPERATORS = (
    Operator(
        "L2_NORMALIZATION",
        1,
        row_shapes,
        _l2_limits,
        _l2,
        types=("float32", "int8", "uint8"),
        notes="Over the last axis. A quantised output has the scale 1/128.",
        onnx=("LpNormalization",),
        tflite=TfliteOptions("L2NormOptions", L2Options),
    ),
    Operator(
        "LAYER_NORMALIZATION",
        1,
        _layer_shapes,
        _layer_limits,
        _layer,
        types=("float32", "int8"),
        notes="In int8 over the last axes, with a constant scale and bias; there it is also RMSNorm.",
        onnx=("LayerNormalization-17", "InstanceNormalization"),
    ),
    Operator(
        "BATCH_NORMALIZATION",
        5,
        _batch_shapes,
        _float_limits,
        _batch,
        types=("float32",),
        constant_inputs=(1, 2, 3, 4),
        notes="For inference, with constant statistics.",
        onnx=("BatchNormalization",),
    ),
)
