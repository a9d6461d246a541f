"""Einsum, as transposes, sums and one matrix product for each operand after the first."""

import math
import re
from collections.abc import Sequence

from nnrig.frontends.onnx.builder import Builder
from nnrig.frontends.onnx.layer import Layer, ObstacleError
from nnrig.frontends.onnx.translators.matrices import matmul
from nnrig.frontends.onnx.translators.operands import Translators
from nnrig.frontends.onnx.translators.reductions import reduced
from nnrig.graph import Tensor
from nnrig.ops.operator import require

_Labelled = tuple[Tensor, str]
"""With a character for each axis. Those that an ellipsis stands for have digits, which count down to 0."""
_DIGITS = "9876543210"


def _spread(term: str, count: int) -> str:
    return term.replace("...", _DIGITS[len(_DIGITS) - count :] if count > 0 else "")


def _parse(equation: str, operands: Sequence[Tensor]) -> tuple[list[_Labelled], str]:
    given, arrow, result = equation.replace(" ", "").partition("->")
    terms = given.split(",")
    sound = all(re.fullmatch(r"[A-Za-z]{0,52}(\.\.\.[A-Za-z]{0,52})?", term) for term in (*terms, result))
    require(sound and len(terms) == len(operands), "its equation is unsound")
    labelled = [
        (x, _spread(term, len(x.shape) + len("...") - len(term))) for x, term in zip(operands, terms, strict=True)
    ]
    require(all(len(labels) == len(x.shape) for x, labels in labelled), "its equation does not suit its inputs")
    if any(len(set(labels)) < len(labels) for _, labels in labelled):
        raise ObstacleError("that takes a diagonal")
    used = "".join(labels for _, labels in labelled)
    if not arrow:
        result = "..." + "".join(sorted(label for label in set(used) if label.isalpha() and used.count(label) == 1))
    result = _spread(result, len(set(used) & set(_DIGITS)))
    require(len(set(result) & set(used)) == len(result), "its result has axes that its inputs do not give")
    return labelled, result


def _summed(b: Builder, operand: _Labelled, needed: str) -> _Labelled:
    x, labels = operand
    axes = [axis for axis, label in enumerate(labels) if label not in needed]
    return reduced(b, "SUM", x, axes, keep_dims=False), "".join(label for label in labels if label in needed)


def _grouped(b: Builder, operand: _Labelled, groups: Sequence[str]) -> Tensor:
    """With one axis for each group of labels."""
    x, labels = operand
    axes = [[labels.index(label) for label in group] for group in groups]
    ordered = b.transpose(x, [axis for group in axes for axis in group])
    return b.reshape(ordered, [math.prod(x.shape[axis] for axis in group) for group in axes])


def _product(b: Builder, layer: Layer, left: _Labelled, right: _Labelled, needed: str) -> _Labelled:
    if left[0].data is not None:  # Weights on the right make a fully connected layer.
        left, right = right, left
    left, right = _summed(b, left, needed + right[1]), _summed(b, right, needed + left[1])
    (_, ours), (_, theirs) = left, right
    batch = "".join(label for label in ours if label in theirs and label in needed)
    inner = "".join(label for label in ours if label not in needed)
    rows, columns = ("".join(label for label in own if label not in batch + inner) for own in (ours, theirs))
    sizes, other_sizes = (dict(zip(labels, x.shape, strict=True)) for x, labels in (left, right))
    if any(sizes[label] != other_sizes[label] for label in inner):
        raise ObstacleError("that sums along axes of different sizes")
    y = matmul(b, layer, _grouped(b, left, [*batch, rows, inner]), _grouped(b, right, [*batch, inner, columns]))
    shape = (*y.shape[:-2], *(sizes[label] for label in rows), *(other_sizes[label] for label in columns))
    return b.reshape(y, shape), batch + rows + columns


def _einsum(b: Builder, layer: Layer, *operands: Tensor) -> Tensor:
    (total, *others), result = _parse(layer.text("equation"), operands)
    for at, operand in enumerate(others):
        total = _product(b, layer, total, operand, result + "".join(labels for _, labels in others[at + 1 :]))
    return _grouped(b, _summed(b, total, result), result)


TRANSLATORS: Translators = {"Einsum": _einsum}
