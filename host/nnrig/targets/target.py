"""The interface of a target."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

from nnrig.device import Progress, TimeUnit, no_progress
from nnrig.graph import Array, Tensor
from nnrig.targets.model import Model


@dataclass(frozen=True)
class Run:
    outputs: list[Array]
    time: int


@dataclass(frozen=True)
class LayerTrace:
    """One layer's output, taken just after the layer ran."""

    tensor: Tensor
    """Named as in the source model. If the compiler changed its form, `tensor.view` says how."""
    values: Array
    time: int


class Session(Protocol):
    """A loaded model. It lasts until its target loads another. Inputs have the model's shapes and types.

    If the model has shape profiles, the inputs' shapes select one. A change of profile resets the state.
    """

    def run(self, inputs: Sequence[Array]) -> Run: ...

    def trace(self, inputs: Sequence[Array]) -> list[LayerTrace]:
        """Run layer by layer. Tensors that never exist on this target are left out."""

    def reset(self) -> None:
        """Forget all earlier runs: a model with state goes on from each run or trace to the next."""


class Target(Protocol):
    @property
    def name(self) -> str: ...

    @property
    def time_unit(self) -> TimeUnit: ...

    def load(self, model: Model, progress: Progress = no_progress) -> Session: ...
