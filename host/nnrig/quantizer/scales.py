"""Gives each tensor its form. Tensors that must have the same one make a group."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace

import numpy as np

from nnrig.quantizer.network import FLOAT, UNBOUNDED, Form, Layer, Network, Precision, Range, Rule, readers_of, union
from nnrig.quantizer.precisions import widest
from nnrig.quantizer.ranges import form_for, is_empty
from nnrig.quantizer.statistics import Spread

Clipping = Callable[[Spread, Precision], Range]
_INT16_HEADROOM = 2
"""One bit of sixteen buys room for values that calibration did not meet."""
_MOST_FAST_FACTOR = 0.49
"""From a sum of products to the output. The fast int8 kernels take those below 0.5."""
_MOST_WIDENING = 4
_LEAST_GAIN = 2**-20
_SUMS = ("ADD", "SUB", "MEAN", "REDUCEMEAN", "GLOBALAVERAGEPOOL")
_FINEST_SUM = 2**-12
"""A sum's output scale, over that of its coarser input. LiteRT refuses much less for an ADD, and the range of a mean of
centred values is that of float rounding."""


@dataclass(eq=False)
class _Group:
    precision: Precision
    span: Range = (0, 0)
    fixed: Form | None = None
    has_branches: bool = False
    """One of its tensors has several readers."""
    parent: "_Group | None" = None
    multiple_of: "tuple[_Group, float] | None" = None
    """It can have that group's very integers, with a scale so many times as large."""

    @property
    def root(self) -> "_Group":
        group = self
        while group.parent:
            group = group.parent
        return group

    @property
    def form(self) -> Form:
        if self.precision == "float32":
            return FLOAT
        if self.root.multiple_of:
            other, factor = self.root.multiple_of
            return replace(other.form, scale=float(np.float32(other.form.scale * factor)))
        return self.root.fixed or form_for(self.root.span, self.precision)


def bounds_of(network: Network) -> dict[str, Range]:
    """Beyond which a tensor's values make no difference to any reader."""
    ends = {tensor.name for tensor in network.graph.outputs}.union(*(each.old_states for each in network.layers))
    return {
        name: UNBOUNDED if name in ends else union(*(reader.bounds for reader in readers))
        for name, readers in readers_of(network.layers).items()
    }


class Scales:
    """`ties` are outputs that become inputs of the next run. An input has its one of `raw_forms`, if of that type."""

    def __init__(
        self,
        network: Network,
        spreads: Mapping[str, Spread],
        masks: Mapping[str, Range],
        precisions: Mapping[Layer, Precision],
        clipping: Clipping,
        integer_ends: bool,
        ties: Mapping[str, str],
        raw_forms: Mapping[str, Form],
    ) -> None:
        self._network, self._spreads, self._precisions, self._clipping = network, spreads, precisions, clipping
        self._readers, self._bounds, self._whole = (
            readers_of(network.layers),
            bounds_of(network),
            _peaked(network, masks),
        )
        self._masks = masks
        self._homes: dict[str, _Group] = {}
        self._copies: dict[tuple[str, Precision], _Group] = {}
        self._reads: dict[Layer, dict[str, _Group]] = {}

        ends = [tensor.name for tensor in network.graph.outputs if tensor.name in spreads]
        for name in (*(tensor.name for tensor in network.graph.inputs if tensor.name in spreads), *network.variables):
            is_integer = name in (*network.variables, *ties.values()) or (integer_ends and name not in ends)
            precision = widest(precisions[each] for each in self._readers[name]) if is_integer else "float32"
            self._homes[name] = self._new(name, precision)
            if name in raw_forms and raw_forms[name].dtype == precision:
                self._homes[name].fixed = raw_forms[name]
        for layer in network.layers:
            self._add(layer)
        self._ends = {name: self._home(name) if integer_ends else _Group("float32") for name in ends}
        for output, input in ties.items():
            if output in self._ends:
                self._ends[output] = self._joined([output], self._home(input))
        for layer in network.layers:
            self._suit_kernel(layer)

    def forms(self) -> dict[str, Form]:
        return {name: group.form for name, group in self._homes.items()}

    def reads(self) -> dict[Layer, dict[str, Form]]:
        return {layer: {name: group.form for name, group in read.items()} for layer, read in self._reads.items()}

    def outputs(self) -> dict[str, Form]:
        return {name: group.form for name, group in self._ends.items()}

    def _span(self, name: str, precision: Precision) -> Range:
        floor, ceiling = self._masks.get(name, UNBOUNDED)
        if (values := self._network.constants.get(name)) is not None:
            return max(float(values.min(initial=0)), floor), min(float(values.max(initial=0)), ceiling)
        spread, room = self._spreads[name], _INT16_HEADROOM if precision == "int16" else 1
        if name in self._masks:
            return (floor, spread.high * room) if floor > -np.inf else (spread.low * room, ceiling)
        span = (spread.low, spread.high) if name in self._whole else self._clipping(spread, precision)
        low, high = np.clip(np.multiply(span, room), *self._bounds.get(name, UNBOUNDED))
        return float(low), float(high)

    def _new(self, name: str, precision: Precision) -> _Group:
        span = (0, 0) if precision == "float32" else self._span(name, precision)
        return _Group(precision, span, has_branches=len(self._readers[name]) > 1)

    def _home(self, name: str) -> _Group:
        return self._homes.setdefault(name, _Group("float32")).root

    def _at(self, name: str, precision: Precision) -> _Group:
        if self._home(name).precision == precision:
            return self._home(name)
        if (name, precision) not in self._copies:
            self._copies[name, precision] = self._new(name, precision)
        return self._copies[name, precision].root

    def _add(self, layer: Layer) -> None:
        precision, constants = self._precisions[layer], self._network.constants
        self._homes |= {name: _Group("float32") for name in layer.new_states}
        if layer.shares_scale and precision != "float32":
            group = self._shared(layer, precision)
            group.has_branches |= any(len(self._readers[name]) > 1 for name in layer.outputs)
            self._reads[layer] = dict.fromkeys(layer.inputs, group)
            self._homes |= dict.fromkeys(layer.outputs, group)
            return
        self._reads[layer] = {
            name: self._constant(layer, name) if name in constants else self._at(name, precision)
            for name in layer.inputs
        }
        for name in layer.outputs:
            self._homes[name] = self._new(name, precision)
            self._homes[name].fixed = layer.fixed.get(precision)
        if precision == "int8" and (gain := _gain(self._network, layer)) and layer.outputs[0] not in self._masks:
            self._homes[layer.outputs[0]].multiple_of = self._reads[layer][gain[0]], gain[1]

    def _constant(self, layer: Layer, name: str) -> _Group:
        group = self._new(name, self._precisions[layer])
        if layer.rule is Rule.WEIGHS and group.precision == "int8" and not is_empty(group.span):
            group.fixed = Form("int8", float(np.float32(np.abs(group.span).max() / 127)))
        return group

    def _shared(self, layer: Layer, precision: Precision) -> _Group:
        flowing = [name for name in layer.inputs if name not in self._network.constants]
        groups = [self._at(name, precision) for name in flowing]
        if flowing and flowing[0] in self._network.variables:
            target = groups[0]
        elif (
            len(flowing) == len(layer.inputs)
            and (len(set(groups)) == 1 or (groups[0].fixed and len({group.fixed for group in groups}) == 1))
        ) or (len(groups) == 1 and groups[0].fixed and self._holds_constants(groups[0].fixed, layer)):
            return groups[0]
        else:
            target = _Group(precision)
        if len(flowing) < len(layer.inputs):
            # Of a constant, as in MAXIMUM, only what reaches the output counts. Of a table, any row may.
            counted = layer.outputs if flowing and layer.outputs else layer.inputs
            target.span = union(target.span, *(self._span(name, precision) for name in counted))
        return self._joined(flowing, target)

    def _holds_constants(self, form: Form, layer: Layer) -> bool:
        constants = [self._network.constants[name] for name in layer.inputs if name in self._network.constants]
        return all(
            np.array_equal((form.stored(each) - float(form.zero_point)) * form.scale, each) for each in constants
        )

    def _joined(self, names: list[str], target: _Group) -> _Group:
        """A tensor takes the target's form from the start, unless its other readers would lose over a bit by that."""
        groups = [self._at(name, target.precision) for name in names]
        target.span = union(target.span, *(group.span for group in groups))
        for group in groups:
            is_close = 2 * np.ptp(group.span) >= np.ptp(target.span)
            if group.root is not target and not group.fixed and (is_close or not group.has_branches):
                group.parent, target.has_branches = target, target.has_branches or group.has_branches
        return target

    def _suit_kernel(self, layer: Layer) -> None:
        """Widens an output whose steps are far finer than its inputs can resolve."""
        precision, is_sum = self._precisions[layer], layer.operator.upper() in _SUMS
        if precision == "float32" or not (is_sum or (layer.weights and precision == "int8")):
            return
        group, coarsest = self._home(layer.outputs[0]), max(each.form.scale for each in self._reads[layer].values())
        factor = np.abs(layer.weights.values).max() / 127 / _MOST_FAST_FACTOR if layer.weights else _FINEST_SUM
        widening = float(coarsest * factor / group.form.scale)
        if widening > 1 and (is_sum or widening <= _MOST_WIDENING or is_empty(group.span)):
            low, high = (-1, 1) if is_empty(group.span) else group.span
            group.span = (low * widening, high * widening)


def _gain(network: Network, layer: Layer) -> tuple[str, float] | None:
    """The operand and the factor, if the layer multiplies by one positive number."""
    flowing = [name for name in layer.inputs if name not in network.constants]
    if layer.operator.upper() != "MUL" or len(flowing) != 1 or len(layer.inputs) != 2:
        return None
    [factor] = (network.constants[name] for name in layer.inputs if name in network.constants)
    return (
        (flowing[0], float(factor.item()))
        if factor.size == 1 and _LEAST_GAIN < factor.item() < 1 / _LEAST_GAIN
        else None
    )


def _peaked(network: Network, masks: Mapping[str, Range]) -> set[str]:
    """Outputs and logits: their rare large values are the answer, so they are never clipped."""
    names = {tensor.name for tensor in network.graph.outputs}
    for layer in reversed(network.layers):
        passes_on = layer.shares_scale or _gain(network, layer) or not masks.keys().isdisjoint(layer.outputs)
        if layer.operator.upper().endswith("SOFTMAX") or (passes_on and not names.isdisjoint(layer.outputs)):
            names.update(layer.inputs)
    return names
