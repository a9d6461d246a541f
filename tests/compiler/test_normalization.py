"""Normalisations that a framework spelt out run as one layer, and pass `verify` at the usual tolerance."""

import tracemalloc

import numpy as np
import pytest
from hypothesis import given, settings

from nnrig.checks.verify import verify
from nnrig.compiler.passes.normalization import fuse_normalizations
from support.generated import normalizations
from support.generated.faulty import changing, faulty
from support.generated.litert_answer import litert_runs
from support.generated.normalizations import KerasConverter, PoolingBuilder, inverse_root, keras, keras_moments, pytorch
from support.generated.onnx_models import (
    OnnxBuilder,
    assert_runs_as_in_onnxruntime,
    assert_verifies,
    model_of,
    working_operators,
)

NORM = "LAYER_NORMALIZATION"


@pytest.fixture
def run(targets):
    return lambda b, *outputs, **how: assert_runs_as_in_onnxruntime(b.proto(*outputs), targets("native"), **how)


def groups_then_layer(**how):
    b = KerasConverter("float32")
    x = b.reshape(b.conv(b.input(2, 5, 4, 3), 6), 2, 5, 4, 2, 3)
    x = b.normalization(x, [1, 2, 4], (1, 1, 1, 2, 3), "RELU", **how)
    b.normalization(b.reshape(x, 2, 20, 6), [2], (6,), "RELU6", **how)
    return b


@pytest.mark.parametrize("target", ["sanitized", pytest.param("renode:nucleo-f429zi", marks=pytest.mark.renode)])
@pytest.mark.parametrize("centre_first", [True, False])
def test_keras_layers_in_a_tflite_file_verify_and_give_literts_answer(targets, target, centre_first):
    b = groups_then_layer(centre_first=centre_first)
    model, inputs = b.model(), b.sample()
    [[expected]] = litert_runs(b.tflite(), [inputs])

    result = verify(model, targets(target))

    assert result.passed, result.summary()
    assert working_operators(model).count(NORM) == 2 and "MEAN" not in working_operators(model)
    np.testing.assert_allclose(targets(target).load(model).run(inputs).outputs[0], expected, 0, 1e-5)


@pytest.mark.slow
@settings(max_examples=settings().max_examples // 2)
@given(normalizations.cases)
def test_each_spelling_over_any_axes_in_any_layout_becomes_one_layer(targets, proto):
    operators = assert_runs_as_in_onnxruntime(proto, targets("sanitized"))
    assert operators.count(NORM) == 1 and "MEAN" not in operators


def test_means_that_keras_exports_as_global_pools_are_understood(run):
    b = PoolingBuilder()
    keras(b, b.input(1, 10, 16), [2], b.random(16), b.random(16))
    assert run(b) == [NORM, "ADD"]


def test_a_normalisation_between_convolutions_moves_no_elements(run):
    b = OnnxBuilder()
    x = b.conv(b.Transpose(b.input(1, 5, 7, 3), perm=[0, 3, 1, 2]), 3, 8, 1, 1)
    x = b.InstanceNormalization(pytorch(b, x, [1], b.random(8, 1, 1), b.random(8, 1, 1)), b.random(8), b.random(8))
    b.Transpose(b.conv(x, 8, 2, 1, 1), perm=[0, 2, 3, 1])
    assert "TRANSPOSE" not in run(b)


@pytest.mark.parametrize(
    "values",
    [
        np.full((3, 50), 0.7),
        101_325 + np.random.default_rng(0).normal(size=(3, 50)),
        np.tile([0.1, -0.2, 0.3], (1, 100_000)),
    ],
    ids=["equal", "far from zero", "long"],
)
def test_values_that_are_hard_to_sum_verify(targets, values):
    b = OnnxBuilder()
    keras(b, b.input(*values.shape), [1], 1.0, 0.0)
    assert_verifies(model_of(b.proto()), targets("native"), [np.float32(values)])


def test_moments_without_a_normalisation_lose_only_the_mean_that_is_zero(run):
    b = OnnxBuilder()
    _, mean, variance = keras_moments(b, b.input(2, 30, 8), [1])
    assert run(b, mean, variance).count("MEAN") == 2


@pytest.mark.parametrize("builder", [OnnxBuilder, PoolingBuilder])
def test_a_mean_of_centred_values_that_alone_decides_an_output_is_still_computed(targets, builder):
    b = builder()
    x = b.input(1, 2, 3)
    b.Neg(b.ReduceMean(b.Sub(x, b.ReduceMean(x, axes=[2])), axes=[2]))
    model = model_of(b.proto())

    [found] = targets("native").load(model).run([np.float32([[[1, 2, 3], [1, np.nan, 3]]])]).outputs

    np.testing.assert_array_equal(found.ravel(), [0, np.nan])
    assert verify(model, targets("native")).passed


def test_a_global_pool_that_cancels_passes_unless_it_is_wrong(targets):
    b = PoolingBuilder()
    x = b.input(1, 10, 16)
    drift = b.GlobalAveragePool(b.Sub(x, b.GlobalAveragePool(x)))
    model = model_of(b.proto())

    assert verify(model, targets("native")).passed
    assert not verify(model, faulty(drift, changing(lambda values: values.fill(0.01)))).passed


def test_axes_that_the_kernel_cannot_walk_stay_separate_layers_and_verify(run):
    b = OnnxBuilder()
    keras(b, b.input(3, 4, 5, 2), [0, 2], b.random(2), b.random(2))
    assert NORM not in run(b)


def test_statistics_that_others_read_or_that_are_kept_still_exist(run):
    b = OnnxBuilder()
    centred, mean, variance = keras_moments(b, b.input(4, 9), [1])
    b.Add(b.Tanh(b.Mul(centred, inverse_root(b, variance))), mean)

    assert run(b) == ["MEAN", NORM, "TANH", "ADD"]
    assert NORM not in run(b, keep_tensors=(centred,))


def test_a_pool_that_no_arithmetic_reads_compiles_without_arrays_of_its_inputs_size():
    b = OnnxBuilder()
    b.conv(b.GlobalAveragePool(b.input(1, 16, 1024, 1024)), 16, 2, 1, 1)
    model = model_of(b.proto())
    tracemalloc.start()
    try:
        fuse_normalizations(model.graph, frozenset())
        assert tracemalloc.get_traced_memory()[1] < 1 << 24
    finally:
        tracemalloc.stop()


def variance_over(b, x, axis):
    return keras_moments(b, x, [axis])[2]


def centred(b, x):
    return b.Sub(x, b.ReduceMean(x, axes=[1]))


def divided(b, values, variance):
    return b.Mul(values, inverse_root(b, variance))


LOOKALIKES = {
    "a variance over another axis": lambda b, x: divided(b, centred(b, x), variance_over(b, x, 0)),
    "another tensor's variance": lambda b, x: divided(b, centred(b, x), variance_over(b, b.Tanh(x), 1)),
    "other rows' variances": lambda b, x: divided(b, centred(b, x), b.Transpose(variance_over(b, x, 1))),
    "other rows' means": lambda b, x: divided(
        b, b.Sub(x, b.ReduceMean(x, axes=[1], keepdims=0)), variance_over(b, x, 1)
    ),
    "values that are not centred": lambda b, x: divided(b, x, variance_over(b, x, 1)),
    "half a mean": lambda b, x: divided(b, b.Sub(x, b.Mul(b.ReduceMean(x, axes=[1]), 0.5)), variance_over(b, x, 1)),
    "a root mean square": lambda b, x: divided(b, centred(b, x), b.ReduceMean(b.Mul(x, x), axes=[1])),
    "rectified values": lambda b, x: divided(b, b.Relu(centred(b, x)), variance_over(b, x, 1)),
    "a least variance": lambda b, x: divided(b, centred(b, x), b.Max(variance_over(b, x, 1), 1.0)),
    "an epsilon for each row": lambda b, x: divided(
        b, centred(b, x), b.Add(variance_over(b, x, 1), b.random(6, 1) ** 2)
    ),
    "an epsilon after the root": lambda b, x: b.Div(centred(b, x), b.Add(b.Sqrt(variance_over(b, x, 1)), 0.1)),
    "a mean over another axis": lambda b, x: b.Neg(b.ReduceMean(centred(b, x), axes=[0])),
    "a weighted mean": lambda b, x: b.Neg(b.ReduceMean(b.Mul(centred(b, x), b.random(6)), axes=[1])),
}


@pytest.mark.parametrize("name", LOOKALIKES)
def test_what_only_looks_like_a_normalisation_keeps_its_meaning(run, name):
    b = OnnxBuilder()
    LOOKALIKES[name](b, b.input(6, 6))
    assert NORM not in run(b)


def test_a_wrong_fused_layer_is_not_excused_as_rounding():
    model = groups_then_layer().model()

    def fused(compiled):
        return [layer.tensor.name for layer in compiled.file.layers if layer.operator == NORM]

    first = fused(model.compile("host"))[0]
    target = faulty(first, changing(lambda values: values.fill(1)), when=lambda compiled: first in fused(compiled))

    assert verify(model, target).diagnosis.cause == "pass"
