"""Models that PyTorch's QAT exports before `convert()`: float weights and BatchNorm, around fake quantisation."""

import numpy as np
import pytest

from nnrig import Rig
from support.generated.onnx_models import OnnxBuilder, assert_verifies, model_of, onnxruntime_outputs, sample_for

STEP = 0.03


def rounded(b, x, scale=STEP, zero=128, dtype=np.uint8, **axis):
    parameters = np.float32(scale), np.full(np.shape(scale), zero, dtype)
    return b.DequantizeLinear(b.QuantizeLinear(x, *parameters, **axis), *parameters, **axis)


def weights_of(b, values, per_channel):
    scales = np.abs(values).reshape(len(values), -1).max(axis=1) / 127
    return (
        rounded(b, values, scales, 0, np.int8, axis=0) if per_channel else rounded(b, values, scales.max(), 0, np.int8)
    )


def conv_with_batch_norm(b, x, inputs, outputs, per_channel, group=1):
    """The weights are scaled as the BatchNorm will be, and that is undone before it."""
    gain, variance = b.rng.uniform(0.5, 2, outputs) * b.rng.choice([-1, 1], outputs), b.rng.uniform(0.5, 2, outputs)
    factors = (gain / np.sqrt(variance)).astype(np.float32).reshape(-1, 1, 1, 1)
    weights = weights_of(b, b.random(outputs, inputs // group, 3, 3) * factors, per_channel)
    y = b.Add(b.Div(b.Conv(x, weights, group=group), factors.reshape(1, -1, 1, 1)), b.random(1, outputs, 1, 1))
    return b.BatchNormalization(y, gain, b.random(outputs) / 2, b.random(outputs) / 2, variance)


def float_work(model):
    file = model.compile("cortex-m4").file
    return [layer.operator for layer in file.layers if layer.kernels and layer.tensor.dtype == np.float32]


def steps_off(proto, target):
    model = model_of(proto)
    assert_verifies(model, target, inputs := sample_for(model))
    [ours], [theirs] = target.load(model).run(inputs).outputs, onnxruntime_outputs(proto, inputs)
    assert np.ptp(theirs) > 20 * STEP
    return round(np.abs(ours - theirs).max() / STEP)


@pytest.mark.parametrize("per_channel", [False, True])
def test_a_network_runs_in_integers_from_end_to_end(targets, per_channel):
    b = OnnxBuilder()
    x = rounded(b, b.Relu(conv_with_batch_norm(b, rounded(b, b.input(1, 3, 10, 10)), 3, 8, per_channel)), zero=0)
    x = b.Relu(rounded(b, conv_with_batch_norm(b, x, 8, 8, per_channel, group=8)))
    x = b.Flatten(b.AveragePool(x, kernel_shape=[3, 3], strides=[3, 3]))
    rounded(b, b.Gemm(x, weights_of(b, b.random(10, 32), per_channel), b.random(10) / 2, transB=1))

    assert float_work(model_of(b.proto())) == ["DEQUANTIZE"]
    assert steps_off(b.proto(), targets("native")) <= 1


@pytest.mark.parametrize(("lowest", "is_integer"), [(-127, True), (-128, False)])
def test_a_negative_factor_flips_the_weights_if_they_have_room(targets, lowest, is_integer):
    b = OnnxBuilder()
    values = b.rng.integers(-100, 100, (6, 8)) / 256
    values[0, 0] = lowest / 256
    product = b.Gemm(rounded(b, b.input(2, 8)), rounded(b, values, 1 / 256, 0, np.int8), transB=1)
    rounded(b, b.Sub(b.random(6), b.Mul(product, 1.5)))

    assert (float_work(model_of(b.proto())) == ["DEQUANTIZE"]) == is_integer
    assert steps_off(b.proto(), targets("native")) <= 1


def test_an_average_that_no_integer_layer_reads_is_not_rounded(targets):
    b = OnnxBuilder()
    b.GlobalAveragePool(rounded(b, b.input(1, 3, 4, 4)))
    model = model_of(b.proto())
    ours, theirs = (
        targets("native").load(model).run(sample_for(model)).outputs,
        onnxruntime_outputs(b.proto(), sample_for(model)),
    )

    np.testing.assert_allclose(ours, theirs, atol=1e-6)


def test_a_model_that_ends_in_uint8_can_be_profiled(tmp_path):
    """The advice compiles it without its float ends, so that a tensor which the frontend made up is an output."""
    b = OnnxBuilder()
    rounded(b, b.Gemm(rounded(b, b.input(1, 8)), weights_of(b, b.random(6, 8), False), transB=1))
    (path := tmp_path / "qat.onnx").write_bytes(b.proto().SerializeToString())
    with Rig("native") as rig:
        assert sum(layer.macs for layer in rig.load(path).profile().layers) == 48
