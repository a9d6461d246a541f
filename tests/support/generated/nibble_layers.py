"""Hypothesis strategies for one random layer whose weights have 4 bits. Each gives a Builder."""

import numpy as np
from hypothesis import strategies as st

from nnrig.quantizer.tflite.writer import Tensor
from support.generated import layers, typed_layers
from support.generated.typed import TypedBuilder


def with_nibbles(b):
    """Cuts the last layer's int8 weights to 4 bits. A zero point of each channel's own is already taken off them."""
    weights = b.operators[-1].inputs[1]
    if weights.data is not None:
        shape = (-1, *[1] * (weights.data.ndim - 1))
        moved = b.rng.integers(-7, 9, len(weights.data)).reshape(shape)
        weights.data[...] = (weights.data >> 4) + moved
        weights.scales[...] *= 16
    return b


def in_blocks(rng, shape, block):
    """Float weights as a 4-bit format stands for them, with blocks along all axes but the first."""
    columns, rows = shape[0], np.prod(shape[1:])
    sizes = columns, -(-rows // block), 1
    zeros = rng.integers(0, 16, sizes) if rng.integers(2) else 8
    steps = np.float32(rng.integers(0, 16, (*sizes[:2], block)) - zeros)
    return (steps * np.float32(rng.normal(size=sizes) / 50)).reshape(columns, -1)[:, :rows].reshape(shape)


@st.composite
def float_layers(draw):
    b, depth, channels = TypedBuilder("float32", draw(st.integers(0, 2**32))), *draw(layers.pairs(23, 32, 41, 70))
    if draw(st.booleans()):
        b.dense(b.input(draw(st.sampled_from([1, 1, 2, 9])), depth), channels, draw(layers.activations))
    else:
        b.conv(b.input(1, 4, 5, depth), channels // 4, draw(layers.pairs(2, 3)), activation=draw(layers.activations))
    weights = b.operators[-1].inputs[1].data
    weights[...] = in_blocks(b.rng, weights.shape, draw(st.sampled_from([16, 32, depth, weights[0].size])))
    return b


def embedding(seed, dtype):
    b = TypedBuilder(dtype, seed)
    rows, width, zero_point = *b.rng.integers((150, 32), (200, 70)).tolist(), b.zero_point() // 2
    steps = b.rng.integers(-8, 8, (rows, width)) + zero_point
    values = in_blocks(b.rng, steps.shape, 16) if b.is_float else steps.astype(dtype)
    table = Tensor("table", values.shape, dtype, b.scale(), zero_point, data=values)
    b.inputs.append(Tensor("indices", (2, 9), "int32"))
    b.layer("GATHER", [table, *b.inputs], (2, 9, width), table.scales, zero_point, "GatherOptions")
    b.sample = lambda: [np.int32([[0, 1, 2, 3, rows - 1, 5, 6, 7, 0], b.rng.integers(0, rows, 9)])]
    return b


@st.composite
def _dense_layers(draw, kind):
    """Most have one row, and all have enough weights."""
    b = draw(layers.builders if kind == "int8" else typed_layers.builders(kind))
    x = b.input(draw(st.sampled_from([1, 1, 1, 2])), draw(st.integers(16, 90) | st.just(600)))
    b.dense(x, draw(st.integers(4, 21)), draw(layers.activations))
    return b


FAMILIES = {
    f"{name}-int4": strategy.map(with_nibbles)
    for name, strategy in {
        "conv": layers.convolutions(),
        "three-taps": layers.three_tap_convolutions(),
        "pointwise": layers.pointwise_convolutions(),
        "dense": _dense_layers("int8"),
        "conv-16x8": typed_layers.convolutions("16x8"),
        "dense-16x8": _dense_layers("16x8"),
    }.items()
} | {
    "float-int4": float_layers(),
    "embedding-int4": st.builds(embedding, st.integers(0, 2**32), st.sampled_from(["float32", "int8"])),
}
