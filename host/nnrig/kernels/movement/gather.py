"""gather: picks runs of bytes by index."""

from nnrig.graph import Node
from nnrig.kernels.movement.indices import ROW_TYPE, row_steps, table_fields
from nnrig.kernels.record import Kernel, per_output
from nnrig.kernels.step import Lowered, Step, params
from nnrig.nnm.format import datatype_number
from nnrig.ops.movement.gather import gather_roles


def _lower(node: Node) -> Lowered:
    table, addressing = gather_roles(node)
    steps, rows = row_steps(node, addressing.indices)
    block = params("NNGather", **table_fields(addressing, table.dtype.itemsize), index_type=datatype_number(ROW_TYPE))
    return [*steps, Step("gather", block, (table, rows, node.output))]


KERNELS = (Kernel("gather", ("GATHER", "GATHER_ND", "EMBEDDING_LOOKUP"), _lower, per_output(10), 900),)
