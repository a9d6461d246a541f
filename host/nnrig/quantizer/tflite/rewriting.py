"""Builds the quantised subgraph, with a QUANTIZE or DEQUANTIZE wherever a tensor changes its form."""

from dataclasses import replace

from nnrig.graph import Graph
from nnrig.quantizer.network import FLOAT, Form, Layer, Plan, RoundedWeights
from nnrig.quantizer.tflite.lstm import integer_lstm
from nnrig.quantizer.tflite.operators import INTEGER_FORMS, LSTM
from nnrig.quantizer.tflite.preparing import BIASES
from nnrig.quantizer.tflite.writer import Operator, Subgraph, Tensor, constant

_INT4_VERSION = 7
"""Of CONV_2D on int8, the only layer for which TFLite Micro takes INT4 with a scale for each channel. Other layers'
4-bit weights are written as INT8."""


def in_form(tensor: Tensor, form: Form) -> Tensor:
    if form == FLOAT:
        return tensor
    data = None if tensor.data is None else form.stored(tensor.data)
    return replace(tensor, dtype=form.dtype, scales=form.scale, zero_point=form.zero_point, data=data)


class Rewriting:
    def __init__(self, source: Subgraph, graph: Graph, plan: Plan) -> None:
        self.names: dict[str, str] = {}
        """Of the model's outputs that are converted, before that."""
        self._source, self._plan = source, plan
        self._cells = {node.name: node.outputs[2].name for node in graph.nodes if node.operator == LSTM}
        self._operators: list[Operator] = []
        self._tensors: dict[tuple[Tensor, Form], Tensor] = {}
        self._taken = {tensor.name for tensor in source.tensors}
        self._inputs = list(map(self._result, source.inputs))

    def add(self, operator: Operator, layer: Layer | None) -> None:
        reads = self._plan.reads[layer] if layer else {}
        inputs = [each and self._read(each, reads.get(each.name, self._form(each))) for each in operator.inputs]
        changed = replace(operator, inputs=inputs, outputs=list(map(self._result, operator.outputs)))
        is_integer = layer and self._plan.precisions[layer] != "float32"
        self._operators.append(self._integer(changed, layer) if layer and is_integer else changed)

    def finish(self) -> Subgraph:
        outputs = [self._read(each, self._plan.outputs.get(each.name, FLOAT)) for each in self._source.outputs]
        return replace(self._source, inputs=self._inputs, operators=self._operators, outputs=outputs)

    def _form(self, tensor: Tensor) -> Form:
        return self._plan.forms.get(tensor.name, FLOAT)

    def _unique(self, name: str) -> str:
        while name in self._taken:
            name += "_"
        self._taken.add(name)
        return name

    def _result(self, tensor: Tensor) -> Tensor:
        form = self._form(tensor)
        result = in_form(tensor, form)
        if self._plan.outputs.get(tensor.name, form) != form:
            self.names[tensor.name] = self._unique(f"{tensor.name}/{form.dtype}")
            result = replace(result, name=self.names[tensor.name])
        self._tensors[tensor, form] = result
        return result

    def _read(self, tensor: Tensor, form: Form) -> Tensor:
        home = self._form(tensor)
        if form == home or (tensor, form) in self._tensors:
            return self._tensors.get((tensor, form), tensor)
        is_end = self._plan.outputs.get(tensor.name) == form
        name = tensor.name if is_end else self._unique(f"{tensor.name}/{form.dtype}")
        converted = self._tensors[tensor, form] = replace(in_form(tensor, form), name=name)
        if tensor.data is None:
            kind, version = ("DEQUANTIZE", 2 + (home.dtype == "int16")) if form == FLOAT else ("QUANTIZE", 2)
            self._operators.append(Operator(kind, [self._read(tensor, home)], [converted], version=version))
        return converted

    def _integer(self, operator: Operator, layer: Layer) -> Operator:
        plan, precision = self._plan, self._plan.precisions[layer]
        version = getattr(INTEGER_FORMS[operator.name], precision)
        if operator.name == "MUL" and precision == "int8":
            first, second = (plan.reads[layer][name].scale for name in layer.inputs)
            version = 3 if first * second >= plan.forms[layer.outputs[0]].scale else version
        # The float operator's version may stand for an option, such as a dilation.
        operator = replace(operator, version=max(operator.version, version))
        if layer.weights:
            return self._weighted(operator, layer, plan.weights[layer])
        if operator.name == LSTM:
            source, hidden = plan.reads[layer][layer.inputs[0]], plan.forms[layer.name]
            return integer_lstm(operator, source, hidden, plan.seen[self._cells[layer.name]])
        if operator.name in ("ADD", "SUB") and precision == "int16":
            options = operator.options | {"PotScaleInt16": False}
            return replace(operator, options_table=f"{operator.name.title()}Options", options=options)
        return operator

    def _weighted(self, operator: Operator, layer: Layer, rounded: RoundedWeights) -> Operator:
        assert layer.weights and rounded.bias is not None
        filters = constant(
            self._unique(f"{layer.name}/weights"), rounded.values, rounded.scales, layer.weights.axis or 0
        )
        if rounded.bits == 4 and self._plan.precisions[layer] == "int8" and operator.name == "CONV_2D":
            filters, operator = replace(filters, dtype="int4"), replace(operator, version=_INT4_VERSION)
        bias = constant(self._unique(f"{layer.name}/bias"), rounded.bias, rounded.bias_scales)
        return replace(
            operator, inputs=[operator.inputs[0], filters, *operator.inputs[2 : BIASES[operator.name]], bias]
        )
