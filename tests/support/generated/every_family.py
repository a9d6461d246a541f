"""Every Hypothesis family of models, each with the number of cases that a quick run gives it."""

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from nnrig.checks.verify import verify
from nnrig.compiler import CompileOptions
from nnrig.graph import Graph, Node, Tensor
from nnrig.ops.recurrent.gru import GruOptions
from nnrig.samples.arrays import as_samples
from nnrig.targets import Model
from support.generated import (
    attention,
    classical,
    elementwise_layers,
    integer_recurrences,
    layers,
    nibble_layers,
    normalizations,
    stages,
    stateful_layers,
    typed_layers,
)
from support.generated.converter import Converter
from support.generated.dynamic_models import integer_products
from support.generated.onnx_models import OnnxBuilder, model_of, quantized, sample_for
from support.generated.sequences import Sequence
from support.generated.tall import global_average


class Gru:
    """TFLite has no GRU, so this makes the graph itself."""

    def __init__(self, seed, options):
        self._rng = np.random.default_rng(seed)
        *lead, depth, units = self._rng.integers(1, (4, 4, 20, 20)).tolist()
        batches, floats = lead[options.time_major], np.dtype(np.float32)
        shapes = {"weights": (3 * units, depth), "recurrent": (3 * units, units), "biases": (6 * units,)}
        constants = [Tensor(name, shape, floats, data=self._values(shape) / 4) for name, shape in shapes.items()]
        x, first = Tensor("x", (*lead, depth), floats), Tensor("first", (batches, units), floats)
        outputs = Tensor("each", (*lead, units), floats), Tensor("last", (batches, units), floats)
        self._graph = Graph("gru", (x, first), outputs, (Node("GRU", (x, *constants, first), outputs, options),))

    def _values(self, shape):
        return self._rng.normal(size=shape).astype(np.float32)

    def model(self, **options):
        return Model(self._graph, CompileOptions(**options))

    def sample(self):
        return [self._values(tensor.shape) for tensor in self._graph.inputs]


class OnnxCase:
    def __init__(self, proto):
        self._proto = proto

    def model(self, **options):
        return model_of(self._proto, **options)

    def sample(self):
        return sample_for(self.model())


def _onnx_block(seed, activations=None):
    """A block of a CNN as PyTorch exports it, in separate channels-first layers for the passes to fold."""
    b = OnnxBuilder(seed)
    before, after, height, width = b.rng.integers((1, 1, 3, 3), 10).tolist()
    x = b.Relu(b.batch_norm(b.conv(b.input(1, before, height, width), before, after, 1, 1), after))
    x = b.conv(b.Pad(x, [0, 0, *b.rng.integers(0, 2, 2), 0, 0, 1, 1]), after, after, 3, 3)
    b.Mul(x, b.Sigmoid(x))
    return OnnxCase(quantized(b.proto(), activations=activations) if activations else b.proto())


def _split_and_joined(seed):
    """As in a YOLO: the halves of a tensor meet again beside a third piece, and that is enlarged and rescaled."""
    b = Sequence("int8", seed)
    height, width, half = b.rng.integers(2, 7, 3).tolist()
    x = b.input(1, height, width, 2 * half)
    pieces = [b.crop(x, 3, 0, half), b.crop(x, 3, half, 2 * half), x]
    y = b.layer(
        "CONCATENATION", pieces, (*x.shape[:3], 4 * half), x.scales, x.zero_point, "ConcatenationOptions", Axis=3
    )
    size = (2 * height, 2 * width)
    y = b.moved("RESIZE_NEAREST_NEIGHBOR", y, [size], (1, *size, 4 * half), "ResizeNearestNeighborOptions")
    b.layer("QUANTIZE", [y], y.shape, x.scales * 2, 3)
    return b


def _gated_in_int16(seed):
    b = OnnxBuilder(seed, opset=21)
    x = b.input(b.rng.integers(1, 40).item())
    b.Mul(x, b.Sigmoid(x))
    return OnnxCase(quantized(b.proto(), activations="QInt16", extra_options={"ActivationSymmetric": True}))


def _reshape_before_relu(seed):
    """Converters add or drop an axis between a layer and its activation."""
    b = OnnxBuilder(seed)
    rows, before, after = b.rng.integers(2, 10, 3).tolist()
    b.Relu(b.Reshape(b.Gemm(b.input(rows, before), b.random(before, after)), [1, rows, after]))
    return OnnxCase(b.proto())


def _unrolled_gru(seed):
    """As Keras spells it out, step by step."""
    b = OnnxBuilder(seed)
    steps, depth, units = b.rng.integers((3, 2, 2), 7).tolist()
    x, hidden = b.input(steps, 1, depth), b.constant(np.zeros((1, units), np.float32))
    weights = [[b.constant(b.random(*lead, 3 * units)) for lead in ([size], [])] for size in (depth, units)]
    for step in range(steps):
        plain, recalled = (
            b.Split(b.Add(b.MatMul(each, matrix), bias), axis=1, outputs=3)
            for each, (matrix, bias) in zip((b.Gather(x, step), hidden), weights, strict=True)
        )
        update, reset = (b.Sigmoid(b.Add(plain[at], recalled[at])) for at in (0, 1))
        new = b.Tanh(b.Add(plain[2], b.Mul(reset, recalled[2])))
        hidden = b.Add(b.Mul(update, hidden), b.Mul(b.Sub(1.0, update), new))
    return OnnxCase(b.proto())


def _causal_conv1d(seed, kind):
    b = Converter(kind, seed)
    length, taps, dilation = b.rng.integers((1, 2, 2), (20, 5, 5)).tolist()
    b.causal_conv1d(b.input(1, length, 3), 4, taps, dilation)
    return b


_seeds = st.integers(0, 2**32)
_FLAGS = dict.fromkeys(("time_major", "reverse", "linear_before_reset"), st.booleans())
_OTHERS = {
    **typed_layers.FAMILIES,
    **elementwise_layers.FAMILIES,
    **nibble_layers.FAMILIES,
    **attention.FAMILIES,
    **stateful_layers.FAMILIES,
    **stages.FAMILIES,
    **classical.FAMILIES,
    **integer_recurrences.FAMILIES,
    **{f"detection-{kind}": family for kind, family in stateful_layers.DETECTIONS.items()},
    "mobile-network": layers.mobile_networks(),
    "causal-conv1d": st.builds(_causal_conv1d, _seeds, st.sampled_from(["int8", "float32"])),
    "global-average-by-rows": st.builds(global_average, _seeds),
    "gru": st.builds(Gru, _seeds, st.builds(GruOptions, **_FLAGS)),
    "unrolled-gru": st.builds(_unrolled_gru, _seeds),
    "spelt-out-normalization": normalizations.cases.map(OnnxCase),
    "reshape-before-relu": st.builds(_reshape_before_relu, _seeds),
    "split-and-joined": st.builds(_split_and_joined, _seeds),
    "onnx-dynamic": st.builds(integer_products, _seeds).map(OnnxCase),
    "onnx-16x8": st.builds(_gated_in_int16, _seeds),
    "onnx-float32": st.builds(_onnx_block, _seeds),
    "onnx-quantized": st.builds(_onnx_block, _seeds, st.sampled_from(["QInt8", "QUInt8"])),
}
_NARROW = ("depthwise-1d", "three-taps", "pointwise", "large-scales")
FAMILIES = {name: (family, 10 if name in _NARROW else 30) for name, family in layers.FAMILIES.items()} | {
    name: (family, 5) for name, family in _OTHERS.items()
}
compile_options = st.fixed_dictionaries(
    {"optimize": layers.goals, "ram_budget": st.sampled_from([None, None, None, 1 << 21])}
)


def assert_family_verifies(family, targets):
    strategy, count = FAMILIES[family]

    @settings(max_examples=count * settings.default.max_examples // 60)
    @given(strategy, compile_options)
    def check(builder, options):
        model = builder.model(**options)
        samples = as_samples(builder.sample(), model.inputs)
        for target in targets:
            result = verify(model, target, samples)
            assert not result.first_difference, result.summary()

    check()
