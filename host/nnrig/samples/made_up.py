"""Seeded inputs for a model that was given none."""

from collections.abc import Callable, Sequence

import numpy as np

from nnrig.errors import InputError
from nnrig.graph import Array, Graph, Shape, Tensor
from nnrig.inputs.arrays import MAX_ARRAY_SIZE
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


def made_up_samples(inputs: Sequence[Tensor], count: int = DEFAULT_COUNT, seed: int = 0) -> Samples:
    """Random, smooth and extreme ones in turn."""
    most = MAX_ARRAY_SIZE // max(sum(tensor.size for tensor in inputs), 1)
    if not 0 < count <= most or seed < 0:
        raise InputError(f"Cannot make {count:,} samples from seed {seed}. Ask for 1 to {most:,}, from 0 or more.")
    rng = np.random.default_rng(seed)
    kinds = [_KINDS[index % len(_KINDS)] for index in range(count)]
    rows = [[_spread(kind(tensor.shape, rng), tensor) for tensor in inputs] for kind in kinds]
    return Samples(tuple(np.stack(column) for column in zip(*rows, strict=True)))


def made_up_runs(graph: Graph, count: int = DEFAULT_COUNT, seed: int = 0) -> Samples:
    """For a window that slides, the frames that fill it come first."""
    return made_up_samples(graph.inputs, count + (graph.slide.frames - 1 if graph.slide and count > 0 else 0), seed)
