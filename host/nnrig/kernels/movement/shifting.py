"""SHIFT moves the frames that stay, in place if it may, and copies the new one behind them."""

from nnrig.graph import Node
from nnrig.kernels.movement.copying import copy_record, copy_step
from nnrig.kernels.step import Lowered
from nnrig.ops.movement.shifting import shift_axis
from nnrig.ops.views import part


def _lower(node: Node) -> Lowered:
    axis = shift_axis(node)
    return [
        copy_step(node.input(0), node.output, part(axis, slice(1, None)), part(axis, slice(-1))),
        copy_step(node.input(1), node.output, write=part(axis, slice(-1, None))),
    ]


KERNELS = (copy_record(("SHIFT",), _lower),)
