"""Computes shape arithmetic, and other cheap layers whose inputs are all constant, with onnx's own evaluator."""

import warnings
from collections.abc import Sequence

import numpy as np
from onnx import AttributeProto, ValueInfoProto, defs, helper, numpy_helper, shape_inference

from nnrig.frontends.onnx.inputs import declared_tensor
from nnrig.frontends.onnx.layer import Layer, ObstacleError
from nnrig.frontends.onnx.storage import Storage
from nnrig.graph import Array, Tensor
from nnrig.ops.operator import MalformedError, require

_FOLDED = """
    Abs Add And Cast CastLike Ceil Clip Concat ConstantOfShape Cos CumSum DequantizeLinear Div Equal Exp Expand EyeLike
    Flatten Floor Gather GatherElements GatherND Greater GreaterOrEqual Identity IsInf IsNaN Less LessOrEqual Log Max
    Min Mod Mul Neg NonZero Not Or Pad Pow QuantizeLinear Range Reciprocal ReduceMax ReduceMin ReduceProd ReduceSum
    Reshape Round ScatterElements ScatterND Sign Sin Slice Split Sqrt Squeeze Sub Sum Tile Transpose Trilu Unsqueeze
    Where Xor BlackmanWindow HammingWindow HannWindow
"""
FOLDED = frozenset(_FOLDED.split())
"""Each takes time in proportion to its inputs and outputs."""
_MOST_SHAPE_VALUES = 1024
_CONSTANT_FORMS = {
    "value_float": (AttributeProto.FLOAT, np.float32),
    "value_floats": (AttributeProto.FLOATS, np.float32),
    "value_int": (AttributeProto.INT, np.int64),
    "value_ints": (AttributeProto.INTS, np.int64),
}


def constant_value(layer: Layer, storage: Storage) -> Array:
    for name, (kind, dtype) in _CONSTANT_FORMS.items():
        if name in layer.attributes:
            return np.array(layer.attribute(name, kind), dtype)
    if layer.attributes and "value" not in layer.attributes:
        raise ObstacleError(f"with {min(layer.attributes)}", "Export it with dense numbers.")
    return storage.read(layer.attribute("value", AttributeProto.TENSOR))


def inferred_outputs(layer: Layer, inputs: Sequence[Tensor | None]) -> list[Tensor | None]:
    """What onnx's shape inference makes of a layer; None where it does not know. Raises MalformedError."""
    given = {f"i{at}": tensor for at, tensor in enumerate(inputs) if tensor}
    try:
        types = {
            name: helper.make_tensor_type_proto(helper.np_dtype_to_tensor_dtype(tensor.dtype), tensor.shape)
            for name, tensor in given.items()
        }
        data = {
            name: numpy_helper.from_array(tensor.data)
            for name, tensor in given.items()
            if tensor.data is not None and tensor.volume <= _MOST_SHAPE_VALUES
        }
        schema, opsets = defs.get_schema(layer.operator, layer.opset), [helper.make_opsetid("", layer.opset)]
        found = shape_inference.infer_node_outputs(schema, layer.proto(), types, data, opset_imports=opsets)
    except Exception as error:  # Its C++ exceptions have no common base.
        raise _objection(error) from error
    values = (ValueInfoProto(type=found.get(f"o{at}")) for at in range(len(layer.outputs)))
    return [declared_tensor(name, value) for name, value in zip(layer.outputs, values, strict=True)]


def fold(layer: Layer, inputs: Sequence[Tensor | None], storage: Storage) -> list[Array]:
    from onnx.reference import ReferenceEvaluator

    for attribute in layer.attributes.values():
        require(attribute.type != AttributeProto.GRAPH and not attribute.t.external_data, "an attribute is misplaced")
        if attribute.HasField("t"):
            require(storage.read(attribute.t).size == 1, "its value is not one number")
    expected = inferred_outputs(layer, inputs)
    for tensor in expected:
        if tensor:
            require(min(tensor.shape, default=0) >= 0, "its output has a negative size")
            storage.reserve(tensor.shape, tensor.dtype)
        elif layer.operator in ("NonZero", "Squeeze") and inputs[0]:
            storage.reserve((len(inputs[0].shape), inputs[0].volume), np.dtype(np.int64))
        else:
            raise ObstacleError(f"on {inputs[0] and inputs[0].dtype} values, of which onnx cannot tell the shape")
    feeds = {f"i{at}": tensor.values for at, tensor in enumerate(inputs) if tensor}
    node = layer.proto()
    given, wanted = ([ValueInfoProto(name=name) for name in names] for names in (feeds, node.output))
    graph = helper.make_graph([node], "", given, wanted)  # Given a node alone, the evaluator ignores the opset.
    # The evaluator has these two only from opset 19, which changed nothing for the older types.
    opset = max(layer.opset, 19) if layer.operator.endswith("uantizeLinear") else layer.opset
    try:
        with warnings.catch_warnings(action="ignore"), np.errstate(all="ignore"):
            results = ReferenceEvaluator(graph, opsets={"": opset}).run(None, feeds)
    except Exception as error:  # Whatever numpy raises.
        raise _objection(error) from error
    pairs = zip(results, expected, strict=False)
    return [np.asarray(values, tensor.dtype if tensor else None) for values, tensor in pairs]


def _objection(error: Exception) -> MalformedError:
    reason = (str(error).splitlines() or [type(error).__name__])[0][:200]
    return MalformedError(f"onnx refuses it ({reason.rstrip('. ')})")
