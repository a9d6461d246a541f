"""Tensors that one int8 scale suits badly: channels of very different sizes, and samples of very different sizes."""

from unittest.mock import patch

import numpy as np
import onnx
import pytest

from nnrig.quantizer import quantization
from nnrig.quantizer.tflite.writer import Operator, Tensor, constant, write_model
from support.generated.litert_answer import litert_runs
from support.generated.onnx_models import OnnxBuilder, onnxruntime_outputs
from support.quantizing.errors import relative_error, types_of

SIZES = np.geomspace(1, 1 / 300, 8, dtype=np.float32)
"""Of the channels between two layers. The second makes up for them."""


def convolutions(b, between=lambda b, x: b.Relu(x), group=1):
    x = b.Conv(b.input(1, 4, 6, 6), b.random(8, 4, 1, 1) * SIZES.reshape(-1, 1, 1, 1), b.random(8) * SIZES)
    columns = np.repeat(SIZES.reshape(group, -1), 8 // group, axis=0)[..., None, None]
    b.Conv(between(b, x), b.random(8, 8 // group, 3, 3) / columns, group=group)


def products(b):
    x = b.Add(b.MatMul(b.input(1, 4, 6, 6), b.random(6, 8) * SIZES), b.random(8) * SIZES)
    b.MatMul(x, b.random(8, 5) / SIZES[:, None])


def dense_layers(b):
    x = b.Gemm(b.Flatten(b.input(1, 4, 6, 6)), b.random(8, 144) * SIZES[:, None], transB=1)
    b.Gemm(x, b.random(8, 20) / SIZES[:, None])


def error_of(quantized, data, run, **options):
    samples = np.random.default_rng(0).normal(size=(12, 1, 4, 6, 6)).astype(np.float32)
    result, report = quantized(data, samples, io="float", max_error=1e6, **options)
    return relative_error(*([run(each, x) for x in samples] for each in (result, data))), report


def on_onnxruntime(data, x):
    return onnxruntime_outputs(onnx.load_from_string(data), [x])[0]


def on_litert(data, x):
    return litert_runs(data, [[x]])[0][0]


def assert_evened_out(quantized, data, run):
    error, report = error_of(quantized, data, run)
    with patch.object(quantization, "equalized_weights", return_value={}):
        assert error < 0.04 and error_of(quantized, data, run)[0] > 10 * error
    assert {kind for _, kind in types_of(report)} == {"int8"}
    assert max(layer.total_error for layer in report.layers) < 0.05


@pytest.mark.parametrize(
    "build",
    [convolutions, lambda b: convolutions(b, group=2), lambda b: convolutions(b, group=8), products, dense_layers],
)
def test_the_channels_between_two_onnx_layers_are_evened_out(quantized, build):
    build(b := OnnxBuilder())
    assert_evened_out(quantized, b.proto().SerializeToString(), on_onnxruntime)


def test_the_channels_of_a_separable_convolution_are_evened_out_in_tflite(quantized):
    random, sizes = OnnxBuilder().random, SIZES[:6] ** 1.4
    x, inner, y = (Tensor(name, (1, 4, 6, 6), "float32") for name in ("x", "inner", "y"))
    steps = {"StrideH": 1, "StrideW": 1}
    first = [x, constant("depthwise", random(1, 3, 3, 6) * sizes), constant("first", random(6) * sizes)]
    second = [inner, constant("pointwise", random(6, 1, 1, 6) / sizes), constant("second", random(6))]
    operators = [
        Operator("DEPTHWISE_CONV_2D", first, [inner], "DepthwiseConv2DOptions", steps | {"DepthMultiplier": 1}),
        Operator("CONV_2D", second, [y], "Conv2DOptions", steps),
    ]
    assert_evened_out(quantized, write_model([x], operators, [y]), on_litert)


def test_a_tensor_with_an_upper_clamp_or_another_reader_keeps_its_values(quantized):
    clamped, shared = OnnxBuilder(), OnnxBuilder()
    convolutions(clamped, lambda b, x: b.Clip(x, 0.0, 0.5))
    convolutions(shared)
    for proto in (clamped.proto(), shared.proto(shared.nodes[1].output[0], shared.nodes[2].output[0])):
        with patch.object(quantization, "observe", wraps=quantization.observe) as calibrations:
            error_of(quantized, proto.SerializeToString(), on_onnxruntime)
        assert calibrations.call_count == 1


@pytest.mark.parametrize(("quiet", "first"), [(0.01, "int16"), (0.8, "int8")])
def test_layers_that_meet_both_loud_and_quiet_samples_become_int16(quantized, quiet, first):
    b = OnnxBuilder()
    x = b.Log(b.Add(b.Abs(b.Gemm(b.input(1, 16), b.random(32, 16), transB=1)), quiet / 3))
    b.Gemm(b.Gemm(x, b.random(16, 32), transB=1), b.random(8, 16), transB=1)
    samples = b.rng.normal(size=(16, 16)) * np.where(np.arange(16) % 4, quiet, 1)[:, None]
    _, report = quantized(b.proto().SerializeToString(), samples.astype(np.float32))

    products = [kind for operator, kind in types_of(report) if operator == "Gemm"]
    assert products == [first, "int8", "int8"]
    assert ("under 6 steps" in report.summary()) == (first == "int16")
