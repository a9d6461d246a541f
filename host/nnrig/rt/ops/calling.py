"""What the operators share: their operands, their output, and the call."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from nnrig.rt.errors import check, failure
from nnrig.rt.library import runtime
from nnrig.rt.tensor import Operand, Tensor


def tensor(operand: Operand) -> Tensor:
    return operand if isinstance(operand, Tensor) else Tensor(operand)


def optional(operand: Operand | None) -> Tensor | None:
    return None if operand is None else tensor(operand)


def output(out: Tensor | None, shape: Sequence[int], *inputs: Tensor, same_scale: bool = False) -> Tensor:
    """`out`, or a new tensor on the inputs' engine. Quantised inputs give floats, unless `same_scale`."""
    if out is not None:
        if not isinstance(out, Tensor):
            raise failure("NN_ERROR_INVALID_PARAMETER", f"use a {type(out).__name__} as `out`, which takes a Tensor")
        return out
    first, shape = inputs[0], [max(size, 1) for size in shape]
    if same_scale:
        return first._like(shape)
    engine = next((each.engine for each in inputs if each.engine), None)
    return Tensor(shape=shape, engine=engine, dtype=np.float32 if first.scales else first.dtype)


def call(name: str, out: Tensor, *arguments: Any) -> Tensor:
    """Calls nn_NAME(out, ...). None stands for NULL."""
    ffi, lib = runtime()
    given = [ffi.NULL if each is None else each.handle if isinstance(each, Tensor) else each for each in arguments]
    if error := getattr(lib, f"nn_{name}")(out.handle, *given):
        operands = ", ".join(each.describe() for each in arguments if isinstance(each, Tensor))
        check(error, f"compute {name} of {operands} into {out.describe()}")
    return out


def elementwise(name: str, x: Operand, out: Tensor | None, *more: Any) -> Tensor:
    x = tensor(x)
    return call(name, output(out, x.shape, x), x, *more)
