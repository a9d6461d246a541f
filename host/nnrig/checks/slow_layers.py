"""Finds the layers that a fast kernel refuses, so that a much slower one runs them."""

from dataclasses import dataclass, replace

from nnrig.compiler import Compilation
from nnrig.compiler.candidates import Candidate, Group, group_of
from nnrig.compiler.select import Choice
from nnrig.cpus import Cpu, cpu_named
from nnrig.graph import Graph
from nnrig.targets import Model

_LEAST_SLOWDOWN = 2
_ADVICE = {
    "another scale": "Quantise its input and its output with the same scale and zero point.",
    "scale": "Quantise it again on samples that drive this layer over its whole range, or remove its dead channels.",
    "overflow": "Quantise it again on typical samples, and look for a huge bias.",
    "weights": "Quantise its weights as int8 from -127 to 127, with a zero point of 0.",
    "stride": "Give it a stride of 1 or 2, or a dilation without a stride.",
    "padding": "Pad it less.",
    "taps": "Use a smaller filter.",
    "whole words": "Give it inputs and outputs in multiples of 4.",
}
"""For the first of these that a record's refusal mentions."""


@dataclass(frozen=True)
class SlowLayer:
    name: str
    operator: str
    kernel: str
    cycles: int
    """This and `fast_cycles` are the records' rough figures."""
    fast_kernel: str
    fast_cycles: int
    share: float
    """Of the model's cycles, what the fast kernel would save."""
    reason: str
    advice: str


def slow_layers(model: Model, cpu: str) -> list[SlowLayer] | None:
    """The costliest first; None for a compiled file, which does not say why. What is slow to save memory is not one."""
    if not isinstance(model.source, Graph):
        return None
    for_speed = replace(model.options, optimize="speed", ram_budget=None, flash_budget=None)
    return slow_layers_of(Compilation(model.graphs or [model.source], cpu, for_speed).choose(), model.profile, cpu)


def slow_layers_of(choice: Choice, profile: int, cpu: str) -> list[SlowLayer]:
    groups = choice.profiles[profile]
    total = sum(choice.selection[group].cycles for group in groups)
    found = (_slow_layer(group, choice.selection[group], cpu_named(cpu), total) for group in groups)
    return sorted(filter(None, found), key=lambda layer: -layer.share)


def _slow_layer(group: Group, chosen: Candidate, cpu: Cpu, total: float) -> SlowLayer | None:
    work = group_of(chosen.inner.nodes, cpu) if chosen.inner else group
    # A group also lists what refused the layers that a record's `via` made of it.
    operator = work.nodes[0].operator
    refusals = [(kernel, why) for kernel, why in work.refusals if operator in kernel.operators and not kernel.via]
    if not refusals:
        return None
    kernel, reason = min(refusals, key=lambda refusal: refusal[0].cycles(*work.nodes))
    around = chosen.cycles - chosen.inner.cycles if chosen.inner else 0
    fast = around + kernel.cycles(*work.nodes)
    if min(each.cycles for each in group.candidates) <= _LEAST_SLOWDOWN * fast:
        return None
    advice = next((text for word, text in _ADVICE.items() if word in reason), "Change the layer to avoid that.")
    share = round((chosen.cycles - fast) / total, 4)
    layer = group.name, group.layer.operator
    return SlowLayer(
        *layer, chosen.label, round(chosen.cycles), kernel.label, max(round(fast), 1), share, reason, advice
    )
