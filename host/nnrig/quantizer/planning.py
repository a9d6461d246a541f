"""From what calibration saw to a plan: each layer's precision, each tensor's form, and the integer weights."""

from collections.abc import Mapping

import numpy as np

from nnrig.quantizer.network import Form, Layer, Network, Plan, Precision, Range
from nnrig.quantizer.options import DEFAULT_PERCENTILE, QuantizeOptions
from nnrig.quantizer.ranges import chosen_range
from nnrig.quantizer.scales import Scales
from nnrig.quantizer.statistics import WEIGHTED, Spread, Statistics, multiplied
from nnrig.quantizer.weights import round_weights


def make_plan(
    network: Network,
    statistics: Statistics,
    precisions: Mapping[Layer, Precision],
    options: QuantizeOptions,
    ties: Mapping[str, str],
    raw_forms: Mapping[str, Form],
) -> Plan:
    def clipping(spread: Spread, precision: Precision) -> Range:
        return chosen_range(spread, options.ranges, options.percentile or DEFAULT_PERCENTILE, precision)

    integer_ends = options.io == "integer" if options.io else network.integer_ends
    scales = Scales(network, statistics.spreads, precisions, clipping, integer_ends, ties, raw_forms)
    forms, reads, weights = scales.forms(), scales.reads(), {}
    nodes = {node.name: node for node in network.graph.nodes if node.operator in WEIGHTED}
    for layer, precision in precisions.items():
        if layer.weights and precision != "float32":
            node = nodes.get(layer.weights.node) if options.bias_correction else None
            weights[layer] = round_weights(
                layer.weights,
                reads[layer][layer.inputs[0]],
                forms[layer.outputs[0]],
                np.int32 if precision == "int8" else network.long_bias,
                (node, statistics.means[multiplied(node)]) if node else None,
            )
    seen = {name: (spread.low, spread.high) for name, spread in statistics.spreads.items()}
    return Plan(precisions, forms, reads, scales.outputs(), weights, seen)
