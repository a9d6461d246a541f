"""The names of a classifier's classes. A device has no strings, so a predicted name becomes its index among them."""

from collections.abc import Iterable

import numpy as np

from nnrig.frontends.onnx.layer import text_of
from nnrig.graph import Array


class ClassNames:
    def __init__(self) -> None:
        self.indices: dict[str, int] = {}
        """Of every name so far. Classifiers that are parts of one model share theirs."""
        self._numbers: tuple[str, ...] = ()

    @property
    def labels(self) -> tuple[str, ...]:
        return tuple(self.indices) or self._numbers

    def values_for(self, classes: Array) -> Array:
        """What the model gives for each class. Numbers stay, and are labels unless they are the indices."""
        if classes.dtype.kind in "OU":
            return self.indices_of(classes.flat).reshape(classes.shape)
        are_indices = np.array_equal(classes, np.arange(classes.size))
        self._numbers = () if are_indices else tuple(map(str, classes.ravel().tolist()))
        return classes

    def indices_of(self, names: Iterable[str | bytes]) -> Array:
        return np.array([self.indices.setdefault(text_of(name), len(self.indices)) for name in names], np.int64)
