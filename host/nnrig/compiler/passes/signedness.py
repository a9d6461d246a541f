"""Keeps uint8 activations in int8 between the layers that compute in int8.

A uint8 value is the int8 one plus 128, on the same scale. A frontend converts on either side of each such layer.
"""

from dataclasses import replace

import numpy as np

from nnrig.compiler.passes.rewriting import source_names, substituted
from nnrig.graph import Graph, Node, Tensor
from nnrig.ops.views import view_after


def keep_signed(graph: Graph, kept: frozenset[str]) -> Graph:
    named = source_names(graph)
    signed: dict[Tensor, Tensor] = {}
    substitutes: dict[Tensor, Tensor] = {}
    nodes = []
    for node in graph.nodes:
        if node.operator == "QUANTIZE" and node.output.name not in named:
            if node.input() in signed and _is_shifted(node.output, node.input()) and node.output not in graph.outputs:
                substitutes[node.output] = signed[node.input()]
                continue
        elif _makes_unsigned(node) and node.input().name not in named:
            view = view_after(node.output, lambda values: (values ^ 0x80).astype(np.int8))
            stored = substitutes.get(node.input()) or replace(node.input(), name=node.output.name, view=view)
            signed[node.output] = substitutes[node.input()] = stored
        nodes.append(node)
    return replace(graph, nodes=substituted(nodes, substitutes))


def _makes_unsigned(node: Node) -> bool:
    return node.operator == "QUANTIZE" and _is_shifted(node.input(), node.output)


def _is_shifted(signed: Tensor, unsigned: Tensor) -> bool:
    return (
        (signed.dtype.name, unsigned.dtype.name) == ("int8", "uint8")
        and all(tensor.quantization and not tensor.quantization.per_channel for tensor in (signed, unsigned))
        and (signed.scale, signed.zero_point + 128) == (unsigned.scale, unsigned.zero_point)
    )
