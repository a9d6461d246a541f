"""Models that plain int8 would ruin, and sound ones that look as if it did."""

import json
from pathlib import Path

import numpy as np
import onnx
import pytest

from nnrig import CheckError, quantize
from support.generated.litert_answer import litert_runs
from support.generated.onnx_models import OnnxBuilder, assert_verifies, model_of, onnxruntime_outputs
from support.quantizing.errors import one_by_one, relative_error, types_of
from support.quantizing.float_tflite import FloatBuilder


def inputs(*shape, count=24, seed=1):
    return [np.random.default_rng(seed).uniform(-2, 2, (count, *shape)).astype(np.float32)]


def widened(report):
    return [layer.name for layer in report.layers if layer.widened]


def answers(model, samples):
    if model[4:8] == b"TFL3":
        return np.array(litert_runs(model, one_by_one(samples)))[:, 0]
    proto = onnx.load_from_string(model)
    onnx.checker.check_model(proto, full_check=True)
    return np.array([onnxruntime_outputs(proto, each)[0] for each in one_by_one(samples)])


def both_answers(quantized, source, *shape, **options):
    """Of the quantised model and of the float one, on other samples than the calibration's; and the report."""
    model, report = quantized(source, inputs(*shape, count=64), **{"io": "float"} | options)
    return *(answers(each, inputs(*shape, seed=2)) for each in (model, source)), report


@pytest.mark.parametrize("axis", [0, 1, 2])
def test_scores_beside_boxes_keep_their_own_scale_and_only_the_joining_is_float(quantized, targets, axis):
    b = OnnxBuilder()
    x = b.input(1, 4, 4)
    boxes, scores = b.Mul(b.MatMul(x, b.random(4, 4)), 200.0), b.Sigmoid(b.MatMul(x, b.random(4, 4)))
    joined = b.Concat(boxes, scores, axis=axis)
    b.Identity(joined)
    found, expected, report = both_answers(quantized, b.proto().SerializeToString(), 1, 4, 4)

    for ours, theirs in zip(*(np.split(each, 2, axis + 1) for each in (found, expected)), strict=True):
        assert relative_error(ours, theirs) < 0.03
    assert [kind for _, kind in types_of(report)] == ["int8"] * 4 + ["float32"] * 2
    assert joined in widened(report) and f"'{joined}'" in report.summary().partition("Widened to float32")[2]
    assert_verifies(model_of(onnx.load(report.output)), targets("native"))


@pytest.mark.parametrize(("gain", "kind"), [(100.0, "int16"), (1e5, "float32")])
def test_an_integer_output_of_unlike_parts_becomes_int16_if_that_is_enough(quantized, gain, kind):
    b = FloatBuilder()
    small = b.dense(b.input(1, 8), 4)
    b.op(
        "CONCATENATION",
        [b.op("MUL", [small, [gain]], (1, 4), "MulOptions"), small],
        (1, 8),
        "ConcatenationOptions",
        Axis=1,
    )
    _, report = quantized(b.tflite(), inputs(1, 8))
    found, expected, _ = both_answers(quantized, b.tflite(), 1, 8)

    assert [each for _, each in types_of(report)] == ["int8", "int8", kind] and report.outputs[0].type == kind
    assert relative_error(found[..., 4:], expected[..., 4:]) < 0.03


@pytest.mark.parametrize("units", [[1000, 1, 1, 1], [1, 5, 25, 125], [0.01, 300, 300, 2]])
@pytest.mark.parametrize("opset", [13, 17])
def test_one_layer_that_gives_values_in_several_units_gets_int16(quantized, targets, units, opset):
    b = OnnxBuilder(opset=opset)
    x = b.Relu(b.MatMul(b.ReduceMean(b.input(1, 2, 8), axes=[1], keepdims=0), b.random(8, 16)))
    last = b.MatMul(b.Relu(b.MatMul(x, b.random(16, 16))), b.random(16, 4) * np.float32(units))
    found, expected, report = both_answers(quantized, b.proto().SerializeToString(), 1, 2, 8)

    assert widened(report) == [last]
    assert max(relative_error(found[..., at], expected[..., at]) for at in range(4)) < 0.15
    assert_verifies(model_of(onnx.load(report.output)), targets("native"))


def test_the_layers_around_an_uneven_tensor_deep_in_a_model_are_found(quantized):
    b, gains = OnnxBuilder(), np.float32([500, *[1] * 15])
    x = b.Relu(b.MatMul(b.Relu(b.MatMul(b.input(1, 8), b.random(8, 16))), b.random(16, 16)))
    first = b.MatMul(x, b.random(16, 16) * gains)
    second = b.Mul(b.Reshape(first, [1, 16]), 1 / gains)
    b.MatMul(b.Tanh(b.MatMul(second, b.random(16, 16))), b.random(16, 4))
    found, expected, report = both_answers(quantized, b.proto().SerializeToString(), 1, 8)

    assert widened(report) == [first, second] and relative_error(found, expected) < 0.1


def test_logits_far_from_0_keep_their_order_though_only_an_index_comes_out(quantized):
    b = OnnxBuilder()
    b.ArgMax(b.Gemm(b.MatMul(b.input(1, 8), b.random(8, 8)), b.random(8, 5), np.full(5, 900.0)), axis=1)
    found, expected, report = both_answers(quantized, b.proto().SerializeToString(), 1, 8)

    assert len(widened(report)) == 1 and np.mean(found == expected) > 0.9


@pytest.mark.parametrize("size", [-1e4, -1e9])
def test_logits_that_come_out_masked_keep_the_others(quantized, size):
    b = OnnxBuilder()
    x = b.input(1, 8)
    b.Add(b.MatMul(x, b.random(8, 8)), b.Where(b.Less(x, 0.0), size, 0.0))
    found, expected, _ = both_answers(quantized, b.proto().SerializeToString(), 1, 8)

    assert relative_error(found[expected > -100], expected[expected > -100]) < 0.03


@pytest.mark.parametrize("ending", ["Identity", "Relu", "Sigmoid", "Softmax"])
@pytest.mark.parametrize("classes", [10, 300])
def test_classes_that_are_rare_or_near_0_by_chance_widen_nothing(quantized, ending, classes):
    for seed in range(3):
        b = OnnxBuilder(seed)
        getattr(b, ending)(b.Gemm(b.input(1, 8), b.random(8, classes), b.rng.normal(0, 3, classes)))

        assert not widened(quantized(b.proto().SerializeToString(), inputs(1, 8))[1])


@pytest.mark.slow
def test_a_classifier_that_loses_accuracy_to_a_small_error_is_widened(tmp_path):
    """Two classes always nearly tie, far above the third."""
    b = OnnxBuilder()
    b.Gemm(b.MatMul(b.input(1, 4), b.random(4, 8)), b.random(8, 3) / 20, [9.0, 9.0, -9.0])
    onnx.save(b.proto(), tmp_path / "float.onnx")
    [samples] = inputs(1, 4, count=100)
    labels = answers(b.proto().SerializeToString(), [samples]).argmax(axis=-1).ravel()
    np.savez(tmp_path / "set.npz", input_0=samples, labels=labels)
    report = quantize(tmp_path / "float.onnx", tmp_path / "set.npz", tmp_path / "out.onnx")

    assert np.mean(answers(report.output.read_bytes(), [samples]).argmax(axis=-1).ravel() == labels) >= 0.96
    assert "since the accuracy would otherwise fall from 100.00%" in report.summary()


def test_a_model_that_only_works_in_float_is_a_no_that_names_the_layer(nnrig, tmp_path):
    """Its one layer gives the small difference of two large products."""
    b = FloatBuilder()
    b.op("FULLY_CONNECTED", [b.input(1, 3), [[1e5, -1e5, 1.0]], None], (1, 1), "FullyConnectedOptions")
    [samples], [layer] = inputs(1, 3), b.operators[0].outputs
    samples[..., 1] = samples[..., 0]
    (source := tmp_path / "float.tflite").write_bytes(b.tflite())
    np.save(tmp_path / "samples.npy", samples)
    result = nnrig("quantize", source, "-c", tmp_path / "samples.npy", "-o", out := tmp_path / "out.tflite", "--json")

    report = json.loads(result.stdout)
    assert result.returncode == 1 and not out.exists() and f"at fault are '{layer.name}'" in report["failure"]
    assert [each["name"] for each in report["layers"] if each["widened"]] == [
        layer.name
    ] and layer.name in result.stderr
    with pytest.raises(CheckError, match="larger --max-error"):
        quantize(source, samples, out)
    assert quantize(source, samples, out, max_error=np.inf).parts[0].error > 0.5 and Path(out).exists()


def test_an_input_that_calibration_left_at_0_is_not_clipped_to_a_guess(quantized):
    b = OnnxBuilder()
    b.Add(b.MatMul(b.input(1, 8), b.random(8, 4)), b.MatMul(b.Flatten(b.input(1, 8)), b.random(8, 4) / 100))
    source, [x] = b.proto().SerializeToString(), inputs(1, 8)
    model, report = quantized(source, [x, 0 * x])

    assert relative_error(answers(model, [x / 2, 30 * x]), answers(source, [x / 2, 30 * x])) < 0.05
    assert "its input is 0 in every sample" in report.summary()
