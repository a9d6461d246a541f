"""Nodes, and the graph that orders them."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from nnrig.graph.tensor import Array, Tensor


@dataclass(frozen=True, eq=False)
class Origin:
    """A layer of the source model that its frontend translated into one or more nodes."""

    operator: str
    outputs: tuple[str, ...]
    """Other tensors that those nodes compute have names that the frontend made up."""


@dataclass(frozen=True, eq=False)
class Node:
    """One layer of a model."""

    operator: str
    inputs: tuple[Tensor | None, ...]
    """None stands for an optional input that is left out."""
    outputs: tuple[Tensor, ...]
    options: Any = None
    """A frozen dataclass that the operator's module defines."""
    origin: Origin | None = None

    @property
    def name(self) -> str:
        return self.origin.outputs[0] if self.origin else self.outputs[0].name

    @property
    def source_outputs(self) -> tuple[Tensor, ...]:
        """The outputs that the source model has a name for."""
        return tuple(tensor for tensor in self.outputs if not self.origin or tensor.name in self.origin.outputs)

    @property
    def output(self) -> Tensor:
        return self.outputs[0]

    @property
    def given_inputs(self) -> tuple[Tensor, ...]:
        return tuple(tensor for tensor in self.inputs if tensor)

    def with_tensors(self, substitutes: Mapping[Tensor, Tensor]) -> "Node":
        inputs = tuple(tensor and substitutes.get(tensor, tensor) for tensor in self.inputs)
        return replace(self, inputs=inputs, outputs=tuple(substitutes.get(tensor, tensor) for tensor in self.outputs))

    def input(self, index: int = 0) -> Tensor:
        tensor = self.inputs[index]
        assert tensor is not None
        return tensor

    def optional_input(self, index: int) -> Tensor | None:
        return self.inputs[index] if index < len(self.inputs) else None


@dataclass(frozen=True)
class Slide:
    """A window of so many frames along this axis of each input, into which each run brings one."""

    axis: int
    frames: int

    def __str__(self) -> str:
        return f"Each run takes the next frame along axis {self.axis}, and {self.frames:,} frames fill the window."


@dataclass(frozen=True, eq=False)
class State:
    """A value that lasts from one run to the next. Nodes read `before`, and compute `after` for the next run."""

    before: Tensor
    after: Tensor
    initial: Array
    slide: Slide | None = None
    """If it holds earlier frames of that window, or what was computed from them."""

    @staticmethod
    def at_zero(before: Tensor, after: Tensor) -> "State":
        zero = before.zero_point if before.quantization else 0
        return State(before, after, np.broadcast_to(np.array(zero).astype(before.dtype), before.shape))


@dataclass(frozen=True, eq=False)
class Graph:
    name: str
    inputs: tuple[Tensor, ...]
    outputs: tuple[Tensor, ...]
    nodes: tuple[Node, ...]
    """In an order in which they can run."""
    states: tuple[State, ...] = ()
    labels: tuple[str, ...] = ()
    """The names of its classes, if its file has them."""
    ends: tuple[str, ...] = ()
    """The tensors at which its file was cut, if it was."""

    @property
    def slide(self) -> Slide | None:
        return next((state.slide for state in self.states if state.slide), None)

    @property
    def flowing(self) -> list[Tensor]:
        """The tensors that get their values in a run: the inputs, and every node's outputs."""
        return [*self.inputs, *(tensor for node in self.nodes for tensor in node.outputs)]
