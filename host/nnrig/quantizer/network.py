"""A float model as the quantiser sees it in either format, and the plan that it makes for it."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import Literal, Protocol

import numpy as np

from nnrig.graph import Array, Graph
from nnrig.ops.fixed_point import round_half_away

Precision = Literal["int8", "int16", "float32"]
INTEGERS: tuple[Precision, ...] = ("int8", "int16")
Range = tuple[float, float]
UNBOUNDED = (-math.inf, math.inf)


def union(*spans: Range) -> Range:
    return min(0, *(span[0] for span in spans)), max(0, *(span[1] for span in spans))


@dataclass(frozen=True)
class Form:
    """How a tensor's values are stored."""

    dtype: Precision
    scale: float = 0
    zero_point: int = 0

    def stored(self, values: Array) -> Array:
        if self.dtype == "float32":
            return values
        limits = np.iinfo(self.dtype)
        steps = round_half_away(np.clip(np.nan_to_num(values / np.float64(self.scale)), -(2**20), 2**20))
        return np.asarray(np.clip(steps + self.zero_point, limits.min, limits.max)).astype(self.dtype)


FLOAT = Form("float32")
PROBABILITIES: Mapping[Precision, Form] = {"int8": Form("int8", 2**-8, -128), "int16": Form("int16", 2**-15)}


class Rule(Enum):
    WEIGHS = auto()
    """Sums many products. Integers pay off whatever its neighbours are."""
    COMPUTES = auto()
    KEEPS_SCALE = auto()
    """Computes, but its operands and results must have one form."""
    MOVES = auto()
    """Only picks values, so it is exact in any form."""


@dataclass(frozen=True, eq=False)
class Weights:
    node: str
    """The name of the graph's node that multiplies by them."""
    values: Array
    axis: int | None
    """The one that counts output channels; None if they must share a scale."""
    bias: Array | None


@dataclass(frozen=True, eq=False)
class Layer:
    """An operator of the file, with those that are fused to it."""

    name: str
    operator: str
    inputs: tuple[str, ...]
    """Float tensors, constant or not, other than weights and biases. So are `outputs`."""
    outputs: tuple[str, ...]
    rule: Rule = Rule.COMPUTES
    obstacles: Mapping[Precision, str] = field(default_factory=dict)
    """Why it cannot have a precision."""
    weights: Weights | None = None
    fixed: Mapping[Precision, Form] = field(default_factory=dict)
    """The forms that its output must have."""
    bounds: Range = UNBOUNDED
    """Beyond these, its input makes no difference."""
    aliases: tuple[str, ...] = ()
    """The names of what has become part of it."""
    old_states: tuple[str, ...] = ()
    new_states: tuple[str, ...] = ()
    """A recurrent layer reads and writes these as floats at any precision, so they are not among the others."""

    @property
    def shares_scale(self) -> bool:
        return self.rule in (Rule.KEEPS_SCALE, Rule.MOVES)


def readers_of(layers: Sequence[Layer]) -> defaultdict[str, list[Layer]]:
    readers = defaultdict(list)
    for layer in layers:
        for name in dict.fromkeys(layer.inputs):
            readers[name].append(layer)
    return readers


def stays_float(reason: str) -> dict[Precision, str]:
    return dict.fromkeys(INTEGERS, reason)


@dataclass(frozen=True, eq=False)
class FourBits:
    """Weights from -8 to 7, in the shape that the file has them."""

    steps: Array
    scales: Array
    drift: Array
    """What their errors add to each channel on average, for the bias to take up."""


@dataclass(frozen=True)
class RoundedWeights:
    values: Array
    scales: Array
    bias: Array | None
    bias_scales: Array
    bits: int = 8
    """The values are int8 either way."""


@dataclass(frozen=True)
class Plan:
    precisions: Mapping[Layer, Precision]
    forms: Mapping[str, Form]
    """Of the model's inputs and variables, and of what each layer puts out."""
    reads: Mapping[Layer, Mapping[str, Form]]
    """The form in which each layer takes each operand."""
    outputs: Mapping[str, Form]
    weights: Mapping[Layer, RoundedWeights]
    seen: Mapping[str, Range]
    """The least and the greatest value of each of the graph's tensors."""


@dataclass(frozen=True)
class Written:
    data: bytes
    names: Mapping[str, str]
    """Of the tensors that hold the layers' results, where they are not the source's."""


class Network(Protocol):
    graph: Graph
    """The float model with these layers and these tensors."""
    layers: Sequence[Layer]
    constants: Mapping[str, Array]
    variables: Sequence[str]
    """Each is the first operand of the layers that read or assign it."""
    long_bias: type[np.signedinteger]
    """The type of a bias beside int16 activations."""
    integer_ends: bool
    """Whether quantised models of this format usually take and give integers."""

    def with_weights(self, weights: Mapping[Layer, Weights]) -> "Network":
        """Its layers have the same names."""

    def write(self, plan: Plan) -> Written: ...
