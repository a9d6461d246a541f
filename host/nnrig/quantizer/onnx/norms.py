"""Finds the RMSNorms and LayerNorms that an exporter spelt out, and makes each one node, which has an integer form.

Their parts have none: a mean of squares needs far more than 8 bits.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np
from onnx import NodeProto, helper, version_converter

from nnrig.graph import Array, Shape, Tensor
from nnrig.quantizer.onnx.draft import Draft, attribute, operand, operator_of, reads
from nnrig.quantizer.onnx.opening import opset_of
from nnrig.quantizer.onnx.preparing import fold_constants

NORMS = {"LayerNormalization": 17, "RMSNormalization": 23}
"""With the first opset that has each."""


@dataclass(frozen=True)
class _Norm:
    operator: str
    source: str
    row: Shape
    epsilon: float
    parts: tuple[NodeProto, ...]
    """The last one gives the result."""
    scale: Array
    bias: Array | None = None


def with_fused_norms(draft: Draft, tensors: Mapping[str, Tensor]) -> Draft:
    """Raises the opset for them. Where onnx cannot do that, they stay as they are."""
    needed = max((NORMS[each.operator] for each in _Search(draft, tensors).norms()), default=0)
    if needed > opset_of(draft.model):
        draft = _raised(draft, needed)
        fold_constants(draft, tensors)
    for norm in _Search(draft, tensors).norms():
        if NORMS[norm.operator] <= opset_of(draft.model):
            _fuse(draft, norm)
    return draft


def _raised(draft: Draft, opset: int) -> Draft:
    try:
        model = version_converter.convert_version(draft.finished(), opset)
    except Exception:  # Its exceptions have no common base.
        return draft
    model.ir_version = max(model.ir_version, helper.find_min_ir_version_for([helper.make_opsetid("", opset)]))
    return replace(Draft.of(model), former=draft.former)


def _fuse(draft: Draft, norm: _Norm) -> None:
    last, named = norm.parts[-1], {"scale": norm.scale, "bias": norm.bias}
    given, result = {role: each for role, each in named.items() if each is not None}, last.output[0]
    if draft.has_fixed_sizes():  # Not every runtime broadcasts them, but a row of an open length needs that.
        given = {role: np.broadcast_to(each, norm.row) for role, each in given.items()}
    constants = [draft.constant(f"{result}/{role}", each) for role, each in given.items()]
    inputs, name = [norm.source, *constants], last.name or None
    node = helper.make_node(norm.operator, inputs, [result], name, axis=-len(norm.row), epsilon=norm.epsilon)
    draft.former[result] = tuple(name for each in norm.parts[:-1] for name in (each.name, *each.output))
    gone = {each.output[0] for each in norm.parts}
    draft.nodes = [node if each is last else each for each in draft.nodes if each is last or each.output[0] not in gone]


class _Search:
    def __init__(self, draft: Draft, tensors: Mapping[str, Tensor]) -> None:
        self._draft, self._tensors, self._readers = draft, tensors, draft.sole_readers()
        self._writers = {name: node for node in draft.nodes for name in node.output}

    def norms(self) -> list[_Norm]:
        found = (self._around(node) for node in self._draft.nodes if operator_of(node) == "ReduceMean")
        return [self._with_line(self._centred(each)) for each in found if each and each.source in self._tensors]

    def _next(self, node: NodeProto | None, operator: str) -> NodeProto | None:
        """Its only reader, if that is such a node."""
        reader = node and self._readers.get(node.output[0])
        return reader if reader and operator_of(reader) == operator else None

    def _constant(self, node: NodeProto) -> Array | None:
        return next((self._draft.constants[name] for name in node.input if name in self._draft.constants), None)

    def _number(self, name: str, rank: int) -> float | None:
        values = self._draft.constants.get(name)
        return float(values.item()) if values is not None and values.size == 1 and values.ndim <= rank else None

    def _row(self, mean: NodeProto) -> Shape:
        """The last axes of its input, if it averages just those and keeps them."""
        source, given = self._tensors.get(mean.input[0]), self._draft.constants.get(operand(mean, 1))
        axes = attribute(mean, "axes", ()) if given is None else given.ravel().tolist()
        if not (source and source.dtype == np.float32 and axes and attribute(mean, "keepdims", 1)):
            return ()
        rank = len(source.shape)
        are_last = sorted(axis % rank for axis in axes) == list(range(rank - len(axes), rank))
        return source.shape[rank - len(axes) :] if are_last else ()

    def _around(self, mean: NodeProto) -> _Norm | None:
        """x / sqrt(mean(x * x) + epsilon)"""
        square, row, add = self._writers.get(mean.input[0]), self._row(mean), self._next(mean, "Add")
        if not (square and row and add and self._next(square, "ReduceMean") and (root := self._next(add, "Sqrt"))):
            return None
        x, rank = square.input[0], len(self._tensors[mean.input[0]].shape)
        is_power = operator_of(square) == "Pow" and self._number(square.input[1], rank) == 2
        epsilon = self._number(next(name for name in add.input if name != mean.output[0]), rank)
        if not (is_power or (operator_of(square) == "Mul" and square.input[1] == x)) or not epsilon or epsilon < 0:
            return None
        divide, inverse = self._next(root, "Div"), self._next(root, "Reciprocal")
        if divide and self._number(divide.input[0], rank) == 1:
            inverse = divide
        if (multiply := self._next(inverse, "Mul")) and inverse and x in multiply.input:
            rest = [inverse, multiply]
        elif divide and divide.input[0] == x:
            rest = [divide]
        else:
            return None
        return _Norm("RMSNormalization", x, row, epsilon, (square, mean, add, root, *rest), np.ones(1, np.float32))

    def _centred(self, norm: _Norm) -> _Norm:
        """A LayerNorm, if it normalises x - mean(x) and nothing else reads that."""
        subtract = self._writers.get(norm.source)
        mean = self._writers.get(subtract.input[1]) if subtract and operator_of(subtract) == "Sub" else None
        if not (subtract and mean and operator_of(mean) == "ReduceMean" and self._next(mean, "Sub")):
            return norm
        inner = {each.output[0] for each in norm.parts}
        others = [node for node in self._draft.nodes if node.output[0] not in inner and norm.source in reads(node)]
        is_output = any(each.name == norm.source for each in self._draft.model.graph.output)
        if others or is_output or mean.input[0] != subtract.input[0] or self._row(mean) != norm.row:
            return norm
        return replace(norm, operator="LayerNormalization", source=mean.input[0], parts=(mean, subtract, *norm.parts))

    def _with_line(self, norm: _Norm) -> _Norm:
        """With the scale that follows it, and for a LayerNorm the bias."""
        while same := self._next(norm.parts[-1], "Identity"):
            norm = replace(norm, parts=(*norm.parts, same))
        if (multiply := self._next(norm.parts[-1], "Mul")) and (scale := self._by_row(multiply, norm)) is not None:
            norm = replace(norm, parts=(*norm.parts, multiply), scale=scale)
        add = self._next(norm.parts[-1], "Add") if norm.operator == "LayerNormalization" else None
        if add and (bias := self._by_row(add, norm)) is not None:
            norm = replace(norm, parts=(*norm.parts, add), bias=bias)
        return norm

    def _by_row(self, node: NodeProto, norm: _Norm) -> Array | None:
        """Its constant with at most the axes of a row, if that is the same for all rows and enlarges nothing."""
        values, result = self._constant(node), self._tensors.get(node.output[0])
        if values is None or not result or result.shape != self._tensors[norm.source].shape:
            return None
        last = values.shape[-len(norm.row) :]
        return values.reshape(last or 1) if np.prod(last) == values.size else None
