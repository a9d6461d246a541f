"""From what calibration saw to a model: each layer's precision, each tensor's form, and the integer weights."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from nnrig.compiler import CompileOptions
from nnrig.frontends import parse_model
from nnrig.graph import Array, Tensor
from nnrig.quantizer.network import Form, FourBits, Layer, Network, Plan, Precision, Range, Written
from nnrig.quantizer.options import DEFAULT_PERCENTILE, QuantizeOptions
from nnrig.quantizer.precisions import Choice, choose
from nnrig.quantizer.ranges import chosen_range
from nnrig.quantizer.scales import Scales
from nnrig.quantizer.statistics import WEIGHTED, Spread, Statistics, multiplied
from nnrig.quantizer.weights import round_weights
from nnrig.targets import Model


@dataclass(frozen=True, eq=False)
class Candidate:
    """A model that has been written, and read back."""

    choices: Mapping[Layer, Choice]
    widened: Mapping[Layer, Choice]
    plan: Plan
    written: Written
    model: Model


@dataclass(frozen=True)
class Planner:
    name: str
    network: Network
    statistics: Statistics
    masks: Mapping[str, Range]
    kept: Mapping[Layer, Precision]
    """The layers that the user wants wider."""
    options: QuantizeOptions
    reading: CompileOptions
    raw_forms: Mapping[str, Form]
    four_bits: Mapping[Layer, FourBits] = field(default_factory=dict)

    @property
    def has_integer_ends(self) -> bool:
        return self.options.io == "integer" if self.options.io else self.network.integer_ends

    def write(self, widened: Mapping[Layer, Choice]) -> Candidate:
        usual: Precision = "int8" if self.options.scheme == "int8" else "int16"
        asked = {layer: Choice(to, "it was kept wider" if to != usual else "") for layer, to in self.kept.items()}
        tied = dict(self.reading.tie_states)
        choices = choose(self.network, self.statistics.spreads, self.masks, usual, {**asked, **widened}, tied)
        plan = self._plan({layer: choice.precision for layer, choice in choices.items()})
        written = self.network.write(plan)
        graph = parse_model(written.data, self.name, None, self.reading.input_shapes)
        return Candidate(choices, widened, plan, written, Model(graph, self.reading))

    def without_outliers(self, inputs: Sequence[Tensor], sample: Sequence[Array]) -> Sequence[Array]:
        """What the user has chosen to cut off by a percentile is no error."""

        def clipped(tensor: Tensor, values: Array) -> Array:
            spread = None if tensor.name in self.masks else self.statistics.spreads.get(tensor.name)
            return np.clip(values, *self._clipping(spread, "int8")) if spread else values

        return list(map(clipped, inputs, sample)) if self.options.ranges == "percentile" else sample

    def _clipping(self, spread: Spread, precision: Precision) -> Range:
        return chosen_range(spread, self.options.ranges, self.options.percentile or DEFAULT_PERCENTILE, precision)

    def _plan(self, precisions: Mapping[Layer, Precision]) -> Plan:
        network, spreads, ties = self.network, self.statistics.spreads, dict(self.reading.tie_states)
        scales = Scales(
            network, spreads, self.masks, precisions, self._clipping, self.has_integer_ends, ties, self.raw_forms
        )
        forms, reads, weights = scales.forms(), scales.reads(), {}
        nodes = {node.name: node for node in network.graph.nodes if node.operator in WEIGHTED}
        for layer, precision in precisions.items():
            if layer.weights and precision != "float32":
                node = nodes.get(layer.weights.node) if self.options.bias_correction else None
                weights[layer] = round_weights(
                    layer.weights,
                    reads[layer][layer.inputs[0]],
                    forms[layer.outputs[0]],
                    np.int32 if precision == "int8" else network.long_bias,
                    (node, self.statistics.means[multiplied(node)]) if node else None,
                    self.four_bits.get(layer),
                )
        seen = {name: (spread.low, spread.high) for name, spread in spreads.items()}
        return Plan(precisions, forms, reads, scales.outputs(), weights, seen)
