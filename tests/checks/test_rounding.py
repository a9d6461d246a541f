"""Rounding is never called a fault, and a small fault is never called rounding."""

from types import SimpleNamespace

import numpy as np
import pytest

from nnrig.checks.rounding.outputs import OutputRanges
from nnrig.checks.verify import verify
from nnrig.checks.verify.answers import find_answers
from nnrig.samples.arrays import as_samples
from nnrig.samples.made_up import made_up_samples
from support.generated import cancelling
from support.generated.converter import Converter
from support.generated.faulty import changing, faulty
from support.generated.litert_answer import litert_runs
from support.generated.onnx_models import OnnxBuilder, model_of, onnxruntime_outputs, sample_for

each_recipe = pytest.mark.parametrize("recipe", cancelling.RECIPES, ids=lambda recipe: recipe.__name__)


def recording(model, rows):
    """`rows` has the outputs for each sample."""
    named = [{tensor.name: values for tensor, values in zip(model.outputs, row, strict=True)} for row in rows]
    return SimpleNamespace(name="the recording", values=lambda samples: named)


def scaled_by(factor):
    return changing(lambda values: np.multiply(values, np.float32(factor), out=values))


@each_recipe
@pytest.mark.parametrize("isolate", [False, True])
def test_a_model_that_cancels_verifies(targets, recipe, isolate):
    _, model, samples = cancelling.built(recipe)
    result = verify(model, targets("native"), samples, isolate=isolate)
    assert result.passed, result.summary()


@each_recipe
def test_it_agrees_with_onnxruntime_by_layer_and_by_outputs(targets, tmp_path, recipe):
    proto, model, samples = cancelling.built(recipe)
    (tmp_path / "m.onnx").write_bytes(proto.SerializeToString())
    outputs = recording(model, [onnxruntime_outputs(proto, samples[index]) for index in range(len(samples))])

    for answers in (find_answers("onnxruntime", tmp_path / "m.onnx", model.graph, samples), outputs):
        result = verify(model, targets("native"), samples, against=answers)
        assert result.passed, result.summary()


@each_recipe
def test_its_outputs_lie_in_the_range_that_a_self_test_holds(targets, recipe):
    _, model, samples = cancelling.built(recipe)
    ranges, session = OutputRanges(model.graph, samples), targets("native").load(model)
    for index in range(len(samples)):
        [found] = session.run(samples[index]).outputs
        assert ranges.around(index, model.outputs[0], [found]).holds(found).all()


def deep_model():
    """40 layers, with the names of some of each kind."""
    b = OnnxBuilder()
    x, names = b.input(1, 16, 6, 6), {}
    for _ in range(8):
        y = names["convolution"] = b.Relu(b.batch_norm(b.conv(x, 16, 16, 3, 3, pads=[1] * 4), 16))
        names["sum"] = b.Add(x, y)
        x = names["normalisation"] = b.InstanceNormalization(names["sum"], 1 + b.random(16) ** 2, b.random(16))
    x = names["pool"] = b.GlobalAveragePool(x)
    x = names["dense"] = b.Gemm(b.Flatten(x), b.random(10, 16), b.random(10), transB=1)
    x = names["tanh"] = b.Tanh(x)
    names["softmax"] = b.Softmax(x)
    return model_of(b.proto()), names


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["convolution", "sum", "normalisation", "pool", "dense", "tanh", "softmax"])
def test_an_error_of_one_part_in_20_000_deep_in_a_model_is_named(kind):
    model, names = deep_model()
    result = verify(model, faulty(names[kind], scaled_by(1 + 5e-5)), made_up_samples(model.inputs, 1))
    assert (result.passed, result.first_difference.name) == (False, names[kind])


def test_the_outputs_of_a_deep_model_keep_a_narrow_range():
    model, _ = deep_model()
    ranges, [output] = OutputRanges(model.graph, made_up_samples(model.inputs, 1)), model.outputs
    allowed = ranges.widest(0, output)
    assert ((allowed.high - allowed.low) / 2 / ranges.expected(0, output)).max() < 2e-4


@pytest.mark.parametrize("operator", ["LSTM", "GRU"])
def test_a_small_error_in_a_recurrent_layer_is_found(operator):
    b, rows = OnnxBuilder(), 16 * {"LSTM": 4, "GRU": 3}[operator]
    getattr(b, operator)(b.input(50, 1, 8), b.random(rows, 8)[None], b.random(rows, 16)[None], hidden_size=16)
    model = model_of(b.proto())
    [name] = (layer.tensor.name for layer in model.compile("host").file.layers if layer.kernels)
    assert not verify(model, faulty(name, scaled_by(1 + 1e-4))).passed


def test_large_values_do_not_hide_an_error_in_the_small_ones_beside_them(targets):
    b = OnnxBuilder()
    y = b.MatMul(b.input(1, 8), b.random(8, 2) * np.float32([1e6, 1]))
    model = model_of(b.proto())
    samples = as_samples(sample_for(model), model.inputs)
    [right] = targets("native").load(model).run(samples[0]).outputs
    wrong = np.float32([1, 1.001])

    assert not verify(model, faulty(y, scaled_by(wrong)), samples).passed
    assert not verify(model, targets("native"), samples, against=recording(model, [[right * wrong]])).passed


@pytest.mark.parametrize("wrong", [np.nan, np.inf, 0.1])
def test_a_sum_that_cancels_may_still_be_wrong(wrong):
    proto, model, samples = cancelling.built(cancelling.lone_logit)
    result = verify(model, faulty(proto.graph.output[0].name, changing(lambda values: values.fill(wrong))), samples)
    assert result.diagnosis.cause == "kernel"


def test_a_near_tie_does_not_excuse_another_answer():
    proto, model, samples = cancelling.built(cancelling.argmax)

    def take_the_twin(values):
        values[:] = (values + 12) % 24

    assert not verify(model, faulty(proto.graph.output[0].name, changing(take_the_twin)), samples).passed


@pytest.mark.parametrize("name", ["litert", "litert-reference"])
@pytest.mark.parametrize("per_channel", [False, True])
def test_a_hybrid_model_agrees_with_litert_until_its_answers_are_wrong(targets, tmp_path, name, per_channel):
    b = Converter("hybrid")
    b.dense(b.conv(b.input(2, 6, 6, 8), 8), 10, per_channel=per_channel)
    (tmp_path / "m.tflite").write_bytes(b.tflite())
    model, native = b.model(), targets("native")
    samples = made_up_samples(model.inputs)
    layers = find_answers(name, tmp_path / "m.tflite", model.graph, samples)
    outputs = recording(model, litert_runs(b.tflite(), [samples[index] for index in range(len(samples))]))

    for answers, factor in ((layers, 1.02), (outputs, 1.1)):
        result = verify(model, native, samples, against=answers)
        assert result.passed and all(gap.largest > 1e-4 for gap in result.agreement.outputs), result.summary()
        last = model.outputs[0].name
        rows = [row | {last: row[last] * np.float32(factor)} for row in answers.values(samples)]
        wrong = SimpleNamespace(name=name, values=lambda samples, rows=rows: rows)
        assert not verify(model, native, samples, against=wrong).passed
