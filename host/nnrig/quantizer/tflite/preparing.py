"""Brings a float subgraph into the shape that it is quantised in. It computes the same."""

from collections import Counter
from dataclasses import replace

import numpy as np
import tflite

from nnrig.quantizer.tflite.writer import Operator, Subgraph, Tensor, constant

BIASES = {"CONV_2D": 2, "DEPTHWISE_CONV_2D": 2, "FULLY_CONNECTED": 2, "TRANSPOSE_CONV": 3}
"""The position of each one's bias."""
_CLAMPS = ("RELU", "RELU6", "RELU_N1_TO_1")
_CLAMPING = ("CONV_2D", "DEPTHWISE_CONV_2D", "FULLY_CONNECTED", "ADD", "SUB", "MUL")
_HYBRID = (*BIASES, "BATCH_MATMUL", "SVDF", "UNIDIRECTIONAL_SEQUENCE_LSTM", "EMBEDDING_LOOKUP")


def _widened(tensor: Tensor) -> Tensor:
    assert tensor.data is not None
    values = tensor.data.astype(np.float32)
    if np.size(tensor.scales):
        scales = np.reshape(tensor.scales, [-1 if axis == tensor.axis else 1 for axis in range(values.ndim)])
        values = (values - tensor.zero_point) * scales
    return constant(tensor.name, np.asarray(values, np.float32))


def with_float_weights(graph: Subgraph) -> Subgraph:
    """Weights that were stored as float16, in 8 bits or sparse get the values that they stand for."""
    wide: dict[Tensor | None, Tensor] = {}
    operators = []
    for operator in graph.operators:
        operator = replace(operator, inputs=[wide.get(each, each) for each in operator.inputs])
        stored = [each for each in operator.inputs if each and each.data is not None]
        if operator.name == "DENSIFY" and stored and operator.outputs[0] not in graph.outputs:
            wide[operator.outputs[0]] = replace(stored[0], name=operator.outputs[0].name)
            continue
        if operator.name == "DEQUANTIZE" and stored and operator.outputs[0] not in graph.outputs:
            wide[operator.outputs[0]] = replace(_widened(stored[0]), name=operator.outputs[0].name)
            continue
        narrow = [each for each in stored if each.dtype in ("float16", "int8", "uint8")]
        if operator.name in _HYBRID and operator.outputs[0].dtype == "float32" and narrow:
            wide |= {each: _widened(each) for each in narrow if each not in wide}
            operator = _as_float_operator(operator)
        operators.append(replace(operator, inputs=[wide.get(each, each) for each in operator.inputs]))
    return replace(graph, operators=operators)


def _as_float_operator(hybrid: Operator) -> Operator:
    options = {key: value for key, value in hybrid.options.items() if key != "AsymmetricQuantizeInputs"}
    is_dilated = max(options.get("DilationHFactor", 1), options.get("DilationWFactor", 1)) > 1
    version = 5 if options.get("KeepNumDims") else 2 if is_dilated and hybrid.name == "DEPTHWISE_CONV_2D" else 1
    return replace(hybrid, options=options, version=version)


def with_fused_clamps(graph: Subgraph) -> tuple[Subgraph, dict[str, str]]:
    """Also gives, for each fused layer's output, the name that the layer had."""
    reads = Counter([*(tensor for each in graph.operators for tensor in each.inputs), *graph.outputs])
    operators: list[Operator] = []
    open_ended: dict[Tensor | None, int] = {}
    former = {}
    for operator in graph.operators:
        if operator.name in _CLAMPS and (at := open_ended.get(operator.inputs[0])) is not None:
            former[operator.outputs[0].name] = operators[at].outputs[0].name
            activation = {"FusedActivationFunction": getattr(tflite.ActivationFunctionType, operator.name)}
            operators[at] = replace(operators[at], outputs=operator.outputs, options=operators[at].options | activation)
            continue
        is_open = operator.name in _CLAMPING and operator.options.get("FusedActivationFunction") == 0
        if is_open and reads[operator.outputs[0]] == 1:
            open_ended[operator.outputs[0]] = len(operators)
        operators.append(operator)
    return replace(graph, operators=operators), former
