"""The node tests that come with the onnx package, in a form that nnrig can read."""

import warnings
from functools import cache

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper
from onnx.backend.test.loader import load_model_tests

from nnrig.errors import UnsupportedError
from nnrig.frontends import parse_model
from nnrig.frontends.onnx.folding import FOLDED
from nnrig.frontends.onnx.layer import qualified
from nnrig.frontends.onnx.support import SUPPORTED
from nnrig.targets import Model


@cache
def node_cases():
    """Without the `_expanded` ones, which repeat a case with other operators."""
    with warnings.catch_warnings(action="ignore"), np.errstate(all="ignore"):
        return [case for case in load_model_tests(kind="node") if "_expanded" not in case.name]


def operators_of(case):
    return {qualified(node.domain, node.op_type) for node in case.model.graph.node}


def claimed_cases():
    return [case for case in node_cases() if operators_of(case) <= SUPPORTED | FOLDED]


def as_array(value):
    return numpy_helper.to_array(value) if isinstance(value, TensorProto) else np.asarray(value)


def on_device(value):
    """float64 runs as float32."""
    values = as_array(value)
    return values.astype(np.float32) if values.dtype == np.float64 else values


def with_constants(case, live):
    """The cases pass weights, axes and shapes as inputs. All inputs after the first `live` become constants."""
    proto = onnx.ModelProto()
    proto.CopyFrom(case.model)
    for opset in proto.opset_import:  # A case names the opset in which its operator last changed.
        opset.version = max(opset.version, 9) if not opset.domain else opset.version
    inputs = [np.zeros(0) if isinstance(each, list) else each for each in case.data_sets[0][0]]
    for value, values in list(zip(proto.graph.input, inputs, strict=True))[live:]:
        proto.graph.initializer.append(numpy_helper.from_array(as_array(values), value.name))
    if not live:
        proto.graph.input.append(helper.make_tensor_value_info("unused", TensorProto.FLOAT, [1]))
    return proto, [on_device(values) for values in inputs[:live]] or [np.zeros(1, np.float32)]


def read_case(case, fewest_live):
    """With as few constants as nnrig needs. Raises what it says of the last try."""
    for live in range(len(case.model.graph.input), fewest_live - 1, -1):
        proto, inputs = with_constants(case, live)
        try:
            return Model(parse_model(proto.SerializeToString(), case.name)), inputs
        except UnsupportedError:
            if live == fewest_live:
                raise
