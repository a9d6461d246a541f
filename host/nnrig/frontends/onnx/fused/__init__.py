"""Spells out ONNX's fused operators in plainer ones, as PyTorch does for older opsets.

The frontend reads that spelling, and the quantiser writes it, so both forms of a model get the same kernels.
"""

from collections.abc import Callable, Sequence

from onnx import NodeProto

from nnrig.frontends.onnx.builder import Operand
from nnrig.frontends.onnx.fused import standard
from nnrig.frontends.onnx.fused.attention import attention
from nnrig.frontends.onnx.fused.body import Body, Given
from nnrig.frontends.onnx.fused.rotary import rotary_embedding
from nnrig.frontends.onnx.layer import Layer, ObstacleError

FUSED: dict[str, Callable[..., Sequence[str]]] = {"Attention": attention, "RotaryEmbedding": rotary_embedding}
FUSED |= dict.fromkeys(standard.OPERATORS, standard.as_defined)


def plain_nodes(layer: Layer, operands: Sequence[Operand], unique: Callable[[str], str]) -> list[NodeProto]:
    """They read the layer's inputs and write its outputs. `unique` gives the names of the tensors between them."""
    assert operands[0]
    if operands[0].dtype != "float32" and layer.operator != "CenterCropPad":
        raise ObstacleError(f"on {operands[0].dtype} rather than float32", "Export it as float32.")
    body = Body(next(filter(None, layer.outputs)), unique)
    given = (tensor and Given(name, tensor) for name, tensor in zip(layer.inputs, operands, strict=True))
    return body.finished(FUSED[layer.operator](body, layer, *given), layer.outputs)
