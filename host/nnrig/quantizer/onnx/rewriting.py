"""Builds the QDQ graph. A layer's name goes to its quantised output, which is what nnrig calls an integer layer."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
from onnx import ModelProto, NodeProto, TensorProto, helper

from nnrig.graph import Array
from nnrig.quantizer.network import FLOAT, Form, Layer, Plan
from nnrig.quantizer.onnx.draft import Draft, changed
from nnrig.quantizer.onnx.opening import branches
from nnrig.quantizer.onnx.recurrent import USUAL_ACTIVATIONS, rounded_matrices

_INT4 = helper.tensor_dtype_to_np_dtype(TensorProto.INT4)


def _reading(node: NodeProto, names: Mapping[str, str]) -> NodeProto:
    """With other tensors in place of those that it, or one of its branches, reads."""
    result = changed(node, [names.get(name, name) for name in node.input])
    for branch in branches(result):
        for inner in branch.node:
            inner.CopyFrom(_reading(inner, names))
        for output in branch.output:
            output.name = names.get(output.name, output.name)
    return result


class Rewriting:
    def __init__(self, source: Draft, plan: Plan) -> None:
        self._draft = replace(source, nodes=[], constants=dict(source.constants), taken=set(source.taken))
        self._plan = plan
        self.names = {
            name: self._draft.unique(f"{name}/{plan.forms[name].dtype}")
            for name, form in plan.outputs.items()
            if form != plan.forms[name]
        }
        """Of the model's outputs that are converted, before that."""
        self._stored: dict[tuple[str, Form], str] = {}
        self._reals: dict[tuple[str, Form], str] = {}
        self._parameters: dict[Form, list[str]] = {}

    def add(self, chain: Sequence[NodeProto], layer: Layer | None) -> None:
        if not layer:
            self._draft.nodes += [_reading(node, self.names) for node in chain]
            return
        operands = {name: self._real(name, form) for name, form in self._plan.reads[layer].items()}
        operands = {name: self._real(name, FLOAT) for name in layer.old_states} | operands
        nodes = [_reading(chain[0], operands), *map(changed, chain[1:])]
        if layer in self._plan.weights:
            self._give_weights(nodes, layer)
        last, is_float = nodes[-1], self._plan.precisions[layer] == "float32"
        if layer.operator in USUAL_ACTIVATIONS and not is_float:
            matrices = rounded_matrices(self._draft, last, self._plan.reads[layer][layer.inputs[0]])
            last.input[1:3] = [self._dequantized(f"{layer.name}/weights", *each, 1) for each in matrices]
        held = {name: self.names.get(name, name) for name in layer.outputs}
        reals = held if is_float else {name: self._draft.unique(f"{name}/unrounded") for name in held}
        last.output[:] = [reals.get(name, name) for name in last.output]
        self._draft.nodes += nodes
        for name in () if is_float else held:
            self._convert("QuantizeLinear", reals[name], self._plan.forms[name], held[name])

    def finish(self) -> ModelProto:
        for name, form in self._plan.outputs.items():
            (self._real if form == FLOAT else self._integers)(name, form)
        model = self._draft.finished()
        for values, forms in ((model.graph.input, self._plan.forms), (model.graph.output, self._plan.outputs)):
            for value in (each for each in values if each.name in forms):
                value.type.tensor_type.elem_type = helper.np_dtype_to_tensor_dtype(np.dtype(forms[value.name].dtype))
        return model

    def _convert(self, operator: str, source: str, form: Form, result: str) -> str:
        if form not in self._parameters:
            self._parameters[form] = [
                self._draft.constant(f"scale{len(self._parameters)}", np.array(form.scale, np.float32)),
                self._draft.constant(f"zero{len(self._parameters)}", np.array(form.zero_point, form.dtype)),
            ]
        self._draft.nodes.append(helper.make_node(operator, [source, *self._parameters[form]], [result]))
        return result

    def _integers(self, name: str, form: Form) -> str:
        draft, home = self._draft, self._plan.forms.get(name, FLOAT)
        if form == home:
            return self.names.get(name, name)
        if (name, form) not in self._stored:
            if name in draft.constants:
                found = draft.constant(f"{name}/{form.dtype}", form.stored(draft.constants[name]))
            else:
                result = name if self._plan.outputs.get(name) == form else draft.unique(f"{name}/{form.dtype}")
                found = self._convert("QuantizeLinear", self._real(name, home), form, result)
            self._stored[name, form] = found
        return self._stored[name, form]

    def _real(self, name: str, form: Form) -> str:
        """The float tensor that has these values as rounded to this form."""
        home = self._plan.forms.get(name, FLOAT)
        form = home if form == FLOAT else form
        if form == FLOAT:
            return self.names.get(name, name)
        if (name, form) not in self._reals:
            is_end = form == home and self._plan.outputs.get(name) == FLOAT
            result = name if is_end else self._draft.unique(f"{name}/real")
            self._reals[name, form] = self._convert("DequantizeLinear", self._integers(name, form), form, result)
        return self._reals[name, form]

    def _give_weights(self, nodes: Sequence[NodeProto], layer: Layer) -> None:
        assert layer.weights
        rounded, axis, main = self._plan.weights[layer], layer.weights.axis, nodes[0]
        steps = rounded.values.astype(_INT4) if rounded.bits == 4 else rounded.values
        main.input[1] = self._dequantized(f"{layer.name}/weights", steps, rounded.scales, axis)
        if rounded.bias is None:
            return
        bias = self._dequantized(f"{layer.name}/bias", rounded.bias, rounded.bias_scales, None if axis is None else 0)
        if main.op_type == "MatMul":
            nodes[1].input[:] = [main.output[0], bias]
        else:
            main.input[:] = [*main.input[:2], bias]

    def _dequantized(self, name: str, values: Array, scales: Array, axis: int | None) -> str:
        draft, is_single = self._draft, len(scales) == 1
        scales = scales.reshape(()) if is_single else scales
        parts = {"steps": values, "scales": scales, "zeros": np.zeros(scales.shape, values.dtype)}
        inputs, result = [draft.constant(f"{name}/{part}", each) for part, each in parts.items()], draft.unique(name)
        draft.nodes.append(helper.make_node("DequantizeLinear", inputs, [result], axis=None if is_single else axis))
        return result
