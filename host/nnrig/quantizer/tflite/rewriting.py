"""Builds the quantised subgraph, with a QUANTIZE or DEQUANTIZE wherever a tensor changes its form."""

from collections.abc import Sequence
from dataclasses import replace

from nnrig.graph import Graph
from nnrig.quantizer.network import FLOAT, Form, Layer, Plan, RoundedWeights
from nnrig.quantizer.recurrent import fixed_point
from nnrig.quantizer.tflite import loops
from nnrig.quantizer.tflite.cells import LoopCell
from nnrig.quantizer.tflite.forms import in_form
from nnrig.quantizer.tflite.lstm import integer_lstm
from nnrig.quantizer.tflite.operators import INTEGER_FORMS, LSTM
from nnrig.quantizer.tflite.preparing import BIASES
from nnrig.quantizer.tflite.writer import Operator, Subgraph, Tensor, constant

_INT4_VERSION = 7
"""Of CONV_2D on int8, the only layer for which TFLite Micro takes INT4 with a scale for each channel. Other layers'
4-bit weights are written as INT8."""


class Rewriting:
    def __init__(self, source: Subgraph, others: Sequence[Subgraph], graph: Graph, plan: Plan) -> None:
        self.others = list(others)
        """The subgraphs after the main one."""
        self.names: dict[str, str] = {}
        """Of the model's outputs that are converted, before that."""
        self._source, self._graph, self._plan = source, graph, plan
        self._cells = {node.name: node.outputs[2].name for node in graph.nodes if node.operator == LSTM}
        self._operators: list[Operator] = []
        self._tensors: dict[tuple[Tensor, Form], Tensor] = {}
        self._taken = {tensor.name for tensor in source.tensors}
        self._inputs = list(map(self._result, source.inputs))

    def add(self, operator: Operator, layer: Layer | None) -> None:
        reads = {**dict.fromkeys(layer.old_states, FLOAT), **self._plan.reads[layer]} if layer else {}
        inputs = [each and self._read(each, reads.get(each.name, self._form(each))) for each in operator.inputs]
        changed = replace(operator, inputs=inputs, outputs=list(map(self._result, operator.outputs)))
        is_integer = layer and self._plan.precisions[layer] != "float32"
        self._operators.append(self._integer(changed, layer) if layer and is_integer else changed)

    def add_loop(self, loop: Operator, layer: Layer, cell: LoopCell) -> None:
        """For one that becomes integer. Its states are int16 inside it, and float for other layers."""
        plan, bits = self._plan, loops.state_bits(cell, loop, self._graph, self._plan.seen)
        result = plan.forms[layer.outputs[0]] if layer.outputs else fixed_point(bits[0])
        forms = loops.carried_forms(cell, plan.reads[layer][layer.inputs[0]], result, bits)
        inputs = [t and self._read(t, forms.get(at, FLOAT)) for at, t in enumerate(loop.inputs)]
        outputs, conversions = [], []
        for at, tensor in enumerate(loop.outputs):
            if tensor.name in layer.new_states:
                outputs.append(replace(in_form(tensor, forms[at]), name=self._unique(f"{tensor.name}/int16")))
                conversions.append(Operator("DEQUANTIZE", outputs[-1:], [self._result(tensor)], version=3))
            else:
                is_read = tensor.name in layer.outputs
                outputs.append(self._result(tensor) if is_read else in_form(tensor, forms.get(at, FLOAT)))
        condition, body = (self.others[loop.options[key] - 1] for key in loops.PARTS)
        parts = loops.integer_condition(condition, forms), loops.integer_body(body, cell, forms, bits)
        options = {
            key: self._in_place_of(loop.options[key], part) for key, part in zip(loops.PARTS, parts, strict=True)
        }
        self._operators += [replace(loop, inputs=inputs, outputs=outputs, options=options), *conversions]

    def _in_place_of(self, index: int, part: Subgraph) -> int:
        """Or beside it, if another loop may still need it."""
        users = (each for graph in (self._source, *self.others) for each in graph.operators)
        if sum(index in map(each.options.get, loops.PARTS) for each in users) > 1:
            self.others.append(part)
            return len(self.others)
        self.others[index - 1] = part
        return index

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
