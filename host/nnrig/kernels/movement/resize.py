"""resize_nearest, resize_bilinear and resize_picture. Tables say which rows and columns each output reads."""

import math

import numpy as np

from nnrig.graph import Array, Node
from nnrig.kernels.record import Kernel, per_input
from nnrig.kernels.step import Lowered, Overlap, Scratch, Step, params
from nnrig.nnm.format import datatype_number, round_up
from nnrig.ops.processing.resize import PictureResizeOptions, filter_taps, nearest_pixels
from nnrig.ops.resize import nearest_indices, neighbours


def _steps(kernel: str, node: Node, rows: Array, columns: Array) -> Lowered:
    image, output = node.input(), node.output
    block = params(
        "NNResize",
        type=datatype_number(image.dtype),
        batches=math.prod(image.shape[:-3]),
        input_height=image.shape[-3],
        input_width=image.shape[-2],
        output_height=output.shape[-3],
        output_width=output.shape[-2],
        depth=image.shape[-1],
    )
    return [Step(kernel, block, (image, rows.tobytes(), columns.tobytes(), output))]


def _lower_nearest(node: Node) -> Lowered:
    return _steps("resize_nearest", node, nearest_indices(node, 1), nearest_indices(node, 2))


def _lower_bilinear(node: Node) -> Lowered:
    rows, columns = (np.stack([field.view("<u4") for field in neighbours(node, axis)], 1) for axis in (1, 2))
    return _steps("resize_bilinear", node, rows, columns)


def _lower_picture(node: Node) -> Lowered:
    options: PictureResizeOptions = node.options
    source, output = node.input(), node.output
    height, width, depth = source.shape
    rows = np.column_stack(filter_taps(options, height, options.height)).astype("<i4")
    columns = np.column_stack(filter_taps(options, width, options.width)).astype("<i4")
    taps, line = rows.shape[1] - 1, options.width * depth
    block = params(
        "NNResizePicture",
        depth=depth,
        down={"inputs": height, "outputs": options.height, "taps": taps},
        across={"inputs": width, "outputs": options.width, "taps": columns.shape[1] - 1},
    )
    # An output row is written once the last input row that it needs is in the scratch.
    lead = (np.arange(1, options.height + 1) * line - (rows[:, 0] + taps) * width * depth).max(initial=0)
    overlaps = (Overlap(source, output, round_up(int(lead))),)
    buffers = (source, rows.tobytes(), columns.tobytes(), output, Scratch(taps * line))
    return [Step("resize_picture", block, buffers, overlaps)]


def _lower_nearest_picture(node: Node) -> Lowered:
    rows, columns = map(nearest_pixels, node.input().shape[:2], node.output.shape[:2])
    return _steps("resize_nearest", node, rows, columns)


def _bilinear_cycles(node: Node) -> float:
    each = {"int8": 22, "uint8": 55}.get(node.output.dtype.name, 38)
    return 85 * math.prod(node.output.shape[:-1]) + each * node.output.volume


def _nearest_cycles(node: Node) -> float:
    return 35 * math.prod(node.output.shape[:-1]) + node.output.size


def _is_nearest(node: Node) -> bool:
    return bool(node.options.method == "nearest")


_PICTURE = ("RESIZE_PICTURE",)
KERNELS = (
    Kernel("resize_nearest", ("RESIZE_NEAREST_NEIGHBOR",), _lower_nearest, _nearest_cycles, 650),
    Kernel("resize_bilinear", ("RESIZE_BILINEAR",), _lower_bilinear, _bilinear_cycles, 1400),
    Kernel("resize_nearest", _PICTURE, _lower_nearest_picture, _nearest_cycles, 650, takes=_is_nearest),
    Kernel("resize_picture", _PICTURE, _lower_picture, per_input(66), 1600, takes=lambda node: not _is_nearest(node)),
)
