"""Lists a compiled graph as the layers of a `.nnm` file, with every buffer in its place."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import zip_longest

from nnrig.compiler.arena import Arena
from nnrig.compiler.compiled import Location
from nnrig.graph import Graph, Node, Tensor
from nnrig.kernels.custom import USER_KERNEL
from nnrig.kernels.step import Buffer, Part, Scratch, Step
from nnrig.nnm.format import round_up
from nnrig.nnm.reader import Span
from nnrig.nnm.writer import InArena, Place, PlacedLayer, PlacedStep

_MOST_ABSORBED = 100
"""A longer run of removed layers is not listed, since their names could take more flash than the weights."""


@dataclass(frozen=True)
class Placer:
    owners: Mapping[Tensor, Tensor]
    arena: Arena

    def layer(self, tensor: Tensor) -> Place | None:
        return None if tensor.view else self._tensor(tensor, tensor.size)

    def fitted(self, step: Step) -> Step:
        return self.arena.steps.get(step, (step, 0))[0]

    def step(self, step: Step) -> PlacedStep:
        fitted, scratch_offset = self.arena.steps.get(step, (step, 0))

        def place(buffer: Buffer) -> Place:
            if isinstance(buffer, Scratch):
                return InArena(scratch_offset, buffer.size)
            return buffer if isinstance(buffer, bytes) else self._tensor(buffer, round_up(buffer.size))

        buffers = () if fitted.kernel == USER_KERNEL else fitted.buffers
        return PlacedStep(fitted.kernel, fitted.params, [place(buffer) for buffer in buffers])

    def _tensor(self, tensor: Tensor, size: int) -> Place:
        if tensor in self.arena.tensors:
            return InArena(self.arena.tensors[tensor], size)
        return self.owners.get(tensor, tensor).values.tobytes().ljust(size, b"\0")


def step_calls(step: Step, whole: PlacedStep) -> list[PlacedStep]:
    """`whole` has the places of its buffers."""
    if not step.schedule:
        return [whole]

    def place(part: Part) -> Place:
        buffer = whole.buffers[part.buffer]
        if isinstance(buffer, bytes):
            return buffer[part.offset : part.offset + part.size]
        return InArena(buffer.offset + part.offset, part.size)

    return [PlacedStep(call.kernel, call.params, list(map(place, call.parts))) for call in step.calls]


def place_layers(
    source: Graph, graph: Graph, steps: Mapping[Node, list[Step]], placer: Placer, show_bands: bool
) -> tuple[list[PlacedLayer], dict[int, Location]]:
    """`graph` is what the passes made of `source`. With `show_bands` each band is a layer, and has a location."""
    absorbed, bands = _absorbed(source, graph), {}
    read = [buffer for own in steps.values() for step in own for buffer in step.buffers if isinstance(buffer, Tensor)]
    constants = dict.fromkeys(tensor for tensor in (*read, *graph.outputs) if tensor.data is not None)
    layers = [PlacedLayer("INPUT", tensor, placer.layer(tensor)) for tensor in graph.inputs]
    layers += [PlacedLayer("STATE", state.before, placer.layer(state.before)) for state in graph.states]
    layers += [PlacedLayer("CONSTANT", tensor, placer.layer(tensor)) for tensor in constants]
    index = {layer.tensor: at for at, layer in enumerate(layers)}
    for node in graph.nodes:
        inputs = [index[tensor] for tensor in node.given_inputs if tensor in index]
        for tensor in node.outputs:
            layers += absorbed.pop(tensor.name, ())
            own_steps = list[PlacedStep]()
            for step in steps[node] if tensor is node.output else ():
                fitted, whole = placer.fitted(step), placer.step(step)
                for call, placed in zip_longest(fitted.schedule, step_calls(fitted, whole)):
                    own_steps.append(placed)
                    if show_bands and call and call.made:
                        band, part = call.made
                        workspace = whole.buffers[part.buffer]
                        assert isinstance(workspace, InArena)
                        bands[len(layers)] = Location(band, workspace.offset + part.offset)
                        layers.append(PlacedLayer(node.operator, band, None, inputs, own_steps))
                        own_steps = []
            index[tensor] = len(layers)
            layers.append(PlacedLayer(node.operator, tensor, placer.layer(tensor), inputs, own_steps))
    return layers + absorbed[None], bands


def writable_spans(graph: Graph, steps: Mapping[Node, list[Step]], placer: Placer) -> dict[Tensor, tuple[Span, ...]]:
    """By each node's first output: its outputs, its scratch, and what its steps pass to each other."""
    spans = {}
    for node in graph.nodes:
        # The last node's steps also store the new states.
        read = set(node.given_inputs) - {state.before for state in graph.states if node is graph.nodes[-1]}
        places: list[Place | None] = []
        for step in steps[node]:
            if step.kernel == USER_KERNEL:
                places += map(placer.layer, node.outputs)
            else:
                pairs = zip(placer.fitted(step).buffers, placer.step(step).buffers, strict=True)
                places += [place for buffer, place in pairs if buffer not in read]
        spans[node.output] = tuple((each.offset, each.size) for each in places if isinstance(each, InArena))
    return spans


def _absorbed(source: Graph, graph: Graph) -> dict[str | None, list[PlacedLayer]]:
    """The source's layers that the passes removed, by the name of the next one that is left; None after the last."""
    left = {tensor.name for tensor in (*graph.flowing, *graph.outputs)}
    groups: dict[str | None, list[PlacedLayer]] = {None: []}
    for node in source.nodes:
        for tensor in node.outputs:
            if tensor.name in left:
                groups[tensor.name], groups[None] = groups[None], []
            elif tensor in node.source_outputs and tensor.dtype.kind != "O":
                groups[None].append(PlacedLayer(node.origin.operator if node.origin else node.operator, tensor, None))
    return {name: group if len(group) <= _MOST_ABSORBED else [] for name, group in groups.items()}
