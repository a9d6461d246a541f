"""Keeps a model's states in parts of the arena that nothing else uses.

To the passes, a state is one more input and one more output. They change neither, so they need not know of states.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from nnrig.errors import InputError
from nnrig.graph import Graph, State, Tensor
from nnrig.kernels.movement.copying import copy_step
from nnrig.kernels.step import Step, params
from nnrig.nnm.format import WORD, round_up


def tie_states(graph: Graph, ties: Sequence[tuple[str, str]]) -> Graph:
    """Makes a state of each named output and input, which then no longer are an output and an input."""
    for output_name, input_name in ties:
        if any((state.after.name, state.before.name) == (output_name, input_name) for state in graph.states):
            continue
        after = _named(graph, graph.outputs, "output", output_name)
        before = _named(graph, graph.inputs, "input", input_name)
        if before in graph.outputs or after in graph.inputs:
            raise InputError(f"{graph.name} passes '{output_name}' or '{input_name}' straight through. Tie others.")
        if _form(after) != _form(before):
            raise InputError(
                f"Cannot tie '{output_name}' ({_form(after)}) to '{input_name}' ({_form(before)}): they differ. "
                "`nnrig inspect` lists the inputs and outputs."
            )
        graph = replace(
            graph,
            inputs=tuple(tensor for tensor in graph.inputs if tensor is not before),
            outputs=tuple(tensor for tensor in graph.outputs if tensor is not after),
            states=(*graph.states, State.at_zero(before, after)),
        )
        if not graph.inputs or not graph.outputs:
            raise InputError(f"With '{output_name}' tied, {graph.name} has no input or no output left. Tie fewer.")
    return graph


def _named(graph: Graph, tensors: Sequence[Tensor], role: str, name: str) -> Tensor:
    for tensor in tensors:
        if tensor.name == name:
            return tensor
    names = ", ".join(f"'{tensor.name}'" for tensor in tensors)
    raise InputError(f"{graph.name} has no {role} '{name}' left to tie. Give OUTPUT=INPUT, with the {role} in {names}.")


def _form(tensor: Tensor) -> str:
    if not tensor.quantization:
        return tensor.describe()
    return f"{tensor.describe()}, scale {np.float32(tensor.scale)}, zero point {tensor.zero_point}"


def states_as_ends(graph: Graph) -> Graph:
    return replace(
        graph,
        inputs=(*graph.inputs, *(state.before for state in graph.states)),
        outputs=(*graph.outputs, *(state.after for state in graph.states)),
        states=(),
    )


def store_step(data: bytes, output: Tensor) -> Step:
    """A setup step that fills a tensor. Of data that repeats a word or a frame, the file holds only that."""
    times = round_up(len(data)) // WORD
    pattern = data[:WORD]
    if not (pattern * times).startswith(data):
        pattern = data[: (data * 2).index(data, 1)]
        times = len(data) // len(pattern)
    return Step("repeat", params("NNRepeat", size=len(pattern), times=times), (pattern, output))


def update_states(
    graph: Graph, steps: Sequence[Step], owners: Mapping[Tensor, Tensor]
) -> tuple[dict[Tensor, Tensor], list[Step]]:
    """Has each new value computed straight into its state, where nothing still needs the old one.

    Returns the owners with these aliases, and the steps that copy the other values at the end of a run.
    """
    uses = defaultdict(list)
    for at, step in enumerate(steps):
        for buffer in step.buffers:
            if isinstance(buffer, Tensor):
                uses[owners.get(buffer, buffer)].append(at)

    def can_replace(old: Tensor, new: Tensor) -> bool:
        if new in graph.inputs or new.data is not None or new in moved:
            return False
        written, last_read = uses[new][0], max(uses[old], default=-1)
        if last_read != written:
            return last_read < written
        offers = [
            overlap
            for overlap in steps[written].overlaps
            if owners.get(overlap.source, overlap.source) is old and overlap.output is new and not overlap.lead
        ]
        return len(offers) == uses[old].count(written)

    moved: dict[Tensor, Tensor] = {}
    copies = []
    for state in graph.states:
        new = owners.get(state.after, state.after)
        if new is state.before:
            continue
        if can_replace(state.before, new):
            moved[new] = state.before
        else:
            copies.append(copy_step(state.after, state.before))
    return {alias: moved.get(owner, owner) for alias, owner in owners.items()} | moved, copies
