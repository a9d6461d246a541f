"""dynamic_quantize, subtract_zero_point and sums_to_floats: what surrounds a dynamically quantised layer."""

import numpy as np

from nnrig.graph import Node
from nnrig.kernels.overlaps import in_place
from nnrig.kernels.record import Kernel, per_input
from nnrig.kernels.step import Lowered, Step, params


def _lower_quantize(node: Node) -> Lowered:
    source, block = node.input(), params("NNDynamic", count=node.input().volume)
    return [Step("dynamic_quantize", block, (source, *node.outputs), in_place(node.output, source))]


def _lower_subtract(node: Node) -> Lowered:
    block = params("NNDynamic", count=node.output.volume, is_signed=node.input().dtype == np.int8)
    return [Step("subtract_zero_point", block, (node.input(0), node.input(1), node.output))]


def _lower_cast(node: Node) -> Lowered:
    source, block = node.input(), params("NNDynamic", count=node.output.volume)
    return [Step("sums_to_floats", block, (source, node.output), in_place(node.output, source))]


def _casts_sums(node: Node) -> bool:
    return bool(node.input().dtype == np.int32 and node.output.dtype == np.float32)


KERNELS = (
    Kernel("dynamic_quantize", ("DYNAMIC_QUANTIZE",), _lower_quantize, per_input(22), 2700),
    Kernel("subtract_zero_point", ("SUBTRACT_ZERO_POINT",), _lower_subtract, per_input(4), 1250),
    Kernel("sums_to_floats", ("CAST",), _lower_cast, per_input(5), 1050, takes=_casts_sums),
)
