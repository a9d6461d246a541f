"""The memory plan as a compiled file implies it, worked out apart from the compiler's planner."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from typing import Literal

from nnrig.compiler import Compiled
from nnrig.graph.layer_names import LayerName, layer_names
from nnrig.nnm.format import round_up
from nnrig.nnm.reader import ModelFile, Span


@dataclass(frozen=True)
class Block:
    """Bytes of the arena that matter from layer `first` of the file to layer `last`, inclusive."""

    name: str
    """The tensor's; or for scratch, the layer's."""
    kind: Literal["input", "output", "state", "tensor", "scratch"]
    offset: int
    size: int
    first: int
    last: int

    @property
    def end(self) -> int:
        return self.offset + self.size

    def overlaps(self, other: "Block") -> bool:
        return self.offset < other.end and other.offset < self.end


@dataclass(frozen=True)
class Plan:
    arena_size: int
    layers: tuple[str, ...]
    """The names of the file's layers."""
    steps: tuple[int, ...]
    """The indices of those that call kernels."""
    blocks: tuple[Block, ...]
    in_source: tuple[LayerName, ...]
    """Each of the file's layers, as tables number and name it."""

    def alive_at(self, layer: int) -> list[Block]:
        return [block for block in self.blocks if block.first <= layer <= block.last]

    def bytes_at(self, layer: int) -> int:
        return covered((block.offset, block.size) for block in self.alive_at(layer))


def covered(spans: Iterable[Span]) -> int:
    """How many bytes lie in at least one span."""
    total = reached = 0
    for offset, size in sorted(spans):
        total += max(offset + size - max(offset, reached), 0)
        reached = max(reached, offset + size)
    return total


def computing_layers(file: ModelFile) -> list[int]:
    """For each layer, the one whose kernels compute it: itself, unless it is a further output of the same node."""
    owners: list[int] = []
    latest = None
    for index, layer in enumerate(file.layers):
        latest = index if layer.kernels else latest
        owner = file.layers[latest] if latest is not None else None
        same_node = owner and (owner.operator, owner.inputs) == (layer.operator, layer.inputs)
        owners.append(latest if same_node and latest is not None else index)
    return owners


def _workspaces(spans: Sequence[Span], tensors: Collection[Span], known: Sequence[Span]) -> list[Span]:
    """Several calls may each take a part of a tensor, or of the room that they share. Returns those rooms."""

    def lies_in(span: Span, others: Iterable[Span]) -> bool:
        return any(offset <= span[0] and sum(span) <= offset + size for offset, size in others)

    joined: list[Span] = []
    for offset, size in sorted([*known, *(span for span in spans if not lies_in(span, tensors))]):
        if joined and offset < sum(joined[-1]):
            start, end = joined[-1][0], max(sum(joined.pop()), offset + size)
            offset, size = start, end - start
        joined.append((offset, size))
    return joined


def plan_of(compiled: Compiled) -> Plan:
    file, owners = compiled.file, computing_layers(compiled.file)
    last_reads = {read: owners[index] for index, layer in enumerate(file.layers) for read in layer.inputs}
    outputs = {layer.tensor.name for layer in file.outputs}
    blocks = []
    for index, location in sorted(compiled.locations.items()):
        name, span = location.tensor.name, (location.offset, location.tensor.size)
        if name in outputs:
            blocks.append(Block(name, "output", *span, owners[index], len(file.layers)))
        elif file.layers[index].operator == "STATE":
            blocks.append(Block(name, "state", *span, 0, len(file.layers)))
        else:
            is_input = file.layers[index].operator == "INPUT"
            blocks.append(
                Block(name, "input" if is_input else "tensor", *span, owners[index], last_reads.get(index, index))
            )
    scratch = []
    for index, layer in enumerate(file.layers):
        if layer.arena_spans:
            tensors = {(each.offset, round_up(each.size)) for each in blocks if each.first <= index <= each.last}
            others = [span for span in layer.arena_spans if span not in tensors]
            if len(layer.kernels) > 1:
                known = compiled.locations[index].writable if index in compiled.locations else None
                others = _workspaces(others, tensors, [span for span in known or () if span not in tensors])
            scratch += [Block(layer.tensor.name, "scratch", *span, index, index) for span in others]
    names = tuple(layer.tensor.name for layer in file.layers)
    steps = tuple(index for index, layer in enumerate(file.layers) if layer.kernels)
    of_source = layer_names(compiled.sources[file.profile]) if compiled.sources else {}
    in_source = tuple(of_source.get(name) or file.layer_name(index) for index, name in enumerate(names))
    return Plan(file.arena_size, names, steps, (*blocks, *scratch), in_source)
