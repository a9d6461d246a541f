"""Transformers as exporters write them, and the int8 layers that they are made of."""

import math

import numpy as np
from hypothesis import strategies as st

from nnrig.nnm.reader import kernel_name
from nnrig.quantizer.tflite.writer import constant
from support.generated.builder import Builder
from support.generated.onnx_models import OnnxBuilder


def _pick(b, *choices):
    return choices[b.rng.integers(len(choices))]


def _scale(b, around, octaves=1.5):
    return float(np.float32(around * 2 ** b.rng.uniform(-octaves, octaves)))


def _moved(b, operator, x, shape, *operands, table=""):
    constants = [constant(f"operand{len(b.operators)}_{at}", np.int32(each)) for at, each in enumerate(operands)]
    return b.layer(operator, [x, *constants], tuple(shape), x.scales, x.zero_point, table)


def _reshaped(b, x, *shape):
    return _moved(b, "RESHAPE", x, shape, shape)


def _transposed(b, x, *order):
    return _moved(b, "TRANSPOSE", x, [x.shape[axis] for axis in order], order)


def matmul(b, left, right, adj_x=False, adj_y=False):
    rows, depth = left.shape[-2:][:: -1 if adj_x else 1]
    shape = (*np.broadcast_shapes(left.shape[:-2], right.shape[:-2]), rows, right.shape[-2 if adj_y else -1])
    scale = _scale(b, left.scales * right.scales * 200 * math.sqrt(depth))
    return b.layer(
        "BATCH_MATMUL", [left, right], shape, scale, b.zero_point(), "BatchMatMulOptions", AdjX=adj_x, AdjY=adj_y
    )


def _product(b, rows, batches):
    depth, columns = _pick(b, int(b.rng.integers(4, 40)), 4, 301), int(b.rng.integers(4, 20))
    adj_x, adj_y = _pick(b, False, False, True), _pick(b, False, True)
    left = b.input(*batches, *(rows, depth)[:: -1 if adj_x else 1])
    matmul(b, left, b.input(*batches, *(depth, columns)[:: -1 if adj_y else 1]), adj_x, adj_y)


def many_rows(b):
    _product(b, int(b.rng.integers(8, 24)), _pick(b, (1,), (2,), (2, 3)))


def one_row(b):
    _product(b, 1, _pick(b, (1,), (3,)))


def heads(b):
    """Queries, keys and values are cut from one tensor, and several queries may share their keys."""
    tokens, size = b.rng.integers(4, (12, 14)).tolist()
    count, group, queries = _pick(b, 2, 3), _pick(b, 1, 2), _pick(b, tokens, tokens, 1)
    x = b.input(tokens, (group + 2) * count, size)

    def part(first, length, rows):
        shape = (rows, length, size)
        return _transposed(b, _moved(b, "SLICE", x, shape, (0, first, 0), shape), 1, 0, 2)

    def repeated(first):
        y = _reshaped(b, part(first, count, tokens), count, 1, tokens * size)
        y = _moved(b, "BROADCAST_TO", y, (count, group, tokens * size), (count, group, tokens * size))
        return _reshaped(b, y, count * group, tokens, size)

    scores = matmul(b, part(2 * count, group * count, queries), _transposed(b, repeated(0), 0, 2, 1))
    _transposed(b, matmul(b, b.softmax(scores), repeated(count)), 1, 0, 2)


def less_the_mean(b):
    """A SUB or a SQUARED_DIFFERENCE of a tensor and what broadcasts to it, in either order and with any scales."""
    x, name = b.input(*b.rng.integers((1, 2, 4), (4, 7, 40)).tolist()), _pick(b, "SUB", "SQUARED_DIFFERENCE")
    shape = _pick(b, (*x.shape[:2], 1), (*x.shape[:2], 1), (x.shape[0], 1, 1), (1, x.shape[1], 1))
    shape = shape if name == "SUB" else _pick(b, shape, x.shape[-1:])
    mean = b.input(*shape, scale=_pick(b, x.scales, _scale(b, x.scales / 8, 3), _scale(b, x.scales, 3)))
    coarse = max(x.scales, mean.scales)
    scale = _scale(b, coarse if name == "SUB" else 100 * coarse**2)
    options = {"FusedActivationFunction": _pick(b, "NONE", "RELU")} if name == "SUB" else {}
    table = "SubOptions" if name == "SUB" else "SquaredDifferenceOptions"
    b.layer(name, _pick(b, [x, mean], [mean, x]), x.shape, scale, b.zero_point(), table, **options)


def mean_of_rows(b):
    x = b.input(*b.rng.integers((1, 1), (6, 70)).tolist())
    axis = constant("axis", np.int32([1]))
    b.layer(
        "MEAN", [x, axis], (x.shape[0], 1), _scale(b, x.scales / 4), b.zero_point(), "ReducerOptions", KeepDims=True
    )


def _built(make, seed, extreme):
    make(builder := Builder(seed, extreme))
    return builder


KERNELS = {
    many_rows: "matmul_s8",
    one_row: "matvec_s8",
    heads: "matmul_s8",
    less_the_mean: "difference_s8",
    mean_of_rows: "sum_quantized",
}
"""The one that each is meant to reach."""
FAMILIES = {
    make.__name__.replace("_", "-"): st.builds(_built, st.just(make), st.integers(0, 2**32), st.booleans())
    for make in KERNELS
}


def kernels_of(model):
    """One for each call, in order."""
    return [kernel_name(number) for layer in model.compile("cortex-m4").file.layers for number in layer.kernels]


def rms_norm(b, x, size, spelling="reciprocal"):
    gain = 1 + b.random(size) / 4
    if spelling == "node":
        return b.RMSNormalization(x, gain)
    square = b.Mul(x, x) if spelling == "divide" else b.Pow(x, 2.0)
    mean = b.ReduceMean(square, axes=[-1]) if b.opset < 18 else b.ReduceMean(square, [-1])
    root = b.Sqrt(b.Add(mean, 1e-5))
    if spelling == "divide":
        return b.Mul(gain, b.Div(x, root))
    return b.Mul(b.Mul(x, b.Reciprocal(root) if spelling == "reciprocal" else b.Div(1.0, root)), gain)


TIES = ("keys=x2", "values=x3")


def decoder_step(seed=0, context=12, size=8):
    """One token of a Llama-style layer, with four queries on two keys. It takes a token, its place and the cache."""
    b, width = OnnxBuilder(seed, opset=18), 4 * size
    token, place = b.input(1, dtype=np.int64), b.input(1, dtype=np.int64)
    x = b.Gather(b.rng.standard_normal((20, width)), token)
    normal, places = rms_norm(b, x, width), np.arange(context)

    def projected(count):
        return b.Reshape(b.MatMul(normal, b.random(count * size, width).T), [1, count, 1, size])

    def cached(name):
        here = b.Reshape(b.Equal(places, place), [1, 1, context, 1])
        b.Where(here, projected(2), b.input(1, 2, context, size))
        b.nodes[-1].output[0] = name
        return b.Reshape(b.Expand(b.Unsqueeze(name, [2]), [1, 2, 2, context, size]), [1, 4, context, size])

    scores = b.MatMul(
        b.Mul(projected(4), size**-0.25), b.Mul(b.Transpose(cached("keys"), perm=[0, 1, 3, 2]), size**-0.25)
    )
    weights = b.Softmax(b.Add(scores, b.Where(b.LessOrEqual(places, place), 0.0, -np.inf)))
    mixed = b.MatMul(b.Where(b.IsNaN(weights), 0.0, weights), cached("values"))
    y = b.Add(x, b.MatMul(b.Reshape(mixed, [1, width]), b.random(width, width)))
    return b.proto(b.MatMul(rms_norm(b, y, width), b.random(20, width).T), "keys", "values")
