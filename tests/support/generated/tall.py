"""Networks that are tall and wide inside, so that running them by rows saves RAM."""

import numpy as np
from hypothesis import strategies as st

from nnrig.quantizer.tflite.writer import constant
from support.generated.builder import Builder
from support.generated.typed import TypedBuilder

_KINDS = [
    "conv",
    "pointwise",
    "depthwise",
    "depthwise",
    "residual",
    "branches",
    "pool",
    "offset",
    "pad",
    "join",
    "crop",
    "gate",
    "reshape",
]


def inverted_residuals(height=24, b=None):
    """Layers 1 to 4 and 5 to 7 are a MobileNet's blocks."""
    b = b or Builder()
    x = b.conv(b.input(1, height, 10, 3), 4)
    x = b.add(x, b.conv(b.depthwise(b.conv(x, 32, (1, 1))), 4, (1, 1)))
    b.conv(b.depthwise(b.conv(x, 32, (1, 1)), stride=(2, 2)), 4, (1, 1))
    return b


class _ByRows(Builder):
    def model(self, *outputs, **options):
        return super().model(*outputs, **options | {"optimize": "ram", "ram_budget": None})


def global_average(seed):
    """Whatever the options, its pool or its mean takes rows as they come."""
    b = _ByRows(seed)
    height, width, channels = b.rng.integers((24, 3, 12), (32, 6, 24)).tolist()
    x = b.conv(b.input(1, height, width, 1), channels)
    if seed % 2:
        _mean(b, x)
    else:
        b.pool(x, "AVERAGE_POOL_2D", (height, width), (1, 1), "VALID")
    return b


def _sum(b, x, y):
    return b.layer(
        "ADD",
        [x, y],
        x.shape,
        () if x.dtype == "float32" else 2 * max(x.scales, y.scales),
        b.zero_point(),
        "AddOptions",
    )


def _mean(b, x):
    axes = constant(f"axes{len(b.operators)}", np.array([1, 2], np.int32))
    return b.layer("MEAN", [x, axes], (1, x.shape[3]), x.scales / 2, b.zero_point(), "ReducerOptions")


def _padded(b, x, widths):
    shape = [size + sum(each) for size, each in zip(x.shape, widths, strict=True)]
    table = constant(f"widths{len(b.operators)}", np.array(widths, np.int32))
    return b.layer("PAD", [x, table], shape, x.scales, x.zero_point)


def _cropped(b, x, start):
    shape = (1, x.shape[1] - 3, *x.shape[2:])
    bounds = [
        constant(f"{name}{len(b.operators)}", np.int32(each))
        for name, each in (("begin", (0, start, 0, 0)), ("size", shape))
    ]
    return b.layer("SLICE", [x, *bounds], shape, x.scales, x.zero_point)


@st.composite
def tall_networks(draw, kind="int8"):
    """Rows run along H or, where that is 1, along W. Their sizes are often no multiple of 4."""
    seed = draw(st.integers(0, 2**16))
    b = Builder(seed) if kind == "int8" else TypedBuilder(kind, seed)
    length, across = draw(st.integers(12, 70)), draw(st.integers(1, 5))
    along_w = across == 1 and draw(st.booleans())

    def pair(along, other):
        return (1, along) if along_w else (along, other)

    def window(x, stride):
        how = {"filter": pair(draw(st.sampled_from([1, 2, 3, 3, 5])), draw(st.sampled_from([1, 3])))}
        fits = all(size > taps for size, taps in zip(x.shape[1:3], how["filter"], strict=True))
        return how | {
            "stride": pair(stride, 1),
            "padding": draw(st.sampled_from(["SAME", "VALID"])) if fits else "SAME",
        }

    x = b.input(1, *pair(length, across), draw(st.integers(1, 4)))
    x = b.conv(x, draw(st.sampled_from([13, 16, 22, 24])), (1, 1))
    for layer in draw(st.lists(st.sampled_from(_KINDS), min_size=1, max_size=6)):
        stride, channels = draw(st.sampled_from([1, 1, 1, 2, 3])), x.shape[3]
        if layer == "conv":
            x = b.conv(x, draw(st.integers(9, 20)), activation="RELU6", **window(x, stride))
        elif layer == "pointwise":
            x = b.conv(x, draw(st.integers(9, 30)), (1, 1))
        elif layer == "depthwise":
            x = b.depthwise(x, **window(x, stride))
        elif layer == "pool":
            x = b.pool(x, draw(st.sampled_from(["MAX_POOL_2D", "AVERAGE_POOL_2D"])), **window(x, stride))
        elif layer == "residual":
            inner = b.depthwise(x, pair(3, 3), dilation=pair(draw(st.integers(1, 2)), 1))
            x = _sum(b, b.conv(inner, channels, (1, 1)), x)
        elif layer == "branches":
            x = _sum(b, b.depthwise(x, stride=pair(stride, 1)), b.conv(x, channels, (1, 1), stride=pair(stride, 1)))
        elif kind == "int8" and layer == "offset":
            x = b.add(x, b.constant(channels))
        elif kind == "int8" and layer == "join":
            shape = (*x.shape[:3], 2 * channels)
            parts = [b.pool(x, filter=(3, 3), stride=(1, 1)), x]
            x = b.layer("CONCATENATION", parts, shape, x.scales, x.zero_point, "ConcatenationOptions", Axis=3)
        elif kind == "int8" and layer == "crop" and x.shape[1] > 4:
            x = _cropped(b, x, draw(st.integers(0, 3)))
        elif kind == "int8" and layer == "gate":
            x = b.add(x, b.input(1, 1, 1, channels) if draw(st.booleans()) else b.input(*x.shape[:3], 1))
        elif kind == "int8" and layer == "reshape":
            x = b.reshape(x, *x.shape[:2], 1, x.shape[2] * channels) if x.shape[1] > 1 else x
        elif kind == "int8":
            x = _padded(b, x, [(0, 0), (0, draw(st.integers(0, 1))), (draw(st.integers(0, 1)), 0), (0, 0)])
    ending = draw(st.sampled_from(["narrow", "narrow", "pool", "mean"])) if kind == "int8" else "narrow"
    if ending == "narrow":
        b.conv(x, draw(st.integers(1, 5)), (1, 1))
    elif ending == "pool":
        b.pool(x, "AVERAGE_POOL_2D", x.shape[1:3], x.shape[1:3], "VALID", draw(st.sampled_from(["NONE", "RELU"])))
    else:
        _mean(b, x)
    return b
