"""A convolution as the int8 kernels see it. Whatever is exactly an int8 layer can run as one."""

from dataclasses import dataclass, replace
from functools import cached_property
from weakref import WeakKeyDictionary

import numpy as np

from nnrig.graph import Array, Node, Tensor
from nnrig.kernels.convolution.geometry import with_taps_along_x
from nnrig.kernels.convolution.nibbles import fits_nibbles
from nnrig.kernels.convolution.rescales import INEXACT, rescales_of
from nnrig.kernels.elementwise.clamp import clamp_steps
from nnrig.kernels.matrix import fits_int8
from nnrig.kernels.step import Overlap, Step, params
from nnrig.nnm.format import WORD, round_up
from nnrig.ops.convolution.channels import Channels
from nnrig.ops.convolution.definition import rounding_of, window_of
from nnrig.ops.weights import BYTE_TYPES, centred
from nnrig.ops.window import UNIT_AXIS, Window

_WIDEST_SHIFT = 6
"""Weights that span nine bits still fit int16 after this, and after being doubled."""


@dataclass(frozen=True)
class Int8Layer:
    input: Tensor
    """This and the output are int8. Where the layer's own are uint8, these hold their values less 128."""
    output: Tensor
    window: Window
    channels: Channels
    """The filters are less their zero points, and int16 if int8 cannot hold that."""
    rescales: Array | None

    @property
    def filters(self) -> Array:
        return self.channels.filters

    @cached_property
    def has_nibbles(self) -> bool:
        return fits_nibbles(self.filters)

    @property
    def is_rectified(self) -> bool:
        """Whether a kernel may round negative sums as it rounds the others, since they all give the lowest output."""
        assert self.rescales is not None
        lowest, highest = map(self.channels.outputs, self.channels.sum_range())
        steps_by_sign = (self.rescales[:, 1] == 0) & (lowest != highest)
        return self.channels.output_range[0] >= self.channels.output_zero and not steps_by_sign.any()

    @cached_property
    def with_wide_weights(self) -> "Int8Layer":
        """For a kernel that stores int16. Those have room to take over a channel's scale of 1 or more."""
        old = self.channels
        if self.rescales is not None or old.shifts.max() > _WIDEST_SHIFT or not old.is_monotonic().all():
            return self
        by = np.maximum(old.shifts, 0)
        filters = (old.filters << by.reshape(-1, 1, 1, 1)).astype(np.int16)
        channels = replace(old, filters=filters, biases=old.biases << by, shifts=old.shifts - by)
        return replace(self, channels=channels, rescales=rescales_of(channels))

    def turned(self) -> "Int8Layer":
        """With the taps of a 1-D layer along x."""
        if self.window.x != UNIT_AXIS:
            return self
        channels = replace(self.channels, filters=self.filters.swapaxes(1, 2))
        return replace(self, window=with_taps_along_x(self.window), channels=channels)

    def with_flips(self, node: Node, *steps: Step) -> list[Step]:
        return [*_flip(node.input(), self.input), *steps, *_flip(self.output, node.output)]

    def with_clamp(self, node: Node, step: Step) -> list[Step]:
        """For a kernel that only saturates."""
        return self.with_flips(node, step, *clamp_steps(node.options.activation, self.output))


_LAYERS: WeakKeyDictionary[Node, Int8Layer | None] = WeakKeyDictionary()
"""Each record asks again."""


def is_int8(node: Node) -> bool:
    if node not in _LAYERS:
        _LAYERS[node] = _as_int8(node)
    return _LAYERS[node] is not None


def int8_layer(node: Node) -> Int8Layer:
    layer = _LAYERS[node] if is_int8(node) else None
    assert layer
    return layer


def inexact_rescale(node: Node) -> str | None:
    return INEXACT if int8_layer(node).rescales is None else None


def wide_weights(node: Node) -> str | None:
    """Only the kernels that widen their weights can take off a zero point."""
    return None if int8_layer(node).filters.dtype == np.int8 else "less their zero point, its weights exceed int8"


def _as_int8(node: Node) -> Int8Layer | None:
    image, weights, output = node.input(0), node.input(1), node.output
    if weights.data is None or image.dtype not in BYTE_TYPES or output.dtype not in BYTE_TYPES:
        return None
    steps = centred(weights, weights.values)
    if np.ptp(np.append(steps, 0)) > 255 or rounding_of(node) != "TWICE":
        return None
    dtype = np.dtype(np.int8 if fits_int8(steps) else np.int16)
    weights = replace(weights, dtype=dtype, data=steps.astype(dtype))
    signed = replace(node, inputs=(_signed(image), weights, node.optional_input(2)), outputs=(_signed(output),))
    channels = Channels.of(signed)
    return Int8Layer(signed.input(), signed.output, window_of(node), channels, rescales_of(channels))


def _signed(tensor: Tensor) -> Tensor:
    if tensor.dtype == np.int8:
        return tensor
    assert tensor.quantization
    quantization = replace(tensor.quantization, zero_points=tensor.quantization.zero_points - 128)
    return Tensor(f"{tensor.name}/signed", tensor.shape, np.dtype(np.int8), quantization)


def _flip(source: Tensor, output: Tensor) -> list[Step]:
    if source is output:
        return []
    block = params("NNFlipSign", words=round_up(source.size) // WORD)
    return [Step("flip_sign", block, (source, output), (Overlap(source, output, exact=True),))]
