"""The operators whose definition in the onnx package, as a function of others, is also a good way to run them."""

from collections import defaultdict
from typing import Any

from onnx import AttributeProto, FunctionProto, TypeProto, defs, helper

from nnrig.frontends.onnx.fused.body import Body, Given
from nnrig.frontends.onnx.layer import Layer, ObstacleError
from nnrig.ops.operator import MalformedError

OPERATORS = ("CausalConvWithState", "CenterCropPad", "GeGLU", "MeanVarianceNormalization", "SwiGLU")


def as_defined(b: Body, layer: Layer, *inputs: Given | None) -> list[str]:
    schema, function = _definition(layer, inputs)
    arguments = {name: each.default_value for name, each in schema.attributes.items() if each.default_value.type}
    names = defaultdict(str, {formal: each.name for formal, each in zip(function.input, inputs, strict=False) if each})
    for node in function.node:
        attributes = Layer.of(node, layer.opset, arguments | dict(layer.attributes)).attributes
        values = {name: helper.get_attribute_value(each) for name, each in attributes.items()}
        if len(node.output) != 1 or any(each.type == AttributeProto.GRAPH for each in attributes.values()):
            raise ObstacleError("as the installed onnx package defines it", "Export the model with an older opset.")
        names[node.output[0]] = b.add(node.op_type, *(names[each] for each in node.input), **values)
    return [names[each] for each in function.output]


def _definition(layer: Layer, inputs: tuple[Given | None, ...]) -> tuple[defs.OpSchema, FunctionProto]:
    """The newest that the model's opset allows, or else the oldest."""
    types = [
        helper.make_tensor_type_proto(helper.np_dtype_to_tensor_dtype(x.tensor.dtype), x.tensor.shape)
        if x
        else TypeProto()
        for x in inputs
    ]
    try:
        schema: Any = defs.get_schema(layer.operator, layer.opset)  # Its stubs lack the functions.
        versions = schema.all_function_opset_versions
        version = max((each for each in versions if each <= layer.opset), default=min(versions))
        if schema.has_function:
            data = schema.get_function_with_opset_version(version)
        else:
            node, given = layer.proto().SerializeToString(), [each.SerializeToString() for each in types]
            data = schema.get_context_dependent_function_with_opset_version(version, node, given)
    except Exception as error:  # Its C++ exceptions have no common base.
        raise MalformedError(f"onnx does not define it so in opset {layer.opset}") from error
    if not (function := FunctionProto.FromString(data)).node:
        raise MalformedError("onnx refuses its attributes")
    return schema, function
