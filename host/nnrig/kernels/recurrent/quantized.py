"""gru_s16 and lstm_s16."""

import numpy as np

from nnrig.graph import Array, Node
from nnrig.kernels.convolution.packing import by_group, padded
from nnrig.kernels.record import Kernel
from nnrig.kernels.recurrent.sequence import padded_table, state_buffer, state_overlaps
from nnrig.kernels.step import Lowered, Scratch, Step, constant, params
from nnrig.kernels.wide import format_fields, pack_for_dot
from nnrig.nnm.format import WORD, round_up
from nnrig.ops.fixed_point import split_scale
from nnrig.ops.recurrent.quantized import GATES, GRU, LSTM, old_states, output_factor, row_factors, state_bits, units_of
from nnrig.ops.recurrent.sequence import Steps
from nnrig.ops.rescaling import split_for

_NAMES = {GRU: "gru_s16", LSTM: "lstm_s16"}
_CELL_CYCLES = {GRU: 245, LSTM: 340}


def _steps_together(node: Node) -> int:
    return 1 if Steps.of(node).steps < constant("NN_RECURRENCE_FEWEST_TOGETHER") else 4


def _packed(node: Node, side: int, steps: int) -> bytes:
    """For the function of gate_rows.h that sums so many steps at once."""

    def by_row(values: Array) -> Array:
        by_gate = padded(values.reshape(GATES[node.operator], -1, *values.shape[1:]), 1, WORD)
        return by_gate.reshape(-1, *values.shape[1:])

    multipliers, shifts = split_for(row_factors(node, side), "LONG")
    factors = by_row(multipliers << 16 | np.clip(shifts - 17, 0, 31)).astype("<u4")
    weights, biases = padded(by_row(node.input(1 + side).values), 1, WORD), by_row(node.input(3 + side).values)
    if steps == 1:
        return by_group(len(weights) // 4, biases.astype("<i4"), np.frombuffer(pack_for_dot(weights), np.int8), factors)
    pairs = weights.reshape(-1, 2, weights.shape[1]).swapaxes(1, 2)
    return by_group(len(pairs), biases.astype("<i4"), pairs, factors)


def _lower(node: Node) -> Lowered:
    steps, together, (hidden_bits, carried_bits) = Steps.of(node), _steps_together(node), state_bits(node)
    block = params(
        "NNRecurrence",
        sequence=steps.fields(),
        units=units_of(node),
        input=format_fields(node.input()),
        output=format_fields(node.output),
        to_output=tuple(map(int, split_scale(output_factor(node)))),
        carried_bits=carried_bits,
        hidden_bits=hidden_bits,
        float_states=node.outputs[1].dtype == np.float32,
        linear_before_reset=node.options.linear_before_reset,
    )
    weights = (
        (padded_table("NN_RECURRENCE_TABLE_SIZE") - 2**15).tobytes() + _packed(node, 0, together) + _packed(node, 1, 1)
    )
    units, states = round_up(units_of(node)), list(zip(old_states(node), node.outputs[1:], strict=True))
    rows = GATES[node.operator] * units
    scratch = Scratch(2 * (3 * units + rows + together * (rows + round_up(steps.inputs))))
    buffers = (node.input(), weights, *(state_buffer(*pair) for pair in states), *node.outputs, scratch)
    return [Step(_NAMES[node.operator], block, buffers, state_overlaps(*states))]


def _cycles(node: Node) -> float:
    steps, units, together = Steps.of(node), round_up(units_of(node)), _steps_together(node)
    from_input = round_up(steps.steps, together) * round_up(steps.inputs) * (2.1 if together == 1 else 1.3)
    by_row = from_input + 2.1 * steps.steps * units
    return steps.batches * units * (GATES[node.operator] * by_row + steps.steps * _CELL_CYCLES[node.operator])


KERNELS = (Kernel("gru_s16", (GRU,), _lower, _cycles, 4300), Kernel("lstm_s16", (LSTM,), _lower, _cycles, 4300))
