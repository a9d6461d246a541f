"""Collects the nodes that ONNX layers are translated into."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from nnrig.frontends.onnx.class_names import ClassNames
from nnrig.frontends.onnx.layer import ObstacleError
from nnrig.frontends.onnx.storage import Storage
from nnrig.graph import Node, Origin, Quantization, Shape, Tensor, describe_shape, same_quantization, size_limits
from nnrig.ops.operator import require
from nnrig.ops.reference import run_node
from nnrig.ops.registry import OPERATORS, input_obstacles, obstacles_of

Operand = Tensor | None
UNIT_SCALE = Quantization(np.ones(1, np.float32), np.zeros(1, np.int64))
_MOST_FOLDED_MACS = 1 << 24
_MOST_SEARCHED = 256


def element_type(dtype: Any, quantization: Quantization | None = None) -> Tensor:
    """Stands for a type and its quantisation, where no tensor exists yet."""
    return Tensor("", (), np.dtype(dtype), quantization)


def _refuse(obstacles: Sequence[tuple[str, str]]) -> None:
    for what, advice in obstacles:
        raise ObstacleError(f"as {what}", advice)


class Builder:
    def __init__(self, storage: Storage, names: Iterable[str]) -> None:
        self.storage = storage
        self.nodes: list[Node] = []
        self.target: Tensor | None = None
        """In an integer layer: the type and quantisation of the result."""
        self.classes = ClassNames()
        self.widened: set[Origin] = set()
        """The casts from integers to float64, which float32 may not hold."""
        self._taken = dict.fromkeys(names, 1)
        self._origin = Origin("", ("",))
        self._first = 0

    def begin(self, origin: Origin) -> None:
        self._origin, self._first, self.target = origin, len(self.nodes), None

    def roll_back(self) -> None:
        del self.nodes[self._first :]

    def adopt(self, first: int) -> None:
        """Make the nodes from number `first` on part of the current layer."""
        self.nodes[first:] = (replace(node, origin=self._origin) for node in self.nodes[first:])

    def source_of(self, tensor: Tensor) -> Node | None:
        """The node that computes its values, whatever reshapes follow. Only the latest nodes are searched."""
        for node in reversed(self.nodes[-_MOST_SEARCHED:]):
            if tensor in node.outputs:
                if node.operator != "RESHAPE":
                    return node
                tensor = node.input()
        return None

    def unique(self, name: str) -> str:
        chosen = name
        while chosen in self._taken:
            self._taken[name] += 1
            chosen = f"{name}#{self._taken[name]}"
        self._taken[chosen] = 1
        return chosen

    def constant(self, values: Any, dtype: Any = None, quantization: Quantization | None = None) -> Tensor:
        data = np.asarray(values, dtype)
        return Tensor(self.unique(f"{self._origin.outputs[0]}/constant"), data.shape, data.dtype, quantization, data)

    def indices(self, values: Any) -> Tensor:
        wide = np.asarray(values, object)
        require(((wide > -(2**31)) & (wide < 2**31)).all(), "a size or an index does not fit 32 bits")
        return self.constant(wide, np.int32)

    def emit(self, operator: str, inputs: Sequence[Operand], options: Any, types: Sequence[Tensor]) -> list[Tensor]:
        """One output for each of `types`, whose shapes count only for operators that trust a declared shape."""
        for tensor in filter(None, inputs):
            self._check_size(tensor)
        definition = OPERATORS[operator]
        node = Node(operator, tuple(inputs), tuple(types), options, self._origin)
        _refuse(input_obstacles(node))
        name = f"{self._origin.outputs[0]}/{operator.lower()}"
        outputs = [
            self._check_size(Tensor(self.unique(name), tuple(map(int, found)), kind.dtype, kind.quantization))
            for kind, found in zip(types, definition.shapes(node), strict=True)
        ]
        node = replace(node, outputs=tuple(outputs))
        _refuse(obstacles_of(node))
        constant = all(tensor.data is not None for tensor in node.given_inputs)
        if not constant or definition.by_user or definition.macs(node) > _MOST_FOLDED_MACS:
            self.nodes.append(node)
            return outputs
        for tensor in outputs:
            self.storage.reserve(tensor.shape, tensor.dtype)
        with np.errstate(all="ignore"):
            results = run_node(node, [tensor.data if tensor else None for tensor in inputs])
        return [replace(tensor, data=np.asarray(values)) for tensor, values in zip(outputs, results, strict=True)]

    def convert(self, operator: str, to: Tensor, *inputs: Operand, options: Any = None, shape: Shape = ()) -> Tensor:
        return self.emit(operator, inputs, options, [replace(to, shape=shape)])[0]

    def move(self, operator: str, first: Tensor, *others: Operand, options: Any = None) -> Tensor:
        """For operators that only pick values, so that the result is quantised as the first input is."""
        return self.convert(operator, first, first, *others, options=options)

    def compute(self, operator: str, first: Tensor, *others: Operand, options: Any = None, shape: Shape = ()) -> Tensor:
        """For arithmetic. In an integer layer, the result is quantised as the target is."""
        if self.target and any(tensor.dtype.kind == "f" for tensor in (first, *others) if tensor):
            raise ObstacleError("with float and integer inputs")
        to = self.target or element_type(first.dtype)
        return self.convert(operator, to, first, *others, options=options, shape=shape)

    def reshape(self, tensor: Tensor, shape: Sequence[int]) -> Tensor:
        shape = tuple(shape)
        if shape == tensor.shape:
            return tensor
        fits = math.prod(shape) == tensor.volume and min(shape, default=0) >= 0
        require(fits, f"it turns {describe_shape(tensor.shape)} into {describe_shape(shape)}")
        if tensor.data is None:
            return self.convert("RESHAPE", tensor, tensor, shape=shape)
        quantization = tensor.quantization
        if quantization and quantization.per_channel:
            before, size = math.prod(tensor.shape[: quantization.axis]), len(quantization.scales)
            axes = [axis for axis in range(len(shape)) if (math.prod(shape[:axis]), shape[axis]) == (before, size)]
            if not axes:
                raise ObstacleError("that merges the axis of its scales with another")
            quantization = replace(quantization, axis=axes[0])
        return replace(tensor, shape=shape, data=tensor.data.reshape(shape), quantization=quantization)

    def transpose(self, tensor: Tensor, permutation: Sequence[int]) -> Tensor:
        axes = list(permutation)
        require(sorted(axes) == list(range(len(tensor.shape))), f"{axes} is no order of {len(tensor.shape)} axes")
        if axes == sorted(axes):
            return tensor
        if tensor.data is None:
            return self.move("TRANSPOSE", tensor, self.indices(axes))
        quantization, data = tensor.quantization, tensor.data.transpose(axes)
        if quantization and quantization.per_channel:
            quantization = replace(quantization, axis=axes.index(quantization.axis))
        return replace(tensor, shape=data.shape, data=data, quantization=quantization)

    def move_axis(self, tensor: Tensor, source: int, destination: int) -> Tensor:
        axes = list(range(len(tensor.shape)))
        destination %= len(axes)
        axes.insert(destination, axes.pop(source))
        return self.transpose(tensor, axes)

    def relabel(self, tensor: Tensor, quantization: Quantization | None) -> Tensor:
        """The same integers, standing for other values."""
        labelled = replace(tensor, quantization=quantization)
        if same_quantization(tensor, labelled):
            return tensor
        return labelled if tensor.data is not None else self.convert("RESHAPE", labelled, tensor, shape=tensor.shape)

    def requantize(self, tensor: Tensor, to: Tensor) -> Tensor:
        return tensor if same_quantization(tensor, to) else self.convert("QUANTIZE", to, tensor)

    def finish(self, results: Sequence[Operand]) -> list[Operand]:
        """Give the results the names that the source model has for them."""
        computed = {tensor for node in self.nodes[self._first :] for tensor in node.outputs}
        named: dict[Tensor, Tensor] = {}
        outputs: list[Operand] = []
        for name, tensor in zip(self._origin.outputs, results, strict=True):
            if tensor and tensor.data is None and (tensor not in computed or tensor in named):
                tensor = self.convert("RESHAPE", tensor, tensor, shape=tensor.shape)
            outputs.append(tensor and named.setdefault(tensor, replace(tensor, name=name)))
        self.nodes[self._first :] = (node.with_tensors(named) for node in self.nodes[self._first :])
        return outputs

    @staticmethod
    def _check_size(tensor: Tensor) -> Tensor:
        for limit in size_limits(tensor):
            raise ObstacleError(f"with {limit}", "Check the sizes of its inputs.")
        return tensor
