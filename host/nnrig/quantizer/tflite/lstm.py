"""TFLite's integer LSTM: int8 weights with a scale for each matrix, an int8 hidden state and an int16 cell."""

import math
from dataclasses import replace

import numpy as np
import tflite

from nnrig.ops.recurrent.lstm_definition import given, parts_of
from nnrig.quantizer.network import Form, Range, Weights
from nnrig.quantizer.tflite.writer import Operator, Tensor, constant
from nnrig.quantizer.weights import round_weights

_GATE_SUMS = Form("int16", 2**-12)
_CELL_REACH = (8, 64)
"""Calibration sees a cell only after the last step, so it gets room to spare. LiteRT takes no more than this."""


def has_integer_form(operator: Operator) -> bool:
    parts = parts_of(operator.inputs)
    is_plain = operator.options.get("FusedActivationFunction") == tflite.ActivationFunctionType.TANH
    is_whole = all([*parts.weights, *parts.biases]) and not any([*parts.peepholes, parts.projection])
    return is_plain and is_whole and all(state.is_variable for state in given([parts.hidden, parts.cell]))


def integer_lstm(operator: Operator, source: Form, hidden: Form, cells: Range) -> Operator:
    parts = parts_of(operator.inputs)
    assert parts.hidden and parts.cell

    def rounded(matrix: Tensor, multiplied: Form, bias: Tensor | None = None) -> tuple[Tensor, Tensor | None]:
        assert matrix.data is not None
        weights = Weights(matrix.name, matrix.data, None, bias.data if bias else None)
        found = round_weights(weights, multiplied, _GATE_SUMS, np.int32)
        integers = constant(bias.name, found.bias, found.bias_scales) if bias and found.bias is not None else None
        return constant(matrix.name, found.values, found.scales), integers

    gates = [rounded(matrix, source, bias) for matrix, bias in zip(given(parts.weights), parts.biases, strict=True)]
    recurrent = [rounded(matrix, hidden)[0] for matrix in given(parts.recurrent)]
    reach = min(np.clip(2 * np.abs(cells).max(), *_CELL_REACH), operator.options["CellClip"] or math.inf)
    state = replace(parts.hidden, dtype="int8", scales=hidden.scale, zero_point=hidden.zero_point)
    cell = replace(parts.cell, dtype="int16", scales=2.0 ** (math.ceil(math.log2(max(reach, 1))) - 15))
    inputs = list(operator.inputs)
    inputs[1:9] = [*(matrix for matrix, _ in gates), *recurrent]
    inputs[12:16], inputs[18:20] = [bias for _, bias in gates], [state, cell]
    # LiteRT wants five intermediates, and without layer normalisation reads only the last one's scale.
    name = operator.outputs[0].name
    unused = [Tensor(f"{name}/gate{at}", (0,), "float32") for at in range(4)]
    last = Tensor(f"{name}/hidden", (0,), "int8", hidden.scale, hidden.zero_point)
    return replace(operator, inputs=inputs, intermediates=[*unused, last])
