"""The ONNX nodes that one fused operator stands for."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from onnx import NodeProto, helper, numpy_helper

from nnrig.graph import Tensor


class Given(NamedTuple):
    """An input of the operator. Its batch and its length may be open in the model, so no constant may hold those."""

    name: str
    tensor: Tensor


@dataclass
class Body:
    name: str
    unique: Callable[[str], str]
    nodes: list[NodeProto] = field(default_factory=list)

    def add(self, operator: str, *operands: Any, **attributes: Any) -> str:
        """Gives the name of the node's output. An operand that is no name is a constant, of int64 or float32."""
        inputs = [each if isinstance(each, str) else self._constant(each) for each in operands]
        output = self.unique(f"{self.name}/{operator.lower()}{len(self.nodes)}")
        self.nodes.append(helper.make_node(operator, inputs, [output], **attributes))
        return output

    def _constant(self, values: Any) -> str:
        array = np.asarray(values)
        kind = {"f": np.float32, "b": np.bool}.get(array.dtype.kind, np.int64)
        return self.add("Constant", value=numpy_helper.from_array(array.astype(kind)))

    def length(self, sequence: Given) -> str:
        """The size of its last axis but one, as a scalar."""
        return self.add("Squeeze", self.add("Shape", sequence.name, start=-2, end=-1))

    def finished(self, results: Sequence[str], outputs: Sequence[str]) -> list[NodeProto]:
        """Those that the outputs need, with the results under the operator's names for them."""
        made, names, copies = {node.output[0] for node in self.nodes}, dict[str, str](), []
        for result, output in zip(results, outputs, strict=False):
            if output and (result not in made or names.setdefault(result, output) != output):
                copies.append(helper.make_node("Identity", [result], [output]))
        for node in (*self.nodes, *copies):
            node.input[:] = [names.get(name, name) for name in node.input]
            node.output[:] = [names.get(name, name) for name in node.output]
        needed, nodes = set(outputs), []
        for node in reversed((*self.nodes, *copies)):
            if node.output[0] in needed:
                needed.update(node.input)
                nodes.append(node)
        return nodes[::-1]
