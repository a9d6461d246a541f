"""Watches a float model run, in memory that does not grow with the number of samples."""

import math
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field
from itertools import pairwise

import numpy as np

from nnrig.graph import Array, Graph, Node, Tensor
from nnrig.ops import reference

BINS = 8192
WEIGHTED = {"CONV_2D": 0, "DEPTHWISE_CONV_2D": 0, "FULLY_CONNECTED": 0, "TRANSPOSE_CONV": 2}
"""With the position of the input that their weights multiply."""
_LEAST_POWER = -100
_PER_OCTAVE = 4
_LEAST_MASK = 32


@dataclass
class Spread:
    """A tensor's finite values. Zero, which every form holds exactly, is within its ends and not in its counts."""

    low: float = 0
    high: float = 0
    is_finite: bool = True
    power: int = _LEAST_POWER
    counts: Array = field(default_factory=lambda: np.zeros(BINS, np.int64))
    """In equal bins from -2**power to 2**power."""
    depths: set[int] = field(default_factory=set)
    """Of the values below -1, if it may be masked: the logarithms of their sizes, in parts of an octave, rounded up."""

    @property
    def reach(self) -> float:
        return max(-self.low, self.high) if self.is_finite else math.inf

    @property
    def is_zero(self) -> bool:
        return not self.reach

    @property
    def only_value(self) -> float:
        """Besides 0; or 0 if there are several."""
        return self.low + self.high if self.is_finite and np.count_nonzero(self.counts) == 1 else 0

    @property
    def unmasked_low(self) -> float:
        """Masked values are far below 0, and an octave or more below all the others."""
        depths = [0, *sorted(self.depths)]
        for above, below in pairwise(depths):
            if below - above > _PER_OCTAVE and 2 ** (below / _PER_OCTAVE) > _LEAST_MASK:
                return -float(2 ** (above / _PER_OCTAVE))
        return self.low

    @property
    def typical_steps(self) -> float:
        """The median size of its values, in int8 steps over its whole range."""
        sizes = np.cumsum(self.counts[BINS // 2 :] + self.counts[BINS // 2 - 1 :: -1])
        median = (np.searchsorted(sizes, sizes[-1] / 2) + 0.5) * 2.0**self.power / (BINS // 2)
        return float(255 * median / (self.high - self.low)) if sizes[-1] else math.inf

    def lies_within(self, bounds: tuple[float, float]) -> bool:
        return self.is_finite and bounds[0] <= self.low and self.high <= bounds[1]

    @property
    def edges(self) -> Array:
        return np.asarray(np.linspace(-1, 1, BINS + 1) * 2.0**self.power)

    def add(self, values: Array, may_be_masked: bool = False) -> None:
        low, high = float(values.min(initial=0)), float(values.max(initial=0))
        if not math.isfinite(high - low):
            self.is_finite = False
            return self.add(values[np.isfinite(values)], may_be_masked)
        if may_be_masked:
            self.depths.update(np.unique(np.ceil(_PER_OCTAVE * np.log2(-values[values < -1]))).astype(int).tolist())
        self.low, self.high = min(self.low, low), max(self.high, high)
        if high > low and (power := math.frexp(max(high, -low))[1]) > self.power:
            self._widen(power)
        steps = np.floor(np.ldexp(values.ravel(), BINS.bit_length() - 2 - self.power)).astype(np.intp)
        self.counts += np.bincount(steps + BINS // 2, minlength=BINS)
        self.counts[BINS // 2] -= values.size - np.count_nonzero(values)

    def _widen(self, power: int) -> None:
        merged = np.zeros_like(self.counts)
        np.add.at(merged, (np.arange(-BINS // 2, BINS // 2) >> min(power - self.power, 32)) + BINS // 2, self.counts)
        self.power, self.counts = power, merged


@dataclass
class Channels:
    """By index along a tensor's last axis."""

    low: Array
    high: Array
    squares: Array
    """Their mean."""
    count: int = 0

    def add(self, values: Array) -> None:
        rows, self.count = values.reshape(-1, len(self.low)), self.count + 1
        self.low, self.high = np.minimum(self.low, rows.min(axis=0)), np.maximum(self.high, rows.max(axis=0))
        self.squares += (np.einsum("ij,ij->j", rows, rows) / len(rows) - self.squares) / self.count


@dataclass(frozen=True)
class Statistics:
    spreads: dict[str, Spread]
    means: dict[Tensor, Array]
    """Over the samples, of each element that weights multiply."""
    channels: dict[Tensor, Channels]
    """Of the same tensors."""


def multiplied(node: Node) -> Tensor:
    return node.input(WEIGHTED[node.operator])


def observe(graph: Graph, samples: Iterable[Sequence[Array]], maskable: Collection[str] = ()) -> Statistics:
    """State carries from one sample to the next."""
    spreads, memory, count = defaultdict[str, Spread](Spread), reference.Memory(), 0
    totals = {multiplied(node): np.zeros(multiplied(node).shape) for node in graph.nodes if node.operator in WEIGHTED}
    channels = {tensor: Channels(*np.zeros((3, *(tensor.shape[-1:] or (1,))))) for tensor in totals}
    for sample in samples:
        count += 1
        with np.errstate(all="ignore"):
            for tensor, values in reference.trace(graph, sample, memory):
                if tensor.dtype == np.float32:
                    spreads[tensor.name].add(np.asarray(values), tensor.name in maskable)
                if tensor in totals:
                    totals[tensor] += values
                    channels[tensor].add(values.astype(np.float32, copy=False))
    return Statistics(dict(spreads), {tensor: total / count for tensor, total in totals.items()}, channels)
