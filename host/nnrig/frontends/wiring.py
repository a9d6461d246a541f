"""Which tensors each layer of a model's file reads and writes, whether or not nnrig can run that layer."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple


class Wired(NamedTuple):
    name: str
    reads: Sequence[Hashable]
    writes: Sequence[Hashable]
    """Tensors go by their names. Anything else stands for a link that no tensor makes, as through a variable."""


@dataclass(frozen=True)
class Wiring:
    inputs: Sequence[str]
    outputs: Sequence[str]
    layers: Sequence[Wired]

    def before(self, tensors: Iterable[Hashable]) -> list[int]:
        """The indices of the layers that these tensors need."""
        return _reached([(layer.writes, layer.reads) for layer in self.layers], tensors)

    def after(self, tensors: Iterable[Hashable]) -> list[int]:
        """The indices of the layers that depend on these tensors."""
        return _reached([(layer.reads, layer.writes) for layer in self.layers], tensors)

    def read_by(self, indices: Iterable[int]) -> list[Hashable]:
        return [tensor for at in indices for tensor in self.layers[at].reads]

    def written_by(self, indices: Iterable[int]) -> list[Hashable]:
        return [tensor for at in indices for tensor in self.layers[at].writes]


def _reached(layers: Sequence[tuple[Sequence[Hashable], Sequence[Hashable]]], tensors: Iterable[Hashable]) -> list[int]:
    """Each layer has the tensors that lead to it, and those that it leads to."""
    entered = defaultdict(list)
    for at, (entries, _) in enumerate(layers):
        for tensor in entries:
            entered[tensor].append(at)
    found, waiting = set[int](), list(tensors)
    while waiting:
        for at in entered.pop(waiting.pop(), ()):
            waiting += () if at in found else layers[at][1]
            found.add(at)
    return sorted(found)
