"""The order in which `panel.h` holds a pixel's inputs, and so the order of the weights that meet them."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from nnrig.graph import Array, Node
from nnrig.kernels.convolution.geometry import group_count
from nnrig.kernels.convolution.int8_layer import Int8Layer, int8_layer
from nnrig.kernels.convolution.packing import as_runs, padded
from nnrig.kernels.overlaps import output_lag, output_lead
from nnrig.kernels.step import Overlap, constant
from nnrig.ops.window import UNIT_AXIS, Axis


@dataclass(frozen=True)
class Panel:
    layer: Int8Layer
    groups: int
    runs: int
    run: int
    """In bytes."""

    @staticmethod
    def of(node: Node, turns: bool) -> "Panel":
        layer = int8_layer(node).turned() if turns else int8_layer(node)
        window = layer.window
        if all(axis.filter == axis.stride == 1 and not axis.is_padded for axis in (window.y, window.x)):
            # One long row is gathered with no stop at each row's end.
            window = replace(window, batches=1, y=UNIT_AXIS, x=Axis(window.pixels, window.pixels, 1, 1, 1, 0))
        _, runs, run = as_runs(layer.filters, window).shape
        return Panel(replace(layer, window=window), group_count(node), runs, run)

    @property
    def pairs(self) -> int:
        return -(-self.runs * self.run // 4) * 2

    @property
    def tiles(self) -> int:
        """In the whole output."""
        return -(-self.layer.window.pixels // constant("NN_PANEL_TILE"))

    @property
    def tile_size(self) -> int:
        return 4 * constant("NN_PANEL_TILE") * self.pairs

    def fields(self) -> dict[str, Any]:
        sizes = {"groups": self.groups, "run": self.run, "pairs": self.pairs}
        return {"window": self.layer.window.fields(), "zero": self.layer.input.zero_point, **sizes}

    def weights(self) -> Array:
        """[channel, pair, half]"""
        runs, whole = as_runs(self.layer.filters, self.layer.window), self.run // 4 * 4
        words = runs[..., :whole].reshape(len(runs), -1, 2, 2).swapaxes(2, 3)
        ordered = np.hstack([words.reshape(len(runs), -1), runs[..., whole:].reshape(len(runs), -1)])
        return padded(ordered, 1, 4).reshape(len(runs), self.pairs, 2)

    def overlaps(self, tiles: int, either_way: bool) -> tuple[Overlap, ...]:
        """For panels that hold a multiple of so many tiles."""
        if self.groups > 1:
            return ()
        layer, pixels = self.layer, tiles * constant("NN_PANEL_TILE")
        lag = output_lag(layer.window, pixels) if either_way else None
        return (Overlap(layer.input, layer.output, output_lead(layer.window, pixels), lag=lag),)

    def pixel_cycles(self) -> float:
        """Of gathering one pixel by itself."""
        window = self.layer.window
        is_padded, pieces = window.y.is_padded or window.x.is_padded, bool(self.run // 4) + self.run % 4
        row = 15 * pieces + 12 * (self.run // 4)
        return 230 + self.runs * (80 * pieces / window.y.filter + row) + 4 * is_padded * self.pairs


def as_words(weights: Array) -> Array:
    """From [..., channel, pair, half] to two words for each pair of four channels: one in every other byte."""
    return weights.reshape(-1, 2, 2, *weights.shape[-2:]).transpose(0, 3, 1, 4, 2)
