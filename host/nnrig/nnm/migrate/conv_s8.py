"""conv_s8. Weights: for each two channels of a group, their bytes by turns, and then their two NNRescale.

A channel's weights come in runs: a row of the filter, or one tap if x is dilated or there are groups. A run is padded
to an even length, and in each of its whole words the two middle bytes are swapped.
"""

from collections.abc import Sequence

import numpy as np

from nnrig.nnm.format import round_up
from nnrig.nnm.migrate.rescales import RESCALE_SIZE, channels_of, widened
from nnrig.nnm.migrate.unpacked import Unpacked, group_sizes, int8_convolution, records, window_and_rest
from nnrig.nnm.writer import InArena, Place


def unpack(name: str, parameters: bytes, buffers: Sequence[Place]) -> Unpacked:
    source, weights, result, scratch = buffers
    window, (groups, pairs, _tiles, _backwards, input_zero, offsets) = window_and_rest(parameters, "<i3IiI")
    y, x, count, (depth, per_group) = window.y, window.x, window.output_channels, group_sizes(window, groups)
    run = depth * (x.filter if x.dilation == groups == 1 else 1)
    runs, even = y.filter * x.filter * depth // run, round_up(per_group, 2)
    if 2 * pairs != runs * round_up(run, 2) or not isinstance(scratch, InArena):
        raise ValueError("a layer's weights or scratch do not suit its filter")

    stored = records(weights, groups * even // 2, 4 * pairs + 2 * RESCALE_SIZE)
    by_channel = stored[:, : 4 * pairs].reshape(-1, 2 * pairs, 2).swapaxes(1, 2), stored[:, 4 * pairs :]
    columns, rescales = (each.reshape(groups, even, -1)[:, :per_group].reshape(count, -1) for each in by_channel)
    order = np.arange(run)
    order[: run // 4 * 4] = order[: run // 4 * 4].reshape(-1, 2, 2).swapaxes(1, 2).ravel()
    filters = widened(columns.reshape(count, runs, -1)[..., order], offsets).reshape(count, y.filter, x.filter, depth)
    layer = int8_convolution(name, window, channels_of(filters, rescales, input_zero))

    pixels = round_up(window.pixels, 4)
    per_channel = -(-pixels // 32) * (50 + 5 * pairs) + pixels * (13 + 2.1 * pairs)
    cycles = groups * (pixels * (20 + runs * (25 + 2 * run)) + even * per_channel)
    return Unpacked(layer, {layer.input(): source, layer.output: result}, scratch, cycles)
