"""accumulate: running sums. ADD_N is their last, or a chain of additions where nothing is rounded between them."""

import numpy as np

from nnrig.graph import Node, Tensor
from nnrig.kernels.elementwise.arithmetic import arithmetic_step
from nnrig.kernels.fields import factor_fields
from nnrig.kernels.movement.copying import copy_step, shaped, temporary
from nnrig.kernels.record import Kernel, per_output
from nnrig.kernels.step import Lowered, Overlap, Step, params
from nnrig.nnm.format import datatype_number
from nnrig.ops.axes import around
from nnrig.ops.sums import sum_axis, sum_factor
from nnrig.ops.views import part


def _is_int8(node: Node) -> bool:
    return bool(node.output.dtype == np.int8)


def _block(node: Node, terms: Tensor, axis: int, **flags: bool) -> bytes:
    fields: dict[str, object] = {"type": datatype_number(terms.dtype), **around(terms.shape, axis), **flags}
    if _is_int8(node):
        fields["input_zero"], fields["factor"] = node.input().zero_point, factor_fields(sum_factor(node))
        fields["range"] = {"zero": node.output.zero_point, "low": -128, "high": 127}
    return params("NNAccumulate", **fields)


def _cumsum(node: Node) -> Lowered:
    source, output, options = node.input(), node.output, node.options
    block = _block(node, source, sum_axis(node), exclusive=options.exclusive, reverse=options.reverse)
    return [Step("accumulate", block, (source, output), (Overlap(source, output, exact=True),))]


def _total(node: Node) -> Lowered:
    row = (1, node.output.volume)
    stack = temporary(node.output, (len(node.inputs), node.output.volume))
    steps = [
        copy_step(term, stack, shaped(row), part(0, slice(at, at + 1))) for at, term in enumerate(node.given_inputs)
    ]
    return [*steps, Step("accumulate", _block(node, stack, 0, only_totals=True), (stack, node.output))]


def _chain(node: Node) -> Lowered:
    first, second, *others = node.given_inputs
    pairs = [(first, second), *((node.output, each) for each in others)]
    return [arithmetic_step("ADD", *pair, node.output) for pair in pairs]


def _per_term(name: str, cycles: float, code: int, dtype: str) -> Kernel:
    return Kernel(
        name,
        ("ADD_N",),
        _total if dtype == "int8" else _chain,
        lambda node: cycles * node.output.volume * (len(node.inputs) - (dtype != "int8")),
        code,
        takes=lambda node: node.output.dtype == dtype,
    )


KERNELS = (
    Kernel("accumulate", ("CUMSUM",), _cumsum, per_output(30), 1100),
    _per_term("accumulate", 50, 2700, "int8"),
    _per_term("arithmetic_f32", 15, 1500, "float32"),
    _per_term("arithmetic_integer", 200, 2600, "int32"),
)
