"""Writes out the branch that an If takes, each turn of a Loop, each call of a function, and each fused operator."""

from collections import ChainMap
from collections.abc import Sequence
from dataclasses import replace
from itertools import count

import numpy as np
from onnx import AttributeProto, NodeProto

from nnrig.frontends.onnx.builder import Operand
from nnrig.frontends.onnx.fused import FUSED, plain_nodes
from nnrig.frontends.onnx.groups import Value
from nnrig.frontends.onnx.layer import Layer, ObstacleError, text_of
from nnrig.frontends.onnx.scope import Scope
from nnrig.frontends.onnx.translators.movement import concatenate
from nnrig.graph import Tensor
from nnrig.ops.operator import require

MAX_UNROLLED_LAYERS = 12_000
NO_LOOPS = "Export the model with LSTM or GRU layers, or for one step at a time with --tie-state."


def _scalar(value: Value | None, otherwise: ObstacleError) -> int:
    if not isinstance(value, Tensor) or value.data is None:
        raise otherwise
    require(value.volume == 1 and value.dtype.kind in "bi", "its condition or its count is not one value")
    return int(value.data.item())


def branch(scope: Scope, layer: Layer, operands: Sequence[Value | None]) -> list[Operand]:
    unknown = ObstacleError("whose condition depends on the input", "Export the model with one branch, by tracing.")
    graph = layer.attribute("then_branch" if _scalar(operands[0], unknown) else "else_branch", AttributeProto.GRAPH)
    inner = scope.inner(layer.name, scope.values.new_child())
    return _returned(scope, layer, inner.run_graph(graph))


def loop(scope: Scope, layer: Layer, operands: Sequence[Value | None]) -> list[Operand]:
    reading, body = scope.reading, layer.attribute("body", AttributeProto.GRAPH)
    builder, unknown = reading.builder, ObstacleError("whose end depends on the input", NO_LOOPS)
    most, condition, *carried = (*operands, None, None)[: max(len(operands), 2)]
    require(len(body.input) == 2 + len(carried) <= len(body.output) + 1, "its body does not suit its inputs")
    turns = range(_scalar(most, unknown)) if most else count()
    going = condition or builder.constant(True)
    scanned: list[list[Value | None]] = []
    first = len(builder.nodes)
    for turn in turns:
        if condition and not _scalar(going, unknown):
            break
        reading.unrolled += len(body.node) + 1
        if reading.unrolled > MAX_UNROLLED_LAYERS:
            raise ObstacleError(f"that unrolls to over {MAX_UNROLLED_LAYERS:,} layers", NO_LOOPS)
        names = (text_of(each.name) for each in body.input)
        bound = dict(zip(names, (builder.constant(turn, np.int64), going, *carried), strict=True))
        inner = scope.inner(f"{layer.name}/{turn}", scope.values.new_child(bound))
        results = inner.run_graph(body)
        if not results[0] or not all(results):
            return [None] * len(layer.outputs)
        going, carried = results[0], results[1 : 1 + len(carried)]
        scanned.append(results[1 + len(carried) :])
    outputs = _returned(scope, layer, carried, list(zip(*scanned, strict=True)))
    builder.adopt(first)  # A compiled model names each of its source's layers, which costs flash.
    return outputs


def call(scope: Scope, layer: Layer, operands: Sequence[Value | None]) -> list[Operand]:
    function = scope.reading.functions[layer.operator]
    formals = list(map(text_of, function.input))
    bound = {name: value for name, given, value in zip(formals, layer.inputs, operands, strict=False) if given}
    left_out = set(formals) - set(bound)
    nodes = [_without_inputs(node, left_out) for node in function.node] if left_out else function.node
    arguments = {text_of(each.name): each for each in function.attribute_proto} | dict(layer.attributes)
    inner = replace(scope.inner(layer.name, ChainMap(bound)), arguments=arguments)
    return _returned(scope, layer, inner.run(nodes, list(map(text_of, function.output))))


def _fused(scope: Scope, layer: Layer, operands: Sequence[Value | None]) -> list[Operand]:
    builder, tensors = scope.reading.builder, list(map(scope.operand, operands))
    first, outputs = len(builder.nodes), [name for name in layer.outputs if name]
    inner = scope.inner(layer.name, ChainMap(dict(zip(layer.inputs, operands, strict=True))))
    results = dict(zip(outputs, inner.run(plain_nodes(layer, tensors, builder.unique), outputs), strict=True))
    returned = _returned(scope, layer, [results.get(name) for name in layer.outputs])
    builder.adopt(first)
    return returned


def _returned(
    scope: Scope, layer: Layer, results: Sequence[Value | None], scanned: Sequence[Sequence[Value | None]] = ()
) -> list[Operand]:
    """An inner scope's results under the outer one's names. Each of `scanned` is stacked into one more."""
    builder, tensors = scope.reading.builder, list(map(scope.operand, results))
    stacks = [[scope.tensor(each) for each in turns if each] for turns in scanned]
    builder.begin(scope.origin(layer, layer.outputs))
    tensors += (
        concatenate(builder, [builder.reshape(each, (1, *each.shape)) for each in stack], 0) for stack in stacks
    )
    require(len(tensors) >= len(layer.outputs), "it has too many outputs")
    return builder.finish(tensors[: len(layer.outputs)])


def _without_inputs(node: NodeProto, names: set[str]) -> NodeProto:
    copy = NodeProto()
    copy.CopyFrom(node)
    copy.input[:] = ["" if name in names else name for name in map(text_of, node.input)]
    return copy


OPERATORS = {"If": branch, "Loop": loop, **dict.fromkeys(FUSED, _fused)}
