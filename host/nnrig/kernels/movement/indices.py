"""find_rows: checks indices that are known only at run time, before any kernel uses them."""

import math

import numpy as np

from nnrig.graph import Node, Tensor
from nnrig.kernels.step import Buffer, Overlap, Step, params
from nnrig.nnm.format import datatype_number
from nnrig.ops.movement.indices import Addressing, Indices

ROW_TYPE = np.dtype(np.int32)


def row_steps(node: Node, indices: Indices) -> tuple[list[Step], Buffer]:
    """The steps that find the rows, and where those then lie."""
    given = indices.tensor
    if given.data is not None:
        return [], indices.rows(node, given.data).astype(ROW_TYPE).tobytes()
    rows = Tensor(node.output.name, (indices.count,), ROW_TYPE)
    block = params(
        "NNFindRows",
        count=indices.count,
        depth=len(indices.sizes),
        index_type=datatype_number(given.dtype),
        from_end=indices.from_end,
        sizes=indices.sizes,
    )
    return [Step("find_rows", block, (given, rows), (Overlap(given, rows),) * (rows.size <= given.size))], rows


def table_fields(addressing: Addressing, item_size: int) -> dict[str, int]:
    """What an NNGather and an NNScatter share."""
    return {
        "batches": addressing.batches,
        "outer": addressing.outer,
        "along": math.prod(addressing.indices.sizes),
        "count": addressing.indices.count // addressing.batches,
        "run": addressing.inner * item_size,
    }
