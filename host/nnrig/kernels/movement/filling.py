"""SHAPE, FILL and the like, where the compiler has not folded them."""

from nnrig.graph import Node, Tensor
from nnrig.kernels.movement.copying import copy_record, copy_step, fill_step
from nnrig.kernels.step import Lowered
from nnrig.ops.movement.padding import zero_of
from nnrig.ops.reference import run_node


def _lower_known(node: Node) -> Lowered:
    output, [values] = node.output, run_node(node, [tensor.data if tensor else None for tensor in node.inputs])
    return [copy_step(Tensor(f"{output.name}/values", output.shape, output.dtype, data=values), output)]


KERNELS = (
    copy_record(("SHAPE", "RANGE", "BROADCAST_ARGS"), _lower_known),
    copy_record(("FILL",), lambda node: [fill_step(node.input(1), node.output)]),
    copy_record(("ZEROS_LIKE",), lambda node: [fill_step(zero_of(node.output), node.output)]),
)
