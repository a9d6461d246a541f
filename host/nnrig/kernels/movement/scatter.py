"""scatter, scatter_combine and update_slice. Where the output can lie on the table, they cost only what they change."""

import math

from nnrig.graph import Node, Tensor
from nnrig.kernels.elementwise.arithmetic import operand
from nnrig.kernels.movement.copying import fill_step
from nnrig.kernels.movement.indices import row_steps, table_fields
from nnrig.kernels.record import Kernel
from nnrig.kernels.step import Lowered, Overlap, Step, constant, params
from nnrig.nnm.format import datatype_number
from nnrig.ops.movement.scatter import scatter_addressing, slice_places


def _scatter_steps(node: Node, table: Tensor, updates: Tensor, reduction: str) -> list[Step]:
    addressing, output = scatter_addressing(node), node.output
    steps, rows = row_steps(node, addressing.indices)
    block = params(
        "NNScatter",
        **table_fields(addressing, output.dtype.itemsize),
        type=datatype_number(output.dtype),
        function=constant(f"NN_SCATTER_{reduction}") if reduction else 0,
    )
    kernel = "scatter_combine" if reduction else "scatter"
    return [*steps, Step(kernel, block, (table, rows, updates, output), _on_table(table, output))]


def _on_table(table: Tensor, output: Tensor) -> tuple[Overlap, ...]:
    return () if table is output else (Overlap(table, output, exact=True),)


def _update(node: Node) -> Lowered:
    return _scatter_steps(node, node.input(0), node.input(2), node.options.reduction)


def _sum_into_zeros(node: Node) -> Lowered:
    return [fill_step(operand(node.output, 0), node.output), *_scatter_steps(node, node.output, node.input(1), "ADD")]


def _update_slice(node: Node) -> Lowered:
    table, update, output = node.input(0), node.input(1), node.output
    steps, place = row_steps(node, slice_places(node))
    # The last axes that the update fills are part of a cell.
    rank = 1 + max((axis for axis, size in enumerate(update.shape) if size < table.shape[axis]), default=0)
    cell = math.prod(table.shape[rank:]) * table.dtype.itemsize
    block = params("NNUpdateSlice", rank=rank, cell=cell, sizes=table.shape[:rank], extents=update.shape[:rank])
    return [*steps, Step("update_slice", block, (table, place, update, output), _on_table(table, output))]


KERNELS = (
    Kernel(
        "scatter",
        ("UPDATE_ND",),
        _update,
        lambda n: 300 + n.input(2).size,
        900,
        takes=lambda n: not n.options.reduction,
    ),
    Kernel(
        "scatter_combine",
        ("UPDATE_ND",),
        _update,
        lambda n: 300 + 50 * n.input(2).volume,
        1400,
        takes=lambda n: n.options.reduction,
    ),
    Kernel("scatter_combine", ("SCATTER_ND",), _sum_into_zeros, lambda n: n.output.size + 50 * n.input(1).volume, 3000),
    Kernel("update_slice", ("DYNAMIC_UPDATE_SLICE",), _update_slice, lambda n: 400 + n.input(1).size, 1000),
)
