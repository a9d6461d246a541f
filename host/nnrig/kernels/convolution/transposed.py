"""TRANSPOSE_CONV runs as a plain convolution with every phase of the stride as channels, which are then interleaved."""

from dataclasses import replace

import numpy as np

from nnrig.graph import Node, Tensor
from nnrig.kernels.record import Kernel, per_output
from nnrig.kernels.step import Lowered, Overlap, Step, params
from nnrig.ops.convolution.definition import ConvOptions
from nnrig.ops.transpose_conv import Phases, inverse_window


def _axes(node: Node) -> tuple[Phases, Phases, int]:
    """With the count of groups."""
    window = inverse_window(node)
    return Phases(window.y), Phases(window.x), node.input(2).shape[3] // node.input(1).shape[3]


def _phased(node: Node) -> Node:
    """The plain convolution. Its channels are [group, phase y, phase x, channel of the group]."""
    y, x, groups = _axes(node)
    weights, bias, (stride_y, stride_x) = node.input(1), node.optional_input(3), node.options.stride
    channels, depth, quantization = weights.shape[0], weights.shape[3], weights.quantization
    source = np.arange(channels).reshape(groups, 1, -1).repeat(stride_y * stride_x, axis=1).ravel()

    spread = np.zeros((channels, y.taps * stride_y, x.taps * stride_x, depth), weights.dtype)
    if quantization and weights.dtype.kind != "f":
        spread[:] = quantization.zero_points.reshape(-1, 1, 1, 1)
    spread[:, : y.inverse.reach : y.inverse.dilation, : x.inverse.reach : x.inverse.dilation] = weights.values
    split = spread.reshape(groups, -1, y.taps, stride_y, x.taps, stride_x, depth)[:, :, ::-1, :, ::-1]
    filters = split.transpose(0, 3, 5, 1, 2, 4, 6).reshape(-1, y.taps, x.taps, depth)
    if quantization and quantization.per_channel:
        scales, zero_points = quantization.scales[source], quantization.zero_points[source]
        quantization = replace(quantization, scales=scales, zero_points=zero_points)
    weights = replace(weights, shape=filters.shape, quantization=quantization, data=filters)
    if bias:
        # In 16x8 this operator always sums in 64 bits.
        dtype = np.dtype(np.int64) if node.input(2).dtype == np.int16 else bias.dtype
        bias = Tensor(bias.name, source.shape, dtype, data=bias.values.ravel()[source].astype(dtype))
    shape = (node.output.shape[0], y.count, x.count, len(filters))
    output = (
        node.output if shape == node.output.shape and not y.offset | x.offset else replace(node.output, shape=shape)
    )
    options = ConvOptions(padding=(y.padding, x.padding), activation=node.options.activation)
    return Node("CONV_2D", (node.input(2), weights, bias), (output,), options)


def _axis_fields(axis: Phases) -> dict[str, int]:
    return {"input": axis.count, "output": axis.inverse.input, "stride": axis.inverse.stride, "offset": axis.offset}


def _interleave(node: Node, plain: Node) -> Lowered:
    if plain.output is node.output:
        return []
    (y, x, groups), output = _axes(node), node.output
    pixel_size = output.shape[3] * output.dtype.itemsize
    sizes = {"batches": output.shape[0], "groups": groups, "size": pixel_size // groups}
    block = params("NNInterleave", y=_axis_fields(y), x=_axis_fields(x), **sizes)
    # A row of phases gives `stride` rows of the output, none of them longer than its share.
    overlap = Overlap(plain.output, output, lead=x.count * x.inverse.stride * y.inverse.stride * pixel_size)
    return [Step("interleave", block, (plain.output, output), (overlap,))]


KERNELS = (Kernel("interleave", ("TRANSPOSE_CONV",), _interleave, per_output(2), 1500, via=_phased),)
