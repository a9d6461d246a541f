"""LSTM, GRU and RNN. Each direction is a layer of its own."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from nnrig.frontends.onnx.builder import Builder, Operand, element_type
from nnrig.frontends.onnx.layer import Layer, ObstacleError
from nnrig.frontends.onnx.translators.movement import concatenate, sliced
from nnrig.frontends.onnx.translators.operands import Translators, integers, known
from nnrig.graph import Array, Quantization, Tensor
from nnrig.ops.operator import require
from nnrig.ops.recurrent import GruOptions, LstmOptions, lstm_inputs, quantized

_DIRECTIONS = {"forward": (False,), "reverse": (True,), "bidirectional": (False, True)}
"""Whether each runs backwards."""
_ACTIVATIONS = {"sigmoid": "SIGMOID", "tanh": "TANH", "relu": "RELU", "hardsigmoid": "HARD_SIGMOID"}
_LSTM_GATES = [0, 2, 3, 1]
"""From input, output, forget, candidate."""
_SATURATING = 100
"""A sum at which a sigmoid gate is fully open."""


@dataclass(frozen=True)
class _Direction:
    """The first axis of the weights and biases counts the gates, in ONNX's order."""

    weights: Array
    recurrent: Array
    biases: Array
    recurrent_biases: Array
    peepholes: Array | None
    states: list[Operand]
    activations: list[str]
    options: dict[str, Any]
    scales: list[Array]
    """Of the rows of both matrices, if they are int8."""


def _in_integers(b: Builder, operator: str, x: Tensor, one: _Direction, gates: list[int], **more: bool) -> list[Tensor]:
    """`gates` gives the operator's order of them."""
    if one.peepholes is not None or one.options["gate_clip"] or one.activations[:2] != ["SIGMOID", "TANH"]:
        raise ObstacleError("with peepholes, a clip or unusual activations")
    assert b.target
    matrices, biases = [], []
    multiplied = quantized.lifted_scale(x.dtype, x.scale), 2.0**-quantized.FLOAT_HIDDEN_BITS
    for *parts, step in zip(
        (one.weights, one.recurrent), one.scales, (one.biases, one.recurrent_biases), multiplied, strict=True
    ):
        weights, scales, bias = (np.concatenate(each[gates]) for each in parts)
        with np.errstate(all="ignore"):
            steps = np.rint(bias / (step * scales.astype(np.float64)))
        if not (np.abs(steps) < 2**31).all():
            raise ObstacleError("with a bias too large for its scales")
        matrices.append(b.constant(weights, quantization=Quantization(scales, np.zeros(len(scales), np.int64))))
        biases.append(b.constant(steps, np.int32))
    states = one.states[: 1 + (operator == quantized.LSTM)]
    options = quantized.QuantizedRecurrenceOptions(one.options["time_major"], one.options["reverse"], **more)
    types = [b.target, *(element_type(np.float32) for _ in states)]
    return b.emit(operator, (x, *matrices, *biases, *states), options, types)


def _lstm(b: Builder, layer: Layer, x: Tensor, one: _Direction) -> list[Tensor]:
    if layer.integer("input_forget", 0):
        raise ObstacleError("with input_forget")
    if b.target:
        if one.activations[2] != "TANH":
            raise ObstacleError("with unusual activations")
        return _in_integers(b, quantized.LSTM, x, one, _LSTM_GATES)

    def gates(values: Array) -> list[Tensor]:
        return [b.constant(values[at]) for at in _LSTM_GATES]

    def matrices(values: Array, which: int) -> list[Tensor]:
        if not one.scales:
            return gates(values)
        scales, zeros = one.scales[which], np.zeros(values.shape[1], np.int64)
        return [b.constant(values[at], quantization=Quantization(scales[at], zeros)) for at in _LSTM_GATES]

    peepholes = [None if one.peepholes is None else b.constant(one.peepholes[at]) for at in (0, 2, 1)]
    (hidden, cell), biases = one.states, gates(one.biases + one.recurrent_biases)
    inputs = lstm_inputs(x, matrices(one.weights, 0), matrices(one.recurrent, 1), biases, hidden, cell, peepholes)
    gate, candidate, output = one.activations
    options = LstmOptions(candidate, gate_activation=gate, output_activation=output, **one.options)
    return b.emit("UNIDIRECTIONAL_SEQUENCE_LSTM", inputs, options, [x] * 3)


def _as_gru(b: Builder, x: Tensor, arrays: list[Array], state: Operand, options: GruOptions) -> list[Tensor]:
    weights, recurrent, *biases = (np.concatenate(each) for each in arrays)
    inputs = (x, b.constant(weights), b.constant(recurrent), b.constant(np.concatenate(biases)), state)
    return b.emit("GRU", inputs, options, [x] * 2)


def _gru(b: Builder, layer: Layer, x: Tensor, one: _Direction) -> list[Tensor]:
    linear = bool(layer.integer("linear_before_reset", 0))
    if b.target:
        return _in_integers(b, quantized.GRU, x, one, [0, 1, 2], linear_before_reset=linear)
    options = GruOptions(one.activations[1], one.activations[0], linear_before_reset=linear, **one.options)
    return _as_gru(b, x, [one.weights, one.recurrent, one.biases, one.recurrent_biases], one.states[0], options)


def _rnn(b: Builder, layer: Layer, x: Tensor, one: _Direction) -> list[Tensor]:
    """A GRU whose update gate is shut and whose reset gate is open."""
    if one.options["gate_clip"]:
        raise ObstacleError("with a clip")
    given = (one.weights, one.recurrent, one.biases, one.recurrent_biases)
    arrays = [np.concatenate([np.zeros_like(each), np.zeros_like(each), each]) for each in given]
    arrays[2][0], arrays[2][1] = -_SATURATING, _SATURATING
    return _as_gru(b, x, arrays, one.states[0], GruOptions(one.activations[0], **one.options))


def _activations(layer: Layer, defaults: tuple[str, ...]) -> list[str]:
    names = [name.lower() for name in layer.texts("activations", defaults)]
    require(len(names) >= len(defaults), "it has too few activations")
    if others := sorted(set(names) - set(_ACTIVATIONS)):
        raise ObstacleError(f"with the activation {others[0]}")
    parameters = ((layer.reals("activation_alpha", ()), 0.2), (layer.reals("activation_beta", ()), 0.5))
    if "hardsigmoid" in names and not all(np.allclose(given, default) for given, default in parameters):
        raise ObstacleError("with a HardSigmoid of its own slope")
    return [_ACTIVATIONS[name] for name in names]


def _stored(tensor: Operand, shape: tuple[int, ...]) -> Array:
    if not tensor:
        return np.zeros(shape, np.float32)
    require(tensor.volume == np.prod(shape), "its weights do not suit its input and its hidden size")
    return known(tensor, "weights").reshape(shape)


def _row_scales(matrices: Tensor, shape: tuple[int, ...]) -> Array:
    """Scales along the rows serve all directions, or are those of one direction after another's."""
    quantization = matrices.quantization
    if not quantization or quantization.zero_points.any() or len(matrices.shape) != 3 or quantization.axis == 2:
        raise ObstacleError("with weights that have a zero point, or no scale for each row")
    scales = quantization.scales.reshape(-1, matrices.shape[1] if quantization.axis and quantization.per_channel else 1)
    return np.broadcast_to(scales, matrices.shape[:2]).reshape(shape)


def _recurrent(
    translate: Callable[[Builder, Layer, Tensor, _Direction], list[Tensor]],
    gates: int,
    activations: tuple[str, ...],
    b: Builder,
    layer: Layer,
    x: Tensor,
    weights: Tensor,
    recurrent: Tensor,
    bias: Operand = None,
    lengths: Operand = None,
    hidden: Operand = None,
    cell: Operand = None,
    peepholes: Operand = None,
) -> list[Tensor]:
    directions, time_major = _DIRECTIONS.get(layer.text("direction", "forward"), ()), not layer.integer("layout", 0)
    require(directions and len(x.shape) == len(recurrent.shape) == 3 and recurrent.volume, "its shapes are unsound")
    count, units, axis = len(directions), recurrent.shape[2], 0 if time_major else 1
    if lengths and set(integers(lengths, "sequence lengths")) != {x.shape[axis]}:
        raise ObstacleError("with sequences of different lengths")
    require(all(len(each.shape) == 3 for each in (hidden, cell) if each), "a state has not 3 dimensions")
    names, each = _activations(layer, activations * count), len(activations)
    matrices = _stored(weights, (count, gates, units, x.shape[2])), _stored(recurrent, (count, gates, units, units))
    biases = _stored(bias, (count, 2, gates, units))
    scales = [
        _row_scales(each, (count, gates, units)) for each in (weights, recurrent) if b.target or each.quantization
    ]

    results = []
    for at, reverse in enumerate(directions):
        one = _Direction(
            matrices[0][at],
            matrices[1][at],
            biases[at, 0],
            biases[at, 1],
            _stored(peepholes, (count, 3, units))[at] if peepholes else None,
            [state and sliced(b, state, {axis: range(state.shape[axis])[at : at + 1]}) for state in (hidden, cell)],
            names[at * each : (at + 1) * each],
            {"time_major": time_major, "reverse": reverse, "gate_clip": layer.real("clip", 0)},
            [each[at] for each in scales],
        )
        sequence, *states = translate(b, layer, x, one)
        shape = np.insert([x.shape[1 - axis], units], axis, 1).tolist()
        sequence = b.reshape(sequence, np.insert(sequence.shape, axis + 1, 1).tolist())
        results.append([sequence, *(b.reshape(state, shape) for state in states)])
    return [concatenate(b, parts, axis + (at == 0)) for at, parts in enumerate(zip(*results, strict=True))]


TRANSLATORS: Translators = {
    "GRU": partial(_recurrent, _gru, 3, ("Sigmoid", "Tanh")),
    "LSTM": partial(_recurrent, _lstm, 4, ("Sigmoid", "Tanh", "Tanh")),
    "RNN": partial(_recurrent, _rnn, 1, ("Tanh",)),
}
