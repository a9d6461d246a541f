"""Puts a recurrent layer's results where those of its steps were."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from nnrig.compiler.passes.recurrence.sums import Tracer
from nnrig.compiler.passes.rewriting import reshaped
from nnrig.graph import Array, Graph, Node, Tensor, same_quantization

STEPS = "steps"
"""A rolled layer is named after the last step's result, with this after a slash."""


def last_step_name(name: str) -> str:
    return name.removesuffix(f"/{STEPS}")


def with_sequences(
    graph: Graph, tracer: Tracer, writers: Mapping[Tensor, list[Node]], sequences: Mapping[tuple[Tensor, ...], Tensor]
) -> Graph:
    """`writers` compute those tensors anew. Whatever stacks a layer's steps again gets its one of `sequences`."""

    def nodes_for(node: Node) -> list[Node]:
        sequence = sequences.get(tuple(map(tracer.whole, node.given_inputs))) if _stacks(node) else None
        if sequence and same_quantization(sequence, node.output):
            return [Node("RESHAPE", (sequence,), node.outputs)]
        return writers.get(node.output, [node])

    return replace(graph, nodes=tuple(each for node in graph.nodes for each in nodes_for(node)))


def _stacks(node: Node) -> bool:
    """Whether it lays its inputs one after another."""
    if node.operator not in ("CONCATENATION", "PACK"):
        return False
    return all(size == 1 for size in node.output.shape[: node.options.axis])


def constant_of(name: str, values: Array) -> Tensor:
    return Tensor(f"{name}/constant", values.shape, values.dtype, data=values)


def span_of(source: Tensor, start: int, result: Tensor) -> list[Node]:
    """Computes `result` as the elements of `source` from the flat position `start` on."""
    if source.volume == result.volume:
        return [Node("RESHAPE", (source,), (result,))]
    flat, span = reshaped(source, (source.volume,)), reshaped(result, (result.volume,))
    bounds = (constant_of(result.name, np.array([each], np.int32)) for each in (start, result.volume))
    return [
        Node("RESHAPE", (source,), (flat,)),
        Node("SLICE", (flat, *bounds), (span,)),
        Node("RESHAPE", (span,), (result,)),
    ]
