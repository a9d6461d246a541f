"""What passes share: who reads a tensor, which tensors must stay, and how to swap or merge layers."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace

from nnrig.graph import Graph, Node, Shape, Tensor
from nnrig.ops.registry import OPERATORS
from nnrig.ops.views import view_after


def has_channel_scales(node: Node) -> bool:
    """Whether it reads or writes an activation with several scales."""
    tensors = (*node.given_inputs, *node.outputs)
    return any(tensor.data is None and tensor.quantization and tensor.quantization.per_channel for tensor in tensors)


def readers_of(graph: Graph) -> dict[Tensor, list[Node]]:
    readers = defaultdict(list)
    for node in graph.nodes:
        for tensor in dict.fromkeys(node.given_inputs):
            readers[tensor].append(node)
    return readers


def pinned_tensors(graph: Graph, kept: frozenset[str]) -> set[Tensor]:
    """Those that must exist just as the source model describes them."""
    named = (tensor for node in graph.nodes for tensor in node.outputs if tensor.name in kept and not tensor.view)
    return {*graph.inputs, *graph.outputs, *named}


def source_names(graph: Graph) -> set[str]:
    """The names that the source model gave, as against those that its frontend made up."""
    return {tensor.name for tensor in (*graph.inputs, *(each for node in graph.nodes for each in node.source_outputs))}


def substituted(nodes: Iterable[Node], substitutes: Mapping[Tensor, Tensor]) -> tuple[Node, ...]:
    return tuple(node.with_tensors(substitutes) for node in nodes)


def reshaped(tensor: Tensor, shape: Shape) -> Tensor:
    return replace(tensor, shape=shape, view=view_after(tensor, lambda values: values.reshape(shape)))


def merge_pairs(graph: Graph, kept: frozenset[str], merge: Callable[[Node, Node], Sequence[Node]]) -> Graph:
    """Offer `merge` each layer with the only reader of its output. The nodes that it gives, if any, replace both."""
    readers, pinned = readers_of(graph), pinned_tensors(graph, kept)
    nodes: dict[Node, None] = {}
    writers: dict[Tensor, Node] = {}
    for node in graph.nodes:
        replacements: Sequence[Node] = [node]
        for tensor in node.given_inputs:
            if tensor in writers and tensor not in pinned and len(readers[tensor]) == 1:
                merged = merge(writers[tensor], node)
                if merged and not any(any(OPERATORS[each.operator].limits(each)) for each in merged):
                    del nodes[writers[tensor]]
                    replacements = merged
                    break
        nodes |= dict.fromkeys(replacements)
        writers |= {each.output: each for each in replacements if len(each.outputs) == 1}
    return replace(graph, nodes=tuple(nodes))
