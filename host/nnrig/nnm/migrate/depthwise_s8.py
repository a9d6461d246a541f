"""depthwise_s8. Weights: for each channel [line of the filter][cell][two bytes], and then its NNRescale.

The lines run along x or along y. The first byte of every `dilation`th cell is a tap; the second bytes are a shifted
copy of the first.
"""

from collections.abc import Sequence

from nnrig.nnm.migrate.rescales import RESCALE_SIZE, channels_of, widened
from nnrig.nnm.migrate.unpacked import Unpacked, group_sizes, int8_convolution, records, window_and_rest
from nnrig.nnm.writer import InArena, Place


def unpack(name: str, parameters: bytes, buffers: Sequence[Place]) -> Unpacked:
    source, weights, result, scratch = buffers
    window, (along_y, pairs, line_pairs, _band, input_zero, offsets) = window_and_rest(parameters, "<4IiI")
    along, across = (window.y, window.x) if along_y else (window.x, window.y)
    count = window.input_channels * group_sizes(window, window.input_channels)[1]
    if 2 * pairs < along.reach + along.stride or 2 * line_pairs < max(along.span, along.padding):
        raise ValueError("a layer's lines are too short for its filter")
    if not isinstance(scratch, InArena) or scratch.size < 4 * line_pairs * across.reach:
        raise ValueError("a layer's scratch is too small")

    stored = records(weights, count, 4 * across.filter * pairs + RESCALE_SIZE)
    cells = stored[:, :-RESCALE_SIZE].reshape(count, across.filter, 2 * pairs, 2)
    lines = widened(cells[:, :, : along.reach : along.dilation, :1], offsets)
    channels = channels_of(lines.swapaxes(1, 2) if along_y else lines, stored[:, -RESCALE_SIZE:], input_zero)
    layer = int8_convolution(name, window, channels, "DEPTHWISE_CONV_2D")

    line = 25 + -(-along.output // 4) * (40 + 9 * across.filter * pairs)
    cycles = window.batches * count * (250 + 1.3 * across.output * line)
    return Unpacked(layer, {layer.input(): source, layer.output: result}, scratch, cycles)
