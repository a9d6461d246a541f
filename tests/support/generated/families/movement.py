"""Operators that move elements, and the two that resize images."""

import numpy as np
import tflite

from nnrig.ops.movement.scatter import ScatterOptions
from support.generated.families.case import family


def shape_after(function, shape):
    return np.shape(function(np.zeros(shape)))


def with_size(shape, axis, size):
    return tuple(size if at == axis % len(shape) else old for at, old in enumerate(shape))


@family("RESHAPE")
def reshape(c):
    x = c.variable(c.shape())
    c.apply([x, c.integers(x.shape[::-1])], c.like(x, x.shape[::-1]))


@family("SQUEEZE")
def squeeze(c):
    x = c.variable((1, 3, *c.shape(0, 2), 1))
    c.apply([x], c.like(x, shape_after(np.squeeze, x.shape)), "SqueezeOptions")


@family("EXPAND_DIMS")
def expand_dims(c):
    x = c.variable(c.shape())
    axis = c.axis(len(x.shape) + 1)
    c.apply([x, c.integers([axis])], c.like(x, shape_after(lambda v: np.expand_dims(v, axis), x.shape)))


@family("TRANSPOSE")
def transpose(c):
    x = c.variable(c.shape(1, 5))
    order = c.rng.permutation(len(x.shape))
    c.apply([x, c.integers(order)], c.like(x, [x.shape[axis] for axis in order]))


@family("SLICE")
def slice_(c):
    x = c.variable(c.shape(1, 5))
    begin = [c.between(0, size - 1) for size in x.shape]
    sizes = [c.pick(-1, c.between(1, size - start)) for size, start in zip(x.shape, begin, strict=True)]
    shape = [whole - start if size < 0 else size for whole, start, size in zip(x.shape, begin, sizes, strict=True)]
    c.apply([x, c.integers(begin), c.integers(sizes)], c.like(x, shape))


@family("STRIDED_SLICE")
def strided_slice(c):
    x, shape = c.variable(c.shape()), (0,)
    while 0 in shape:
        begin, end = ([c.between(-size, size - 1 + more) for size in x.shape] for more in (0, 3))
        strides = [c.pick(1, 1, 1, 2, 3, -1, -2) for _ in x.shape]
        opened, closed = (c.between(0, 2 ** len(x.shape) - 1) for _ in range(2))
        shrunk = sum(1 << at for at, stride in enumerate(strides) if stride == 1 and not opened >> at & 1 and c.flag())
        shape = [
            len(
                range(size)[
                    None if opened >> at & 1 else begin[at] : None if closed >> at & 1 else end[at] : strides[at]
                ]
            )
            for at, size in enumerate(x.shape)
            if not shrunk >> at & 1
        ]
    masks = {"BeginMask": opened, "EndMask": closed, "ShrinkAxisMask": shrunk}
    c.apply([x, *map(c.integers, (begin, end, strides))], c.like(x, shape), "StridedSliceOptions", **masks)


@family("REVERSE_V2")
def reverse(c):
    x = c.variable(c.shape())
    first = c.between(0, len(x.shape) - 1)
    c.apply([x, c.integers(range(first, c.between(first + 1, len(x.shape))))], c.like(x, x.shape))


@family("SPLIT", "SPLIT_V")
def split(c):
    shape, count = c.shape(), c.between(1, 4)
    axis = c.axis(len(shape))
    sizes = [shape[axis] if c.operator == "SPLIT" else c.between(1, 9) for _ in range(count)]
    x = c.variable(with_size(shape, axis, sum(sizes)))
    outputs = [c.like(x, with_size(shape, axis, size)) for size in sizes]
    if c.operator == "SPLIT":
        c.apply([c.integers(axis), x], outputs, "SplitOptions", NumSplits=count)
    else:
        sizes[0] = c.pick(sizes[0], -1)
        c.apply([x, c.integers(sizes), c.integers(axis)], outputs, "SplitVOptions", NumSplits=count)


@family("UNPACK")
def unpack(c):
    shape = c.shape()
    axis = c.axis(len(shape))
    x = c.variable(with_size(shape, axis, c.between(1, 4)))
    outputs = [c.like(x, np.delete(shape, axis).tolist()) for _ in range(x.shape[axis])]
    c.apply([x], outputs, "UnpackOptions", Num=len(outputs), Axis=axis)


@family("PACK")
def pack(c):
    x = c.variable(c.shape(0, 3))
    inputs = [x, *(c.pick(x, c.given(c.like(x, x.shape), constant=c.flag())) for _ in range(c.between(0, 3)))]
    axis = c.axis(len(x.shape) + 1)
    shape = shape_after(lambda v: np.stack([v] * len(inputs), axis), x.shape)
    c.apply(inputs, c.like(x, shape), "PackOptions", ValuesCount=len(inputs), Axis=axis)


@family("CONCATENATION")
def concatenation(c):
    x = c.variable(c.shape())
    axis, inputs = c.axis(len(x.shape)), [x]
    for _ in range(c.between(0, 3)):
        shape = with_size(x.shape, axis, c.between(1, 9))
        # Only for uint8 do the interpreters let scales differ.
        other = c.tensor(shape) if c.dtype == "uint8" and c.flag() else c.like(x, shape)
        inputs.append(x if c.between(0, 5) == 0 else c.given(other, constant=c.between(0, 3) == 0))
    shape = with_size(x.shape, axis, sum(tensor.shape[axis] for tensor in inputs))
    c.apply(inputs, c.like(x, shape), "ConcatenationOptions", Axis=axis)


@family("PAD", "PADV2", "MIRROR_PAD")
def pad(c):
    x, mode = c.variable(c.shape()), c.pick("REFLECT", "SYMMETRIC")
    most = [min(size - (mode == "REFLECT"), 5) if c.operator == "MIRROR_PAD" else 3 for size in x.shape]
    widths = [[c.pick(0, c.between(0, limit), limit) for _ in range(2)] for limit in most]
    inputs, output = [x, c.integers(widths)], c.like(x, shape_after(lambda v: np.pad(v, widths), x.shape))
    if c.operator == "MIRROR_PAD":
        c.apply(inputs, output, "MirrorPadOptions", Mode=getattr(tflite.MirrorPadMode, mode))
    else:
        c.apply(inputs + [c.given(c.like(x, ()), constant=c.flag()) for _ in range(c.operator == "PADV2")], output)


@family("TILE")
def tile(c):
    x = c.variable(c.shape())
    counts = [c.between(1, 3) for _ in x.shape]
    c.apply([x, c.integers(counts)], c.like(x, np.multiply(x.shape, counts).tolist()))


@family("BROADCAST_TO")
def broadcast_to(c):
    shape = c.shape(1, 5)
    x = c.variable(c.part_of(shape))
    c.apply([x, c.integers(shape)], c.like(x, shape))


@family("SPACE_TO_DEPTH", "DEPTH_TO_SPACE")
def depth(c):
    (batch, height, width, channels), block = c.shape(rank=4), c.between(1, 3)
    shapes = [(batch, height * block, width * block, channels), (batch, height, width, channels * block**2)]
    before, after = shapes if c.operator == "SPACE_TO_DEPTH" else shapes[::-1]
    x = c.variable(before)
    c.apply([x], c.like(x, after), f"{c.operator.title().replace('_', '')}Options", BlockSize=block)


@family("SPACE_TO_BATCH_ND", "BATCH_TO_SPACE_ND")
def batch(c):
    batches, *sizes, channels = c.shape(3, 4)
    block = [c.between(1, 3) for _ in sizes]
    whole = np.multiply(sizes, block)
    widths = [[c.between(0, (size - 1) // 2) for _ in range(2)] for size in whole]
    shapes = [(batches, *(whole - np.sum(widths, 1)).tolist(), channels), (batches * np.prod(block), *sizes, channels)]
    before, after = shapes if c.operator == "SPACE_TO_BATCH_ND" else shapes[::-1]
    x = c.variable(before)
    c.apply([x, c.integers(block), c.integers(widths)], c.like(x, after))


@family("GATHER")
def gather(c):
    table = c.given(c.tensor(c.shape()), constant=c.flag())
    axis = c.between(0, len(table.shape) - 1)
    shared, own = c.pick(0, c.between(0, axis)), c.shape(0, 2)
    indices = c.given(c.tensor((*table.shape[:shared], *own), dtype="int32"), lambda x: x % table.shape[axis])
    output = c.like(table, (*table.shape[:axis], *own, *table.shape[axis + 1 :]))
    c.apply([table, indices], output, "GatherOptions", Axis=c.pick(axis, axis - len(table.shape)), BatchDims=shared)


@family("EMBEDDING_LOOKUP")
def embedding_lookup(c):
    table = c.given(c.tensor(c.shape(2, 3), (c.quantization()[0], 0)), constant=True)
    indices = c.given(c.tensor(c.shape(rank=1), dtype="int32"), lambda x: x % table.shape[0])
    c.apply([indices, table], c.like(table, (*indices.shape, *table.shape[1:])))


def coordinates(c, listed, sizes, lowest=0):
    """Indices of the shape `listed`, each with a coordinate for each of `sizes`."""
    values = c.rng.integers(np.multiply(sizes, lowest), sizes, (*listed, len(sizes)))
    return c.given(c.tensor(values.shape, dtype="int32"), values, constant=c.pick(False, False, True))


@family("GATHER_ND")
def gather_nd(c):
    table, listed = c.variable(c.shape()), c.shape(0, 2)
    depth = c.between(1, len(table.shape))
    c.apply([table, coordinates(c, listed, table.shape[:depth])], c.like(table, (*listed, *table.shape[depth:])))


@family("SCATTER_ND")
def scatter_nd(c):
    shape, listed = c.shape(), c.shape(1, 2)
    depth = c.between(1, len(shape))
    updates = c.variable((*listed, *shape[depth:]))
    c.apply([coordinates(c, listed, shape[:depth]), updates, c.integers(shape)], c.like(updates, shape))


@family("UPDATE_ND")
def update_nd(c):
    table, count = c.variable(c.shape()), c.between(1, 4)
    shape, axis = table.shape, c.between(0, len(table.shape) - 1)
    shared, end = c.between(0, axis), c.between(axis + 1, len(shape))
    reduction = c.pick("", "", "MAX", "MIN", *([] if c.quantized else ["ADD", "MUL"]))
    combine = {"ADD": np.add, "MUL": np.multiply, "MAX": np.maximum, "MIN": np.minimum}.get(reduction)

    def formula(table, indices, updates):
        for *before, at in np.ndindex(*shape[:axis], count):
            place = (*before, *indices[(*before[:shared], at)].astype(int))
            table[place] = combine(table[place], updates[(*before, at)]) if combine else updates[(*before, at)]
        return table

    c.own_options, c.formula = ScatterOptions(axis, shared, reduction), formula
    indices = coordinates(c, (*shape[:shared], count), shape[axis:end], lowest=-1)
    updates = c.given(c.like(table, (*shape[:axis], count, *shape[end:])), lambda x: x % 5 if reduction == "MUL" else x)
    c.apply([table, indices, updates], c.like(table, shape))


@family("DYNAMIC_UPDATE_SLICE")
def dynamic_update_slice(c):
    table = c.variable(c.shape())
    update = c.given(c.like(table, [c.pick(size, c.between(1, size)) for size in table.shape]))
    starts = c.rng.integers(0, np.subtract(table.shape, update.shape), endpoint=True)
    corner = c.given(c.tensor(starts.shape, dtype="int32"), starts) if c.flag() else c.integers(3 * starts - 1)
    c.apply([table, update, corner], c.like(table, table.shape))


@family("SHAPE")
def shape_(c):
    x = c.variable(c.shape())
    c.apply([x], c.tensor([len(x.shape)], dtype="int32"), "ShapeOptions", OutType=tflite.TensorType.INT32)


def unread_input(c):
    """A model needs one."""
    c.variable((1,))


@family("RANGE")
def range_(c):
    unread_input(c)
    start, step, count = c.between(-9, 9), c.pick(-3, 1, 2) * (0.3 if c.dtype == "float32" else 1), c.between(1, 90)
    limit = start + step * count - (step / 2 if c.dtype == "float32" else c.pick(0, np.sign(step) * (abs(step) - 1)))
    c.apply([c.given(c.tensor(()), each, constant=True) for each in (start, limit, step)], c.tensor([count]))


@family("BROADCAST_ARGS")
def broadcast_args(c):
    unread_input(c)
    shape = c.shape()
    shapes = [tuple(c.pick(size, 1) for size in shape), c.pick(shape, shape[-1:], (1,))]
    c.apply([c.given(c.tensor([len(each)]), each, constant=True) for each in shapes], c.tensor([len(shape)]))


@family("FILL")
def fill(c):
    value, shape = c.variable(()), c.shape()
    c.apply([c.integers(shape), value], c.like(value, shape))


@family("ZEROS_LIKE")
def zeros_like(c):
    x = c.given(c.tensor(c.shape(), (c.quantization()[0], 0)))
    c.apply([x], c.like(x, x.shape))


@family("RESIZE_NEAREST_NEIGHBOR", "RESIZE_BILINEAR")
def resize(c):
    x = c.variable((c.between(1, 2), c.between(1, 9), c.between(1, 9), c.between(1, 6)))
    size = [c.pick(2 * old, c.between(1, 20)) for old in x.shape[1:3]]
    corners = c.flag()
    # TFLite Micro refuses half-pixel centres for the nearest neighbour.
    centres = not corners and c.flag() and (c.operator == "RESIZE_BILINEAR" or c.dtype == "uint8")
    table = f"{c.operator.title().replace('_', '')}Options"
    output = c.like(x, (x.shape[0], *size, x.shape[3]))
    c.apply([x, c.integers(size)], output, table, AlignCorners=corners, HalfPixelCenters=centres)
