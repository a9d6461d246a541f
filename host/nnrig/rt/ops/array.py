"""Joining and stretching."""

from collections.abc import Sequence

from nnrig.rt.errors import failure
from nnrig.rt.ops.calling import call, output, tensor
from nnrig.rt.tensor import Operand, Tensor


def concat(inputs: Sequence[Operand], axis: int, out: Tensor | None = None) -> Tensor:
    """Joins tensors of one type and quantisation along `axis`."""
    tensors = [tensor(each) for each in inputs]
    if not tensors:
        raise failure("NN_ERROR_INVALID_PARAMETER", "join no tensors")
    if len({(each.scales, each.zeros) for each in tensors}) > 1:
        raise failure("NN_ERROR_INVALID_QUANT", "join tensors with different scales")
    [axis], shape = tensors[0]._checked_axes([axis]), list(tensors[0].shape)
    shape[axis] = sum((*each.shape, 1, 1, 1, 1)[axis] for each in tensors)
    out = output(out, shape, *tensors, same_scale=True)
    return call("tensor_concat", out, len(tensors), [each.handle for each in tensors], axis)


def resize(
    x: Operand,
    size: Sequence[int],
    bilinear: bool = False,
    align_corners: bool = False,
    half_pixel_centers: bool = False,
    out: Tensor | None = None,
) -> Tensor:
    """Stretches NHWC images to a height and a width."""
    x = tensor(x)
    out = output(out, (*x.shape[:1], *size, *x.shape[3:]), x, same_scale=True)
    return call("resize", out, x, int(bilinear), align_corners, half_pixel_centers)
