"""conv_general_s8. Weights: [output][y][x][input of the group]. A channel is three int32: bias, multiplier, shift."""

from collections.abc import Sequence

from nnrig.nnm.migrate.unpacked import Unpacked, group_sizes, int8_convolution, records, window_and_rest
from nnrig.nnm.writer import Place
from nnrig.ops.convolution.channels import Channels


def unpack(name: str, parameters: bytes, buffers: Sequence[Place]) -> Unpacked:
    source, weights, table, result = buffers
    window, (groups, input_zero, output_zero, low, high) = window_and_rest(parameters, "<i4b")
    count, taps, (depth, _) = window.output_channels, (window.y.filter, window.x.filter), group_sizes(window, groups)
    filters = records(weights, count, taps[0] * taps[1] * depth).reshape(count, *taps, depth)
    biases, multipliers, shifts = records(table, count, 12).view("<i4").T
    channels = Channels(filters, biases, multipliers, shifts, input_zero, output_zero, (low, high))
    layer = int8_convolution(name, window, channels)
    return Unpacked(layer, {layer.input(): source, layer.output: result})
