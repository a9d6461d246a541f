"""LSTM and GRU. Their sequences and weights get scales, and their biases and states stay float in the file."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from onnx import NodeProto

from nnrig.graph import Array
from nnrig.ops.recurrent.quantized import FLOAT_HIDDEN_BITS
from nnrig.quantizer.network import Form, Layer, Rule, stays_float
from nnrig.quantizer.onnx.draft import Draft, attribute, operand
from nnrig.quantizer.recurrent import fixed_point, lifted, round_rows

USUAL_ACTIVATIONS = {"GRU": [b"sigmoid", b"tanh"], "LSTM": [b"sigmoid", b"tanh", b"tanh"]}
_BIAS, _PEEPHOLES = 3, 7


def recurrent_layer(draft: Draft, node: NodeProto, layer: Layer) -> Layer:
    """`layer` lists all the float tensors that the node reads and writes."""
    stored = [draft.constants.get(name) for name in node.input[1 : _BIAS + 1] if name]
    activations, usual = [each.lower() for each in attribute(node, "activations", [])], USUAL_ACTIVATIONS[node.op_type]
    if node.input[0] not in layer.inputs or not all(each is not None and np.isfinite(each).all() for each in stored):
        return replace(layer, obstacles=stays_float("its input is constant, or its weights are not finite constants"))
    if operand(node, _PEEPHOLES) or attribute(node, "clip", 0) or activations not in ([], usual, 2 * usual):
        return replace(layer, obstacles=stays_float("it has peepholes, a clip or unusual activations"))
    return replace(
        layer,
        inputs=(node.input[0],),
        outputs=tuple(name for name in layer.outputs if name == node.output[0]),
        rule=Rule.WEIGHS,
        old_states=tuple(name for name in node.input[_BIAS + 1 :] if name in layer.inputs),
        new_states=tuple(name for name in layer.outputs if name != node.output[0]),
    )


def rounded_matrices(draft: Draft, node: NodeProto, source: Form) -> Iterator[tuple[Array, Array]]:
    """The weights and then the recurrent ones, each with its scales along axis 1, which both directions share."""
    matrices = [draft.constants[name] for name in node.input[1:_BIAS]]
    directions, rows, _ = matrices[0].shape
    biases = draft.constants.get(operand(node, _BIAS), np.zeros(2 * directions * rows)).reshape(directions, 2, rows)
    for side, multiplied in enumerate((lifted(source), fixed_point(FLOAT_HIDDEN_BITS))):
        rounded = round_rows(np.hstack(list(matrices[side])), np.abs(biases[:, side]).max(axis=0), multiplied)
        yield np.stack(np.split(rounded.values, directions, axis=1)), rounded.scales
