"""Makes a model whose window slides compute only what is new.

A local layer's output slides as its input does, so a run computes only its last position. The other positions were
the last in earlier runs, and a state keeps as many as its readers look back. A layer that is not local reads its whole
input from such a state, and it and the layers after it run as they are.
"""

import warnings
from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from nnrig.compiler.passes import run_passes
from nnrig.compiler.passes.unread import narrowed
from nnrig.compiler.state import states_as_ends
from nnrig.compiler.window import unframed, windows_of
from nnrig.errors import UnsupportedError
from nnrig.graph import Array, Graph, Node, Slide, State, Tensor
from nnrig.graph.layer_names import LayerName, layer_names
from nnrig.ops.axes import resized
from nnrig.ops.locality import reach, restricted
from nnrig.ops.movement.slicing import sliced
from nnrig.ops.reference import run_node
from nnrig.ops.registry import OPERATORS


@dataclass(frozen=True)
class _Stream:
    """A tensor that slides."""

    axis: int
    period: int
    """How many runs lie between two of its positions: the product of the strides before it."""
    last: Tensor
    """Its last position, which each run computes."""
    silence: Array
    """Its values on a window of zeros, which are the same at every position."""

    @property
    def positions(self) -> range:
        return range(self.silence.shape[self.axis])

    def age(self, position: int) -> int:
        """How many runs ago it was the last."""
        return (self.positions[-1] - position) * self.period


class _PaddingError(Exception):
    """Its argument is a node that reads padding at an end of the window."""


def slid(source: Graph, kept: frozenset[str]) -> Graph:
    """What the passes make of a `framed` graph. Its outputs are the same from the first run on."""
    assert source.slide
    try:
        return _slid(source, kept)
    except _PaddingError as error:
        layer = _source_layer(error.args[0], source)
    advice = "Drop --slide, or train the model without padding along that axis."
    if kept:
        slid(source, frozenset())  # Raises if the outputs depend on padding too.
        advice = (
            "No output depends on those values, but a tensor that is kept or dumped does. Read it without --slide, or "
            "drop --keep-tensor and --dump-layers."
        )
    raise UnsupportedError(
        f"{source.name} cannot slide along axis {source.slide.axis}: {layer} reads padding at an end of the window, so "
        f"its values for a frame change as the frame moves. {advice}"
    )


def shifted_name(name: str) -> str:
    """From the name of a SHIFT layer, that of the tensor whose frames it keeps."""
    return name.rpartition("/")[0]


def _slid(source: Graph, kept: frozenset[str]) -> Graph:
    assert source.slide
    windows, whole = windows_of(source), unframed(source)
    ends = states_as_ends(whole)
    ends = narrowed(run_passes(replace(ends, outputs=(*ends.outputs, *windows.values())), kept), kept)
    streams = {
        window: _Stream(source.slide.axis, 1, frame, State.at_zero(window, window).initial)
        for window, frame in windows.items()
    }
    nodes = []
    # The tensors of the new nodes that stand for some positions of a stream.
    parts = {tensor: (tensor, stream.positions) for tensor, stream in streams.items()}
    for node in ends.nodes:
        axis = _sliding_axis(node, streams)
        nodes.append(node if axis is None else _last_position(node, axis, streams, parts))
    _warn_if_idle(ends, streams, source.slide)
    asked = [*whole.outputs, *(tensor for tensor in streams if tensor.name in kept and not tensor.view)]
    read = dict.fromkeys([*(tensor for node in nodes for tensor in node.given_inputs), *asked])
    graph = replace(whole, inputs=source.inputs, nodes=tuple(nodes))
    return _with_states(graph, streams, {tensor: parts[tensor] for tensor in read if tensor in parts}, source.slide)


def _sliding_axis(node: Node, streams: Mapping[Tensor, _Stream]) -> int | None:
    """Of its output, if that slides."""
    given = {at: streams.get(tensor) for at, tensor in enumerate(node.inputs) if tensor and tensor.data is None}
    if len(node.outputs) != 1 or len({stream and stream.period for stream in given.values()}) != 1:
        return None
    for axis, size in enumerate(node.output.shape):
        reaches = {at: each for at, each in enumerate(reach(node, axis) or ()) if each}
        axes = {at: stream and stream.axis for at, stream in given.items()}
        if size > 1 and {at: each.axis for at, each in reaches.items()} == axes:
            if any(each.along.is_padded for each in reaches.values()):
                raise _PaddingError(node)
            return axis
    return None


def _source_layer(node: Node, source: Graph) -> LayerName:
    makers = {tensor.name: each for each in source.nodes for tensor in each.outputs}
    own = makers[node.output.name]
    # The node bears the name of the last layer that was fused into it.
    while own.operator != node.operator and (earlier := [makers[t.name] for t in own.given_inputs if t.name in makers]):
        own = earlier[0]
    return layer_names(source)[own.output.name]


def _last_position(
    node: Node, axis: int, streams: dict[Tensor, _Stream], parts: dict[Tensor, tuple[Tensor, range]]
) -> Node:
    """The node that computes just that. Adds its output to `streams`, and its inputs to `parts`."""
    positions = range(node.output.shape[axis])
    found, reaches = restricted(node, axis, positions[-1:], skipping=True), reach(node, axis)
    assert found and reaches
    smaller, taken = found
    inputs = list(smaller.inputs)
    for at, (each, span) in enumerate(zip(reaches, taken, strict=True)):
        if each and span:
            stream = streams[node.input(at)]
            period = stream.period * each.along.stride
            if stream.age(span[0]):
                parts[smaller.input(at)] = node.input(at), span
            else:
                inputs[at] = stream.last
    [silence] = run_node(node, [streams[t].silence if t in streams else t.data if t else None for t in node.inputs])
    streams[node.output] = _Stream(axis, period, smaller.output, silence)
    parts[node.output] = node.output, positions
    return replace(smaller, inputs=tuple(inputs))


def _warn_if_idle(graph: Graph, streams: Mapping[Tensor, _Stream], slide: Slide) -> None:
    weighted = [node for node in graph.nodes if OPERATORS[node.operator].macs(node)]
    if weighted and not any(node.output in streams for node in weighted):
        warnings.warn(
            f"No layer with weights in {graph.name} slides along axis {slide.axis}, so each run does the work of the "
            "whole window. Check that it is the axis of time.",
            stacklevel=1,
        )


def _with_states(
    graph: Graph, streams: Mapping[Tensor, _Stream], parts: Mapping[Tensor, tuple[Tensor, range]], slide: Slide
) -> Graph:
    """Each stream's last position enters its state as soon as it is there, and its `parts` are taken from that."""
    states, after_last = list(graph.states), dict[Tensor, list[Node]]()
    for tensor, stream in streams.items():
        if not (spans := {part: span for part, (whole, span) in parts.items() if whole is tensor}):
            continue
        oldest = max(stream.age(span[0]) for span in spans.values())
        shape = resized(tensor.shape, stream.axis, oldest + 1)
        before, after = (
            Tensor(f"{tensor.name}/{role}{len(states)}", shape, tensor.dtype, tensor.quantization)
            for role in ("frames", "shifted")
        )
        states.append(State(before, after, np.broadcast_to(stream.silence.take([0], stream.axis), shape), slide))
        after_last[stream.last] = [Node("SHIFT", (before, stream.last), (after,))]
        for part, span in spans.items():
            box = list(map(range, shape))
            box[stream.axis] = range(
                oldest - stream.age(span[0]), oldest - stream.age(span[-1]) + 1, span.step * stream.period
            )
            after_last[stream.last].append(sliced(after, box, part))
    nodes = [each for tensor in graph.inputs for each in after_last.get(tensor, ())]
    for node in graph.nodes:
        nodes += [node, *(each for tensor in node.outputs for each in after_last.get(tensor, ()))]
    return replace(graph, nodes=tuple(nodes), states=tuple(states))
