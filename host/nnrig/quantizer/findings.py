"""The parts of the report, from the written model and what was measured of it."""

import math
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np

from nnrig.checks.rounding.bounds import RECURRENT
from nnrig.graph import Graph, Tensor
from nnrig.kernels.convolution.rescales import rescales_of
from nnrig.ops.convolution.channels import Channels
from nnrig.quantizer.judging import Errors
from nnrig.quantizer.measuring import Deviations, relative
from nnrig.quantizer.network import Layer, Plan
from nnrig.quantizer.precisions import Choice
from nnrig.quantizer.ranges import is_empty
from nnrig.quantizer.report import EndReport, LayerReport, OutputReport, PartReport
from nnrig.quantizer.statistics import WEIGHTED
from nnrig.wording import layer_label, listed

_RECURRENT = ("GRU", "LSTM")


def end_report(tensor: Tensor) -> EndReport:
    scale, zero_point = (tensor.scale, tensor.zero_point) if tensor.quantization else (None, None)
    return EndReport(tensor.name, tensor.dtype.name, scale, zero_point)


def output_reports(result: Graph, deviations: Deviations) -> Iterator[OutputReport]:
    for tensor, deviation in zip(result.outputs, deviations.outputs, strict=True):
        yield OutputReport(**vars(end_report(tensor)), rms_error=deviation.rms, relative_error=relative([deviation]))


def part_reports(errors: Errors) -> Iterator[PartReport]:
    for part in sorted(errors, key=lambda each: -errors[each]):
        yield PartReport(part.name, errors[part] if math.isfinite(errors[part]) else None)


def layer_reports(
    result: Graph, plan: Plan, choices: Mapping[Layer, Choice], deviations: Deviations
) -> Iterator[LayerReport]:
    def report(
        name: str, operator: str, type: str, tensors: Sequence[str], choice: Choice | None = None
    ) -> LayerReport:
        tensors = [name for name in tensors if name not in deviations.only_rounding]
        added, total = (relative([by[t] for t in tensors if t in by]) for by in (deviations.added, deviations.total))
        return LayerReport(
            name, operator, type, added, total, *((choice.reason, choice.is_widened) if choice else ("", False))
        )

    for tensor in result.inputs:
        yield report(tensor.name, "INPUT", tensor.dtype.name, [tensor.name])
    for layer, choice in choices.items():
        found = report(layer.name, layer.operator, choice.precision, (*layer.outputs, *layer.new_states), choice)
        yield replace(found, weight_bits=plan.weights[layer].bits) if layer in plan.weights else found


def weight_notes(plan: Plan, tried: Collection[Layer]) -> Iterator[str]:
    """For a model that was to get 4-bit weights. `tried` are the layers that could have them."""
    total = sum(each.values.size for each in plan.weights.values())
    narrow = sum(each.values.size for each in plan.weights.values() if each.bits == 4)
    yield f"{narrow:,} of {total:,} weights of convolutions and dense layers have 4 bits."
    if kept := [f"'{layer_label(layer.name)}'" for layer in tried if plan.weights[layer].bits == 8]:
        yield (
            f"Kept at 8 bits, since 4 would cost too much accuracy or speed: {listed(kept, 3)}. "
            "A larger --max-error allows more error."
        )


def cautions(result: Graph, plan: Plan, deviations: Deviations, masks: Collection[str]) -> Iterator[str]:
    def named(names: Sequence[str]) -> str:
        return listed([f"'{layer_label(name)}'" for name in names], 3)

    integers = [layer for layer, precision in plan.precisions.items() if precision != "float32"]
    used = dict.fromkeys(name for layer in integers for name in (*layer.inputs, *layer.outputs))
    empty = (name for name in used if name in plan.seen and is_empty(plan.seen[name]))
    if silent := [name for name in empty if name not in deviations.only_rounding and name not in masks]:
        yield f"Every sample left {named(silent)} at 0, so the range is a guess. Calibrate with real inputs."
    in_float = {
        node.origin
        for node in result.nodes
        if node.origin and node.origin.operator in _RECURRENT and node.operator in RECURRENT
    }
    if len(in_float) > sum(x.operator in _RECURRENT and to == "float32" for x, to in plan.precisions.items()):
        yield (
            "A recurrent layer will run in float after all: its weights are too large for the range of its input, "
            "or its rows too long for sums of 32 bits. Normalise the input, and train the model again."
        )
    weighted = (node for node in result.nodes if WEIGHTED.get(node.operator) == 0 and node.input().dtype == np.int8)
    if slow := [node.name for node in weighted if node.input(1).data is not None and not _is_fast(Channels.of(node))]:
        yield (
            f"{named(slow)} will run on a slow general kernel: a channel's weights are far larger than the "
            "output's range suggests. Calibrate with more varied samples."
        )


def _is_fast(channels: Channels) -> bool:
    return rescales_of(channels) is not None
