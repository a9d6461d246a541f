"""A layer's output channels as the compiler sees them: filters, and the range of what each can put out."""

from dataclasses import dataclass

import numpy as np

from nnrig.graph import Array, Node
from nnrig.ops.activation import quantized_range
from nnrig.ops.convolution.definition import as_filters, channel_scales
from nnrig.ops.fixed_point import requantize, split_scale


@dataclass(frozen=True)
class Channels:
    """Each array has one entry per output channel."""

    filters: Array
    biases: Array
    multipliers: Array
    shifts: Array
    input_zero: int
    output_zero: int
    output_range: tuple[int, int]

    @staticmethod
    def of(node: Node) -> "Channels":
        filters, bias = as_filters(node, node.input(1).values), node.optional_input(2)
        return Channels(
            filters,
            bias.values.ravel().astype(np.int64) if bias else np.zeros(len(filters), np.int64),
            *split_scale(channel_scales(node)),
            node.input(0).zero_point,
            node.output.zero_point,
            quantized_range(node.options.activation, node.output),
        )

    def _total(self, weights: Array) -> Array:
        return np.asarray(weights.sum(axis=(1, 2, 3), dtype=np.int64))

    @property
    def raw_biases(self) -> Array:
        """For sums of the inputs as they are stored, with their zero point."""
        return np.asarray(self.biases - self.input_zero * self._total(self.filters))

    def sum_range(self) -> tuple[Array, Array]:
        """The least and the greatest sum that any input can give."""
        positive, negative = (
            self._total(np.maximum(self.filters, 0)),
            self._total(np.minimum(self.filters, 0)),
        )
        least, greatest = -128 - self.input_zero, 127 - self.input_zero
        return (
            self.biases + positive * least + negative * greatest,
            self.biases + positive * greatest + negative * least,
        )

    def is_monotonic(self) -> Array:
        """Whether a larger sum never gives a smaller output, as it does when an int32 overflows."""
        return np.asarray(np.abs(self.sum_range()).max(axis=0) < (2**31 - 256) >> np.maximum(self.shifts, 0))

    def outputs(self, sums: Array) -> Array:
        scaled = requantize(sums, self.multipliers, self.shifts)
        return np.asarray(np.clip(scaled + self.output_zero, *self.output_range))
