"""Pools and reductions."""

from collections.abc import Sequence

from nnrig.rt.ops.calling import call, output, tensor
from nnrig.rt.ops.window import Padding, slide
from nnrig.rt.tensor import Operand, Tensor

Axes = Sequence[int] | int | None


def avgpool(
    x: Operand,
    window: Sequence[int],
    strides: Sequence[int] = (1, 1, 1, 1),
    padding: Padding = "VALID",
    dilation: Sequence[int] = (1, 1, 1, 1),
    out: Tensor | None = None,
) -> Tensor:
    """The mean under a window over NHWC images. Cells in the padding do not count."""
    how = slide(x := tensor(x), window, strides, padding, dilation)
    out = output(out, how.shape, x, same_scale=True)
    return call("avgpool_ex", out, x, None, how.window, how.strides, how.padding, how.dilation)


def maxpool(
    x: Operand,
    window: Sequence[int],
    strides: Sequence[int] = (1, 1, 1, 1),
    padding: Padding = "VALID",
    dilation: Sequence[int] = (1, 1, 1, 1),
    out: Tensor | None = None,
) -> Tensor:
    """The maximum under a window over NHWC images. Cells in the padding do not count."""
    how = slide(x := tensor(x), window, strides, padding, dilation)
    out = output(out, how.shape, x, same_scale=True)
    return call("maxpool_ex", out, x, how.window, how.strides, how.padding, how.dilation)


def _reduce(name: str, x: Operand, axes: Axes, keepdims: bool, out: Tensor | None) -> Tensor:
    x = tensor(x)
    listed = x._checked_axes([] if axes is None else [axes] if isinstance(axes, int) else axes) or list(range(x.dims))
    shape = [1 if axis in listed else size for axis, size in enumerate(x.shape) if keepdims or axis not in listed]
    return call(f"reduce_{name}", output(out, shape, x), x, len(listed), listed, bool(keepdims))


def reduce_sum(x: Operand, axes: Axes = None, keepdims: bool = False, out: Tensor | None = None) -> Tensor:
    """The sum along `axes`, or of everything."""
    return _reduce("sum", x, axes, keepdims, out)


def reduce_max(x: Operand, axes: Axes = None, keepdims: bool = False, out: Tensor | None = None) -> Tensor:
    """The maximum along `axes`, or of everything."""
    return _reduce("max", x, axes, keepdims, out)


def reduce_min(x: Operand, axes: Axes = None, keepdims: bool = False, out: Tensor | None = None) -> Tensor:
    """The minimum along `axes`, or of everything."""
    return _reduce("min", x, axes, keepdims, out)


def reduce_mean(x: Operand, axes: Axes = None, keepdims: bool = False, out: Tensor | None = None) -> Tensor:
    """The mean along `axes`, or of everything."""
    return _reduce("mean", x, axes, keepdims, out)


def reduce_product(x: Operand, axes: Axes = None, keepdims: bool = False, out: Tensor | None = None) -> Tensor:
    """The product along `axes`, or of everything."""
    return _reduce("product", x, axes, keepdims, out)
