"""Hypothesis strategies for models of one random layer, and for random networks. Each gives a Builder."""

import itertools
import math

import numpy as np
from hypothesis import strategies as st

from support.generated.builder import Builder

activations = st.sampled_from(["NONE", "NONE", "RELU", "RELU6", "RELU_N1_TO_1"])
channel_counts = st.sampled_from([1, 2, 3, 4, 5, 7, 8, 12, 17, 32])
goals = st.sampled_from(["speed", "speed", "ram", "flash"])
builders = st.builds(Builder, st.integers(0, 2**32), st.sampled_from([False, False, True]))


def pairs(*values):
    return st.tuples(st.sampled_from(values), st.sampled_from(values)) | st.sampled_from([(v, v) for v in values])


@st.composite
def images(draw, b, channels, window):
    """An input that the window fits."""
    dilation = window.get("dilation", (1, 1))
    least = [
        (taps - 1) * gap + 1 if window["padding"] == "VALID" else 1
        for taps, gap in zip(window["filter"], dilation, strict=True)
    ]
    return b.input(draw(st.sampled_from([1, 1, 2])), *(draw(st.integers(n, n + 12)) for n in least), channels)


WINDOW = {
    "filter": pairs(3, 1, 2, 3, 4, 5),
    "stride": pairs(1, 1, 2, 2, 3),
    "padding": st.sampled_from(["SAME", "VALID"]),
    "activation": activations,
}
WEIGHTS = {"bias": st.sampled_from([True, True, False]), "per_channel": st.sampled_from([True, True, False])}
convolution_options = st.fixed_dictionaries({**WINDOW, **WEIGHTS, "dilation": pairs(1, 1, 1, 1, 2, 3)})


@st.composite
def convolutions(draw):
    b, how, groups = draw(builders), draw(convolution_options), draw(st.sampled_from([1, 1, 1, 1, 2, 3]))
    x = draw(images(b, draw(channel_counts) * groups, how))
    b.conv(x, draw(channel_counts) * groups, groups=groups, **how)
    return b


@st.composite
def depthwise_convolutions(draw):
    b, how = draw(builders), draw(convolution_options)
    b.depthwise(draw(images(b, draw(channel_counts), how)), multiplier=draw(st.sampled_from([1, 1, 2, 3])), **how)
    return b


@st.composite
def mobile_depthwise_convolutions(draw):
    """The filters that have loops of their own, on lines that end at each place in a strip."""
    b, stride, taps = draw(builders), draw(st.sampled_from([1, 2])), draw(st.sampled_from([3, 3, 5]))
    x = b.input(1, *b.rng.integers(taps, 20, 2).tolist(), draw(channel_counts))
    b.depthwise(x, (taps, taps), stride=(stride, stride), padding=draw(WINDOW["padding"]), activation=draw(activations))
    return b


@st.composite
def long_depthwise_convolutions(draw):
    """In one dimension, with many taps or wide gaps between them."""
    b, turned = draw(builders), draw(st.sampled_from([1, -1]))
    taps, stride, gap = draw(st.integers(2, 15)), *draw(st.sampled_from([(1, 1), (2, 1), (1, 2), (1, 9), (4, 1)]))
    x = b.input(1, *((taps - 1) * gap + draw(st.integers(1, 40)), 1)[::turned], draw(channel_counts))
    how = {"filter": (taps, 1)[::turned], "stride": (stride, 1)[::turned], "dilation": (gap, 1)[::turned]}
    b.depthwise(x, padding=draw(WINDOW["padding"]), activation=draw(activations), **how)
    return b


@st.composite
def three_tap_convolutions(draw):
    """Those that Winograd's method takes, with strips that end at each place."""
    b, height = draw(builders), draw(st.sampled_from([3, 3, 1, 2]))
    sizes = draw(st.sampled_from([1, 1, 2])), *b.rng.integers(3, 20, 2).tolist()
    depth, channels = (draw(st.sampled_from([4, 5, 6, 7, 8, 12, 17, 32])) for _ in range(2))
    b.conv(b.input(*sizes, depth), channels, (height, 3), padding=draw(WINDOW["padding"]), activation=draw(activations))
    return b


@st.composite
def pointwise_convolutions(draw):
    """The depths that have loops of their own, and others, with and without a ReLU."""
    b, depth = draw(builders), draw(st.sampled_from([8, 16, 8, 16, 24, 44, 70]))
    x = b.input(1, *b.rng.integers(2, 10, 2).tolist(), depth)
    b.conv(x, draw(channel_counts), (1, 1), activation=draw(st.sampled_from(["NONE", "RELU"])))
    return b


@st.composite
def mobile_networks(draw):
    """Pointwise and depthwise layers by turns, so that each case meets many of the loops for special sizes."""
    b, activations = draw(builders), itertools.cycle(draw(st.permutations(["NONE", "RELU"])))
    x = b.input(1, *b.rng.integers(49, 57, 2).tolist(), 8)
    shrinking = [(8, 3, 2), (8, 3, 2), (16, 7, 2)]
    for channels, taps, stride in [*shrinking, (16, 3, 1), (16, 3, 1), (40, 5, 1), (8, 7, 1), (8, 5, 2)]:
        how = {"activation": next(activations)}
        x = b.depthwise(b.conv(x, channels, (1, 1), **how), (taps, taps), stride=(stride, stride), **how)
    return b


@st.composite
def large_scales(draw, most=60):
    """A few channels are rescaled by a half or more. Their weights are small, so that not all outputs saturate."""
    b, kind, activation = (
        Builder(draw(st.integers(0, 2**32))),
        draw(st.sampled_from(["conv", "depthwise"])),
        draw(activations),
    )
    x, few = b.input(1, 7, 9, 6), b.rng.choice(6, 2, replace=False)

    def edit(weights, biases):
        by_channel = np.moveaxis(weights, 0 if kind == "conv" else 3, 0)
        by_channel[few] = b.rng.choice([-1, 0, 0, 0, 0, 0, 1], by_channel[few].shape)
        biases[few] //= 50

    y = (
        b.conv(x, 6, activation=activation, edit=edit)
        if kind == "conv"
        else b.depthwise(x, activation=activation, edit=edit)
    )
    scales = [draw(st.sampled_from([0.5, 0.75]) | st.floats(0.5, 0.99) | st.floats(0.5, most)) for _ in few]
    b.operators[-1].inputs[1].scales[few] = np.array(scales) * y.scales / x.scales
    return b


@st.composite
def dense_layers(draw):
    b = draw(builders)
    rows = draw(st.sampled_from([(1,), (1,), (1,), (3,), (2, 5)]))
    x = b.input(*rows, draw(st.integers(1, 70) | st.sampled_from([508, 509, 1100])))
    b.dense(
        x,
        draw(channel_counts),
        draw(activations),
        draw(st.booleans()),
        **draw(st.fixed_dictionaries(WEIGHTS)),
    )
    return b


@st.composite
def additions(draw):
    b, shape = draw(builders), draw(st.lists(st.integers(1, 7), min_size=1, max_size=5))

    def part():
        return [size if draw(st.booleans()) else 1 for size in shape[draw(st.integers(0, len(shape) - 1)) :]]

    first = b.input(*draw(st.sampled_from([shape, part()])))
    other_shape = draw(st.sampled_from([shape, part()]))
    second = draw(
        st.sampled_from(
            [
                lambda: b.input(*other_shape),
                lambda: b.input(*other_shape, scale=first.scales),
                lambda: b.input(*other_shape, scale=first.scales * 2.0 ** -draw(st.integers(1, 36))),
                lambda: b.constant(*other_shape),
                lambda: first,
            ]
        )
    )()
    b.add(*draw(st.permutations([first, second])), draw(activations))
    return b


@st.composite
def pools(draw):
    b, how = draw(builders), draw(st.fixed_dictionaries(WINDOW))
    b.pool(
        draw(images(b, draw(channel_counts), how)),
        draw(st.sampled_from(["MAX_POOL_2D", "AVERAGE_POOL_2D"])),
        **how,
    )
    return b


@st.composite
def softmaxes(draw):
    b = draw(builders)
    shape = (*draw(st.lists(st.integers(1, 3), max_size=3)), draw(st.integers(1, 200)))
    x = b.input(*shape, scale=2.0 ** draw(st.floats(-12, 3, width=32)))
    b.softmax(x, draw(st.sampled_from([1.0, 0.25, 3.7])), draw(st.sampled_from(["int8", "int8", "int16"])))
    return b


@st.composite
def networks(draw):
    """Layers that read any earlier tensor, so that lifetimes, shortcuts and shared memory vary."""
    b = draw(builders)
    tensors = [
        b.input(
            draw(st.sampled_from([1, 1, 2])),
            draw(st.integers(1, 12)),
            draw(st.integers(1, 12)),
            draw(channel_counts),
        )
    ]
    for _ in range(draw(st.integers(2, 8))):
        x = draw(st.sampled_from([tensors[-1], tensors[-1], draw(st.sampled_from(tensors))]))
        how = draw(st.fixed_dictionaries(WINDOW)) | {"padding": "SAME"}
        kind = draw(st.sampled_from(["conv", "pointwise", "depthwise", "add", "pool", "reshape", "offset"]))
        if kind == "add":
            y = b.add(x, draw(st.sampled_from([other for other in tensors if other.shape == x.shape])))
        elif kind == "offset":
            y = b.add(x, b.reshape(b.constant(x.shape[3]), 1, 1, 1, x.shape[3]))
        elif kind == "reshape":
            y = b.reshape(x, x.shape[0], 1, math.prod(x.shape[1:3]), x.shape[3])
        elif kind == "pointwise":
            y = b.conv(x, draw(channel_counts), (1, 1))
        else:
            y = b.conv(x, draw(channel_counts), **how) if kind == "conv" else getattr(b, kind)(x, **how)
        tensors.append(y)
    return b


FAMILIES = {
    "conv": convolutions(),
    "depthwise": depthwise_convolutions(),
    "depthwise-3x3": mobile_depthwise_convolutions(),
    "depthwise-1d": long_depthwise_convolutions(),
    "three-taps": three_tap_convolutions(),
    "pointwise": pointwise_convolutions(),
    "large-scales": large_scales(),
    "dense": dense_layers(),
    "add": additions(),
    "pool": pools(),
    "softmax": softmaxes(),
    "network": networks(),
}
