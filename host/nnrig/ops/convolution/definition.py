"""What the three operators compute. Their inputs are an image, weights and an optional bias."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from nnrig.graph import Array, Node, Shape, same_quantization
from nnrig.ops.activation import activate, activation_limits, real_range
from nnrig.ops.fixed_point import wrap_int32
from nnrig.ops.operator import QUANTIZED, require, require_rank, scale_limits
from nnrig.ops.rescaling import Rounding, rescale, rescale_limits
from nnrig.ops.weights import BYTE_TYPES, centred, float_weight_limits, quantized_weight_limits, real_values
from nnrig.ops.window import UNIT_AXIS, Padding, Pair, Window, slide, taps


@dataclass(frozen=True)
class ConvOptions:
    """The weights are [output, y, x, input of the group]; a depthwise layer's are [1, y, x, output]."""

    stride: Pair = (1, 1)
    dilation: Pair = (1, 1)
    padding: Padding = "VALID"
    activation: str = "NONE"
    bias_type: str = ""
    """That of a bias that is left out. In a 16x8 layer, INT32 chooses sums of 32 bits."""


@dataclass(frozen=True)
class DenseOptions:
    """The weights are [output, input]."""

    activation: str = "NONE"
    bias_type: str = ""
    uint8_rounds_once: bool = False
    """As LiteRT does with uint8 weights, which TFLite Micro does not run."""


def channel_axis(node: Node) -> int:
    """The axis of the weights that counts output channels."""
    return 3 if node.operator == "DEPTHWISE_CONV_2D" else 0


def as_filters(node: Node, weights: Array) -> Array:
    """The weights as [output, y, x, input of the group]."""
    if node.operator == "FULLY_CONNECTED":
        return weights[:, None, None, :]
    return weights.swapaxes(0, channel_axis(node))


def window_of(node: Node) -> Window:
    image, weights = node.input(0), node.input(1)
    if node.operator == "FULLY_CONNECTED":
        require_rank(weights, 2, "weight tensor")
        channels, depth = weights.shape
        require(image.volume % depth == 0, f"its {image.volume:,} inputs do not make rows of {depth:,}")
        rows = image.volume // depth
        return Window(1, UNIT_AXIS, replace(UNIT_AXIS, input=rows, output=rows), depth, channels)
    require_rank(weights, 4, "weight tensor")
    require(node.operator == "CONV_2D" or weights.shape[0] == 1, "its weights do not start with an axis of 1")
    options: ConvOptions = node.options
    filter, channels = (weights.shape[1], weights.shape[2]), weights.shape[channel_axis(node)]
    return slide(image.shape, filter, options.stride, options.dilation, options.padding, channels)


def group_depth(node: Node) -> int:
    return node.input(1).shape[0 if channel_axis(node) else -1]


def shapes(node: Node) -> list[Shape]:
    window, bias = window_of(node), node.optional_input(2)
    groups, spare = divmod(window.input_channels, group_depth(node))
    require(
        not spare and window.output_channels % groups == 0,
        f"its weights do not suit an input of {window.input_channels} channels",
    )
    require(not bias or bias.volume == window.output_channels, "its bias has not one value per channel")
    declared = node.output.shape
    # A fully connected layer may keep its input's leading axes, or flatten them.
    if node.operator == "FULLY_CONNECTED":
        fits = declared[-1:] == (window.output_channels,) and node.output.volume == np.prod(window.output_shape)
        return [declared if fits else window.output_shape[2:]]
    return [window.output_shape]


def macs(node: Node) -> int:
    return window_of(node).pixels * node.input(1).volume


def _gives_sums(node: Node) -> bool:
    """Whether it is a 16x8 layer with int32 outputs, as ONNX's ConvInteger and MatMulInteger become."""
    is_unit = same_quantization(node.output, replace(node.input(), dtype=np.dtype(np.int32)))
    return bool(node.input().dtype == np.int16 and node.input().quantization and is_unit)


def limits(node: Node) -> Iterator[str]:
    image, weights, bias, output = node.input(0), node.input(1), node.optional_input(2), node.output
    yield from activation_limits(node.options.activation)
    if image.dtype == np.float32:
        yield from float_weight_limits(weights, channel_axis(node))
        if output.dtype != np.float32 or (bias and bias.dtype != np.float32):
            yield "float inputs, and a bias or an output that is not float32"
    elif not (output.dtype.name in QUANTIZED or _gives_sums(node)) or weights.dtype not in BYTE_TYPES:
        yield f"{image.dtype.name} inputs, {weights.dtype.name} weights and {output.dtype.name} outputs"
    elif reasons := [*scale_limits(image, output), *quantized_weight_limits(weights, channel_axis(node))]:
        yield from reasons
    elif bias and (bias.data is None or bias.dtype.kind != "i"):
        yield "a bias that is not of constant integers"
    elif weights.data is None and node.operator == "DEPTHWISE_CONV_2D":
        yield "quantised weights that are not constant"
    elif image.dtype == np.int16 and image.zero_point:
        yield "int16 inputs whose zero point is not 0"
    else:
        yield from rescale_limits(channel_scales(node), rounding_of(node))


def rounding_of(node: Node) -> Rounding:
    bias, is_dense = node.optional_input(2), node.operator == "FULLY_CONNECTED"
    if node.input().dtype != np.int16:
        return "ONCE" if is_dense and node.options.uint8_rounds_once and node.input(1).dtype == np.uint8 else "TWICE"
    short = bias.dtype == np.int32 if bias else node.options.bias_type == "INT32"
    return "TWICE" if short and (is_dense or node.operator == "CONV_2D") else "LONG"


def channel_scales(node: Node) -> Array:
    """What each channel's sum is multiplied by to reach the output's scale."""
    weights = node.input(1)
    assert weights.quantization
    products = node.input(0).scale * weights.quantization.scales.astype(np.float64)
    return np.broadcast_to(products / node.output.scale, weights.shape[channel_axis(node)])


def operands(node: Node, image: Array, weights: Array) -> tuple[Array, Array]:
    """The inputs and the weights that the layer multiplies, as float64."""
    convert = real_values if image.dtype.kind == "f" else centred
    return centred(node.input(0), image), convert(node.input(1), weights)


def finish(node: Node, sums: Array, bias: Array | None) -> Array:
    """From the sums of those products, with the channels last, to the layer's output."""
    output, biases = node.output, 0 if bias is None else bias.ravel()
    if output.dtype == np.float32:
        values = np.clip((sums + biases).astype(np.float32), *real_range(node.options.activation))
        return np.asarray(values.reshape(output.shape))
    scaled = rescale(sums.astype(np.int64) + biases, channel_scales(node), rounding_of(node))
    return activate(wrap_int32(scaled + output.zero_point), node.options.activation, output).reshape(output.shape)


def reference(node: Node, image: Array, weights: Array, bias: Array | None = None, *unused: Array) -> Array:
    image, weights = operands(node, image, weights)
    window, filters = window_of(node), as_filters(node, weights)
    depth = filters.shape[3]
    groups = window.input_channels // depth
    image = image.reshape(window.batches, window.y.input, window.x.input, groups, depth)
    grouped = filters.reshape(groups, -1, *filters.shape[1:])
    sums = np.zeros((*window.output_shape[:3], *grouped.shape[:2]))
    for (row, column), outputs, inputs in taps(window):
        tap = grouped[:, :, row, column]
        sums[outputs] += np.einsum("byxgi,goi->byxgo", image[inputs], tap, optimize=groups == 1)
    return finish(node, sums.reshape(window.output_shape), bias)
