"""NORMALIZE, as CV-CUDA defines it: (x - base) * scale * global_scale + shift, in float32, with saturation."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from nnrig.graph import Array, Node, Shape, describe_shape
from nnrig.ops.broadcast import broadcast_shape
from nnrig.ops.elementwise.conversion import quantized
from nnrig.ops.elementwise.quantized import is_quantized
from nnrig.ops.operator import Operator, require, scale_limits

TYPES = ("uint8", "int8", "uint16", "int16", "int32", "float32")


@dataclass(frozen=True)
class NormalizeOptions:
    global_scale: float = 1.0
    shift: float = 0.0
    epsilon: float = 0.0
    scale_is_stddev: bool = False
    """Multiplies by 1 / sqrt(scale² + epsilon) in place of the scale."""


@np.errstate(all="ignore")
def normalize_factors(options: NormalizeOptions, scale: ArrayLike) -> Array:
    given = np.asarray(scale, np.float32)
    return np.asarray(1 / np.sqrt(given * given + np.float32(options.epsilon))) if options.scale_is_stddev else given


@np.errstate(all="ignore")
def normalize(
    options: NormalizeOptions, values: Array, base: ArrayLike, scale: ArrayLike, dtype: DTypeLike | None = None
) -> Array:
    """`base` and `scale` broadcast to the values. The result has their type, or `dtype`.

    An integer result is the nearest one that its type holds, with ties to even; NaN becomes 0.
    """
    base, scale = np.asarray(base, np.float32), normalize_factors(options, scale)
    real = (values.astype(np.float32) - base) * scale * np.float32(options.global_scale) + np.float32(options.shift)
    wanted = values.dtype if dtype is None else np.dtype(dtype)
    if wanted.kind == "f":
        return np.asarray(real)
    limits = np.iinfo(wanted.name)
    return np.asarray(np.clip(np.nan_to_num(np.rint(real).astype(np.float64)), limits.min, limits.max), wanted)


def _shapes(node: Node) -> list[Shape]:
    shape = node.input().shape
    for role, tensor in (("base", node.input(1)), ("scale", node.input(2))):
        require(
            (*[1] * (len(tensor.shape) - len(shape)), *shape) == broadcast_shape(shape, tensor.shape),
            f"its {role} of {describe_shape(tensor.shape)} is larger than its input of {describe_shape(shape)}",
        )
    return [shape]


def _limits(node: Node) -> Iterator[str]:
    source, output = node.input(), node.output
    if any(node.input(at).dtype != np.float32 for at in (1, 2)):
        yield "a base or a scale that is not float32"
    if source.quantization:
        yield "a quantised input"
    elif is_quantized(output) and source.dtype.kind != "f":
        yield from scale_limits(output)
    elif output.quantization or output.dtype not in (source.dtype, np.float32):
        yield f"a {output.dtype.name} output from {source.dtype.name}"


def normalize_layer(node: Node, values: Array, base: Array, scale: Array, *unused: Array) -> Array:
    output = node.output
    result = normalize(node.options, values, base, scale, np.float32 if output.quantization else output.dtype)
    return (quantized(result, output) if output.quantization else result).reshape(values.shape)


OPERATORS = (
    Operator(
        "NORMALIZE",
        3,
        _shapes,
        _limits,
        normalize_layer,
        types=TYPES,
        notes="The custom operator [NnrigNormalize](app-files.md#in-a-model), on integers without scales.",
    ),
)
