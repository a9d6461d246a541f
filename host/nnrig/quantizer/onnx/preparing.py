"""Brings a float model into the shape that it is quantised in. It computes the same, and keeps its names."""

from collections.abc import Mapping, Sequence

import numpy as np
from onnx import NodeProto, TensorProto, helper

from nnrig.frontends.onnx import folding
from nnrig.frontends.onnx.builder import Builder
from nnrig.frontends.onnx.layer import Layer, ObstacleError
from nnrig.frontends.onnx.lines import line_of
from nnrig.frontends.onnx.storage import Storage
from nnrig.frontends.onnx.translators import TRANSLATORS, translate
from nnrig.graph import Array, Tensor
from nnrig.ops.lines import Line
from nnrig.ops.operator import MalformedError
from nnrig.quantizer.onnx.draft import Draft, attribute, changed, operand, operator_of
from nnrig.quantizer.onnx.opening import opset_of


def prepare(draft: Draft, tensors: Mapping[str, Tensor]) -> None:
    """`tensors` are those of the source's graph that depend on the input."""
    with np.errstate(all="ignore"):
        fold_constants(draft, tensors)
        draft.nodes = [_plainer(draft, node, tensors) for node in draft.nodes]
        _fold_lines(draft)
        draft.nodes = [each for node in draft.nodes for each in _without_batch_norm(draft, node, tensors)]


def channel_axis(draft: Draft, node: NodeProto) -> int | None:
    """Of the weights of a node that has constant ones, with one filter and one bias for each output channel."""
    operator, weights, bias = operator_of(node), draft.constants.get(operand(node, 1)), operand(node, 2)
    if weights is None or weights.dtype != np.float32 or (bias and bias not in draft.constants):
        return None
    if operator == "Gemm":
        is_vector = not bias or draft.constants[bias].shape[:-1] in ((), (1,))
        return 1 - attribute(node, "transB", 0) if is_vector else None
    if operator == "MatMul":
        return 1 if weights.ndim == 2 else None
    return {"Conv": 0, "ConvTranspose": 1}.get(operator)


def bias_of(draft: Draft, node: NodeProto, axis: int) -> Array:
    channels = draft.constants[node.input[1]].shape[axis]
    channels *= attribute(node, "group", 1) if node.op_type == "ConvTranspose" else 1
    return np.broadcast_to(draft.constants[node.input[2]].ravel() if operand(node, 2) else np.float32(0), channels)


def fold_constants(draft: Draft, tensors: Mapping[str, Tensor]) -> None:
    """Shapes count as constants only if the inputs' are fixed, so that an open batch stays open."""
    is_fixed = draft.has_fixed_sizes()
    storage, opset, constants, left = Storage("", None), opset_of(draft.model), draft.constants, []
    for proto in draft.model.graph.initializer:
        storage.read(proto)  # What may be computed grows with what is stored.
    for node in draft.nodes:
        layer, results = Layer.of(node, opset, {}), None
        try:
            if layer.operator == "Constant":
                results = [folding.constant_value(layer, storage)]
            elif layer.operator == "Shape" and is_fixed and node.input[0] in tensors:
                shape = tensors[node.input[0]].shape
                results = [np.array(shape[layer.integer("start", 0) : layer.integer("end", len(shape))], np.int64)]
            elif all(name in constants for name in filter(None, node.input)):
                results = _computed(layer, list(map(constants.get, node.input)), storage)
        except (ObstacleError, MalformedError):
            results = None
        constants.update(zip(node.output, results or (), strict=False))
        left += [] if results else [node]
    draft.nodes = left


def _computed(layer: Layer, arrays: Sequence[Array | None], storage: Storage) -> list[Array] | None:
    """As the frontend does it, so that weights behind a norm, a product or any other layer are weights."""
    operands = [None if each is None else Tensor("", each.shape, each.dtype, data=each) for each in arrays]
    if layer.operator in folding.FOLDED:
        return folding.fold(layer, operands, storage)
    if layer.operator not in TRANSLATORS:
        return None
    builder = Builder(storage, ())
    results = translate(builder, layer, operands)
    return None if builder.nodes else [each.values for each in results if each]


def _plainer(draft: Draft, node: NodeProto, tensors: Mapping[str, Tensor]) -> NodeProto:
    """The same, as an operator that runtimes have an integer form of."""

    def instead(operator: str, *inputs: str) -> NodeProto:
        return helper.make_node(operator, inputs or node.input, node.output, node.name or None)

    operator, first, second = operator_of(node), tensors.get(operand(node, 0)), draft.constants.get(operand(node, 1))
    if operator == "Sum" and len(node.input) == 2:
        return instead("Add")
    if not first or first.dtype != np.float32:
        return node
    if operator == "Cast" and attribute(node, "to", 0) == TensorProto.FLOAT:
        return instead("Identity")
    if operator == "Div" and second is not None and np.isfinite(inverse := np.asarray(1 / second)).all():
        return instead("Mul", node.input[0], draft.constant(f"{node.input[1]}/inverse", inverse))
    if operator == "MatMul" and len(first.shape) == 2 and channel_axis(draft, node) is not None:
        return instead("Gemm")
    if operator == "Gemm" and (axis := channel_axis(draft, node)) is not None:
        weights = draft.constants[node.input[1]] * attribute(node, "alpha", 1)
        plain = _with_weights(draft, node, weights, bias_of(draft, node, axis) * attribute(node, "beta", 1))
        del plain.attribute[:]
        plain.attribute.extend(each for each in node.attribute if each.name not in ("alpha", "beta"))
        return plain
    return node


def _with_weights(draft: Draft, node: NodeProto, weights: Array, bias: Array) -> NodeProto:
    named = {"weights": weights, "bias": bias}
    names = [draft.constant(f"{node.output[0]}/float_{role}", each.astype(np.float32)) for role, each in named.items()]
    return changed(node, [node.input[0], *names])


def with_other_weights(draft: Draft, chain: Sequence[NodeProto], weights: Array, bias: Array | None) -> list[NodeProto]:
    """A MatMul's bias, if it has one, is added by the second node of its chain."""
    first, *others = chain
    new = _with_weights(draft, first, weights, np.zeros(0) if bias is None else bias)
    if first.op_type != "MatMul":
        return [new, *others]
    if bias is not None:
        others[0] = changed(others[0], [first.output[0], new.input[2]])
    return [changed(new, new.input[:2]), *others]


def _fold_lines(draft: Draft) -> None:
    """BatchNorm, and arithmetic with a constant per channel, become part of the weights before them."""
    readers, folded, nodes = draft.sole_readers(), set(), []
    for node in draft.nodes:
        if node.output[0] in folded:
            continue
        is_grouped = node.op_type == "ConvTranspose" and attribute(node, "group", 1) > 1
        axis = None if node.op_type == "MatMul" or is_grouped else channel_axis(draft, node)
        while axis is not None and (reader := readers.get(node.output[0])):
            weights = draft.constants[node.input[1]]
            line = _line(draft, reader, node.output[0], weights.ndim, weights.shape[axis])
            if not (new := line and line.folded(weights, bias_of(draft, node, axis), axis)):
                break
            draft.former[reader.output[0]] = (*draft.former.get(node.output[0], ()), node.output[0], reader.name)
            node = _with_weights(draft, node, *new)
            node.output[0] = reader.output[0]
            folded.add(reader.output[0])
        nodes.append(node)
    draft.nodes = nodes


def _line(draft: Draft, node: NodeProto, source: str, rank: int, channels: int) -> Line | None:
    return line_of(Layer.of(node, 0, {}), source, draft.constants, rank, channels)


def _without_batch_norm(draft: Draft, node: NodeProto, tensors: Mapping[str, Tensor]) -> list[NodeProto]:
    """One that follows no weights becomes a depthwise convolution, which has a scale for each channel."""
    source = tensors.get(node.input[0]) if operator_of(node) == "BatchNormalization" else None
    if not source or not 2 <= (rank := len(source.shape)) <= 4:
        return [node]
    if not (line := _line(draft, node, source.name, rank, source.shape[1])):
        return [node]
    if rank > 2:
        conv = helper.make_node("Conv", node.input[:1], node.output, node.name or None, group=source.shape[1])
        return [_with_weights(draft, conv, line.factors.reshape(-1, *[1] * (rank - 1)), line.offsets)]
    _, factors, offsets = _with_weights(draft, node, *line).input
    scaled = draft.unique(f"{node.output[0]}/scaled")
    return [
        helper.make_node("Mul", [source.name, factors], [scaled]),
        helper.make_node("Add", [scaled, offsets], node.output, node.name or None),
    ]
