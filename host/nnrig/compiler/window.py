"""What `--slide` means: the source model, run whole on a window into which each run brings one frame.

The reference runs that graph. `sliding.py` makes one of it that gives the same results with less work.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from nnrig.errors import InputError
from nnrig.graph import Array, Graph, Node, Origin, Slide, State, Tensor
from nnrig.ops.axes import resized
from nnrig.ops.movement.joining import ConcatenationOptions
from nnrig.ops.movement.slicing import sliced


def framed(graph: Graph, axis: int | None) -> Graph:
    """Each input becomes one frame. The window starts as zeros, or as the zero point."""
    if axis is None or graph.slide:
        return graph
    slide = Slide(axis, _frames(graph, axis))
    # The nodes that fill the window count as part of the first layer, so that all layers keep their numbers.
    first = graph.nodes[0]
    origin = first.origin or Origin(first.operator, tuple(tensor.name for tensor in first.outputs))
    windows = {tensor: replace(tensor, name=f"{tensor.name}/window") for tensor in graph.inputs}
    frames, states, filling = [], [], []
    for tensor, window in windows.items():
        frame, before, after = (
            replace(tensor, name=tensor.name + suffix, shape=resized(tensor.shape, axis, length))
            for suffix, length in (("", 1), ("/earlier", slide.frames - 1), ("/later", slide.frames - 1))
        )
        later = [range(1 if at == axis else 0, size) for at, size in enumerate(window.shape)]
        filling += [
            Node("CONCATENATION", (before, frame), (window,), ConcatenationOptions(axis), origin),
            sliced(window, later, after, origin),
        ]
        frames.append(frame)
        states.append(replace(State.at_zero(before, after), slide=slide))
    layers = (node.with_tensors(windows) for node in (replace(first, origin=origin), *graph.nodes[1:]))
    outputs = tuple(windows.get(tensor, tensor) for tensor in graph.outputs)
    return replace(graph, inputs=tuple(frames), outputs=outputs, nodes=(*filling, *layers), states=tuple(states))


def _frames(graph: Graph, axis: int) -> int:
    if graph.states:
        raise InputError(
            f"{graph.name} cannot slide: it carries the state '{graph.states[0].before.name}' from run to run, so its "
            "outputs depend on more than a window. Drop --slide."
        )
    if not (graph.inputs and graph.nodes):
        raise InputError(f"{graph.name} cannot slide: it has no input or no layer. Drop --slide.")

    def length(axis: int) -> int:
        lengths = {tensor.shape[axis] if axis < len(tensor.shape) else 1 for tensor in graph.inputs}
        return lengths.pop() if len(lengths) == 1 else 1

    if length(axis) == 1:
        shapes = " and ".join(f"'{tensor.name}' ({tensor.describe()})" for tensor in graph.inputs)
        possible = [str(each) for each in range(len(graph.inputs[0].shape)) if length(each) > 1]
        other = f", or give the axis of time, counted from 0: {' or '.join(possible)}" if possible else ""
        need = "the same number of frames, over 1, in each of" if graph.inputs[1:] else "more than one frame in"
        raise InputError(
            f"{graph.name} cannot slide along axis {axis}: that needs {need} {shapes}. Drop --slide{other}."
        )
    return length(axis)


def windows_of(graph: Graph) -> dict[Tensor, Tensor]:
    """Of a `framed` graph: each window, with the frame that a run adds to it."""
    earlier = {state.before for state in graph.states if state.slide}
    return {node.output: node.input(1) for node in graph.nodes if not earlier.isdisjoint(node.given_inputs)}


def unframed(graph: Graph) -> Graph:
    """A `framed` graph without the nodes that fill its windows, which become further inputs."""
    windows = windows_of(graph)
    filled = {*windows, *(state.after for state in graph.states if state.slide)}
    return replace(
        graph,
        inputs=(*graph.inputs, *windows),
        nodes=tuple(node for node in graph.nodes if filled.isdisjoint(node.outputs)),
        states=tuple(state for state in graph.states if not state.slide),
    )


def window_values(graph: Graph, frames: Sequence[Array]) -> tuple[Array, ...]:
    """From each input's frames for some runs of a `framed` graph, its windows in those runs."""
    assert graph.slide
    axis, length, windows = graph.slide.axis, graph.slide.frames, []
    for state, values in zip(graph.states, frames, strict=True):
        stream = np.concatenate([state.initial, *values], axis)
        windows.append(np.stack([stream.take(range(run, run + length), axis) for run in range(len(values))]))
    return tuple(windows)
