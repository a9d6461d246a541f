"""Finds the layers of an ONNX graph that its outputs need, and an order in which they can run."""

import heapq
from collections import defaultdict
from collections.abc import Callable, Container, Iterator, Sequence

from onnx import GraphProto

from nnrig.frontends.damage import DamageError
from nnrig.frontends.onnx.layer import Layer, text_of


def names_read(layer: Layer) -> list[str]:
    """Its inputs, and what its branches take from around them."""
    inner = (name for each in layer.attributes.values() if each.HasField("g") for name in _outer_names(each.g))
    return list(filter(None, dict.fromkeys((*layer.inputs, *inner))))


def _outer_names(graph: GraphProto) -> Iterator[str]:
    own = {each.name for each in graph.input} | {each.name for each in graph.initializer}
    own.update(name for node in graph.node for name in node.output)
    read = [name for node in graph.node for name in names_read(Layer.of(node, 0, {}))]
    return (text_of(name) for name in (*read, *(each.name for each in graph.output)) if name not in own)


def schedule(
    layers: Sequence[Layer], outputs: Sequence[str], known: Container[str], is_live: Callable[[str], bool]
) -> list[Layer]:
    """Keeps the file's order where it can, but what depends on no live name comes first."""
    writers: dict[str, int] = {}
    for at, layer in enumerate(layers):
        for name in filter(None, layer.outputs):
            if name in writers:
                raise DamageError(f"the tensor '{name}' gets its values twice")
            writers[name] = at

    sources: dict[int, set[int]] = {}
    late: set[int] = set()
    wanted = list(outputs)
    for name in wanted:
        if name not in writers:
            if name not in known:
                raise DamageError(f"nothing computes the tensor '{name}'")
        elif (at := writers[name]) not in sources:
            read = names_read(layers[at])
            sources[at] = {writers[each] for each in read if each in writers}
            late.update([at] if any(map(is_live, read)) else [])
            wanted += read

    followers = defaultdict(list)
    for at, before in sources.items():
        for source in before:
            followers[source].append(at)
    ready = sorted((at in late, at) for at, before in sources.items() if not before)
    ordered = []
    while ready:
        is_late, at = heapq.heappop(ready)
        ordered.append(layers[at])
        for follower in followers[at]:
            late.update([follower] if is_late else [])
            sources[follower].remove(at)
            if not sources[follower]:
                heapq.heappush(ready, (follower in late, follower))
    if stuck := [at for at, before in sources.items() if before]:
        raise DamageError(f"its layers form a cycle, through '{layers[_on_cycle(stuck[0], sources)].name}'")
    return ordered


def _on_cycle(at: int, sources: dict[int, set[int]]) -> int:
    seen = set()
    while at not in seen:
        seen.add(at)
        at = min(sources[at])
    return at
