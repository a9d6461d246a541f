"""Steps of the strided copy kernel, described by numpy views of its source and its output."""

import math
from collections.abc import Callable, Collection
from dataclasses import replace
from typing import Any

import numpy as np

from nnrig.graph import Array, Shape, Tensor
from nnrig.kernels.record import Kernel
from nnrig.kernels.step import Alias, Buffer, Lowered, Overlap, Step, params
from nnrig.ops.views import View
from nnrig.toolchain.headers import kernel_header

_Axis = tuple[int, int, int]
"""A size, with the strides in bytes of the source and of the output."""
_LONG_LINE = 32


def whole(values: Array) -> Array:
    return values


def shaped(shape: Shape) -> View:
    return lambda values: values.reshape(shape)


def temporary(like: Tensor, shape: Shape) -> Tensor:
    """Holds values between two steps of one layer."""
    return Tensor(like.name, shape, like.dtype, like.quantization)


def _located(tensor: Tensor, view: View) -> tuple[int, Array]:
    """The view of a stand-in, whose memory is never touched, and its offset in bytes."""
    stand_in = np.empty(tensor.shape or (1,), tensor.dtype).reshape(tensor.shape)
    picked = view(stand_in)
    assert np.may_share_memory(picked, stand_in)
    return picked.ctypes.data - stand_in.ctypes.data, picked


def _merged(axes: list[_Axis]) -> list[_Axis]:
    """Innermost first, and as few as can be."""
    merged = axes[-1:]
    for size, source, output in reversed(axes[:-1]):
        inner_size, inner_source, inner_output = merged[-1]
        if (source, output) == (inner_size * inner_source, inner_size * inner_output):
            merged[-1] = (size * inner_size, inner_source, inner_output)
        elif size > 1:
            merged.append((size, source, output))
    return merged


def _step(source: Buffer, source_offset: int, output: Tensor, output_offset: int, axes: list[_Axis]) -> Step:
    (run, moves, _), *outer = axes
    sizes, source_strides, output_strides = zip(*outer or [(1, 0, 0)], strict=True)
    block = params(
        "NNCopy",
        run=run,
        repeat=not moves,
        rank=len(sizes),
        sizes=sizes,
        source={"offset": source_offset, "strides": source_strides},
        output={"offset": output_offset, "strides": output_strides},
    )
    return Step("copy", block, (source, output))


def _reads_forward(axes: list[_Axis]) -> bool:
    extent = 0
    for size, stride, _ in axes:
        if stride <= extent:
            return False
        extent += (size - 1) * stride
    return True


def _long_line_first(axes: list[_Axis]) -> list[_Axis]:
    """Starting a line of runs takes as long as a dozen short runs do. Lines that are long enough stay in order."""
    run, *outer = axes
    if outer and outer[0][0] < _LONG_LINE:
        outer.insert(0, outer.pop(max(range(len(outer)), key=lambda at: min(outer[at][0], _LONG_LINE))))
    return [run, *outer]


def copy_step(source: Tensor, output: Tensor, read: View = whole, write: View = whole) -> Step:
    """Copies one view to another of the same shape. The whole output takes whatever shape is read."""
    source_offset, taken = _located(source, read)
    output_offset, put = _located(output, shaped(taken.shape) if write is whole else write)
    assert taken.shape == put.shape
    axes = _merged([*zip(taken.shape, taken.strides, put.strides, strict=True), (taken.itemsize, 1, 1)])
    if source is not output and not _reads_forward(axes):
        return _step(source, source_offset, output, output_offset, _long_line_first(axes))
    step = _step(source, source_offset, output, output_offset, axes)
    if source is output:
        return step
    lead = output_offset - source_offset + sum((size - 1) * max(to - away, 0) for size, away, to in axes)
    return replace(step, overlaps=(Overlap(source, output, max(lead, 0)),))


def fill_step(value: Tensor, output: Tensor, write: View = whole) -> Step:
    """Sets a view of the output to a tensor's one element."""
    offset, put = _located(output, write)
    pattern = b"" if value.data is None else value.data.tobytes()
    within = 0 if len(set(pattern)) == 1 else 1
    axes = [(size, 0, stride) for size, stride in zip(put.shape, put.strides, strict=True)]
    return _step(pattern or value, 0, output, offset, _merged([*axes, (put.itemsize, within, 1)]))


def lower_view(source: Tensor, output: Tensor, read: View) -> Lowered:
    """Free, if the elements stay in their order."""
    offset, taken = _located(source, read)
    if offset == 0 and taken.flags.c_contiguous and math.prod(taken.shape) == source.volume:
        return Alias(source)
    return [copy_step(source, output, read)]


def run_cycles(size: int) -> float:
    """Of moving one run of so many bytes, in a line of them."""
    return {1: 3.8, 2: 4.3, 4: 4.3, 8: 11, 12: 13, 16: 15}.get(size, 28 + 0.75 * size + 8 * (size % 4))


def copy_cycles(lowered: Lowered) -> float:
    """Of the copies among these steps."""
    steps = [] if isinstance(lowered, Alias) else [step for step in lowered if step.kernel == "copy"]
    blocks = [kernel_header("NNCopy").unpack("NNCopy", step.params) for step in steps]
    lines = [math.prod(list(each.sizes)[1 : each.rank]) for each in blocks]
    return sum(150 + n * (85 + each.sizes[0] * run_cycles(each.run)) for n, each in zip(lines, blocks, strict=True))


def copy_record(operators: Collection[str], lower: Callable[..., Lowered], **more: Any) -> Kernel:
    return Kernel("copy", operators, lower, lambda *nodes: copy_cycles(lower(*nodes)), 1600, **more)
