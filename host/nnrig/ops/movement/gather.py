"""GATHER, GATHER_ND and EMBEDDING_LOOKUP."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from nnrig.graph import Array, Node, Shape, Tensor
from nnrig.ops.axes import axis_of
from nnrig.ops.movement.indices import Addressing
from nnrig.ops.operator import ANY_TYPE, Operator
from nnrig.ops.views import require_one_type
from nnrig.ops.weights import quantized_weight_limits, real_values

CHECKED = "An index out of range [fails the run](indices.md)."


@dataclass(frozen=True)
class GatherOptions:
    axis: int = 0
    batch_dims: int = 0
    """The leading axes that the table and the indices share."""
    from_end: bool = True
    """A negative index counts from the end, as in ONNX. In TFLite it is out of range."""


def gather_roles(node: Node) -> tuple[Tensor, Addressing]:
    """The table, and how it is addressed."""
    if node.operator == "EMBEDDING_LOOKUP":
        return node.input(1), Addressing.of(node.input(1).shape, node.input(0), 0, 0, False, has_depth=False)
    table, indices, options = node.input(0), node.input(1), node.options
    axis, shared = axis_of(options.axis, len(table.shape)), options.batch_dims
    shared += len(indices.shape) * (shared < 0)
    return table, Addressing.of(table.shape, indices, axis, shared, options.from_end, node.operator == "GATHER_ND")


def _is_hybrid(node: Node) -> bool:
    table, _ = gather_roles(node)
    return bool(table.dtype == np.int8 and table.data is not None and node.output.dtype == np.float32)


def picked_table(node: Node) -> Tensor:
    """The table, in the output's type."""
    table, _ = gather_roles(node)
    if not _is_hybrid(node):
        return table
    return Tensor(table.name, table.shape, node.output.dtype, data=real_values(table, table.values).astype(np.float32))


def _shapes(node: Node) -> list[Shape]:
    table, addressing = gather_roles(node)
    if node.operator != "EMBEDDING_LOOKUP":
        require_one_type(table, node.output)
    return [addressing.picked]


def _limits(node: Node) -> Iterator[str]:
    table, addressing = gather_roles(node)
    yield from addressing.indices.limits()
    if _is_hybrid(node):
        yield from quantized_weight_limits(table, 0)
    elif table.dtype != node.output.dtype:
        yield f"a {table.dtype.name} table for a {node.output.dtype.name} output"


def _reference(node: Node, *operands: Array) -> Array:
    _, addressing = gather_roles(node)
    table, indices = operands[1::-1] if node.operator == "EMBEDDING_LOOKUP" else operands[:2]
    table = picked_table(node).values if _is_hybrid(node) else table
    return addressing.blocks(table)[addressing.places(node, indices)].reshape(node.output.shape)


OPERATORS = (
    Operator(
        "GATHER", 2, _shapes, _limits, _reference, types=ANY_TYPE, notes=CHECKED, onnx=("Gather", "GatherElements")
    ),
    Operator("GATHER_ND", 2, _shapes, _limits, _reference, types=ANY_TYPE, notes=CHECKED, onnx=("GatherND",)),
    Operator(
        "EMBEDDING_LOOKUP",
        2,
        _shapes,
        _limits,
        _reference,
        types=("float32", "int8"),
        typed_input=1,
        notes="The output has the table's type, or is float32. For that, a table that does not fit 4 bits is stored "
        f"as floats. {CHECKED}",
    ),
)
