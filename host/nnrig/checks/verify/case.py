"""A model with samples, and the parts that can be cut from one."""

from dataclasses import dataclass, replace

import numpy as np

from nnrig.checks.layers import variable_inputs
from nnrig.graph import Graph, Node
from nnrig.ops import reference
from nnrig.samples.arrays import Samples
from nnrig.targets import Model


@dataclass(frozen=True)
class Case:
    model: Model
    samples: Samples


def with_graph(case: Case, graph: Graph, samples: Samples) -> Case:
    names = {tensor.name for node in graph.nodes for tensor in node.outputs}
    kept = tuple(name for name in case.model.options.keep_tensors if name in names)
    return Case(Model(graph, replace(case.model.options, keep_tensors=kept, tie_states=(), slide=None)), samples)


def layer_alone(case: Case, node: Node) -> Case | None:
    """The node as a model of its own that shares no memory, on the inputs that the reference gives it."""
    inputs = variable_inputs(node)
    if not inputs:
        return None
    rows = []
    memory: reference.Memory = {}
    for index in range(len(case.samples)):
        values = dict(reference.trace(case.model.graph, case.samples[index], memory))
        rows.append([values[tensor] for tensor in inputs])
    graph = Graph(case.model.name, inputs, node.outputs, (node,))
    alone = with_graph(case, graph, Samples(tuple(np.stack(column) for column in zip(*rows, strict=True))))
    return replace(alone, model=replace(alone.model, options=replace(alone.model.options, keep_inputs=True)))


def first_layers(case: Case, count: int) -> Case:
    """What the rest of the model would have read becomes an output, so that it lives as long."""
    graph = case.model.graph
    nodes, rest = graph.nodes[:count], graph.nodes[count:]
    needed = {*graph.outputs, *nodes[-1].outputs, *(tensor for node in rest for tensor in node.given_inputs)}
    outputs = tuple(tensor for node in nodes for tensor in node.outputs if tensor in needed)
    dropped = {tensor for node in rest for tensor in node.outputs}
    states = tuple(replace(state, after=state.before) if state.after in dropped else state for state in graph.states)
    return with_graph(case, replace(graph, nodes=nodes, outputs=outputs, states=states), case.samples)
