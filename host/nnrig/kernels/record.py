"""What the host knows of a kernel."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import KW_ONLY, dataclass

import numpy as np

from nnrig.cpus import Feature
from nnrig.graph import Node
from nnrig.kernels.step import Lowered
from nnrig.ops.registry import OPERATORS

NO_KERNEL = "none"
"""The name of a record that has no step of its own."""


@dataclass(frozen=True, eq=False)
class Kernel:
    """One way to run a layer. The registry finds it in the `KERNELS` of a module of this package.

    Its functions take the layer's node; with `then`, one node for each layer of the group.
    """

    name: str
    """Of the C kernel that does most of the work, as in `kernel_list.h`."""
    operators: Collection[str]
    lower: Callable[..., Lowered]
    """Packs the weights. The steps say what it costs in scratch and in flash, and how outputs may overlap inputs."""
    cycles: Callable[..., float]
    """Roughly, on the default CPU. `make kernel-costs` compares this and `code` with measurements."""
    code: int
    """The bytes that it adds to a firmware."""
    _: KW_ONLY
    takes: Callable[..., object] = lambda *nodes: True
    """Whether the layer has the types and the form that it is for."""
    refusal: Callable[..., str | None] = lambda *nodes: None
    """Why it cannot run a layer that it is for, in words that `nnrig inspect --why` shows."""
    is_for_shared_weights: bool = False
    """It is chosen only where many layers have the same weights, which it then stores once."""
    form: str = ""
    """Tells apart records of one C kernel that take the same layer."""
    needs: Feature | None = None
    then: Sequence[Collection[str]] = ()
    """It stands for a group: the operators that may come next, each the only reader of the output before it."""
    via: Callable[[Node], Node] | None = None
    """Gives a layer of another operator that does the work, on any kernel that takes it.

    `lower` then gets that layer too, and gives only the steps that follow it.
    """

    @property
    def label(self) -> str:
        return f"{self.name}, {self.form}" if self.form else self.name


def per_output(cycles: float) -> Callable[..., float]:
    return lambda *nodes: cycles * nodes[-1].output.volume


def per_input(cycles: float) -> Callable[[Node], float]:
    return lambda node: cycles * node.input().volume


def per_mac(cycles: float, each_output: float = 0) -> Callable[[Node], float]:
    return lambda node: cycles * OPERATORS[node.operator].macs(node) + each_output * node.output.volume


def is_float(node: Node) -> bool:
    return bool(node.output.dtype == np.float32)


def is_integer(node: Node) -> bool:
    return not is_float(node)
