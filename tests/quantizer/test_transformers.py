"""Norms, attention and a KV cache become int8. onnxruntime gives the float answers, and runs what is written too."""

import numpy as np
import onnx
import pytest

from nnrig.compiler.options import compile_options
from nnrig.targets import Model
from support.generated.attention import TIES, decoder_step, kernels_of, rms_norm
from support.generated.onnx_models import (
    OnnxBuilder,
    assert_verifies,
    model_of,
    onnxruntime_outputs,
    sample_for,
    working_operators,
)
from support.generated.onnx_models import quantized as quantized_by_onnxruntime
from support.quantizing.errors import one_by_one, relative_error

SHAPE = (1, 6, 24)


def _layer_norm(b, x):
    centred = b.Sub(x, b.ReduceMean(x, axes=[-1]))
    b.Add(rms_norm(b, centred, 24, "divide"), b.random(24))
    return centred


NORMS = {
    "LayerNormalization": (17, lambda b, x: b.LayerNormalization(x, 1 + b.random(24) / 4, b.random(24))),
    "LayerNormalization of two axes": (17, lambda b, x: b.LayerNormalization(x, 1 + b.random(6, 24), axis=1)),
    "LayerNormalization, spelt out": (13, _layer_norm),
    "RMSNormalization": (23, lambda b, x: rms_norm(b, x, 24, "node")),
    "RMSNormalization, by a reciprocal": (20, lambda b, x: rms_norm(b, x, 24)),
    "RMSNormalization, by a division": (14, lambda b, x: rms_norm(b, x, 24, "divide")),
    "RMSNormalization, by rsqrt": (17, lambda b, x: rms_norm(b, x, 24, "rsqrt")),
}


def _written(quantized, targets, proto, **options):
    """The quantised model and its layers' types, once it has given the float answers here and on onnxruntime."""
    samples = [np.random.default_rng(0).normal(1, size=(12, *SHAPE)).astype(np.float32)]
    data, report = quantized(proto.SerializeToString(), samples, **options)
    model, inputs = Model.parse(data, "integer", None, compile_options()), one_by_one(samples)
    expected = [onnxruntime_outputs(proto, each) for each in inputs]
    session = targets("native").load(model)

    assert relative_error([session.run(each).outputs for each in inputs], expected) < 0.025
    assert relative_error([onnxruntime_outputs(onnx.load_from_string(data), each) for each in inputs], expected) < 0.025
    assert_verifies(model, targets("native"), inputs[0])
    return model, [(layer.operator, layer.type) for layer in report.layers[2:]]


def _projection(opset):
    b = OnnxBuilder(opset=opset)
    return b, b.MatMul(b.input(*SHAPE), b.random(24, 24))


@pytest.mark.parametrize("name", NORMS)
def test_a_norm_becomes_one_int8_layer(quantized, targets, name):
    opset, spell = NORMS[name]
    b, x = _projection(opset)
    spell(b, x)

    model, layers = _written(quantized, targets, b.proto())

    assert layers == [(name.split()[0].strip(","), "int8")]
    assert [node.input().dtype for node in model.graph.nodes if node.operator == "LAYER_NORMALIZATION"] == [np.int8]


def test_centred_values_that_are_read_elsewhere_stay(quantized, targets):
    b, x = _projection(13)
    centred = _layer_norm(b, x)

    _, layers = _written(quantized, targets, b.proto(b.nodes[-1].name, centred))

    assert [operator for operator, _ in layers] == ["ReduceMean", "Sub", "RMSNormalization", "Add"]


def test_a_mean_of_squares_along_another_axis_is_no_norm(quantized, targets):
    b, x = _projection(17)
    b.Div(x, b.Sqrt(b.Add(b.ReduceMean(b.Pow(x, 2.0), axes=[1]), 1e-5)))

    _, layers = _written(quantized, targets, b.proto())

    assert ("Pow", "float32") in layers


def test_with_int16_activations_a_norm_stays_float(quantized, targets):
    b, x = _projection(20)
    rms_norm(b, x, 24)

    assert _written(quantized, targets, b.proto(), scheme="16x8")[1] == [("RMSNormalization", "float32")]


@pytest.mark.parametrize("gain", [None, 1.5])
def test_a_norm_along_an_open_axis_takes_other_lengths(quantized, targets, gain):
    b = OnnxBuilder()
    x = b.conv(b.input(1, 4, "time"), 4, 4, 1)
    centred = b.Sub(x, b.ReduceMean(x, axes=[-1]))
    y = b.Div(centred, b.Sqrt(b.Add(b.ReduceMean(b.Pow(centred, 2.0), axes=[-1]), 1e-5)))
    proto = b.proto(b.Add(b.Mul(y, gain), 0.5) if gain else y)
    samples, longer = (b.rng.uniform(-1, 1, shape).astype(np.float32) for shape in ((32, 1, 4, 20), (1, 4, 30)))

    data, _ = quantized(proto.SerializeToString(), [samples], input_shape="x0=1x4x20")

    model = Model.parse(data, "longer", None, compile_options(input_shape="x0=1x4x30"))
    found = targets("native").load(model).run([longer]).outputs
    assert "standardize_s8" in kernels_of(model)
    for each in (found, onnxruntime_outputs(onnx.load_from_string(data), [longer])):
        assert relative_error([each], [onnxruntime_outputs(proto, [longer])]) < 0.03


def _error_and_types(quantized, proto, samples):
    data, report = quantized(proto.SerializeToString(), samples)
    found, expected = (
        [onnxruntime_outputs(model, each) for each in one_by_one(samples)]
        for model in (onnx.load_from_string(data), proto)
    )
    return relative_error(found, expected), {layer.operator: layer.type for layer in report.layers}


def test_a_norm_that_is_too_long_for_int8_is_reported_as_float(quantized):
    b = OnnxBuilder()
    b.LayerNormalization(b.MatMul(b.input(1, 65, 4), b.random(4, 256)), np.ones((65, 256)), axis=1)

    _, types = _error_and_types(quantized, b.proto(), [b.rng.normal(size=(2, 1, 65, 4)).astype(np.float32)])

    assert types["LayerNormalization"] == "float32"


def test_values_that_a_where_drops_do_not_set_a_scale(quantized):
    b = OnnxBuilder()
    x = b.input(1, 16)
    b.MatMul(b.Where(b.Less(x, -9.0), 0.0, x), b.random(16, 16))
    samples = b.rng.normal(size=(16, 1, 16)).astype(np.float32)
    samples[..., ::5] = -50

    error, types = _error_and_types(quantized, b.proto(), [samples])

    assert error < 0.025
    assert types["Gemm"] == "int8"


@pytest.mark.parametrize(("keys", "softmax"), [(32, "int8"), (240, "float32")])
def test_attention_over_many_keys_stays_accurate(quantized, keys, softmax):
    b = OnnxBuilder()
    b.MatMul(b.Softmax(b.MatMul(b.input(4, 8), b.input(8, keys))), b.input(keys, 8))
    shapes = ((4, 8), (8, keys), (keys, 8))
    samples = [b.rng.uniform(-0.5, 1, (8, *shape)).astype(np.float32) for shape in shapes]

    error, types = _error_and_types(quantized, b.proto(), samples)

    assert error < 0.035
    assert (types["Softmax"], types["MatMul"]) == (softmax, "int8")


def test_a_positive_factor_takes_no_time(quantized, targets):
    b, x = _projection(17)
    b.MatMul(b.Mul(x, 0.37), b.random(24, 8))

    model, _ = _written(quantized, targets, b.proto())

    assert working_operators(model) == ["QUANTIZE", "FULLY_CONNECTED", "FULLY_CONNECTED", "DEQUANTIZE"]


def test_an_embedding_keeps_the_rows_that_calibration_did_not_meet(quantized):
    b = OnnxBuilder()
    table = b.random(4, 8) * np.float32([[1], [1], [1], [3]])
    b.MatMul(b.Add(b.Gather(table, b.input(1, dtype=np.int64)), b.input(1, 8)), np.eye(8))
    samples = [np.int64([[0], [1], [2]] * 4), b.rng.uniform(-4, 4, (12, 1, 8)).astype(np.float32)]

    data, _ = quantized(b.proto().SerializeToString(), samples)

    [found] = onnxruntime_outputs(onnx.load_from_string(data), [np.int64([3]), np.zeros((1, 8), np.float32)])
    np.testing.assert_allclose(found[0], table[3], atol=0.06)


def _text(seed, length):
    return [np.random.default_rng(seed).integers(0, 20, (length, 1)), np.arange(length)[:, None] % 12]


@pytest.fixture
def decoder(quantized):
    data, report = quantized(decoder_step().SerializeToString(), _text(0, 48), tie_state=TIES)
    return Model.parse(data, "decoder", None, compile_options(tie_state=TIES)), report


def test_a_decoder_gives_the_float_answers_token_by_token(decoder, targets):
    session, cache, found, expected = targets("native").load(decoder[0]), np.zeros((2, 1, 2, 12, 8), np.float32), [], []

    for inputs in one_by_one(_text(1, 12)):
        logits, *cache = onnxruntime_outputs(decoder_step(), [*inputs, *cache])
        expected.append([logits])
        found.append(session.run(inputs).outputs)

    assert relative_error(found, expected) < 0.03


@pytest.mark.slow
def test_a_tied_cache_is_int8_and_is_updated_in_place(decoder):
    model, report = decoder
    kernels = kernels_of(model)
    caches = [state.before for state in model.graph.states]

    assert {layer.type for layer in report.layers if layer.operator != "INPUT"} == {"int8"}
    assert [cache.dtype for cache in caches] == [np.int8] * 2
    assert not {"quantize", "lookup", "matmul_wide"} & set(kernels)
    assert kernels.count("copy") == 3, "only those of the three Where layers"


def test_a_cache_that_slides_is_int8_too(quantized, targets):
    b = OnnxBuilder()
    x = b.MatMul(b.input(1, 8), b.random(8, 8))
    cache = b.Slice(b.Concat(b.input(6, 8), x, axis=0), [1], [7], [0])
    proto, tie = b.proto(b.MatMul(b.Softmax(b.MatMul(x, b.Transpose(cache))), cache), cache), f"{cache}=x1"
    samples = [b.rng.uniform(-1, 1, (24, 1, 8)).astype(np.float32)]

    data, _ = quantized(proto.SerializeToString(), samples, tie_state=tie)

    models = [
        Model.parse(each, "model", None, compile_options(tie_state=tie)) for each in (data, proto.SerializeToString())
    ]
    sessions = (targets("native").load(each) for each in models)
    found, expected = ([session.run(each).outputs for each in one_by_one(samples)] for session in sessions)
    assert relative_error(found, expected) < 0.03
    assert [state.before.dtype for state in models[0].graph.states] == [np.int8]
    assert kernels_of(models[0]).count("quantize") == 1


@pytest.mark.parametrize("activations", ["QInt8", "QUInt8"])
def test_a_layer_norm_that_onnxruntime_quantised_runs_in_integers(targets, activations):
    b, x = _projection(17)
    b.LayerNormalization(x, 1 + b.random(24) / 4, b.random(24))
    proto = quantized_by_onnxruntime(b.proto(), activations=activations)
    model = model_of(proto)
    inputs, [*_, last] = sample_for(model), model.graph.nodes

    found = targets("native").load(model).run(inputs).outputs

    assert "standardize_s8" in kernels_of(model)
    np.testing.assert_allclose(found, onnxruntime_outputs(proto, inputs), rtol=0, atol=1.01 * last.input().scale)
