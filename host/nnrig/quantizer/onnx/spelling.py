"""Spells out the fused operators, between whose parts a quantised model needs scales."""

from collections.abc import Mapping

from onnx import NodeProto

from nnrig.frontends.onnx.fused import FUSED, plain_nodes
from nnrig.frontends.onnx.layer import Layer
from nnrig.graph import Tensor
from nnrig.quantizer.onnx.draft import Draft, operator_of
from nnrig.quantizer.onnx.opening import opset_of
from nnrig.quantizer.onnx.preparing import fold_constants


def spell_out(draft: Draft, flowing: Mapping[str, Tensor]) -> bool:
    """Says whether there were any. `flowing` has the tensors that depend on the input."""
    if not any(operator_of(node) in FUSED for node in draft.nodes):
        return False
    fold_constants(draft, flowing)
    tensors = {name: Tensor(name, a.shape, a.dtype, data=a) for name, a in draft.constants.items()} | dict(flowing)

    def parts(node: NodeProto) -> list[NodeProto]:
        if operator_of(node) not in FUSED or not all(name in tensors for name in node.input if name):
            return [node]
        nodes = plain_nodes(Layer.of(node, opset_of(draft.model), {}), list(map(tensors.get, node.input)), draft.unique)
        draft.former |= {each.output[0]: (node.name, *node.output) for each in nodes}
        return nodes

    draft.nodes = [each for node in draft.nodes for each in parts(node)]
    return True
