"""Dynamically quantised models, and weights with a scale for each block, give what onnxruntime gives."""

import numpy as np
import onnx
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from ml_dtypes import int4

from nnrig.checks.verify import verify
from nnrig.checks.verify.answers import find_answers
from nnrig.errors import InputError, UnsupportedError
from nnrig.samples.arrays import as_samples
from nnrig.targets import Model
from support.generated.dynamic_models import (
    MICROSOFT,
    any_bytes,
    integer_products,
    matmul_nbits,
    packed,
    quantized_dynamically,
)
from support.generated.onnx_models import (
    OnnxBuilder,
    assert_runs_as_in_onnxruntime,
    assert_verifies,
    model_of,
    onnxruntime_outputs,
    sample_for,
    small_cnn,
    working_operators,
)


def assert_equals_onnxruntime(proto, target, inputs=None):
    model = model_of(proto)
    inputs = inputs or sample_for(model)
    assert_verifies(model, target, inputs)
    for ours, theirs in zip(target.load(model).run(inputs).outputs, onnxruntime_outputs(proto, inputs), strict=True):
        np.testing.assert_array_equal(ours, theirs, strict=True)


def assert_is_near_onnxruntime(proto, target, share):
    model = model_of(proto)
    inputs = sample_for(model)
    assert_verifies(model, target, inputs)
    [ours, *_], [theirs, *_] = target.load(model).run(inputs).outputs, onnxruntime_outputs(proto, inputs)
    assert np.linalg.norm(ours - theirs) < share * np.linalg.norm(theirs)
    return model


@settings(max_examples=settings.default.max_examples // 5)
@given(st.integers(0, 2**32))
def test_integer_products_are_exact(targets, seed):
    assert_equals_onnxruntime(integer_products(seed), targets("sanitized"))


@pytest.mark.parametrize("values", [[0, 0, 0], [1, 2, 3], [-1, -2, -3.5], [-1, 0.5, 254], [-1e-30, 0, 1e-30]])
def test_the_range_always_holds_zero(targets, values):
    b = OnnxBuilder()
    b.DynamicQuantizeLinear(b.input(3), outputs=3)
    assert_equals_onnxruntime(b.proto(), targets("native"), [np.float32(values)])


@pytest.mark.parametrize("odd", [np.nan, np.inf, -np.inf, 3e38])
def test_values_without_a_range_give_what_the_reference_gives(targets, odd):
    b = OnnxBuilder()
    b.DynamicQuantizeLinear(b.input(20), outputs=3)
    assert_verifies(
        model_of(b.proto()), targets("sanitized"), [np.float32([odd, -odd if odd == 3e38 else 1, *range(18)])]
    )


def test_a_long_product_of_two_inputs_is_exact(targets):
    b = OnnxBuilder()
    left, right = b.input(2, 3, 700, dtype=np.uint8), b.input(700, 4, dtype=np.uint8)
    b.MatMulInteger(left, right, np.uint8(3), b.input(4, dtype=np.uint8))
    inputs = [any_bytes(b, np.uint8, *shape) | 0xE0 for shape in ((2, 3, 700), (700, 4))]
    assert_equals_onnxruntime(b.proto(), targets("native"), [*inputs, np.uint8([0, 1, 2, 9])])


@pytest.mark.parametrize(("weights", "per_channel"), [("QUInt8", False), ("QUInt8", True), ("QInt8", True)])
def test_a_dynamically_quantised_cnn_keeps_its_bytes_and_its_layout(targets, weights, per_channel):
    b = small_cnn()
    proto = quantized_dynamically(b.proto(b.nodes[-2].name), weights, per_channel=per_channel, reduce_range=True)
    model = assert_is_near_onnxruntime(proto, targets("native"), 0.02)
    weighted = [node for node in model.graph.nodes if node.operator.endswith(("CONV_2D", "CONNECTED"))]
    assert len(weighted) == 7 and {node.input(1).dtype.itemsize for node in weighted} == {1}
    assert working_operators(model).count("TRANSPOSE") <= 2


def test_each_layer_agrees_with_onnxruntime_where_its_own_kernels_could_saturate(targets, tmp_path):
    b = small_cnn()
    onnx.save(quantized_dynamically(b.proto(b.nodes[-2].name), per_channel=True), path := tmp_path / "model.onnx")
    model = Model.read(path)
    samples = as_samples(sample_for(model), model.inputs)
    result = verify(model, targets("native"), samples, against=find_answers("onnxruntime", path, model.graph, samples))
    assert result.passed and result.agreement.judged, result.summary()


def test_onnxruntimes_fused_products_run(targets):
    b = OnnxBuilder()
    x, scales = b.input(2, 3, 20), np.abs(b.random(6)) / 50
    weights, zeros = any_bytes(b, np.uint8, 20, 6), any_bytes(b, np.uint8, 6)
    first = b.DynamicQuantizeMatMul(x, weights, scales, zeros, b.random(6), **MICROSOFT)
    values, scale, zero = b.DynamicQuantizeLinear(x, outputs=3)
    second = b.MatMulIntegerToFloat(values, weights, scale, scales, zero, zeros, **MICROSOFT)
    assert_runs_as_in_onnxruntime(b.proto(first, second), targets("native"))


@pytest.mark.parametrize("per_channel", [False, True])
def test_a_dynamically_quantised_lstm_runs(targets, per_channel):
    b = OnnxBuilder()
    weights = b.random(2, 96, 20) * 8, b.random(2, 96, 24) * 8, b.random(2, 192)
    b.LSTM(b.input(5, 1, 20), *weights, hidden_size=24, direction="bidirectional")
    proto = quantized_dynamically(b.proto(), per_channel=per_channel, reduce_range=True)
    assert "DynamicQuantizeLSTM" in {node.op_type for node in proto.graph.node}
    model = assert_is_near_onnxruntime(proto, targets("native"), 0.02)
    assert len(model.compile("cortex-m4").file.blob) < 2 * 2 * 96 * (20 + 24)


@pytest.mark.parametrize(
    "how",
    [
        {},
        {"zeros": "packed", "bias": True},
        {"zeros": "float", "block": 16},
        {"zeros": "packed", "bits": 8},
        {"bits": 2, "bias": True},
    ],
)
@pytest.mark.parametrize("depth", [32, 75])
def test_matmul_nbits_runs(targets, how, depth):
    b = OnnxBuilder()
    matmul_nbits(b, b.input(2, 3, depth), depth, 7, **how)
    assert_runs_as_in_onnxruntime(b.proto(), targets("native"))


@pytest.mark.parametrize("is_packed", [False, True])
@pytest.mark.parametrize("has_zeros", [False, True])
def test_rows_are_gathered_from_a_table_of_blocks(targets, is_packed, has_zeros):
    b = OnnxBuilder(opset=21)
    table, zeros = (
        packed(each, 4) if is_packed else (each - 8).astype(int4)
        for each in (b.rng.integers(0, 16, (256, 48)), b.rng.integers(0, 16, (256, 3)))
    )
    operands = table, b.input(2, 5, dtype=np.int64), b.random(256, 3), *[zeros] * has_zeros
    b.GatherBlockQuantized(*operands, block_size=16, **MICROSOFT)
    assert_runs_as_in_onnxruntime(b.proto(), targets("native"))


@pytest.mark.parametrize(
    ("change", "error", "words"),
    [
        ({"K": 100}, InputError, "do not suit its K, N and block_size"),
        ({"block_size": 0}, InputError, "is unsound"),
        ({"bits": 3}, UnsupportedError, "MatMulNBits with 3 bits.*2, 4 or 8 bits"),
    ],
)
def test_an_unsound_matmul_nbits_is_explained(change, error, words):
    b = OnnxBuilder()
    matmul_nbits(b, b.input(1, 32), 32, 4)
    for name, value in change.items():
        next(each for each in b.nodes[0].attribute if each.name == name).CopyFrom(
            onnx.helper.make_attribute(name, value)
        )
    with pytest.raises(error, match=words):
        model_of(b.proto(infer=False))
