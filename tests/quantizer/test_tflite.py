"""Quantised TFLite files, judged by LiteRT and TFLite Micro."""

import io
import zipfile
from dataclasses import replace

import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import Interpreter

from nnrig import NnrigError
from nnrig.frontends import parse_model
from nnrig.nnm.reader import kernel_name
from nnrig.quantizer.tflite.operators import INTEGER_FORMS
from nnrig.quantizer.tflite.writer import Document, Operator, Signature, Subgraph, Tensor, serialize, write_model
from nnrig.targets import Model
from support.generated.keras_loops import Keras
from support.generated.litert_answer import litert_runs
from support.generated.tflite_micro_answer import tflite_micro_runs
from support.quantizing.errors import one_by_one, relative_error, types_of
from support.quantizing.float_tflite import IMAGE, LAYERS, NOT_IN_TFLITE_MICRO, FloatBuilder, classifier, one_layer


def error_in(interpreter, model, source, samples):
    runs = one_by_one(samples)
    return relative_error(interpreter(model, runs), litert_runs(source, runs))


def kernels_of(model):
    file = Model(parse_model(model, "integer.tflite")).compile("cortex-m4").file
    return {kernel_name(number) for layer in file.layers for number in layer.kernels}


def test_every_operator_with_an_integer_form_has_a_case():
    assert set(LAYERS) == set(INTEGER_FORMS) - {"READ_VARIABLE", "ASSIGN_VARIABLE"}


@pytest.mark.parametrize("scheme", ["int8", "16x8"])
@pytest.mark.parametrize("name", LAYERS)
def test_an_operator_runs_in_both_interpreters_near_its_float_self(quantized, name, scheme):
    b = one_layer(name)
    samples = b.samples(2)
    model, report = quantized(b.tflite(), samples, scheme=scheme, io="float")

    has_int16 = INTEGER_FORMS[name].int16
    assert types_of(report)[-1] == (name, "int8" if scheme == "int8" else "int16" if has_int16 else "float32")
    # A class index is right or wrong, and rounding may swap a close pair.
    most = 0.2 if name.startswith("ARG_") else 0.03 if scheme == "int8" else 0.01
    for interpreter in (litert_runs, tflite_micro_runs)[: 1 if name in NOT_IN_TFLITE_MICRO else 2]:
        assert error_in(interpreter, model, b.tflite(), samples) < most


@pytest.mark.parametrize("kind", ["float32", "float16", "hybrid"])
def test_a_classifier_becomes_all_int8_and_nnrig_runs_it_as_tflite_micro_does(quantized, targets, kind):
    b = classifier(kind)
    model, report = quantized(b.tflite(), b.samples())

    operators = ["CONV_2D", "DEPTHWISE_CONV_2D", "ADD", "MAX_POOL_2D", "RESHAPE", "FULLY_CONNECTED", "SOFTMAX"]
    assert types_of(report) == [(name, "int8") for name in operators]
    graph, [given] = parse_model(model, "integer.tflite"), report.inputs
    assert [node.operator for node in graph.nodes] == operators
    assert (graph.inputs[0].name, graph.outputs[0].name) == (b.inputs[0].name, b.operators[-1].outputs[0].name)
    [reals] = b.samples(8, seed=2)
    runs = one_by_one([np.clip(np.rint(reals / given.scale) + given.zero_point, -128, 127).astype(np.int8)])
    theirs, session = tflite_micro_runs(model, runs), targets("native").load(Model(graph))
    np.testing.assert_array_equal([session.run(inputs).outputs for inputs in runs], theirs)
    assert relative_error((np.array(theirs) + 128.0) / 256, b.answers(one_by_one([reals]))) < 0.04


@pytest.mark.parametrize(("scheme", "bias_type", "versions"), [("int8", 2, (3, 3, 4)), ("16x8", 4, (4, 5, 7))])
def test_weights_biases_and_versions_follow_the_specification(quantized, scheme, bias_type, versions):
    b = classifier()
    model = schema.ModelT.InitFromPackedBuf(quantized(b.tflite(), b.samples(), scheme=scheme)[0])

    tensors, operators = model.subgraphs[0].tensors, model.subgraphs[0].operators
    for at, axis, version in zip((0, 1, 5), (0, 3, 0), versions, strict=True):
        source, weights, bias = (tensors[index] for index in operators[at].inputs)
        steps = np.moveaxis(model.buffers[weights.buffer].data.view(np.int8).reshape(weights.shape), axis, 0)
        assert (np.abs(steps.reshape(len(steps), -1).astype(int)).max(axis=1) == 127).all()
        assert (weights.quantization.quantizedDimension, bias.type) == (axis, bias_type)
        assert not weights.quantization.zeroPoint.any() and not bias.quantization.zeroPoint.any()
        np.testing.assert_array_equal(bias.quantization.scale, source.quantization.scale * weights.quantization.scale)
        assert model.operatorCodes[operators[at].opcodeIndex].version == version


def test_signatures_metadata_attached_files_and_an_open_batch_are_kept(quantized):
    b = FloatBuilder()
    x = b.inputs[0] = replace(b.input(1, 6), open_axes=(0,))
    b.dense(x, 3)
    b.operators[0] = replace(b.operators[0], outputs=[replace(b.operators[0].outputs[0], open_axes=(0,))])
    graph = Subgraph(b.inputs, b.operators, b.operators[0].outputs, "main")
    metadata = {"TFLITE_METADATA": b"\0about it", "OfflineMemoryAllocation": b"stale"}
    file = io.BytesIO(serialize(Document([graph], "mine", metadata, [Signature("serve", 0, {"x": 0}, {"y": 0})])))
    with zipfile.ZipFile(file, "a") as archive:
        archive.writestr("labels.txt", "a\nb\nc\n")
    [samples] = b.samples()
    model, _ = quantized(file.getvalue(), samples, io="float")

    ours, theirs = (
        Interpreter(model_content=each).get_signature_runner("serve")(x=samples[:, 0])["y"]
        for each in (model, file.getvalue())
    )
    assert ours.shape == (24, 3) and relative_error(ours, theirs) < 0.02
    parts = schema.ModelT.InitFromPackedBuf(model)
    kept = {each.name: bytes(parts.buffers[each.buffer].data) for each in parts.metadata}
    assert (parts.description, parts.subgraphs[0].name, kept) == (b"mine", b"main", {b"TFLITE_METADATA": b"\0about it"})
    assert zipfile.ZipFile(io.BytesIO(model)).read("labels.txt") == b"a\nb\nc\n"


@pytest.mark.parametrize(("scheme", "dtype"), [("int8", "int8"), ("16x8", "int16")])
def test_a_streaming_model_keeps_its_history_in_integers_from_its_first_value_on(quantized, scheme, dtype):
    b = FloatBuilder()
    x, handles = b.input(1, 1, 4), [Tensor(name, (), "resource") for name in ("handle", "first handle")]
    opening = [Operator("VAR_HANDLE", [], [each], "VarHandleOptions", {"SharedName": "past"}) for each in handles]
    b.operators += [Operator("CALL_ONCE", [], [], "CallOnceOptions", {"InitSubgraphIndex": 1}), opening[0]]
    past = b.op("READ_VARIABLE", [handles[0]], (1, 2, 4))
    window = b.op("CONCATENATION", [past, x], (1, 3, 4), "ConcatenationOptions", Axis=1)
    b.op("ASSIGN_VARIABLE", [handles[0], b.op("SLICE", [window, [0, 1, 0], [1, 2, 4]], (1, 2, 4))], count=0)
    y = b.dense(b.reshape(window, 1, 12), 3)
    setup = [opening[1], Operator("ASSIGN_VARIABLE", [handles[1], b.known(np.full((1, 2, 4), 1.5))], [])]
    source, samples = write_model([x], b.operators, [y], setup), b.samples(6)
    model, report = quantized(source, samples, scheme=scheme, io="float")

    [state] = parse_model(model, "integer.tflite").states
    assert {kind for _, kind in types_of(report)} == {state.before.dtype.name} == {dtype}
    for interpreter in (litert_runs, tflite_micro_runs):
        assert error_in(interpreter, model, source, samples) < 0.02


def test_a_relu_after_an_lstm_does_not_clip_its_hidden_state(quantized):
    b = FloatBuilder()
    b.op("RELU", [b.lstm(b.input(1, 8, 4))], (1, 8, 6))
    model, report = quantized(b.tflite(), b.samples(4), io="float")

    assert types_of(report)[0][1] == "int8" and error_in(tflite_micro_runs, model, b.tflite(), b.samples(4)) < 0.03


def test_a_simple_keras_loop_stays_float_before_an_integer_head(quantized):
    k = Keras()
    _, last = k.loop(k.simple, k.input, k.states(1, 3))
    source, samples = k.tflite(k.dense(last, 2)), [np.random.default_rng(0).random((4, *k.input.shape), np.float32)]
    model, report = quantized(source, samples, io="float")

    assert {("WHILE", "float32"), ("FULLY_CONNECTED", "int8")} <= set(types_of(report))
    assert error_in(litert_runs, model, source, samples) < 0.03


@pytest.mark.slow
def test_a_damaged_file_gives_a_model_or_a_clear_error(quantized):
    b = FloatBuilder()
    b.dense(b.input(1, 3), 2)
    graph = Subgraph(b.inputs, b.operators, b.operators[0].outputs)
    whole = serialize(Document([graph, graph], "mine", {"note": b"text"}, [Signature("serve", 1, {"x": 0}, {"y": 0})]))
    refused = 0
    for at in range(8, len(whole), 9):
        try:
            quantized(whole[:at] + bytes([whole[at] ^ 0x55]) + whole[at + 1 :], b.samples(1))
        except NnrigError:
            refused += 1
    assert 10 < refused < len(whole) // 9 - 10


def test_a_tied_output_gets_the_form_of_its_input(quantized):
    b = FloatBuilder()
    x, before = b.input(1, 4), b.input(1, 4)
    after = b.op("TANH", [b.op("ADD", [x, before], (1, 4), "AddOptions")], (1, 4))
    source, tie = b.tflite(b.dense(after, 2), after), f"{after.name}={before.name}"
    model, _ = quantized(source, b.samples()[:1], tie_state=tie)

    graph = parse_model(model, "integer.tflite")
    given, result = graph.inputs[1], graph.outputs[1]
    assert (given.dtype, given.scale, given.zero_point) == (np.int8, result.scale, result.zero_point)


def test_layers_with_no_integer_form_stay_float_and_the_report_says_why(quantized):
    b = FloatBuilder()
    x = b.op("EXP", [b.conv(b.input(*IMAGE), 4)])
    x = b.op("SQRT", [b.op("ADD", [x, [0.5]], IMAGE, "AddOptions")])
    b.dense(b.lstm(b.reshape(b.conv(x, 4), 1, 8, 12), activation="RELU6"), 2)
    model, report = quantized(b.tflite(), b.samples(), io="float")

    floats = {layer.operator: layer.reason for layer in report.layers if layer.type == "float32" and layer.reason}
    assert list(floats) == ["EXP", "ADD", "SQRT", "UNIDIRECTIONAL_SEQUENCE_LSTM"]
    assert "ADD stays float32, since it lies between float layers" in report.summary()
    assert error_in(litert_runs, model, b.tflite(), b.samples()) < 0.1


def test_kept_layers_are_wider_and_add_less_error(quantized):
    b = classifier()
    plain = quantized(b.tflite(), b.samples(), io="float")[1]
    model, report = quantized(b.tflite(), b.samples(), io="float", keep_int16=["conv*", "ADD"], keep_float="softmax")

    assert [kind for _, kind in types_of(report)] == ["int16", "int8", "int16", "int8", "int8", "int8", "float32"]
    assert report.layers[3].added_error < plain.layers[3].added_error / 20 and report.layers[-1].added_error < 1e-6
    for interpreter in (litert_runs, tflite_micro_runs):
        assert error_in(interpreter, model, b.tflite(), b.samples()) < 0.04


def test_the_reported_error_is_what_tflite_micro_shows_and_the_layer_to_blame_stands_out(quantized):
    b = FloatBuilder()
    first = b.dense(b.input(1, 8), 8)
    uneven = b.op("MUL", [first, [100.0, *[1.0] * 7]], (1, 8), "MulOptions")
    b.op("SLICE", [b.op("RELU", [b.reshape(uneven, 8)], (8,)), [1], [7]], (7,))
    samples = b.samples(16)
    model, report = quantized(b.tflite(), samples, io="float", max_error=np.inf)

    shown = error_in(tflite_micro_runs, model, b.tflite(), samples)
    assert shown > 0.1 and report.outputs[0].relative_error == pytest.approx(shown, rel=1e-4)
    assert report.layers[-1].total_error == pytest.approx(shown, rel=1e-4)
    assert [layer.added_error > 1e-6 for layer in report.layers[1:]] == [True, True, False, True, False]


def test_a_tensor_with_other_readers_keeps_its_fine_scale_beside_a_wide_one_in_a_concatenation(quantized):
    b = FloatBuilder()
    small = b.dense(b.input(1, 8), 8)
    large = b.op("MUL", [small, [50.0]], (1, 8), "MulOptions")
    joined = b.op("CONCATENATION", [small, large], (1, 16), "ConcatenationOptions", Axis=1)
    source = b.tflite(b.dense(small, 4), joined)
    model, _ = quantized(source, b.samples(), io="float")

    assert error_in(tflite_micro_runs, model, source, b.samples()) < 0.02


@pytest.mark.parametrize("scheme", ["int8", "16x8"])
def test_tiny_weights_beside_a_large_bias_neither_overflow_nor_slow_the_layer(quantized, scheme):
    b = FloatBuilder()
    b.conv(b.input(*IMAGE), 4)
    weights, bias = (tensor.data for tensor in b.operators[0].inputs[1:])
    weights[:3] *= np.float32([1e-7, 1e-30, 0]).reshape(3, 1, 1, 1)
    bias[:3] = 5, -5, 3
    model, _ = quantized(b.tflite(), b.samples(), scheme=scheme, io="float")

    [[found]] = tflite_micro_runs(model, one_by_one(b.samples(1)))
    np.testing.assert_allclose(found[..., :3], np.broadcast_to([5, -5, 3], (1, 4, 6, 3)), atol=0.03)
    assert {"int8": "winograd_s8", "16x8": "conv_s16"}[scheme] in kernels_of(model)


@pytest.mark.parametrize(("gain", "is_slow"), [(150, False), (5000, True)])
def test_large_weights_that_cancel_stay_on_the_fast_kernel_or_the_report_says_so(quantized, gain, is_slow):
    b = FloatBuilder()
    b.op("FULLY_CONNECTED", [b.input(1, 3), [[gain, -gain, 0.0], [0, 0, 1.0]], None], (1, 2), "FullyConnectedOptions")
    [samples] = b.samples()
    samples[..., 1] = samples[..., 0]
    model, report = quantized(b.tflite(), samples)

    assert ("dense_s8" not in kernels_of(model)) == ("slow general kernel" in report.summary()) == is_slow


@pytest.mark.parametrize("layer", ["dense", "conv", "depthwise", "transposed"])
def test_bias_correction_removes_the_mean_error_of_each_channel(quantized, layer):
    b = FloatBuilder()
    arguments = {"dense": (4,), "conv": (4,), "depthwise": (), "transposed": (4, (3, 3), (1, 1), "SAME", (0, 0))}
    getattr(b, layer)(b.input(*IMAGE), *arguments[layer])
    samples = [b.samples()[0] + 20]
    expected = np.array(litert_runs(b.tflite(), one_by_one(samples)))

    def drift(correct):
        model, _ = quantized(b.tflite(), samples, scheme="16x8", io="float", bias_correction=correct)
        return np.abs((litert_runs(model, one_by_one(samples)) - expected).reshape(-1, 4).mean(axis=0)).max()

    assert drift(True) < drift(False) / 10
