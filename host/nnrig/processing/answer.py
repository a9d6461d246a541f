"""What an app says about one sample."""

from dataclasses import asdict, dataclass, field
from typing import Literal

import numpy as np

from nnrig.errors import InputError
from nnrig.graph import Array
from nnrig.processing.item import Box, Item, Points

Metric = Literal["cosine", "euclidean"]


@dataclass(frozen=True)
class Finding:
    """A class, an object, a segment or a match. Coordinates are in pixels of the original picture."""

    label: str
    index: int | None = None
    """Of its class."""
    score: float | None = None
    share: float | None = None
    """Of the pixels that the model saw, from 0 to 1."""
    distance: float | None = None
    box: Box | None = None
    landmarks: Points | None = None

    def details(self) -> dict[str, object]:
        return {key: value for key, value in asdict(self).items() if value is not None}


@dataclass(frozen=True, eq=False)
class Answer:
    item: Item = field(repr=False)
    """As the last step of pre-processing left it."""
    outputs: tuple[Array, ...] = field(repr=False)
    """As the target gave them."""
    values: tuple[Array, ...] = field(repr=False)
    """The outputs, dequantised. Steps read these."""
    findings: tuple[Finding, ...] = ()
    """Best first."""
    mask: Array | None = field(default=None, repr=False)
    """The class of each pixel of the original picture, or -1 where the model did not look."""
    embedding: Array | None = field(default=None, repr=False)
    metric: Metric = "cosine"
    time: int = 0
    """Of the model's run, in the target's unit."""

    @property
    def label(self) -> str | None:
        """Of the best finding."""
        return self.findings[0].label if self.findings else None

    def distance(self, other: "Answer") -> float:
        """Between two embeddings."""
        if self.embedding is None or other.embedding is None or self.embedding.shape != other.embedding.shape:
            raise InputError("A distance needs two embeddings of one length. Use one app, with the step 'embed'.")
        return float(distances(self.metric, self.embedding, other.embedding))

    def details(self, with_values: bool = False) -> dict[str, object]:
        """For JSON."""
        details: dict[str, object] = {"file": self.item.name, "start": self.item.start, "size": self.item.size}
        details |= {"time": self.time, "findings": [finding.details() for finding in self.findings]}
        details["embedding"] = None if self.embedding is None else self.embedding.tolist()
        details["values"] = [each.tolist() for each in self.values] if with_values else None
        return {key: value for key, value in details.items() if value is not None}


def unit_length(vectors: Array) -> Array:
    """A vector of zeros stays as it is."""
    lengths = np.linalg.norm(vectors.astype(np.float64), axis=-1, keepdims=True)
    return np.asarray(vectors / np.where(lengths > 0, lengths, 1))


def distances(metric: Metric, vector: Array, others: Array) -> Array:
    if metric == "cosine":
        return np.asarray(np.clip(1 - unit_length(others) @ unit_length(vector), 0, 2))
    return np.asarray(np.linalg.norm(others.astype(np.float64) - vector, axis=-1))
