"""lookup: any function from bytes to bytes, as a table."""

from collections.abc import Callable, Collection
from typing import Any

import numpy as np

from nnrig.graph import Array, Node, Tensor
from nnrig.kernels.overlaps import in_place
from nnrig.kernels.record import Kernel
from nnrig.kernels.step import Lowered, Step, params


def lookup_step(source: Tensor, output: Tensor, function: Callable[[Array], Array]) -> Step:
    table = function(np.arange(256, dtype=np.uint8).view(source.dtype)).tobytes()
    block = params("NNLookup", count=output.volume)
    return Step("lookup", block, (source, table, output), in_place(output, source))


def _lower(node: Node) -> Lowered:
    return [lookup_step(node.input(), node.output, lambda values: node.options[values.view(np.uint8)])]


def table_record(operators: Collection[str], lower: Callable[[Node], Lowered], **more: Any) -> Kernel:
    return Kernel("lookup", operators, lower, lambda node: 300 + 3.4 * node.output.volume, 650, **more)


KERNELS = (table_record(("LOOKUP",), _lower),)
