"""Makes shape profiles agree on their weights, which the file then stores once."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import get_args

from nnrig.compiler.passes import run_passes
from nnrig.compiler.passes.dead_channels import remove_dead_channels
from nnrig.graph import Graph, Node
from nnrig.graph.node import Packing
from nnrig.nnm.step import Step

Steps = Mapping[Node, list[Step]]


def passed_alike(graphs: Sequence[Graph], kept: frozenset[str]) -> list[Graph]:
    """Which channels are dead depends on padding, and so on the shape. Unless all profiles agree, they stay."""
    passed = [run_passes(graph, kept, skipped=(remove_dead_channels,)) for graph in graphs]
    narrowed = [remove_dead_channels(graph, kept) for graph in passed]
    newly = _differing(map(_constants, narrowed)) - _differing(map(_constants, passed))
    return passed if newly else narrowed


def packed_alike(graphs: Sequence[Graph], lower: Callable[[Graph], Steps]) -> Sequence[Graph]:
    """Where the fastest kernels of two profiles want a layer's weights in different orders, takes the next best."""
    for packing in get_args(Packing)[1:]:
        names = _differing({node.output.name: _blocks(own) for node, own in lower(graph).items()} for graph in graphs)
        if not names:
            break
        graphs = [_marked(graph, names, packing) for graph in graphs]
    return graphs


def _marked(graph: Graph, names: set[str], packing: Packing) -> Graph:
    nodes = (replace(node, packing=packing) if node.output.name in names else node for node in graph.nodes)
    return replace(graph, nodes=tuple(nodes))


def _constants(graph: Graph) -> dict[str, Hashable]:
    return {
        node.output.name: tuple(tensor.data.tobytes() for tensor in node.given_inputs if tensor.data is not None)
        for node in graph.nodes
    }


def _blocks(steps: Iterable[Step]) -> Hashable:
    return tuple(buffer for step in steps for buffer in step.buffers if isinstance(buffer, bytes))


def _differing(profiles: Iterable[Mapping[str, Hashable]]) -> set[str]:
    forms = defaultdict(set)
    for profile in profiles:
        for name, form in profile.items():
            forms[name].add(form)
    return {name for name, seen in forms.items() if len(seen) > 1}
