"""Normalize."""

from collections.abc import Sequence

import numpy as np

from nnrig.rt.errors import check, failure
from nnrig.rt.library import runtime
from nnrig.rt.ops.calling import call, output, tensor
from nnrig.rt.tensor import Operand, Tensor


def _floats(given: Operand) -> Tensor:
    return given if isinstance(given, Tensor) else Tensor(np.atleast_1d(np.asarray(given, np.float32)))


def _flags(scale_is_stddev: bool) -> int:
    return int(runtime()[1].NN_NORMALIZE_SCALE_IS_STDDEV) if scale_is_stddev else 0


def normalize(
    x: Operand,
    base: Operand,
    scale: Operand,
    global_scale: float = 1.0,
    shift: float = 0.0,
    epsilon: float = 0.0,
    scale_is_stddev: bool = False,
    out: Tensor | None = None,
) -> Tensor:
    """(x - base) * scale * global_scale + shift, of NHWC or HWC pictures and in their type, with saturation.

    A scale that is a standard deviation is replaced by 1 / sqrt(scale² + epsilon).
    """
    x, constants = tensor(x), (global_scale, shift, epsilon, _flags(scale_is_stddev))
    return call("normalize", output(out, x.shape, x, same_scale=True), x, _floats(base), _floats(scale), *constants)


def normalize_batch(
    pictures: Sequence[Operand],
    base: Operand,
    scale: Operand,
    global_scale: float = 1.0,
    shift: float = 0.0,
    epsilon: float = 0.0,
    scale_is_stddev: bool = False,
    out: Sequence[Tensor] | None = None,
) -> list[Tensor]:
    """`normalize` for pictures of different sizes. The base and the scale have one value, or one per channel."""
    inputs, base, scale = [tensor(each) for each in pictures], _floats(base), _floats(scale)
    if out is not None and len(out) != len(inputs):
        raise failure("NN_ERROR_INVALID_PARAMETER", f"normalize {len(inputs)} pictures into {len(out)} tensors")
    outputs = [output(out[at] if out else None, x.shape, x, same_scale=True) for at, x in enumerate(inputs)]
    handles = [[each.handle for each in tensors] for tensors in (outputs, inputs)]
    constants = (global_scale, shift, epsilon, _flags(scale_is_stddev))
    error = runtime()[1].nn_normalize_batch(len(inputs), *handles, base.handle, scale.handle, *constants)
    shown = ", ".join(each.describe() for each in inputs[:3]) or "no pictures"
    check(error, f"normalize {shown}{' and more' * (len(inputs) > 3)} by {base.describe()} and {scale.describe()}")
    return outputs
