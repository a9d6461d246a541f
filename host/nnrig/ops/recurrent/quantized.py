"""QUANTIZED_GRU and QUANTIZED_LSTM: int8 weights with a scale for each row, and 16 bits or more in gates and states.

The inputs are a sequence, weights [gate * unit, input], recurrent weights [gate * unit, unit], the integer biases of
both, and optionally the states. The outputs are the hidden state after each step, on a scale of its own, and the last
states. A GRU's gates are in the order update, reset, candidate; an LSTM's are input, forget, candidate, output.

With int16 states, a step equals TFLite's int16 operators as `spelling.py` joins them. States that come and go as
float32 have more bits in between, and need no calibration.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from nnrig.graph import Array, Node, Shape, Tensor
from nnrig.ops.elementwise.quantized import factor_limits, saturate
from nnrig.ops.elementwise.sigmoid import sigmoid_s16
from nnrig.ops.fixed_point import divide_rounding, round_half_away
from nnrig.ops.operator import Operator, require, require_rank, scale_limits
from nnrig.ops.recurrent.sequence import Steps, constant_limits, require_shape, state_shape
from nnrig.ops.rescaling import rescale
from nnrig.ops.weights import centred, quantized_weight_limits

GRU, LSTM = "QUANTIZED_GRU", "QUANTIZED_LSTM"
GATES = {GRU: 3, LSTM: 4}
SUM_BITS, GATE_BITS = 10, 15
"""Fractional bits, as are all counts of bits here."""
FEWEST_BITS = 4
INT8_LIFT = 2**7
"""An int8 input is multiplied by this, which gives it the range of int16."""
FLOAT_HIDDEN_BITS = 12
_LARGEST_FACTOR = 0.249
"""From a sum of products to a gate's sum."""
_FLOAT_CARRIED = 2**28


@dataclass(frozen=True)
class QuantizedRecurrenceOptions:
    time_major: bool = False
    reverse: bool = False
    linear_before_reset: bool = True
    """Of a GRU, as in GruOptions."""


def units_of(node: Node) -> int:
    require_rank(node.input(2), 2, "recurrent tensor")
    return node.input(2).shape[1]


def old_states(node: Node) -> list[Tensor | None]:
    return [node.optional_input(at) for at in ((5,) if node.operator == GRU else (5, 6))]


def bits_of(state: Tensor) -> int:
    return round(-math.log2(state.scale))


def state_bits(node: Node) -> tuple[int, int]:
    """Of the hidden state where weights multiply it, and of the carried state: a GRU's hidden one, an LSTM's cell."""
    hidden, carried = node.outputs[1], node.outputs[-1]
    return (FLOAT_HIDDEN_BITS, GATE_BITS) if hidden.dtype == np.float32 else (bits_of(hidden), bits_of(carried))


def lifted_scale(dtype: np.dtype[np.generic], scale: float) -> float:
    return scale / INT8_LIFT if dtype == np.int8 else scale


def row_factors(node: Node, side: int) -> Array:
    """`side` is 0 for the inputs' weights, and 1 for the recurrent ones."""
    source, weights = node.input(), node.input(1 + side)
    scale = 2.0 ** -state_bits(node)[0] if side else lifted_scale(source.dtype, source.scale)
    assert weights.quantization
    return np.resize(weights.quantization.scales.astype(np.float64) * scale * 2**SUM_BITS, weights.shape[0])


def output_factor(node: Node) -> float:
    return float(2.0 ** -state_bits(node)[0] / node.output.scale)


def _shapes(node: Node) -> list[Shape]:
    steps, units = Steps.of(node), units_of(node)
    rows = GATES[node.operator] * units
    for at, shape in enumerate([(rows, steps.inputs), (rows, units), (rows,), (rows,)], 1):
        require_shape(node.input(at), shape, "weight tensor or bias")
    require(len(node.outputs) == 1 + len(old_states(node)), "it has not one output for each state")
    return [(*node.input().shape[:2], units), *(state_shape(each, steps.batches, units) for each in old_states(node))]


def _is_fixed_point(state: Tensor) -> bool:
    if state.dtype != np.int16 or scale_limits(state) or state.zero_point:
        return False
    return FEWEST_BITS <= bits_of(state) <= GATE_BITS and state.scale == 2.0 ** -bits_of(state)


def _has_sound_states(node: Node) -> bool:
    pairs = [(old or new, new) for old, new in zip(old_states(node), node.outputs[1:], strict=True)]
    if all(each.dtype == np.float32 for pair in pairs for each in pair):
        return True
    return all(_is_fixed_point(old) and _is_fixed_point(new) and old.scale == new.scale for old, new in pairs)


def _may_overflow(weights: Tensor, bias: Tensor) -> bool:
    largest = 2**15 * np.abs(weights.values.astype(np.int64)).sum(axis=1) + np.abs(bias.values.astype(np.float64))
    return bool(largest.max() >= 2**31)


def _limits(node: Node) -> Iterator[str]:
    source, matrices, biases = node.input(), node.given_inputs[1:3], node.given_inputs[3:5]
    if reasons := constant_limits(node.inputs[1:5]):
        yield from reasons
    elif any(each.dtype != np.int8 for each in matrices) or any(each.dtype.kind != "i" for each in biases):
        yield "weights that are not int8, or biases that are not integers"
    elif node.output.dtype not in (np.int8, np.int16) or not _has_sound_states(node):
        yield "an output that is not int8 or int16, or states that are neither float32 nor int16 in fixed point"
    elif reasons := [*scale_limits(source, node.output), *(r for w in matrices for r in quantized_weight_limits(w, 0))]:
        yield from reasons
    elif any(w.quantization and w.quantization.zero_points.any() for w in matrices) or (
        source.dtype == np.int16 and source.zero_point
    ):
        yield "weights or int16 inputs whose zero point is not 0"
    elif any(map(_may_overflow, matrices, biases)):
        yield "sums that could overflow 32 bits"
    elif not max(row_factors(node, side).max() for side in (0, 1)) <= _LARGEST_FACTOR:
        yield "inputs or weights on scales far coarser than a gate's"
    else:
        yield from factor_limits(output_factor(node))


def _int16(values: Array) -> Array:
    return np.asarray(np.clip(values, -(2**15), 2**15 - 1))


def _gated(gate: Array, values: Array, bits: int) -> Array:
    """Their product, less so many bits, with both of TFLite's roundings."""
    return divide_rounding((gate * values + 1) >> 1, bits - 1)


def _curve(values: Array, bits: int, tanh: bool) -> Array:
    return sigmoid_s16(values, 3 << GATE_BITS - bits, 3, tanh).astype(np.int64)


def _opened(sums: Array, tanh: bool = False) -> Array:
    return _curve(_int16(sums), SUM_BITS, tanh)


def _fixed(values: Array | None, bits: int, limit: int, shape: Shape) -> Array:
    if values is None:
        return np.zeros(shape, np.int64)
    if values.dtype.kind == "f":
        steps = np.nan_to_num(values.astype(np.float64) * 2**bits, nan=-limit)
        values = round_half_away(np.clip(steps, -limit, limit - 1))
    return values.astype(np.int64).reshape(shape)


def _reference(node: Node, inputs: Array, *others: Array | None) -> tuple[Array, ...]:
    steps, units, (hidden_bits, carried_bits) = Steps.of(node), units_of(node), state_bits(node)
    is_gru, limit = node.operator == GRU, _FLOAT_CARRIED if node.outputs[1].dtype == np.float32 else 2**15
    old = (*others[4:], None, None)
    matrices = [node.input(at).values.astype(np.float64).T for at in (1, 2)]
    factors = [row_factors(node, side) for side in (0, 1)]

    def sums(side: int, values: Array) -> Array:
        products = (values @ matrices[side]).astype(np.int64) + node.input(3 + side).values
        return _int16(rescale(products, factors[side], "LONG"))

    def carry(keep: Array, admit: Array, candidate: Array) -> Array:
        admitted = _gated(admit, candidate, 2 * GATE_BITS - carried_bits)
        return np.asarray(np.clip(_gated(keep, carried, GATE_BITS) + admitted, -limit, limit - 1))

    def as_hidden(values: Array) -> Array:
        return _int16((values + (1 << carried_bits - hidden_bits >> 1)) >> carried_bits - hidden_bits)

    carried = _fixed(old[not is_gru], carried_bits, limit, (steps.batches, units))
    hidden = as_hidden(carried) if is_gru else _fixed(old[0], hidden_bits, 2**15, carried.shape)

    def gru(from_input: Array) -> Array:
        nonlocal hidden, carried
        x, h = np.split(from_input, 3, axis=1), np.split(sums(1, hidden), 3, axis=1)
        keep, reset = _opened(x[0] + h[0]), _opened(x[1] + h[1])
        if node.options.linear_before_reset:
            remembered = _gated(reset, h[2], GATE_BITS)
        else:
            remembered = sums(1, _gated(reset, hidden, GATE_BITS))[:, 2 * units :]
        carried = carry(keep, 2**GATE_BITS - keep, _opened(x[2] + remembered, tanh=True))
        return (hidden := as_hidden(carried))

    def lstm(from_input: Array) -> Array:
        nonlocal hidden, carried
        admit, keep, candidate, release = np.split(from_input + sums(1, hidden), 4, axis=1)
        carried = carry(_opened(keep), _opened(admit), _opened(candidate, tanh=True))
        squashed = _curve(carried, carried_bits, tanh=True)
        return (hidden := _gated(_opened(release), squashed, 2 * GATE_BITS - hidden_bits))

    lifted = centred(node.input(), inputs) * (INT8_LIFT if inputs.dtype == np.int8 else 1)
    each = steps.scan(sums(0, lifted), gru if is_gru else lstm)
    last = [(hidden, hidden_bits), (carried, carried_bits)][is_gru:]
    states = (
        (values * 2.0**-bits if tensor.dtype == np.float32 else values).astype(tensor.dtype).reshape(tensor.shape)
        for (values, bits), tensor in zip(last, node.outputs[1:], strict=True)
    )
    return saturate(rescale(each, output_factor(node)) + node.output.zero_point, node.output), *states


def _macs(node: Node) -> int:
    return node.input().volume // node.input().shape[2] * (node.input(1).volume + node.input(2).volume)


OPERATORS = tuple(
    Operator(
        name,
        5,
        _shapes,
        _limits,
        _reference,
        _macs,
        types=("int8", "int16"),
        notes="Constant int8 weights, and the default activations. `nnrig quantize` writes these.",
        onnx=(name.removeprefix("QUANTIZED_"),),
    )
    for name in GATES
)
