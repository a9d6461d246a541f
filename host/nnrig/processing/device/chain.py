"""Adds layers one after the other, and works out their shapes."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from nnrig.graph import Node, Quantization, Tensor
from nnrig.ops.elementwise.arithmetic import ArithmeticOptions
from nnrig.ops.movement.gather import GatherOptions
from nnrig.ops.registry import OPERATORS

PREFIX = "app/"


def kind(dtype: DTypeLike, quantization: Quantization | None = None) -> Tensor:
    """Stands for a type of element."""
    return Tensor("", (), np.dtype(dtype), quantization)


FLOAT = kind(np.float32)


class Chain:
    def __init__(self) -> None:
        self.nodes: list[Node] = []
        self.step = ""
        """What the next layers are named after."""
        self._names: set[str] = set()

    def _unique(self, name: str) -> str:
        chosen, count = name, 1
        while chosen in self._names:
            chosen = f"{name}#{(count := count + 1)}"
        self._names.add(chosen)
        return chosen

    def constant(self, values: ArrayLike, dtype: DTypeLike = np.float32, like: Tensor | None = None) -> Tensor:
        data = np.array(values, like.dtype if like else dtype, order="C")
        name = self._unique(f"{PREFIX}{self.step}/constant")
        return Tensor(name, data.shape, data.dtype, like.quantization if like else None, data)

    def add_many(self, operator: str, inputs: Sequence[Tensor], kinds: Sequence[Tensor], options: Any) -> list[Tensor]:
        node = Node(operator, tuple(inputs), tuple(kinds), options)
        outputs = [
            Tensor(self._unique(f"{PREFIX}{self.step}/{operator.lower()}"), shape, each.dtype, each.quantization)
            for each, shape in zip(kinds, OPERATORS[operator].shapes(node), strict=True)
        ]
        self.nodes.append(replace(node, outputs=tuple(outputs)))
        return outputs

    def add(self, operator: str, *inputs: Tensor, options: Any = None, to: Tensor | None = None) -> Tensor:
        """The output's elements are like those of `to`, or of the first input."""
        return self.add_many(operator, inputs, [to or inputs[0]], options)[0]

    def rename(self, tensor: Tensor, new: Tensor) -> Tensor:
        self.nodes = [node.with_tensors({tensor: new}) for node in self.nodes]
        return new

    def reshape(self, tensor: Tensor, *shape: int) -> Tensor:
        return tensor if shape == tensor.shape else self.add("RESHAPE", tensor, to=replace(tensor, shape=shape))

    def real(self, tensor: Tensor) -> Tensor:
        if tensor.dtype == np.float32:
            return tensor
        return self.add("DEQUANTIZE" if tensor.quantization else "CAST", tensor, to=FLOAT)

    def arithmetic(self, operator: str, first: Tensor, second: Tensor | ArrayLike) -> Tensor:
        operand = second if isinstance(second, Tensor) else self.constant(second, first.dtype)
        return self.add(operator, first, operand, options=ArithmeticOptions())

    def gather(self, tensor: Tensor, indices: Tensor | Sequence[int], axis: int = 0) -> Tensor:
        given = indices if isinstance(indices, Tensor) else self.constant(indices, np.int32)
        return self.add("GATHER", tensor, given, options=GatherOptions(axis))

    def part(self, tensor: Tensor, begin: Sequence[int], shape: Sequence[int]) -> Tensor:
        if tuple(shape) == tensor.shape:
            return tensor
        return self.add("SLICE", tensor, self.constant(begin, np.int32), self.constant(shape, np.int32))
