"""An ONNX graph that is being changed: its nodes in order, and its constants as arrays."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from onnx import GraphProto, ModelProto, NodeProto, helper, numpy_helper

from nnrig.frontends.onnx.layer import Layer, qualified
from nnrig.frontends.onnx.schedule import names_read, schedule
from nnrig.graph import Array
from nnrig.quantizer.onnx.opening import branches


def operator_of(node: NodeProto) -> str:
    return qualified(node.domain, node.op_type)


def attribute(node: NodeProto, name: str, default: Any) -> Any:
    return next((helper.get_attribute_value(each) for each in node.attribute if each.name == name), default)


def operand(node: NodeProto, index: int) -> str:
    return str(node.input[index]) if index < len(node.input) else ""


def reads(node: NodeProto) -> list[str]:
    return names_read(Layer.of(node, 0, {}))


def changed(node: NodeProto, inputs: Sequence[str] | None = None, outputs: Sequence[str] | None = None) -> NodeProto:
    copy = NodeProto()
    copy.CopyFrom(node)
    copy.input[:], copy.output[:] = node.input if inputs is None else inputs, outputs or node.output
    return copy


def _names(graph: GraphProto) -> set[str]:
    names = {each.name for each in graph.input} | {each.name for each in graph.initializer}
    for node in graph.node:
        names.update(node.output, *map(_names, branches(node)))
    return names


@dataclass
class Draft:
    model: ModelProto
    nodes: list[NodeProto]
    constants: dict[str, Array]
    taken: set[str]
    former: dict[str, tuple[str, ...]] = field(default_factory=dict)
    """For the output of a node that others were folded into, their names."""

    @staticmethod
    def of(model: ModelProto) -> "Draft":
        """Only the nodes that the outputs need."""
        graph = model.graph
        constants = {each.name: numpy_helper.to_array(each) for each in graph.initializer}
        nodes = {Layer.of(node, 0, {}): node for node in graph.node}
        known = {*constants, *(each.name for each in graph.input)}
        ordered = schedule(list(nodes), [each.name for each in graph.output], known, lambda name: True)
        return Draft(model, [nodes[each] for each in ordered], constants, _names(graph))

    def unique(self, name: str) -> str:
        while name in self.taken:
            name += "_"
        self.taken.add(name)
        return name

    def constant(self, name: str, values: Array) -> str:
        name = self.unique(name)
        self.constants[name] = values
        return name

    def has_fixed_sizes(self) -> bool:
        shapes = [each.type.tensor_type for each in self.model.graph.input]
        return all(each.HasField("shape") and all(size.dim_value > 0 for size in each.shape.dim) for each in shapes)

    def sole_readers(self) -> dict[str, NodeProto]:
        """For each tensor that is no output, and that only one node reads, once."""
        readers = defaultdict[str, list[NodeProto | None]](
            list, {each.name: [None] for each in self.model.graph.output}
        )
        for node in self.nodes:
            for name in reads(node):
                readers[name] += [node] * max(list(node.input).count(name), 1)
        return {name: found[0] for name, found in readers.items() if len(found) == 1 and found[0]}

    def finished(self) -> ModelProto:
        model = ModelProto()
        model.CopyFrom(self.model)
        graph = model.graph
        used = {*(name for node in self.nodes for name in reads(node)), *(each.name for each in graph.output)}
        # Types and shapes may have changed. Only a custom operator needs them declared.
        custom = {name for node in self.nodes if node.domain for name in node.output}
        del graph.node[:], graph.initializer[:], graph.value_info[:]
        graph.node.extend(self.nodes)
        graph.initializer.extend(numpy_helper.from_array(v, name) for name, v in self.constants.items() if name in used)
        graph.value_info.extend(each for each in self.model.graph.value_info if each.name in custom)
        return model
