"""Seeded inputs for a model that was given none."""

from collections.abc import Callable, Sequence

import numpy as np

from nnrig.errors import BadIndexError, InputError, NnrigError
from nnrig.graph import Array, Graph, Shape, Tensor
from nnrig.inputs.arrays import MAX_ARRAY_SIZE
from nnrig.ops import reference
from nnrig.ops.movement.indices import INDEXED
from nnrig.samples.arrays import Samples

DEFAULT_COUNT = 3
_FLOAT_REACH = 2.0
_LARGEST_INDEX = 3


def _smooth(shape: Shape, rng: np.random.Generator) -> Array:
    """Like a picture or a spectrum: noise alone averages out, and leaves deep layers almost constant."""
    phase = np.full(shape, rng.uniform(0, 2 * np.pi))
    for along, size in zip(np.indices(shape, sparse=True), shape, strict=True):
        phase = phase + along * rng.uniform(2, 9) / size
    return np.asarray(0.5 + 0.5 * np.sin(phase))


def _random(shape: Shape, rng: np.random.Generator) -> Array:
    return np.asarray(rng.random(shape))


def _extremes(shape: Shape, rng: np.random.Generator) -> Array:
    """Stretches of the lowest and of the highest value, with both mixed between them."""
    return np.asarray(3 * _smooth(shape, rng) - 1 > _random(shape, rng), float)


_KINDS: tuple[Callable[[Shape, np.random.Generator], Array], ...] = (_random, _smooth, _extremes)
"""Each gives values from 0 to 1."""


def _spread(shares: Array, tensor: Tensor) -> Array:
    if tensor.dtype.kind == "f":
        return np.asarray((2 * shares - 1) * _FLOAT_REACH, tensor.dtype)
    if tensor.dtype.kind == "b":
        return np.asarray(shares > 0.5)
    limits = np.iinfo(tensor.dtype)
    # Wide integers are indices or counts.
    low, high = (limits.min, limits.max) if limits.bits <= 16 else (0, _LARGEST_INDEX)
    return np.asarray(np.minimum(np.floor(low + shares * (high - low + 1)), high), tensor.dtype)


def _is_plain_integer(tensor: Tensor) -> bool:
    return tensor.dtype.kind in "iu" and not tensor.quantization


def _makes_indices(graph: Graph) -> bool:
    """Whether any can be out of range: those of a ranking cannot."""
    sources = [*graph.inputs, *(node.output for node in graph.nodes if node.operator == "CAST")]
    return any(map(_is_plain_integer, sources)) and any(node.operator in INDEXED for node in graph.nodes)


def _with_valid_indices(graph: Graph, row: list[Array]) -> list[Array]:
    """Narrows the integers, and at last all values, until the reference runs."""

    def below(limit: int) -> list[Array]:
        return [np.asarray(x % limit) if _is_plain_integer(t) else x for t, x in zip(graph.inputs, row, strict=True)]

    for narrowed in (row, below(2), below(1)):
        try:
            reference.run(graph, narrowed)
        except BadIndexError:
            continue
        except NnrigError:  # A custom operator may have no twin.
            pass
        return narrowed
    return [np.zeros_like(x) for x in row]


def made_up_samples(model: Graph | Sequence[Tensor], count: int = DEFAULT_COUNT, seed: int = 0) -> Samples:
    """Random, smooth and extreme ones in turn. Given a graph and not just its inputs, they make no bad index."""
    inputs = model.inputs if isinstance(model, Graph) else model
    most = MAX_ARRAY_SIZE // max(sum(tensor.size for tensor in inputs), 1)
    if not 0 < count <= most or seed < 0:
        raise InputError(f"Cannot make {count:,} samples from seed {seed}. Ask for 1 to {most:,}, from 0 or more.")
    rng = np.random.default_rng(seed)
    kinds = [_KINDS[index % len(_KINDS)] for index in range(count)]
    rows = [[_spread(kind(tensor.shape, rng), tensor) for tensor in inputs] for kind in kinds]
    if isinstance(model, Graph) and _makes_indices(model):
        rows = [_with_valid_indices(model, row) for row in rows]
    return Samples(tuple(np.stack(column) for column in zip(*rows, strict=True)))


def made_up_runs(graph: Graph, count: int = DEFAULT_COUNT, seed: int = 0) -> Samples:
    """For a window that slides, the frames that fill it come first."""
    return made_up_samples(graph, count + (graph.slide.frames - 1 if graph.slide and count > 0 else 0), seed)
