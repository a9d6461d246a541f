"""Writes out an IF: the branch that it takes, or else both, with a SELECT_V2 for each result."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from nnrig.frontends.damage import DamageError
from nnrig.frontends.tflite.loops import Subgraph
from nnrig.frontends.tflite.open_shapes import settled_outputs
from nnrig.graph import Node, Origin, Tensor
from nnrig.ops.movement.indices import INDEXED


def written_out(choice: Node, branches: Sequence[Subgraph], unique: Callable[[str], str]) -> list[Node]:
    """The last nodes give the results, in their order and under their names. Nothing, if both branches cannot run."""
    condition, *operands = choice.given_inputs or (None,)
    ends = {(len(each.graph.inputs), len(each.graph.outputs)) for each in branches}
    if (
        not condition
        or (condition.volume, condition.dtype.kind) != (1, "b")
        or ends != {(len(operands), len(choice.outputs))}
    ):
        raise DamageError(f"the IF '{choice.name}' does not suit its condition or its branches")
    nodes: list[Node] = []

    def copy(tensor: Tensor) -> Tensor:
        return replace(tensor, name=unique(choice.name), data=None)

    def results_of(branch: Subgraph) -> list[Tensor]:
        values, open_axes = dict(zip(branch.graph.inputs, operands, strict=True)), dict[Tensor, tuple[int, ...]]()
        for node in branch.graph.nodes:
            values |= {tensor: copy(tensor) for tensor in node.outputs}
            open_axes |= {values[each]: branch.open_axes[each] for each in node.outputs if each in branch.open_axes}
            own = node.with_tensors(values)
            own = replace(own, outputs=settled_outputs(own, open_axes))
            nodes.extend([own] if own.output.data is None else [])
            values.update(zip(node.outputs, own.outputs, strict=True))
        return [values.get(tensor, tensor) for tensor in branch.graph.outputs]

    sources: list[tuple[Tensor, ...]]
    if condition.data is not None:
        taken = results_of(branches[not condition.data.all()])
        operator, sources = "RESHAPE", [(each,) for each in taken]
    else:
        taken, otherwise = map(results_of, branches)
        if any(map(_must_not_run_needlessly, nodes)) or [x.shape for x in taken] != [x.shape for x in otherwise]:
            return []
        scalar = replace(copy(condition), shape=())
        nodes.append(Node("RESHAPE", (condition,), (scalar,)))
        operator, sources = "SELECT_V2", [(scalar, *each) for each in zip(taken, otherwise, strict=True)]
    for inputs, like, output in zip(sources, taken, choice.outputs, strict=True):
        nodes.append(Node(operator, inputs, (replace(output, shape=like.shape),)))
    origin = Origin("IF", tuple(tensor.name for tensor in choice.outputs))
    return [replace(node, origin=origin) for node in nodes]


def _must_not_run_needlessly(node: Node) -> bool:
    """The condition may be what keeps an index in range, and a custom operator may do more than compute."""
    may_fail = node.operator in INDEXED and any(
        x.data is None and x.dtype.kind == "i" and not x.quantization for x in node.given_inputs
    )
    return may_fail or node.operator.startswith("CUSTOM:")
