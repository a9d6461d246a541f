"""Reductions, and the operators that normalise rows."""

import numpy as np
import tflite

from nnrig.ops.normalization import BatchNormOptions, LayerNormOptions
from support.generated.families.case import family


@family("SUM", "MEAN", "REDUCE_PROD", "REDUCE_MAX", "REDUCE_MIN", "REDUCE_ANY", "REDUCE_ALL")
def reduction(c):
    shape = c.pick(c.shape(), c.shape(), (1, c.between(1, 30), c.between(1, 30), c.between(1, 13)))
    change = {
        "REDUCE_PROD": lambda x: np.where(np.abs(x) < 30, 2 if x.dtype.kind == "i" else 1 + x / 100, np.sign(x)),
        "REDUCE_ANY": lambda x: c.rng.random(x.shape) < 0.1,
        "REDUCE_ALL": lambda x: c.rng.random(x.shape) < 0.9,
    }
    x = c.variable(c.shape(1, 2) if c.operator == "REDUCE_PROD" else shape, change.get(c.operator))
    rank, keep = len(x.shape), c.flag()
    axes = [1, 2] if rank == 4 and c.flag() else [c.axis(rank) for _ in range(c.between(1, 3))]
    result = np.zeros(x.shape).sum(tuple({axis % rank for axis in axes}), keepdims=keep).shape
    output = c.like(x, result)
    if c.operator in ("SUM", "MEAN") and c.flag():
        output = c.tensor(result, c.quantization(2 if c.operator == "MEAN" else 40))
    c.apply([x, c.integers(axes)], output, "ReducerOptions", KeepDims=keep)


@family("ARG_MAX", "ARG_MIN")
def arg_extreme(c):
    x = c.variable(c.shape(), c.pick(None, lambda x: np.floor(x) % 7))
    axis = c.axis(len(x.shape))
    dtype = c.pick("int32", "int64") if c.dtype == "uint8" else "int32"
    output = c.tensor(np.delete(x.shape, axis).tolist(), dtype=dtype)
    table = f"{c.operator.title().replace('_', '')}Options"
    c.apply([x, c.integers([axis])], output, table, OutputType=getattr(tflite.TensorType, dtype.upper()))


def rows(c, outputs, table="", **options):
    x = c.given(c.tensor(c.shape(), c.quantization(c.pick(0.1, 4, 40))))
    c.apply([x], c.tensor(x.shape, outputs.get(c.dtype)), table, **options)


@family("SOFTMAX")
def softmax(c):
    outputs = {"int8": (2**-8, -128), "uint8": (2**-8, 0), "int16": (2**-15, 0)}
    rows(c, outputs, "SoftmaxOptions", Beta=c.pick(1.0, 0.25, 3.7))


family("LOG_SOFTMAX")(lambda c: rows(c, {"int8": (2**-4, 127), "uint8": (2**-4, 255)}))
family("L2_NORMALIZATION")(lambda c: rows(c, {"int8": (2**-7, 0), "uint8": (2**-7, 128)}, "L2NormOptions"))


@family("LAYER_NORMALIZATION")
def layer_normalization(c):
    x = c.variable(c.shape(), lambda x: x if c.quantized else x + c.pick(0, 1000))
    axis = c.axis(len(x.shape))
    axes = tuple(range(len(x.shape))[axis:])

    def formula(x, scale=1, bias=0):
        return (x - x.mean(axes, keepdims=True)) / np.sqrt(x.var(axes, keepdims=True) + 0.01) * scale + bias

    c.own_options, c.formula = LayerNormOptions(axis, 0.01), formula
    more = [
        c.given(c.tensor(x.shape[axis:], dtype="float32"), constant=c.quantized or c.flag())
        for _ in range(c.between(0, 2))
    ]
    c.apply([x, *more], c.tensor(x.shape))


@family("BATCH_NORMALIZATION")
def batch_normalization(c):
    x = c.variable(c.shape())
    axis = c.axis(len(x.shape))

    def formula(x, scale, bias, mean, variance):
        return ((x.swapaxes(axis, -1) - mean) / np.sqrt(variance + 0.01) * scale + bias).swapaxes(axis, -1)

    c.own_options, c.formula = BatchNormOptions(axis, 0.01), formula
    statistics = [c.given(c.tensor([x.shape[axis]]), change, True) for change in (None, None, None, np.abs)]
    c.apply([x, *statistics], c.tensor(x.shape))


@family("CUMSUM")
def cumsum(c):
    x = c.variable(c.shape())
    output = c.tensor(x.shape, c.quantization(16))
    c.apply([x, c.integers(c.axis(len(x.shape)))], output, "CumsumOptions", Exclusive=c.flag(), Reverse=c.flag())


@family("ADD_N")
def add_n(c):
    x = c.variable(c.shape())
    others = [c.pick(x, c.given(c.like(x, x.shape), constant=c.flag())) for _ in range(c.between(1, 9))]
    c.apply([x, *others], c.tensor(x.shape, c.quantization(16)))


@family("TOPK_V2")
def top_k(c):
    x = c.variable(c.shape(), lambda values: c.pick(values, values // 4 * 4))
    shape = (*x.shape[:-1], c.between(1, x.shape[-1]))
    c.apply([x, c.integers(shape[-1])], [c.like(x, shape), c.tensor(shape, dtype="int32")], "TopKV2Options")
