"""Removes transposes, by leaving each tensor in the order in which it was computed for as long as can be.

TRANSPOSE and RESHAPE only note where the elements lie. Layers that work in any order follow their operands, and a
fully connected layer reorders its weights. Elements move only for a reader that insists: an output of the model, or
a layer such as a convolution. Between two convolutions, the transposes thus cancel.
"""

from dataclasses import replace

from nnrig.compiler.passes.layout.following import follow
from nnrig.compiler.passes.layout.memory import Memory
from nnrig.compiler.passes.rewriting import has_channel_scales, pinned_tensors, source_names
from nnrig.graph import Graph, Node, same_quantization
from nnrig.ops.locality import RESHAPES


def remove_transposes(graph: Graph, kept: frozenset[str]) -> Graph:
    if not any(node.operator == "TRANSPOSE" for node in graph.nodes):
        return graph
    memory, pinned = Memory(), pinned_tensors(graph, kept)
    for node in graph.nodes:
        if has_channel_scales(node) or not (_note(node, memory) or follow(node, memory)):
            memory.nodes.append(replace(node, inputs=tuple(tensor and memory.plain(tensor) for tensor in node.inputs)))
        for tensor in node.outputs:
            if tensor in pinned:
                memory.pin(tensor)
    return replace(graph, nodes=memory.named_nodes(source_names(graph)))


def _note(node: Node, memory: Memory) -> bool:
    if node.operator not in ("TRANSPOSE", *RESHAPES) or node.input().data is not None:
        return False
    if not same_quantization(node.input(), node.output):
        return False
    if node.operator == "TRANSPOSE":
        permutation = tuple(int(axis) % len(node.output.shape) for axis in node.input(1).values.ravel())
        memory.note_transpose(node.input(), permutation, node.output)
    else:
        memory.note_reshape(node.input(), node.output)
    return True
