"""An ONNX model as layers to quantise."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np
from onnx import ModelProto, NodeProto

from nnrig.frontends import parse_model
from nnrig.frontends.input_shapes import InputShapes
from nnrig.frontends.onnx.translators import PICKING
from nnrig.frontends.onnx.translators.indexing import SCATTERS
from nnrig.graph import Array, Graph
from nnrig.ops.standardizing import MOST_DEPTH
from nnrig.quantizer.network import (
    PROBABILITIES,
    UNBOUNDED,
    Layer,
    Plan,
    Precision,
    Range,
    Rule,
    Weights,
    Written,
    stays_float,
)
from nnrig.quantizer.onnx.draft import Draft, attribute, operand, operator_of, reads
from nnrig.quantizer.onnx.norms import NORMS, with_fused_norms
from nnrig.quantizer.onnx.opening import in_needed_opset
from nnrig.quantizer.onnx.preparing import bias_of, channel_axis, prepare, with_other_weights
from nnrig.quantizer.onnx.recurrent import USUAL_ACTIVATIONS, recurrent_layer
from nnrig.quantizer.onnx.rewriting import Rewriting
from nnrig.quantizer.onnx.spelling import spell_out

_WEIGHING = ("Conv", "ConvTranspose", "Gemm", "MatMul")
_BINARY = ("Add", "Sub", "Mul")
_COMPUTING = """
    Abs AveragePool Celu Clip Elu Erf Exp Gelu GlobalAveragePool HardSigmoid HardSwish LeakyRelu Mish Neg PRelu
    ReduceMean Relu Selu Sigmoid Softmax Softplus Softsign Swish Tanh
"""
RULES = {
    **dict.fromkeys(_WEIGHING, Rule.WEIGHS),
    **dict.fromkeys((*_BINARY, *_COMPUTING.split(), *NORMS), Rule.COMPUTES),
    **dict.fromkeys((*PICKING, "Pad", "ReduceMax", "ReduceMin", "Where", "IsNaN"), Rule.MOVES),
    # A scatter does not follow its neighbours: a cache comes from an input and goes to an output.
    **dict.fromkeys(("Resize", *SCATTERS), Rule.KEEPS_SCALE),
}
_ALL_OPERANDS = (*_BINARY, *_WEIGHING, "Concat", "PRelu")
"""Of the others, only the first input holds values."""
_BOUNDS: dict[str, Range] = {
    "Relu": (0, math.inf),
    "HardSwish": (-3, math.inf),
    "Gelu": (-5, math.inf),
    "Sigmoid": (-10, 10),
    "Tanh": (-5, 5),
}


def _norm_obstacles(layer: Layer, node: NodeProto, graph: Graph) -> Mapping[Precision, str]:
    if layer.inputs != (node.input[0],) or len(layer.outputs) > 1:
        return stays_float("its scale or its bias varies, or its mean is read")
    shape = next(tensor.shape for tensor in graph.flowing if tensor.name == node.input[0])
    if np.prod(shape[attribute(node, "axis", -1) :]) > MOST_DEPTH:
        return stays_float(f"its rows have over {MOST_DEPTH:,} values")
    return {"int16": "nnrig has no int16 form of it"}


class OnnxNetwork:
    long_bias: type[np.signedinteger] = np.int32
    integer_ends = False
    variables: Sequence[str] = ()

    def __init__(self, model: ModelProto, source: Graph, input_shapes: InputShapes) -> None:
        draft, self._input_shapes = Draft.of(model), input_shapes
        if spell_out(draft, {tensor.name: tensor for tensor in source.flowing}):
            source = parse_model(draft.finished().SerializeToString(), source.name, None, input_shapes)
        tensors = {tensor.name: tensor for tensor in source.flowing}
        prepare(draft, tensors)
        self._draft = draft = with_fused_norms(draft, tensors)
        self.graph = parse_model(draft.finished().SerializeToString(), source.name, None, input_shapes)
        self.constants: Mapping[str, Array] = {
            name: values for name, values in draft.constants.items() if values.dtype == np.float32
        }
        self._floats = {tensor.name for tensor in self.graph.flowing if tensor.dtype == np.float32}
        self._parts = [(chain, self._layer(chain)) for chain in self._chains()]
        self.layers: Sequence[Layer] = [layer for _, layer in self._parts if layer]

    def _chains(self) -> Iterator[list[NodeProto]]:
        """A node, then the Add of its bias and the clamp that no QuantizeLinear need come before."""
        readers, fused = self._draft.sole_readers(), set[str]()
        for node in self._draft.nodes:
            if node.output[0] in fused:
                continue
            chain = [node]
            if operator_of(node) == "MatMul" and self._added_bias(node, readers):
                chain.append(readers[node.output[0]])
            after = readers.get(chain[-1].output[0]) if operator_of(node) in (*_WEIGHING, *_BINARY) else None
            if after and self._clamp(after):
                chain.append(after)
            fused.update(each.output[0] for each in chain[1:])
            yield chain

    def _added_bias(self, node: NodeProto, readers: Mapping[str, NodeProto]) -> bool:
        add = readers.get(node.output[0])
        if not add or operator_of(add) != "Add" or channel_axis(self._draft, node) is None:
            return False
        channels = self.constants[node.input[1]].shape[1:]
        return any(name in self.constants and self.constants[name].shape == channels for name in add.input)

    def _clamp(self, node: NodeProto) -> Range | None:
        if operator_of(node) != "Clip":
            return _BOUNDS["Relu"] if operator_of(node) == "Relu" else None
        names = (operand(node, 1), operand(node, 2))
        if not all(name in self.constants for name in names if name):
            return None
        low, high = (self.constants[name].item() if name else end for name, end in zip(names, UNBOUNDED, strict=True))
        return low, high

    def _layer(self, chain: Sequence[NodeProto]) -> Layer | None:
        node, operator = chain[0], operator_of(chain[0])
        inputs, outputs = (tuple(n for n in names if n in self._floats) for names in (reads(node), chain[-1].output))
        if operator in ("Shape", "Size") or not (inputs or outputs):
            return None
        aliases = [n for each in chain for n in (each.name, *each.output, *self._draft.former.get(each.output[0], ()))]
        name = next(filter(None, chain[-1].output))
        layer = Layer(name, node.op_type, inputs, outputs, aliases=tuple(filter(None, aliases)))
        if operator in USUAL_ACTIVATIONS:
            return recurrent_layer(self._draft, node, layer)
        if operator not in RULES:
            return replace(layer, obstacles=stays_float("nnrig knows no integer form of it"))
        if inputs and (axis := channel_axis(self._draft, node)) is not None:
            return replace(layer, rule=Rule.WEIGHS, weights=self._weights(chain, axis))
        operands = list(node.input) if operator in _ALL_OPERANDS else [node.input[0]]
        if operator in SCATTERS:
            if attribute(node, "reduction", b"none") != b"none":
                return replace(layer, obstacles=stays_float("it combines its updates with the table"))
            operands.append(node.input[1 if operator == "TensorScatter" else 2])
        if operator == "Where":
            operands = list(node.input[1:])
        if operator in NORMS:
            return replace(layer, obstacles=_norm_obstacles(layer, node, self.graph))
        if operator == "Pad" and np.any(self.constants.get(operand(node, 2), 0)):
            operands.append(node.input[2])
        is_product = operator == "MatMul" or (len(node.input) == 2 and attribute(node, "alpha", 1) == 1)
        if operator in _WEIGHING and (operator.startswith("Conv") or not is_product):
            return replace(layer, obstacles=stays_float("its weights or its bias vary, or its addend is no bias"))
        if not set(inputs) <= set(operands):
            return replace(layer, obstacles=stays_float("its bounds or its fill value vary"))
        fixed, bounds = PROBABILITIES if operator == "Softmax" else {}, self._clamp(node) or _BOUNDS.get(operator)
        return replace(layer, inputs=tuple(operands), rule=RULES[operator], fixed=fixed, bounds=bounds or UNBOUNDED)

    def _weights(self, chain: Sequence[NodeProto], axis: int) -> Weights:
        node = chain[0]
        values, bias = self.constants[node.input[1]], bias_of(self._draft, node, axis)
        if node.op_type == "MatMul":
            added = (name for each in chain[1:] if each.op_type == "Add" for name in each.input)
            return Weights(
                node.output[0], values, axis, next((self.constants[n] for n in added if n in self.constants), None)
            )
        # The groups of a ConvTranspose lie along another axis than its outputs, so they must share a scale.
        return Weights(node.output[0], values, axis if len(bias) == values.shape[axis] else None, bias)

    def with_weights(self, weights: Mapping[Layer, Weights]) -> "OnnxNetwork":
        draft = replace(self._draft, nodes=[], constants=dict(self._draft.constants), taken=set(self._draft.taken))
        for chain, layer in self._parts:
            new = weights.get(layer) if layer else None
            draft.nodes += with_other_weights(draft, chain, new.values, new.bias) if new else chain
        return OnnxNetwork(draft.finished(), self.graph, self._input_shapes)

    def write(self, plan: Plan) -> Written:
        rewriting = Rewriting(self._draft, plan)
        for chain, layer in self._parts:
            rewriting.add(chain, layer)
        model = in_needed_opset(rewriting.finish(), self.graph.name, "int16" in plan.precisions.values())
        return Written(model.SerializeToString(), rewriting.names)
