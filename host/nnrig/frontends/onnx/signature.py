"""Checks a layer's inputs and outputs against ONNX's definition of its operator."""

from functools import cache

from onnx import defs

from nnrig.frontends.onnx.layer import Layer
from nnrig.ops.operator import require

_NOT_IN_THE_STANDARD = {"Erfc": "Erf"}
"""What Keras exports all the same, with an operator of the same signature."""
_OF_ONNXRUNTIME = {
    "com.microsoft.CDist": (2, 2, 1),
    "com.microsoft.DynamicQuantizeLSTM": (3, 12, 3),
    "com.microsoft.DynamicQuantizeMatMul": (3, 5, 1),
    "com.microsoft.GatherBlockQuantized": (3, 4, 1),
    "com.microsoft.MatMulIntegerToFloat": (4, 7, 1),
    "com.microsoft.MatMulNBits": (3, 6, 1),
}
"""The inputs that each requires, and the most inputs and outputs. The onnx package has no schema for them."""


@cache
def _schema(operator: str, opset: int) -> defs.OpSchema:
    domain, _, name = operator.rpartition(".")
    if domain:
        return defs.get_schema(name, domain)
    try:
        return defs.get_schema(operator, opset)
    except defs.SchemaError:  # onnxruntime ran some operators before the standard had them.
        return defs.get_schema(operator)


def check_signature(layer: Layer) -> None:
    if layer.operator in _OF_ONNXRUNTIME:
        required, inputs, outputs = _OF_ONNXRUNTIME[layer.operator]
        require(required <= len(layer.inputs) <= inputs, f"it has {len(layer.inputs)} inputs")
        require(1 <= len(layer.outputs) <= outputs, f"it has {len(layer.outputs)} outputs")
        return require(all(layer.inputs[:required]), "an input is missing")
    schema = _schema(_NOT_IN_THE_STANDARD.get(layer.operator, layer.operator), layer.opset)
    require(schema.min_input <= len(layer.inputs) <= schema.max_input, f"it has {len(layer.inputs)} inputs")
    require(schema.min_output <= len(layer.outputs) <= schema.max_output, f"it has {len(layer.outputs)} outputs")
    formals = schema.inputs
    for at, name in enumerate(layer.inputs):
        optional = formals[min(at, len(formals) - 1)].option == defs.OpSchema.FormalParameterOption.Optional
        # Exporters leave out these two of Resize even in the opsets that require them.
        require(name or optional or (layer.operator == "Resize" and at), "an input is missing")
