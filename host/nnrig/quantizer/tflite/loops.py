"""Makes a loop's LSTM or GRU integer. The loop stays, with the step in TFLite's int16 operators."""

import math
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache

import numpy as np

from nnrig.graph import Graph
from nnrig.ops.recurrent.quantized import FEWEST_BITS, GATE_BITS, GATES, GRU
from nnrig.ops.recurrent.spelling import ONE_BITS, Operand, Piece, Term, spelt_step
from nnrig.quantizer.network import Form, Layer, Range, Rule
from nnrig.quantizer.recurrent import fixed_point, lifted, round_rows
from nnrig.quantizer.tflite.cells import LoopCell, find_loop_cell, floats_among
from nnrig.quantizer.tflite.forms import in_form
from nnrig.quantizer.tflite.operators import INTEGER_FORMS
from nnrig.quantizer.tflite.writer import Operator, Subgraph, Tensor, constant

PARTS = ("CondSubgraphIndex", "BodySubgraphIndex")
_LEAST_CELL, _CELL_HEADROOM = 8, 2
"""A cell may grow further in a longer sequence than calibration has met."""
_OPTIONS: Mapping[str, tuple[str, dict[str, object]]] = {
    "ADD": ("AddOptions", {"PotScaleInt16": False}),
    "SUB": ("SubOptions", {"PotScaleInt16": False}),
    "MUL": ("MulOptions", {}),
    "FULLY_CONNECTED": ("FullyConnectedOptions", {}),
}
_GATHER_VERSIONS = {"int8": 2, "int16": 4}


def loop_cell(loop: Operator, subgraphs: Sequence[Subgraph], read: Collection[Tensor | None]) -> LoopCell | None:
    """`read` holds the tensors that other layers read."""
    condition, body = (subgraphs[loop.options[key]] for key in PARTS)
    if any(floats_among(each.inputs) for each in condition.operators) or not (cell := find_loop_cell(body)):
        return None
    sequence, is_finite = loop.inputs[cell.sequence], all(np.isfinite(x).all() for x in (*cell.matrices, *cell.biases))
    return (
        cell if is_finite and sequence and sequence.data is None and loop.outputs[cell.sequence] not in read else None
    )


def loop_layer(loop: Operator, cell: LoopCell, read: Collection[Tensor | None]) -> Layer:
    def names(tensors: Sequence[Tensor | None], places: Sequence[int]) -> tuple[str, ...]:
        return tuple(each.name for each in floats_among(tensors[at] for at in places) if each in read)

    outputs, states = names(loop.outputs, [cell.collected]), names(loop.outputs, cell.states)
    return Layer(
        (*outputs, *states, loop.outputs[0].name)[0],
        loop.name,
        names(loop.inputs, [cell.sequence]),
        outputs,
        Rule.WEIGHS,
        aliases=(cell.operator.removeprefix("QUANTIZED_"),),
        old_states=names(loop.inputs, [*cell.states, cell.collected]),
        new_states=states,
    )


def state_bits(cell: LoopCell, loop: Operator, graph: Graph, seen: Mapping[str, Range]) -> list[int]:
    """The most fractional bits that hold what calibration saw, for each of the cell's states."""

    def bits(reach: float) -> int:
        return int(np.clip(GATE_BITS - math.ceil(math.log2(reach)), FEWEST_BITS, GATE_BITS))

    def reach(tensor: Tensor | None) -> float:
        assert tensor
        return float(np.abs(seen.get(tensor.name, 0) if tensor.data is None else tensor.data).max())

    hidden = bits(max(reach(loop.inputs[cell.states[0]]), 1))
    if cell.operator == GRU:
        return [hidden]
    names = {each.name for each in loop.outputs}
    turns = [node for node in graph.nodes if node.origin and not names.isdisjoint(node.origin.outputs)]
    products = {node.output for node in turns if node.operator == "MUL"}
    cells = [node.output.name for node in turns if node.operator == "ADD" and products.issuperset(node.inputs)]
    largest = max([reach(loop.inputs[cell.states[1]]), *(np.abs(seen.get(name, 0)).max() for name in cells)])
    return [hidden, bits(max(_CELL_HEADROOM * largest, _LEAST_CELL))]


def carried_forms(cell: LoopCell, source: Form, result: Form, bits: Sequence[int]) -> dict[int, Form]:
    """By position among the values that the loop carries."""
    return {
        cell.sequence: source,
        cell.collected: result,
        **dict(zip(cell.states, map(fixed_point, bits), strict=True)),
    }


def integer_condition(condition: Subgraph, forms: Mapping[int, Form]) -> Subgraph:
    """It reads none of the floats."""
    return replace(
        condition, inputs=[in_form(t, forms[at]) if at in forms else t for at, t in enumerate(condition.inputs)]
    )


def integer_body(body: Subgraph, cell: LoopCell, forms: Mapping[int, Form], bits: Sequence[int]) -> Subgraph:
    source, result = forms[cell.sequence], forms[cell.collected]
    new: dict[Tensor | None, Tensor] = {each: in_form(each, result) for each in floats_among(body.tensors)}
    new |= {body.inputs[at]: in_form(body.inputs[at], form) for at, form in forms.items()}
    new[cell.row] = in_form(cell.row, source)
    hidden = body.outputs[cell.states[0]]
    step, states = _step(cell, hidden.name, new[cell.row], source, [new[body.inputs[at]] for at in cell.states], bits)
    step.append(Operator("QUANTIZE", [states[0]], [new[hidden]], version=2))

    def operators() -> Iterator[Operator]:
        for each in body.operators:
            if hidden in each.outputs:
                yield from step
            elif not any(each is other for other in cell.arithmetic):
                inputs, outputs = [new.get(t, t) for t in each.inputs], [new.get(t, t) for t in each.outputs]
                yield replace(
                    each, inputs=inputs, outputs=outputs, version=max(each.version, _version(each, outputs[0]))
                )

    ends = dict(zip(cell.states, states, strict=True))
    outputs = [ends.get(at, new.get(each, each)) for at, each in enumerate(body.outputs)]
    return replace(body, inputs=[new.get(t, t) for t in body.inputs], operators=list(operators()), outputs=outputs)


def _version(operator: Operator, output: Tensor) -> int:
    if output.dtype not in _GATHER_VERSIONS:
        return 1
    return (
        _GATHER_VERSIONS[output.dtype]
        if operator.name == "GATHER"
        else getattr(INTEGER_FORMS[operator.name], output.dtype)
    )


def _step(
    cell: LoopCell, name: str, row: Tensor, source: Form, before: Sequence[Tensor], bits: Sequence[int]
) -> tuple[list[Operator], list[Tensor]]:
    """Its operators, and the new states."""
    given = dict(zip(("hidden", "cell"), before, strict=False))
    given["x"] = in_form(replace(row, name=f"{name}/x"), lifted(source)) if source.dtype == "int8" else row
    given["axis"] = constant(f"{name}/axis", np.array(1, np.int32))
    given["one"] = in_form(constant(f"{name}/one", np.array(1, np.float32)), fixed_point(ONE_BITS))
    roles = (("weights", "bias", lifted(source)), ("recurrent", "recurrent_bias", fixed_point(bits[0])))
    for (weights, bias, multiplied), rows, sums in zip(roles, cell.matrices, cell.biases, strict=True):
        rounded = round_rows(rows, sums, multiplied)
        assert rounded.bias is not None
        given[weights] = constant(f"{name}/{weights}", rounded.values, rounded.scales)
        given[bias] = constant(f"{name}/{bias}", rounded.bias.astype(np.int64), rounded.bias_scales)
    operators = [] if given["x"] is row else [Operator("QUANTIZE", [row], [given["x"]], version=2)]

    def tensor(operand: Operand) -> Tensor:
        if isinstance(operand, str):
            return given[operand]
        return results(operand.whole)[operand.index] if isinstance(operand, Piece) else results(operand)[0]

    @cache
    def results(term: Term) -> list[Tensor]:
        inputs, (batch, units) = list(map(tensor, term.operands)), before[0].shape
        shape = (batch, units * (GATES[cell.operator] if term.operator == "FULLY_CONNECTED" else 1))
        outputs = [Tensor(f"{name}/{len(operators)}.{at}", shape, "int16", 2.0**-term.bits) for at in range(term.parts)]
        table, options = (
            ("SplitOptions", {"NumSplits": term.parts}) if term.parts > 1 else _OPTIONS.get(term.operator, ("", {}))
        )
        operators.append(
            Operator(term.operator, inputs, outputs, table, options, version=INTEGER_FORMS[term.operator].int16 or 1)
        )
        return outputs

    return operators, list(map(tensor, spelt_step(cell.operator, bits[0], bits[-1])))
