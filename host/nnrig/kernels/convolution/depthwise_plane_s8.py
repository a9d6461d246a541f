"""depthwise_plane_s8: four channels at a time, in lines that run along either axis."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from nnrig.graph import Array, Node
from nnrig.kernels.convolution.geometry import CONVOLUTIONS, is_depthwise
from nnrig.kernels.convolution.int8_layer import Int8Layer, int8_layer, is_int8
from nnrig.kernels.convolution.packing import by_group
from nnrig.kernels.convolution.rescales import INEXACT
from nnrig.kernels.record import Kernel
from nnrig.kernels.step import Lowered, Overlap, Scratch, Step, constant, params
from nnrig.nnm.format import WORD
from nnrig.ops.convolution.definition import window_of
from nnrig.ops.window import UNIT_AXIS, Axis

_CELL = 16
"""Bytes: two neighbours of four channels."""
_MOST_STRIPS = 32
_ENOUGH = 6 << 10
"""Bytes. A larger plane gains under 2%."""
_MOST_TAPS = 1 << 15


@dataclass(frozen=True)
class _Plane:
    layer: Int8Layer
    along_y: bool

    @staticmethod
    def of(turns: bool, along_y: bool, node: Node) -> "_Plane":
        layer = int8_layer(node).with_wide_weights
        layer = layer.turned() if turns else layer
        y, x = (replace(axis, dilation=1) if axis.filter == 1 else axis for axis in (layer.window.y, layer.window.x))
        return _Plane(replace(layer, window=replace(layer.window, y=y, x=x)), along_y)

    @property
    def along(self) -> Axis:
        return self.layer.window.y if self.along_y else self.layer.window.x

    @property
    def across(self) -> Axis:
        return self.layer.window.x if self.along_y else self.layer.window.y

    @cached_property
    def words(self) -> int:
        return max(self.along.filter // 2 * 2 if self.along.stride == 1 else -(-self.along.filter // 2), 2)

    @property
    def strips(self) -> int:
        """Of the longest phase."""
        return -(-self.along.output // (self.along.dilation * constant("NN_PLANE_STRIP")))

    @property
    def lines(self) -> int:
        return (-(-self.across.output // self.across.dilation) - 1) * self.across.stride + self.across.filter

    def columns(self, strips: int) -> int:
        return 2 * self.along.stride * strips + (self.words // 2 if self.along.stride == 1 else self.words - 1)

    def size(self, strips: int) -> int:
        return _CELL * self.lines * self.columns(strips)

    def weights(self) -> bytes:
        assert self.layer.rescales is not None
        filters = self.layer.filters[..., 0].swapaxes(1, 2) if self.along_y else self.layer.filters[..., 0]
        taps = np.zeros((*filters.shape[:2], 2 * self.words), "<i2")
        taps[..., : self.along.filter] = filters
        taps *= 2
        firsts = np.arange(self.words) * self.along.stride
        pairs, rescales = taps[..., np.stack([firsts, firsts + 1], axis=1)], self.layer.rescales
        return by_group(len(filters), rescales[:, 0], pairs, rescales[:, 1:])

    def works_in_place(self, strips: int) -> bool:
        """Whether every input is gathered before an output takes its place."""
        window, along, across = self.layer.window, self.along, self.across
        if window.output_channels != window.input_channels or self.layer.output.size > self.layer.input.size:
            return False
        moves, per_move = along.span, constant("NN_PLANE_STRIP") * strips

        def turns(lines: Array, cells: Array, move: Array) -> Array:
            """When the kernel comes to each pixel of each image: by its phases, and then by the plane's moves."""
            order = (lines[:, None] % across.dilation * along.dilation + cells % along.dilation) * moves + move
            batches = np.arange(window.batches)[:, None, None] * (across.dilation * along.dilation * moves)
            return np.asarray((batches + (order.T if self.along_y else order)).ravel())

        outputs, cells = np.arange(along.output), np.arange(along.input) + along.padding
        written = turns(np.arange(across.output), outputs, outputs // along.dilation // per_move)
        columns = np.maximum(cells // along.dilation // 2 - self.columns(0), 0)
        move = np.minimum(columns // (2 * along.stride * strips), (self.strips - 1) // strips)
        read = turns(np.arange(across.input) + across.padding, cells, move)
        return bool((read[: len(written)] <= written).all())


def _lower(turns: bool, along_y: bool, node: Node) -> Lowered:
    plane = _Plane.of(turns, along_y, node)
    layer, weights = plane.layer, plane.weights()
    counts = sorted({min(-(-plane.strips // moves), _MOST_STRIPS) for moves in (1, 2, 3, 4, 6, 8, plane.strips)})
    # Working in place must save more than a larger plane takes.
    in_place = [each for each in counts if plane.works_in_place(each)]
    if in_place and plane.size(in_place[0]) - plane.size(counts[0]) >= layer.output.size:
        in_place = []
    usable = in_place or counts
    usable = [each for each in usable if each == usable[0] or plane.size(each) <= _ENOUGH]
    overlaps = (Overlap(layer.input, layer.output, exact=True),) if in_place else ()

    def fitted(scratch: int) -> Step:
        strips = max(each for each in usable if plane.size(each) <= scratch)
        block = params(
            "NNDepthwisePlaneS8",
            window=layer.window.fields(),
            words=plane.words,
            strips=strips,
            along_y=along_y,
            rectified=layer.is_rectified,
            input_zero=layer.input.zero_point,
        )
        buffers = (layer.input, weights, layer.output, Scratch(plane.size(strips)))
        return Step("depthwise_plane_s8", block, buffers, overlaps, fitted)

    return layer.with_clamp(node, fitted(plane.size(usable[0])))


def _cycles(turns: bool, along_y: bool, node: Node) -> float:
    plane = _Plane.of(turns, along_y, node)
    window, along, across, words = plane.layer.window, plane.along, plane.across, plane.words
    strips, phases = plane.strips * along.dilation, along.dilation * across.dilation
    if (across.filter, words) == (3, 2):
        is_half = along.stride == 1 and 0 < along.output % constant("NN_PLANE_STRIP") <= 2
        line: float = strips * (70 + 12 * along.stride) - 28 * is_half
    else:
        is_unrolled = words == 5 - along.stride
        line = strips * (58 + across.filter * (30 if is_unrolled else 20 + 7.5 * along.stride * words))
    by_words = window.input_channels == window.output_channels >= WORD
    cells = (along.input // 2 + 1) * (across.input * (19 if by_words else 50) + 7 * across.dilation)
    calls = phases * (2 if across.output == 1 else plane.strips)
    block = cells + phases * 220 + calls * 110 + WORD * (across.output * line + 3 * across.filter * words)
    return window.batches * -(-window.output_channels // WORD) * block


def _refusal(turns: bool, along_y: bool, node: Node) -> str | None:
    plane = _Plane.of(turns, along_y, node)
    if plane.along.stride > 2 or plane.along.filter > _MOST_TAPS:
        return "its stride is over 2 that way, or its filter is very long"
    if any(axis.stride > 1 < axis.dilation for axis in (plane.along, plane.across)):
        return "it has both a stride and a dilation"
    return INEXACT if plane.layer.rescales is None else None


def _record(form: str, turns: bool, along_y: bool, takes: Callable[[Node], bool]) -> Kernel:
    lower, cycles = partial(_lower, turns, along_y), partial(_cycles, turns, along_y)
    refusal = partial(_refusal, turns, along_y)
    return Kernel("depthwise_plane_s8", CONVOLUTIONS, lower, cycles, 5500, takes=takes, refusal=refusal, form=form)


def _takes(node: Node) -> bool:
    return is_int8(node) and is_depthwise(node)


KERNELS = (
    # First, since it can work in place at any stride.
    _record("along y", True, True, _takes),
    _record("along x", True, False, _takes),
    # Shape profiles store weights once, and in another profile the layer may be wider.
    _record("as for any width", False, True, lambda node: _takes(node) and window_of(node).x == UNIT_AXIS),
)
