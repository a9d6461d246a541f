"""What an unpacker gives, and how one builds the layer of an int8 convolution."""

import math
import struct
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from nnrig.graph import Array, Node, Quantization, Shape, Tensor
from nnrig.nnm.writer import InArena, Place
from nnrig.ops.activation import quantized_range
from nnrig.ops.convolution import ConvOptions
from nnrig.ops.convolution.channels import Channels
from nnrig.ops.window import Axis, Window

_WINDOW = struct.Struct("<15i")
_MAX_EXTENT = 1 << 28
"""As far as the kernels took one."""


@dataclass(frozen=True)
class Unpacked:
    layer: Node
    """Gives the very values that the call gave. Its scales need not be the source model's."""
    places: Mapping[Tensor, Place]
    """Of its inputs and outputs that vary."""
    scratch: InArena | None = None
    """What the call had to itself."""
    cycles: float = math.inf
    """What the kernel's record took the call to cost, if it was chosen for its speed."""


def window_and_rest(parameters: bytes, rest: str) -> tuple[Window, Sequence[int]]:
    """Parameters that start with an NNWindow. `rest` is the `struct` format of what follows."""
    if len(parameters) != _WINDOW.size + struct.calcsize(rest):
        raise ValueError("a layer's parameters have the wrong size")
    batches, *axes, inputs, outputs = _WINDOW.unpack_from(parameters)
    y, x = Axis(*axes[:6]), Axis(*axes[6:])
    if min(batches, inputs, outputs, *axes[:5], *axes[6:11]) < 1 or min(y.padding, x.padding) < 0:
        raise ValueError("a layer has a size that is not positive")
    if any(max(each.padding, each.output * each.stride, each.filter * each.dilation) > _MAX_EXTENT for each in (y, x)):
        raise ValueError("a layer's window is too large")
    return Window(batches, y, x, inputs, outputs), struct.unpack_from(rest, parameters, _WINDOW.size)


def group_sizes(window: Window, groups: int) -> tuple[int, int]:
    """The input and the output channels of one group."""
    if groups < 1 or window.input_channels % groups or window.output_channels % groups:
        raise ValueError(f"a layer's channels do not make {groups} groups")
    return window.input_channels // groups, window.output_channels // groups


def records(stored: Place, count: int, size: int) -> Array:
    """[record, byte]"""
    if not isinstance(stored, bytes) or size < 1 or len(stored) < count * size:
        raise ValueError("a layer's weights are missing")
    return np.frombuffer(stored, np.int8, count * size).reshape(count, size)


def int8_convolution(name: str, window: Window, channels: Channels, operator: str = "CONV_2D") -> Node:
    """The filters may exceed int8, if they and 0 span no more than a byte."""
    y, x, filters, count = window.y, window.x, channels.filters, window.output_channels
    zero = min(127 - int(filters.max()), 0) + max(-128 - int(filters.min()), 0)
    axis = 3 if operator == "DEPTHWISE_CONV_2D" else 0
    values = (filters + zero).astype(np.int8).swapaxes(0, axis)

    activation, scale = _activation_giving(*channels.output_range, channels.output_zero)
    shape = (window.batches, y.input, x.input, window.input_channels)
    image = _int8(f"{name}/input", shape, scale, channels.input_zero)
    output = _int8(name, window.output_shape, scale, channels.output_zero)
    # float32 has too few bits to give a multiplier back.
    scales: Array = np.ldexp(channels.multipliers.astype(np.float64), channels.shifts.clip(-64, 64) - 31)
    quantization = Quantization(scales, np.full(count, zero), axis)
    weights = Tensor(f"{name}/weights", values.shape, values.dtype, quantization, values)
    bias = Tensor(f"{name}/bias", (count,), np.dtype(np.int32), data=channels.biases.astype(np.int32))
    above, beside = ((each.padding, each.span - each.padding - each.input) for each in (y, x))
    options = ConvOptions((y.stride, x.stride), (y.dilation, x.dilation), (above, beside), activation)
    layer = Node(operator, (image, weights, bias), (output,), options)
    again = Channels.of(layer)
    if (again.multipliers != channels.multipliers).any() or (again.shifts != channels.shifts).any():
        raise ValueError("a multiplier stands for no scale")
    return layer


def _int8(name: str, shape: Shape, scale: float, zero: int) -> Tensor:
    if not -128 <= zero <= 127:
        raise ValueError(f"a zero point is {zero}")
    return Tensor(name, shape, np.dtype(np.int8), Quantization(np.array([scale], np.float32), np.array([zero])))


def _activation_giving(low: int, high: int, zero: int) -> tuple[str, float]:
    """One that clamps to this range, with the scale at which it does."""
    above, either_way = max(high - zero, 0.25), max(high - zero, zero - low, 0.25)
    for activation, scale in (("NONE", 1), ("RELU", 1), ("RELU6", 6 / above), ("RELU_N1_TO_1", 1 / either_way)):
        if quantized_range(activation, _int8("", (), scale, zero)) == (low, high):
            return activation, scale
    raise ValueError(f"no activation clamps to {low} and {high}")
