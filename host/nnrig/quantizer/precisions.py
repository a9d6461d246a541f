"""Decides which layers compute in int8, which in int16, and which stay float."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from difflib import get_close_matches
from fnmatch import fnmatchcase

import numpy as np

from nnrig.errors import InputError
from nnrig.quantizer.network import Layer, Network, Precision, Range, Rule, readers_of
from nnrig.quantizer.statistics import Spread
from nnrig.wording import layer_label, listed

_BY_WIDTH: tuple[Precision, ...] = ("int8", "int16", "float32")


@dataclass(frozen=True)
class Choice:
    precision: Precision
    reason: str = ""
    """Why it is wider than the rest of the model, unless it only follows its neighbours."""
    is_widened: bool = False
    """The quantiser found that the model needs it so."""


def widest(precisions: Iterable[Precision]) -> Precision:
    return max(precisions, key=_BY_WIDTH.index, default="float32")


def matching(layers: Sequence[Layer], patterns: Iterable[str]) -> list[Layer]:
    """A pattern is a layer's name, in full or as tables shorten it; or its operator; or a name with wildcards."""
    found = []
    for pattern in patterns:
        matches = (
            [each for each in layers if pattern in (each.name, layer_label(each.name), *each.aliases)]
            or [each for each in layers if pattern.casefold() == each.operator.casefold()]
            or [each for each in layers if any(fnmatchcase(name, pattern) for name in (each.name, *each.aliases))]
        )
        if not matches:
            names = [layer_label(each.name) for each in layers]
            near = [f"'{name}'" for name in get_close_matches(pattern, names, cutoff=0)]
            raise InputError(
                f"No layer matches '{pattern}'; the nearest are {listed(near)}. "
                "Give a layer's name, an operator, or a name with * in it."
            )
        found += matches
    return found


def choose(
    network: Network,
    spreads: Mapping[str, Spread],
    masks: Mapping[str, Range],
    usual: Precision,
    kept: Mapping[Layer, Choice],
    tied: Collection[str],
) -> dict[Layer, Choice]:
    """`tied` are the outputs that become inputs of the next run."""
    choices: dict[Layer, Choice] = {}
    silent = {tensor.name for tensor in network.graph.inputs if tensor.name in spreads and spreads[tensor.name].is_zero}
    for layer in network.layers:
        asked = kept.get(layer, Choice(usual))
        if not set(layer.inputs).isdisjoint(network.variables):
            # A variable has one type for all who use it.
            users = [choice for each, choice in kept.items() if layer.inputs[0] in each.inputs]
            choices[layer] = max(users, key=lambda choice: _BY_WIDTH.index(choice.precision), default=asked)
        elif reason := layer.obstacles.get(asked.precision) or _unmeasurable(layer, network, spreads, masks):
            choices[layer] = replace(asked, precision="float32") if asked.is_widened else Choice("float32", reason)
        elif not silent.isdisjoint(layer.inputs):
            choices[layer] = Choice("float32", "its input is 0 in every sample, which shows no range")
            silent.update(name for name in layer.outputs if spreads[name].is_zero)
        elif layer in kept or layer.rule is Rule.WEIGHS:
            choices[layer] = asked
    for layer in _among_floats(network, choices):
        choices[layer] = Choice("float32", "" if layer.rule is Rule.MOVES else "it lies between float layers")
    choices |= {each: Choice(usual) for each in network.layers if each not in choices and each.rule is not Rule.MOVES}
    choices |= _following(network, spreads, choices, dict.fromkeys(set(tied) - _recurrent_states(network), usual))
    return {layer: choices[layer] for layer in network.layers}


def _recurrent_states(network: Network) -> set[str]:
    """With what is only moved from them. Eight bits are too few for these."""
    names = {name for layer in network.layers for name in layer.new_states}
    for layer in network.layers:
        if layer.rule is Rule.MOVES and not names.isdisjoint(layer.inputs):
            names.update(layer.outputs)
    return names


def _unmeasurable(layer: Layer, network: Network, spreads: Mapping[str, Spread], masks: Mapping[str, Range]) -> str:
    names = (*layer.inputs, *layer.outputs)
    if any(name not in spreads and name not in network.constants for name in names):
        return "an operand is computed from shapes"
    names = tuple(name for name in names if name not in masks)
    constants = [network.constants[name] for name in names if name in network.constants]
    constants += (
        [each for each in (layer.weights.values, layer.weights.bias) if each is not None] if layer.weights else []
    )
    is_finite = [spreads[name].is_finite for name in names if name in spreads]
    return "" if all([*is_finite, *(np.isfinite(each).all() for each in constants)]) else "it meets NaN or infinity"


def _among_floats(network: Network, choices: Mapping[Layer, Choice]) -> list[Layer]:
    """Light layers that only float layers feed and read. Converting would cost more than it saves, and lose bits."""
    floats = {layer for layer, choice in choices.items() if choice.precision == "float32"}
    readers, from_floats, fed, read = readers_of(network.layers), set(network.constants), set[Layer](), set[Layer]()
    for layer in network.layers:
        is_fed = from_floats.issuperset(layer.inputs) and not network.constants.keys() >= set(layer.inputs)
        if layer in floats or (layer not in choices and is_fed):
            fed.add(layer)
            from_floats.update(layer.outputs)
    for layer in reversed(network.layers):
        if layer in floats or (layer not in choices and all(read.issuperset(readers[n]) for n in layer.outputs)):
            read.add(layer)
    return list((fed & read) - floats)


def _replaces_outliers(layer: Layer, spreads: Mapping[str, Spread]) -> bool:
    """As where -99 marks a missing reading. Quantising before such a layer would spend the range on what it drops."""
    given, left = (
        [spreads[name].reach for name in names if name in spreads] for names in (layer.inputs, layer.outputs)
    )
    return layer.operator == "Where" and max(given, default=0) > 2 * max(left, default=0)


def _following(
    network: Network, spreads: Mapping[str, Spread], choices: Mapping[Layer, Choice], states: Mapping[str, Precision]
) -> dict[Layer, Choice]:
    """A layer that moves values is no wider than they come, and no wider than they are wanted."""
    readers, comes = readers_of(network.layers), dict[str, Precision]()
    ends = {tensor.name: states.get(tensor.name, "float32") for tensor in network.graph.outputs}
    offered: dict[Layer, Precision] = {layer: choice.precision for layer, choice in choices.items()}
    wanted = dict(offered)
    for layer in network.layers:
        operands = (comes.get(name, "float32") for name in layer.inputs if name not in network.constants)
        comes |= dict.fromkeys(layer.outputs, offered.setdefault(layer, widest(operands)))
    wanted |= {layer: offered[layer] for layer in network.layers if _replaces_outliers(layer, spreads)}
    for layer in reversed(network.layers):
        by_readers = [wanted[reader] for name in layer.outputs for reader in readers[name]]
        wanted.setdefault(layer, widest([*by_readers, *(ends[name] for name in layer.outputs if name in ends)]))
    following = {}
    for layer in (each for each in network.layers if each not in choices):
        precision = min(offered[layer], wanted[layer], key=_BY_WIDTH.index)
        reason = layer.obstacles.get(precision)
        following[layer] = Choice("float32", reason) if reason else Choice(precision)
    return following
