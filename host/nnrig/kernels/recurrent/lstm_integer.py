"""lstm_s8, and lstm_wide for int16 values and for sums that could overflow."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from nnrig.graph import Array, Node, Tensor
from nnrig.kernels.convolution.packing import by_group, padded
from nnrig.kernels.record import Kernel, is_integer, per_mac
from nnrig.kernels.recurrent.sequence import padded_table, state_overlaps
from nnrig.kernels.step import Lowered, Scratch, Step, params
from nnrig.kernels.wide import channel_fields, format_fields, pack_for_dot, rounding_number
from nnrig.nnm.format import round_up
from nnrig.ops.fixed_point import split_scale
from nnrig.ops.recurrent.lstm_definition import given, parts_of, sizes
from nnrig.ops.recurrent.lstm_integer import GATE_SCALE, cell_range, cell_steps, gate_biases, lstm_rounding, sum_scales
from nnrig.ops.recurrent.sequence import Steps


@dataclass(frozen=True)
class _Side:
    """The gates' sums over the inputs, or over the hidden state."""

    weights: Array
    """[unit, gate, input]"""
    biases: Array | None
    """[unit, gate]"""
    scales: list[float]

    def shared_weights(self) -> Array:
        """[unit, pair, two gates, input of the pair]"""
        pairs = padded(self.weights, 2, 2).reshape(len(self.weights), 2, 2, -1, 2)
        return np.asarray(pairs[:, :, 0] + 256 * pairs[:, :, 1]).swapaxes(1, 2)

    def suits_gate_sums(self) -> bool:
        largest, (_, shifts) = 255 * np.abs(self.weights).sum(axis=2), split_scale(self.scales)
        shifted = (largest + (0 if self.biases is None else np.abs(self.biases))) * 2.0 ** np.maximum(shifts, 0)
        return bool(
            self.shared_weights().min() >= -(2**15) and largest[:, 1::2].max() < 2**23 and shifted.max() < 2**30
        )

    def packed(self) -> bytes:
        biases = [] if self.biases is None else [self.biases.astype("<i4")]
        return by_group(len(self.weights), self.shared_weights().astype("<i2"), *biases)

    def fields(self) -> dict[str, Any]:
        """An NNGateSums."""
        multipliers, shifts = (values.tolist() for values in split_scale(self.scales))
        return {
            "units": len(self.weights),
            "pairs": self.shared_weights().shape[1],
            "factors": [
                (max(shift, 0) + 1, multiplier, 1 << max(-shift, 0) >> 1, max(-shift, 0))
                for multiplier, shift in zip(multipliers, shifts, strict=True)
            ],
        }


def _product_scale(output: Tensor, low: int, high: int) -> tuple[int, ...]:
    multiplier, shift = map(int, split_scale(GATE_SCALE**2 / output.scale))
    return (multiplier, 1 << -shift >> 1, -shift, low, high)


def _cell_fields(node: Node) -> dict[str, Any]:
    """An NNLstm."""
    _, hidden, cell = node.outputs
    (multiplier, shift), limits = cell_steps(cell), np.iinfo(hidden.dtype)
    return {
        "sequence": Steps.of(node).fields(),
        "units": sizes(node)[0],
        "input": format_fields(node.input()),
        "hidden": format_fields(hidden),
        "cells": {
            "admitted": _product_scale(cell, *cell_range(node)),
            "released": _product_scale(hidden, limits.min - hidden.zero_point, limits.max - hidden.zero_point),
            "cell_multiplier": multiplier,
            "cell_half": 1 << shift >> 1,
            "cell_right": shift,
        },
    }


def _sides(node: Node) -> list[_Side]:
    parts, biases = parts_of(node.inputs), np.stack(gate_biases(node), axis=1)
    return [
        _Side(np.stack([tensor.values for tensor in given(group)], axis=1).astype(np.int64), bias, scales)
        for group, bias, scales in zip((parts.weights, parts.recurrent), (biases, None), sum_scales(node), strict=True)
    ]


def _steps(kernel: str, block: bytes, weights: bytes, scratch: int, node: Node) -> Lowered:
    """`scratch` counts int16 values."""
    parts, (output, hidden, cell) = parts_of(node.inputs), node.outputs
    assert parts.hidden and parts.cell
    reads = (node.input(), padded_table("NN_LSTM_TABLE_SIZE").tobytes() + weights, parts.hidden, parts.cell)
    buffers = (*reads, output, hidden, cell, Scratch(2 * scratch))
    return [Step(kernel, block, buffers, state_overlaps((parts.hidden, hidden), (parts.cell, cell)))]


def _lower_s8(node: Node) -> Lowered:
    steps, (units, _), (x, h) = Steps.of(node), sizes(node), _sides(node)
    block = params("NNLstmS8", lstm=_cell_fields(node), from_input=x.fields(), from_hidden=h.fields())
    second_step = 2 * round_up(steps.inputs, 2) + 4 * units if steps.steps > 1 else 0
    scratch = round_up(steps.inputs, 2) + round_up(units, 2) + 8 * units + second_step
    return _steps("lstm_s8", block, x.packed() + h.packed(), scratch, node)


def _lower_wide(node: Node) -> Lowered:
    (units, _), rounding, sides = sizes(node), lstm_rounding(node), _sides(node)
    dots = (np.frombuffer(pack_for_dot(side.weights.reshape(4 * units, -1)), np.int8) for side in sides)
    weights = by_group(units, np.stack(gate_biases(node), axis=1).astype("<i8"), *dots)
    from_input, from_hidden = ([channel_fields(scale, rounding) for scale in side.scales] for side in sides)
    block = params(
        "NNLstmWide",
        lstm=_cell_fields(node),
        rounding=rounding_number(rounding),
        from_input=from_input,
        from_hidden=from_hidden,
    )
    return _steps("lstm_wide", block, weights, round_up(Steps.of(node).inputs) + round_up(units) + 8 * units, node)


def _overflows(node: Node) -> str | None:
    return None if all(side.suits_gate_sums() for side in _sides(node)) else "a gate's sum could overflow"


_LSTM = ("UNIDIRECTIONAL_SEQUENCE_LSTM",)
KERNELS = (
    Kernel(
        "lstm_s8",
        _LSTM,
        _lower_s8,
        per_mac(1.7, 350),
        4950,
        takes=lambda node: node.output.dtype == np.int8,
        refusal=_overflows,
    ),
    Kernel("lstm_wide", _LSTM, _lower_wide, per_mac(4, 1100), 3000, takes=is_integer),
)
