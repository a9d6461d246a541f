"""CUMSUM and ADD_N, which TFLite Micro rounds alike."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from nnrig.graph import Array, Node, Shape, same_quantization
from nnrig.ops.activation import activate
from nnrig.ops.axes import axis_of, integers
from nnrig.ops.elementwise.quantized import factor_limits
from nnrig.ops.fixed_point import requantize, split_scale, wrap_int32
from nnrig.ops.operator import Operator, TfliteOptions, require, scale_limits
from nnrig.ops.views import require_one_type

_HEADROOM = 19
_QUIRK = "An int8 sum starts from minus the input's zero point, as in TFLite Micro."


@dataclass(frozen=True)
class CumsumOptions:
    exclusive: bool = False
    reverse: bool = False


def sum_axis(node: Node) -> int:
    return axis_of(integers(node, 1, 1)[0], len(node.input().shape))


def sum_factor(node: Node) -> float:
    return node.input().scale / ((1 << _HEADROOM) * node.output.scale)


def _cumsum_shapes(node: Node) -> list[Shape]:
    sum_axis(node)
    require_one_type(node.input(), node.output)
    return [node.input().shape]


def _add_shapes(node: Node) -> list[Shape]:
    require(all(each and each.shape == node.input().shape for each in node.inputs), "its inputs differ in shape")
    require_one_type(*node.given_inputs, node.output)
    return [node.input().shape]


def _limits(node: Node) -> Iterator[str]:
    terms = node.given_inputs if node.operator == "ADD_N" else [node.input()]
    if node.output.dtype == np.int8:
        yield from scale_limits(*terms, node.output) or factor_limits(sum_factor(node))
        if not all(same_quantization(each, terms[0]) for each in terms):
            yield "int8 inputs on several scales"


def _running_sums(node: Node, terms: Array, exclusive: bool = False) -> Array:
    """Along the first axis."""
    is_quantized = terms.dtype == np.int8
    zero = node.input().zero_point if is_quantized else 0
    terms = terms.astype(np.int64) - zero if is_quantized else terms
    sums = np.cumsum(np.concatenate([np.full_like(terms[:1], -zero), terms]), 0, terms.dtype)
    sums = sums[:-1] if exclusive else sums[1:]
    if not is_quantized:
        return sums
    scaled = requantize(wrap_int32(sums << _HEADROOM), *split_scale(sum_factor(node)))
    return np.asarray(activate(wrap_int32(scaled + node.output.zero_point), "NONE", node.output))


def _cumsum(node: Node, values: Array, *unused: Array) -> Array:
    axis, direction = sum_axis(node), -1 if node.options.reverse else 1
    sums = _running_sums(node, np.moveaxis(values, axis, 0)[::direction], node.options.exclusive)
    return np.moveaxis(sums[::direction], 0, axis)


OPERATORS = (
    Operator(
        "CUMSUM",
        2,
        _cumsum_shapes,
        _limits,
        _cumsum,
        types=("float32", "int8", "int32", "int64"),
        constant_inputs=(1,),
        notes=_QUIRK,
        onnx=("CumSum-11",),
        tflite=TfliteOptions("CumsumOptions", CumsumOptions),
    ),
    Operator(
        "ADD_N",
        2,
        _add_shapes,
        _limits,
        lambda node, *terms: np.asarray(_running_sums(node, np.stack(terms))[-1]),
        types=("float32", "int8", "int32"),
        notes=_QUIRK,
    ),
)
