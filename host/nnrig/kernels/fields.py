"""The structures that many parameter blocks hold, as the fields that `params` takes."""

import itertools
from typing import Any

from nnrig.graph import Node, Shape, Tensor
from nnrig.ops.broadcast import broadcast_shape
from nnrig.ops.fixed_point import INT32_MAX, split_scale


def broadcast_fields(first: Shape, second: Shape, result: Shape | None = None) -> dict[str, Any]:
    """An NNBroadcast. Neighbouring axes that repeat alike are merged, so that rows are as long as can be."""
    result = result or broadcast_shape(first, second)
    operands = [(1,) * (len(result) - len(shape)) + shape for shape in (first, second)]
    sizes: list[int] = []
    moves: list[list[bool]] = []
    for axis in reversed(range(len(result))):
        moving = [shape[axis] > 1 for shape in operands]
        if moves and moves[-1] == moving:
            sizes[-1] *= result[axis]
        elif result[axis] > 1:
            sizes.append(result[axis])
            moves.append(moving)
    strides: list[list[int]] = [[], []]
    for operand, along in enumerate(strides):
        stride = 1
        for size, moving in zip(sizes, moves, strict=True):
            along.append(stride if moving[operand] else 0)
            stride *= size if moving[operand] else 1
    return {"rank": len(sizes) or 1, "shape": sizes or [1], "strides": strides}


def row_length(node: Node) -> int:
    """Of a layer with two broadcast operands: how many elements its kernel does at a stretch."""
    return int(broadcast_fields(node.input(0).shape, node.input(1).shape)["shape"][0])


def repeats_as_rows(operand: Tensor, result: Tensor) -> bool:
    """Whether broadcasting only lays the operand end to end, once or more, as it does one with a value per channel."""
    sizes = tuple(itertools.dropwhile(lambda size: size == 1, operand.shape))
    return sizes == result.shape[len(result.shape) - len(sizes) :]


def factor_fields(factor: float) -> dict[str, int]:
    """An NNFactor."""
    multiplier, shift = split_scale(factor)
    return {"multiplier": int(multiplier), "shift": int(shift)}


def rescale_fields(scale: float, bias: int) -> dict[str, int]:
    """An NNRescale."""
    multiplier, shift = map(int, split_scale(scale))
    if shift == 0:
        # The kernel always shifts. Here the scale is 0, or exactly a half of values that are even.
        multiplier, shift = INT32_MAX if multiplier else 0, -1
    return {
        "bias": 2 * bias % 2**32,
        "multiplier": multiplier,
        "rounding": 1 << (-shift - 1),
        "shift": -shift,
    }


def output_rescale_fields(scale: float, output: Tensor) -> dict[str, int] | None:
    """An NNRescale with no bias that also adds the output's zero point; None if its shift leaves no room for that."""
    fields = rescale_fields(scale, 0) if 2**-23 <= scale < 0.4999 else None
    return fields and fields | {"rounding": (fields["rounding"] + (output.zero_point << fields["shift"])) % 2**32}
