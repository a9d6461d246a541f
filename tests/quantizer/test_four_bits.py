"""`--weights int4`"""

import numpy as np
import onnx
import pytest
import tflite
from hypothesis import given, settings
from hypothesis import strategies as st

from nnrig import quantize
from nnrig.errors import InputError
from nnrig.quantizer.four_bits import round_to_four_bits
from nnrig.quantizer.network import Layer, Weights
from nnrig.quantizer.tflite.writer import write_model
from nnrig.targets import Model
from support.generated.litert_answer import litert_runs
from support.generated.onnx_models import OnnxBuilder, assert_verifies, model_of, onnxruntime_outputs, quantized
from support.generated.tflite_micro_answer import tflite_micro_runs
from support.generated.typed import TypedBuilder
from support.quantizing.errors import one_by_one, relative_error

pytestmark = pytest.mark.slow


def smooth(seed, count, *shape):
    """Correlated, as real inputs are, and not centred on 0."""
    mixing = np.random.default_rng(0).normal(size=(6, np.prod(shape)))
    rng = np.random.default_rng(seed)
    values = rng.normal(size=(count, 6)) @ mixing / 3 + rng.normal(0.3, 0.05, (count, mixing.shape[1]))
    return values.reshape(count, *shape).astype(np.float32)


def bits_of(report):
    return [layer.weight_bits for layer in report.layers if layer.weight_bits]


def onnx_network():
    b = OnnxBuilder(opset=13)
    x = b.Relu(b.conv(b.input(1, 8, 6, 5), 8, 16, 3, 3, pads=[1, 1, 1, 1]))
    x = b.Flatten(b.conv(x, 16, 16, 3, 3, group=16))
    x = b.Relu(b.Gemm(x, b.random(40, 192), b.random(40), transB=1))
    b.MatMul(x, b.random(40, 15))
    return b


@pytest.mark.parametrize("scheme", ["int8", "16x8"])
def test_an_onnx_model_gets_int4_weights_and_errs_less_than_onnxruntimes(tmp_path, targets, scheme):
    onnx.save(source := onnx_network().proto(), tmp_path / "float.onnx")
    how = {"weights": "int4", "scheme": scheme, "max_error": 50}
    report = quantize(tmp_path / "float.onnx", smooth(1, 80, 8, 6, 5), tmp_path / "ours.onnx", **how)

    ours, samples = onnx.load(report.output), smooth(2, 20, 1, 8, 6, 5)
    onnx.checker.check_model(ours, full_check=True)
    assert bits_of(report) == [4, 8, 4, 4]
    assert sum(each.data_type == onnx.TensorProto.INT4 and len(each.dims) > 1 for each in ours.graph.initializer) == 3
    theirs = quantized(onnx.version_converter.convert_version(source, 21), weights="QInt4", per_channel=True)
    expected, *found = ([onnxruntime_outputs(each, [x])[0] for x in samples] for each in (source, ours, theirs))
    assert relative_error(found[0], expected) < relative_error(found[1], expected) / 2
    assert_verifies(Model.read(report.output), targets("native"))


@pytest.mark.parametrize("scheme", ["int8", "16x8"])
def test_a_tflite_model_runs_in_both_interpreters_and_its_weights_take_half_the_flash(tmp_path, scheme):
    b = TypedBuilder("float32")
    x = b.conv(b.input(1, 5, 5, 31), 15, activation="RELU")
    b.dense(b.reshape(x, 1, 375), 20)
    (tmp_path / "float.tflite").write_bytes(source := write_model(b.inputs, b.operators, b.operators[-1].outputs))
    calibration, runs = smooth(1, 80, 5, 5, 31), one_by_one([smooth(2, 8, 1, 5, 5, 31)])
    narrow, wide = (
        quantize(
            tmp_path / "float.tflite", calibration, tmp_path / f"{to}.tflite", weights=to, scheme=scheme, io="float"
        )
        for to in ("int4", "int8")
    )

    assert bits_of(narrow) == [4, 4] and "11,685 of 11,685 weights" in narrow.summary()
    data = narrow.output.read_bytes()
    graph = tflite.Model.GetRootAs(data).Subgraphs(0)
    types = [graph.Tensors(at).Type() for at in range(graph.TensorsLength())]
    assert types.count(tflite.TensorType.INT4) == (scheme == "int8")
    for interpreter in (litert_runs, tflite_micro_runs):
        assert relative_error(interpreter(data, runs), litert_runs(source, runs)) < 0.08
    sizes = [len(Model.read(each.output).compile("cortex-m4").file.blob) for each in (narrow, wide)]
    assert sizes[1] - sizes[0] > 0.47 * 11_685


def test_a_layer_that_4_bits_would_spoil_keeps_8(tmp_path):
    """One huge weight in each channel, on an input that is always 0, leaves no steps for the others."""
    b = OnnxBuilder(opset=21)
    weights = b.random(32, 32)
    weights[0] = 3
    hidden = b.MatMul(b.Mul(b.input(1, 32), np.float32(np.arange(32) > 0)), weights)
    b.MatMul(hidden, b.random(32, 40))
    onnx.save(b.proto(), path := tmp_path / "float.onnx")
    samples = smooth(1, 100, 32) + np.random.default_rng(3).normal(0, 0.2, (100, 32)).astype(np.float32)

    report = quantize(path, samples, tmp_path / "out.onnx", weights="int4")
    assert bits_of(report) == [8, 4] and report.parts[0].error < 0.12
    assert f"Kept at 8 bits, since 4 would cost too much accuracy or speed: '{hidden}'." in report.summary()
    assert bits_of(quantize(path, samples, tmp_path / "out.onnx", weights="int4", keep_int8="matmul*")) == [8, 8]
    with pytest.raises(InputError, match="Add --weights int4"):
        quantize(path, samples, tmp_path / "out.onnx", keep_int8="matmul*")


def test_the_error_is_judged_on_samples_that_the_rounding_has_not_seen(tmp_path):
    """With fewer samples than inputs, rounding can hide much of its error where no sample looks."""
    b = OnnxBuilder(opset=21)
    b.MatMul(b.input(1, 256), b.random(256, 64))
    onnx.save(source := b.proto(), path := tmp_path / "float.onnx")
    samples, others = np.float32(b.rng.normal(size=(2, 64, 1, 256)))

    def reported_and_true(max_error):
        report = quantize(path, samples[:, 0], tmp_path / "out.onnx", weights="int4", max_error=max_error)
        runs = ([onnxruntime_outputs(each, [x])[0] for x in others] for each in (onnx.load(report.output), source))
        return bits_of(report), report.parts[0].error, relative_error(*runs)

    bits, reported, true = reported_and_true(100)
    assert bits == [4] and reported == pytest.approx(true, rel=0.15)
    # 4 bits may add half of the limit.
    assert reported_and_true(2 * 80 * true)[0] == [8]
    with pytest.raises(InputError, match="has only one"):
        quantize(path, samples[:1, 0], tmp_path / "out.onnx", weights="int4")


def test_labels_hold_the_loss_to_a_point(tmp_path):
    """Forty classes nearly tie, so a small error in the scores changes many answers."""
    b = OnnxBuilder(opset=21)
    weights = b.random(64, 40)
    b.Add(b.MatMul(b.input(1, 64), weights), np.zeros(40, np.float32))
    onnx.save(b.proto(), path := tmp_path / "float.onnx")
    samples = b.rng.normal(size=(300, 64)).astype(np.float32)
    np.savez(tmp_path / "test.npz", x0=samples, labels=(samples @ weights).argmax(axis=1))

    how = {"output": tmp_path / "out.onnx", "weights": "int4", "max_error": 30}
    assert bits_of(quantize(path, samples, **how)) == [4]
    assert bits_of(quantize(path, samples, test=tmp_path / "test.npz", **how)) == [8]


@settings(max_examples=settings.default.max_examples // 10)
@given(st.integers(0, 2**32), st.sampled_from([33, 130, 1100]))
def test_rounding_that_knows_the_inputs_beats_the_nearest_step(seed, depth):
    b = OnnxBuilder(seed)
    weights = b.random(depth, 16)
    weights[:, 0] = 0
    name = b.MatMul(b.input(50, depth), weights)
    layer = Layer(name, "MatMul", ("x0",), (name,), weights=Weights(name, weights, 1, None))

    found = round_to_four_bits(
        model_of(b.proto()).graph, [layer], zip(smooth(seed, 2000, depth).reshape(-1, 50, depth)), True
    )

    rounded, others = found[layer].weights, smooth(seed + 1, 100, depth)
    assert rounded.steps.min() >= -8 and rounded.steps.max() <= 7 and not rounded.steps[:, 0].any()
    scales = np.abs(weights).max(axis=0).clip(1e-9) / 7
    ours, plain = (
        relative_error(others @ each, others @ weights)
        for each in (rounded.steps * rounded.scales, np.rint(weights / scales) * scales)
    )
    assert ours < 0.7 * plain
