"""Random networks over time, with the crops, strides, shortcuts and heads that real ones have."""

import math

import numpy as np
from hypothesis import strategies as st

from support.generated.converter import Converter
from support.generated.onnx_models import OnnxBuilder


class Sequence(Converter):
    """Its images have time along `axis`."""

    def __init__(self, kind, seed, axis=1):
        super().__init__(kind, seed)
        self.axis = axis

    def pair(self, time, other):
        return (time, other) if self.axis == 1 else (other, time)

    def between(self, low, high):
        return int(self.rng.integers(low, high, endpoint=True))

    def crop(self, x, axis, start, stop, step=1):
        box = [range(start, stop, step) if at == axis else range(size) for at, size in enumerate(x.shape)]
        bounds = np.transpose([(each.start, each.stop, each.step) for each in box])
        return self.moved("STRIDED_SLICE", x, bounds, tuple(map(len, box)), "StridedSliceOptions")

    def add(self, a, b):
        return self.layer("ADD", [a, b], a.shape, (), 0, "AddOptions") if self.is_float else super().add(a, b)

    def relu(self, x):
        return self.layer("RELU", [x], x.shape, x.scales, x.zero_point)

    def filtered(self, x, padding="VALID", stride=1):
        length = x.shape[self.axis]
        taps = self.between(1, min(3, length))
        dilation = self.between(1, min(3, (length - 1) // (taps - 1))) if taps > 1 and stride == 1 else 1
        how = {"padding": padding, "stride": self.pair(stride, 1), "dilation": self.pair(dilation, 1)}
        filter = self.pair(taps, 1 if padding == "VALID" else self.between(1, 3))
        return self.conv(x, x.shape[3], filter, **how) if self.between(0, 1) else self.depthwise(x, filter, **how)

    def stage(self, x, padding):
        length, kind = x.shape[self.axis], self.between(0, 6)
        if kind == 0 and length > 2:
            name = ("MAX_POOL_2D", "AVERAGE_POOL_2D")[self.between(0, 1)]
            return self.pool(x, name, self.pair(self.between(2, 3), 1), self.pair(self.between(1, 2), 1), padding)
        if kind == 1:
            y = self.filtered(x, padding)
            start = self.between(0, length - y.shape[self.axis])
            return self.add(y, self.crop(x, self.axis, start, start + y.shape[self.axis]))
        if kind == 2 and length > 4:
            return self.relu(
                self.crop(x, self.axis, self.between(0, 2), length - self.between(0, 2), self.between(1, 2))
            )
        if kind == 3:
            return self.dense(x, self.between(2, 6), keep_dims=True)
        return self.filtered(x, padding, 2 if kind == 4 else 1)

    def head(self, x):
        """Or none: the output is a sequence."""
        kind, length = self.between(0, 3), x.shape[self.axis]
        if kind == 0:
            return self.dense(self.reshape(x, 1, math.prod(x.shape)), 3)
        if kind == 1:
            return self.pool(x, "AVERAGE_POOL_2D", x.shape[1:3], (1, 1), "VALID")
        if kind == 2:
            return self.moved(
                "GATHER",
                x,
                [-1 % length],
                x.shape[: self.axis] + x.shape[self.axis + 1 :],
                "GatherOptions",
                Axis=self.axis,
            )
        return x


def _network(kind, seed, axis, cropped):
    b = Sequence(kind, seed, axis)
    x = b.input(1, *b.pair(b.between(6, 20), b.between(1, 5 if cropped else 2)), b.between(1, 8))
    for _ in range(b.between(1, 5)):
        x = b.stage(x, "SAME" if cropped and b.between(0, 2) else "VALID")
    for at in (1, 2, 3) if cropped else ():
        if b.between(0, 2):
            start = b.between(0, x.shape[at] - 1)
            x = b.crop(x, at, start, b.between(start + 1, x.shape[at]), b.between(1, 3))
    b.head(x)
    return b


_ANY = (st.sampled_from(["int8", "float32"]), st.integers(0, 2**32), st.sampled_from([1, 2]))
unpadded_networks = st.builds(_network, *_ANY, st.just(False))
cropped_networks = st.builds(_network, *_ANY, st.just(True))


def keras_tcn(kind, length, dilations=(1, 2, 4)):
    """Read at its last step, which depends on 1 + 2 * sum(dilations) of the input's."""
    b = Sequence(kind, length)
    x = b.input(1, length, 4)
    for dilation in dilations:
        x = b.add(x, b.relu(b.causal_conv1d(x, 4, 3, dilation)))
    bounds = [[0, -1, 0], [0, 0, 0], [1, 1, 1]]
    masks = {"BeginMask": 5, "EndMask": 5, "ShrinkAxisMask": 2}
    b.dense(b.moved("STRIDED_SLICE", x, bounds, (1, 4), "StridedSliceOptions", **masks), 3)
    return b


def pytorch_tcn(length, dilations=(1, 2, 4)):
    """Likewise, and gated. Each convolution pads both ends, and a slice drops the later one."""
    b = OnnxBuilder(length)
    x = b.input(1, 4, length)
    for dilation in dilations:
        y = b.conv(x, 4, 8, 3, dilations=[dilation], pads=[2 * dilation] * 2)
        signal, gate = b.Split(b.Relu(b.Slice(y, [0], [-2 * dilation], [2])), axis=1, outputs=2)
        x = b.Add(x, b.Mul(signal, b.Sigmoid(gate)))
    b.Gemm(b.Gather(x, -1, axis=2), b.random(4, 3))
    return b.proto()
