"""gather picks runs of bytes by index, and gather_s4 the rows of a table whose values fit 4 bits."""

from weakref import WeakKeyDictionary

import numpy as np

from nnrig.graph import Node
from nnrig.kernels.matrix_s4 import BlockMatrix, in_blocks
from nnrig.kernels.movement.indices import ROW_TYPE, row_steps, table_fields
from nnrig.kernels.record import Kernel, per_output
from nnrig.kernels.step import Lowered, Step, params
from nnrig.nnm.format import datatype_number
from nnrig.ops.movement.gather import gather_roles, picked_table
from nnrig.ops.weights import BYTE_TYPES

_OPERATORS = ("GATHER", "GATHER_ND", "EMBEDDING_LOOKUP")
_LEAST_SAVING = 1280
"""In bytes: what gather_s4's code costs."""
_NIBBLES: WeakKeyDictionary[Node, BlockMatrix | None] = WeakKeyDictionary()


def _lower(node: Node) -> Lowered:
    table, addressing = picked_table(node), gather_roles(node)[1]
    steps, rows = row_steps(node, addressing.indices)
    block = params("NNGather", **table_fields(addressing, table.dtype.itemsize), index_type=datatype_number(ROW_TYPE))
    return [*steps, Step("gather", block, (table, rows, node.output))]


def _zero(node: Node) -> int:
    table, _ = gather_roles(node)
    return table.zero_point if table.quantization and node.output.dtype in BYTE_TYPES else 0


def _nibbles(node: Node) -> BlockMatrix | None:
    table, addressing = gather_roles(node)
    if table.data is None or table.dtype not in (np.float32, *BYTE_TYPES) or addressing.batches * addressing.outer > 1:
        return None
    if node not in _NIBBLES:
        table = picked_table(node)
        rows = table.values.reshape(-1, addressing.inner).astype(np.float32) - np.float32(_zero(node))
        found = in_blocks(rows, table.shape[-1], is_exact=True)
        _NIBBLES[node] = found if found and len(found.data) + _LEAST_SAVING < table.size else None
    return _NIBBLES[node]


def _lower_s4(node: Node) -> Lowered:
    indices, table = gather_roles(node)[1].indices, _nibbles(node)
    assert table
    steps, rows = row_steps(node, indices)
    kind = datatype_number(node.output.dtype)
    block = params("NNGatherS4", table=table.fields, count=indices.count, type=kind, zero=_zero(node))
    return [*steps, Step("gather_s4", block, (table.data, rows, node.output))]


KERNELS = (
    Kernel("gather", _OPERATORS, _lower, per_output(10), 900, takes=lambda node: not _nibbles(node)),
    Kernel("gather_s4", _OPERATORS, _lower_s4, per_output(18), 1250, takes=_nibbles),
)
