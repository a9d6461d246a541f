"""Layers without weights, in the sizes and forms that their fast kernels take. Each maker fills a Builder."""

from dataclasses import replace

import numpy as np
from hypothesis import strategies as st

from nnrig.quantizer.tflite.writer import constant
from support.generated.builder import Builder


def _pick(b, *choices):
    return choices[b.rng.integers(len(choices))]


def _image(b):
    return b.input(1, *b.rng.integers((2, 2, 2), (14, 14, 40)).tolist())


def _scale(b, around, octaves=1.5):
    return float(np.float32(around * 2 ** b.rng.uniform(-octaves, octaves)))


def _integers(b, values):
    return constant(f"integers{len(b.operators)}_{b.rng.integers(2**32)}", np.array(values, np.int32))


def _either_order(b, *operands):
    return list(_pick(b, operands, operands[::-1]))


def add_or_subtract(b):
    x, name = _image(b), _pick(b, "ADD", "SUB")
    other = b.input(*_pick(b, x.shape, x.shape[-1:]), scale=_scale(b, x.scales))
    options = {"table": f"{name.title()}Options", "FusedActivationFunction": _pick(b, "NONE", "RELU", "RELU6")}
    scale = _scale(b, max(x.scales, other.scales), 1)
    b.layer(name, _either_order(b, x, other), x.shape, scale, b.zero_point(), **options)


def multiply(b):
    x = _image(b)
    other = b.input(*(_pick(b, size, 1) for size in x.shape))
    scale = _scale(b, x.scales * other.scales * _pick(b, 100, 100, 100, 2**24), 4)
    b.layer("MUL", _either_order(b, x, other), x.shape, scale, b.zero_point())


def _slopes(b, x):
    return replace(b.constant(x.shape[-1]), scales=_scale(b, 1 / 256))


def prelu(b):
    x = _image(b)
    b.layer("PRELU", [x, _slopes(b, x)], x.shape, _scale(b, x.scales), b.zero_point())


def leaky_relu(b):
    x = b.input(1, *b.rng.integers((8, 8, 2), (14, 14, 20)).tolist())
    slopes = replace(_slopes(b, x), scales=1 / 256, zero_point=-128)
    product = b.layer("MUL", _either_order(b, x, slopes), x.shape, x.scales, x.zero_point)
    b.layer("MAXIMUM", _either_order(b, x, product), x.shape, x.scales, x.zero_point)


def softmax(b):
    depth = _pick(b, 2, 4, 7, 16, 21, 301)
    b.softmax(b.input(256 // depth + 1, depth, scale=_scale(b, 0.03, 5)))


def mean(b):
    x = b.input(_pick(b, 1, 2), *_pick(b, (3, 3), (4, 4), (16, 16), (23, 25)), int(b.rng.integers(8, 30)))
    shape, scale = (x.shape[0], x.shape[3]), _scale(b, x.scales / 4, 3)
    b.layer("MEAN", [x, _integers(b, [1, 2])], shape, scale, b.zero_point(), "ReducerOptions")


def slice_channels(b):
    x, size = b.input(int(b.rng.integers(1, 20)), 80), _pick(b, 1, 2, 4, 8, 12, 16, int(b.rng.integers(1, 77)))
    shape = (x.shape[0], size)
    b.layer("SLICE", [x, _integers(b, [0, b.rng.integers(4)]), _integers(b, shape)], shape, x.scales, x.zero_point)


def dequantize_and_transpose(b):
    x = _image(b)
    x = b.layer("DEQUANTIZE", [x], x.shape, (), 0, dtype="float32")
    if _pick(b, False, True):
        shape = (1, x.shape[3], *x.shape[1:3])
        x = b.layer("RESHAPE", [x, _integers(b, shape)], shape, (), 0, dtype="float32")
    order = _pick(b, (0, 3, 1, 2), (0, 2, 3, 1))
    b.layer("TRANSPOSE", [x, _integers(b, order)], [x.shape[axis] for axis in order], (), 0, dtype="float32")


def _built(make, seed, extreme):
    make(builder := Builder(seed, extreme))
    return builder


KERNELS = {
    add_or_subtract: "blend_s8",
    multiply: "multiply_s8",
    prelu: "bend_s8",
    leaky_relu: "bend_s8",
    softmax: "softmax_many_s8",
    mean: "sum_quantized",
    slice_channels: "copy",
    dequantize_and_transpose: "dequantize",
}
"""The one that each is meant to reach."""
MAKERS = {make.__name__.replace("_", "-"): make for make in KERNELS}
FAMILIES = {
    name: st.builds(_built, st.just(make), st.integers(0, 2**32), st.booleans()) for name, make in MAKERS.items()
}
