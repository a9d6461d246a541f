"""LSTM and GRU in integers, judged by their own formats' runtimes."""

from functools import partial

import numpy as np
import onnx
import pytest

from nnrig import Rig
from nnrig.frontends import parse_model
from nnrig.nnm.reader import kernel_name
from nnrig.targets import Model
from support.generated.keras_loops import Keras
from support.generated.litert_answer import litert_runs
from support.generated.onnx_models import OnnxBuilder, assert_verifies, model_of, onnxruntime_outputs
from support.generated.tflite_micro_answer import tflite_micro_runs
from support.quantizing.errors import one_by_one, relative_error, types_of

GATES = {"GRU": 3, "LSTM": 4}
layers = pytest.mark.parametrize("name", GATES)


def kernels_of(model):
    return [kernel_name(each) for layer in model.compile("cortex-m4").file.layers for each in layer.kernels]


def samples_for(model, count=3):
    rng = np.random.default_rng(1)
    return [rng.uniform(-2, 2, (count, *x.shape)).astype(np.float32) for x in model.inputs]


def recurrent(b, name, x, depth, units, states=(), bias=None, **attributes):
    count, rows = 1 + (attributes.get("direction") == "bidirectional"), GATES[name] * units
    weights = (np.stack([b.random(rows, size) for _ in range(count)]) for size in (depth, units))
    bias = b.random(count, 2 * rows) if bias is None else bias
    return getattr(b, name)(x, *weights, bias, "", *states, hidden_size=units, outputs=GATES[name] - 1, **attributes)


def checked_onnx(quantized, target, proto, most=0.02, **options):
    """nnrig's answers are near the float model's, and within a step and a little of onnxruntime's."""
    samples = samples_for(model_of(proto))
    data, report = quantized(proto.SerializeToString(), samples, **options)
    result, inputs = onnx.load_from_string(data), one_by_one(samples)[0]
    onnx.checker.check_model(result, full_check=True)
    assert_verifies(model := model_of(result), target, inputs)
    answers = (onnxruntime_outputs(each, inputs) for each in (result, proto))
    steps = {node.output: node.input().scale for node in model.graph.nodes if node.operator == "DEQUANTIZE"}
    found = target.load(model).run(inputs).outputs
    for output, ours, theirs, exact in zip(model.graph.outputs, found, *answers, strict=True):
        assert relative_error(ours, exact) < most
        np.testing.assert_allclose(ours, theirs, rtol=0, atol=steps.get(output, 0) + np.abs(theirs).max() / 200)
    return kernels_of(model), report


@pytest.mark.parametrize(
    ("name", "attributes", "scheme"),
    [
        ("GRU", {"linear_before_reset": 1}, "int8"),
        ("GRU", {"direction": "bidirectional"}, "int8"),
        ("GRU", {"direction": "reverse", "linear_before_reset": 1}, "16x8"),
        ("LSTM", {}, "16x8"),
        ("LSTM", {"direction": "bidirectional"}, "int8"),
    ],
)
def test_a_stack_with_states_in_and_out_runs_in_integers(quantized, targets, name, attributes, scheme):
    b, count = OnnxBuilder(), 1 + (attributes.get("direction") == "bidirectional")
    x, states = b.input(7, 2, 5), [b.input(count, 2, 6) for _ in range(GATES[name] - 2)]
    y, *last = recurrent(b, name, x, 5, 6, states, **attributes)
    y, *_ = recurrent(b, name, b.Reshape(b.Transpose(y, perm=[0, 2, 1, 3]), [7, 2, -1]), 6 * count, 9, **attributes)
    kernels, report = checked_onnx(quantized, targets("native"), b.proto(y, *last), scheme=scheme)

    assert kernels.count(f"{name.lower()}_s16") == 2 * count
    assert {kind for _, kind in types_of(report)} == {"int8" if scheme == "int8" else "int16"}


@layers
def test_a_last_state_can_come_from_an_integer_layer_and_go_to_one(quantized, targets, name):
    b = OnnxBuilder()
    x, first = b.input(4, 1, 5), b.MatMul(b.input(1, 1, 3), b.random(3, 6))
    _, last, *_ = recurrent(b, name, x, 5, 6, [first])
    b.nodes[-1].output[0] = ""
    kernels, report = checked_onnx(quantized, targets("native"), b.proto(b.MatMul(last, b.random(6, 8))), most=0.04)

    assert f"{name.lower()}_s16" in kernels and all(layer.added_error for layer in report.layers[2:])


def test_tied_states_stay_float_on_their_way_from_one_run_to_the_next(quantized):
    b = OnnxBuilder()
    x, both = b.input(1, 1, 5), b.input(2, 1, 6)
    y, *last = recurrent(b, "LSTM", x, 5, 6, b.Split(both, outputs=2))
    proto = b.proto(y, following := b.Concat(*last, axis=0))
    frames = samples_for(model_of(proto), 8)[0]
    _, report = quantized(proto.SerializeToString(), frames, tie_state=f"{following}={both}")

    assert types_of(report) == [("Split", "float32"), ("LSTM", "int8"), ("Concat", "float32")]


@pytest.mark.slow
@layers
def test_a_slow_state_keeps_its_accuracy_over_a_thousand_steps(quantized, targets, name):
    """The gates let in a five-hundredth at each step, which an int8 state would round away."""
    b, bias = OnnxBuilder(), np.zeros((2, GATES[name], 8), np.float32)
    bias[0] = np.array([[6], [0], [1]] if name == "GRU" else [[-6], [2], [6], [1]])
    _, *last = recurrent(b, name, b.input(1000, 1, 3), 3, 8, bias=bias.reshape(1, -1))
    kernels, _ = checked_onnx(quantized, targets("native"), b.proto(*last), most=0.02)

    assert f"{name.lower()}_s16" in kernels


@pytest.mark.parametrize("attributes", [{"clip": 2.0}, {"activations": ["Sigmoid", "Relu"]}])
def test_an_unusual_layer_stays_float_and_the_report_says_why(quantized, targets, attributes):
    b = OnnxBuilder()
    y, _ = recurrent(b, "GRU", b.MatMul(b.input(5, 1, 4), b.random(4, 6)), 6, 3, **attributes)
    kernels, report = checked_onnx(quantized, targets("native"), b.proto(y), most=0.04)

    assert "gru_f32" in kernels and "GRU stays float32, since it has peepholes, a clip or unusual" in report.summary()


def test_the_report_warns_of_a_layer_whose_input_is_too_coarse_for_the_integer_kernel(quantized):
    b = OnnxBuilder()
    recurrent(b, "GRU", b.input(3, 1, 4), 4, 3)
    [samples] = samples_for(model_of(b.proto()))
    for factor, kernel in ((1, "gru_s16"), (1e4, "gru_f32")):
        data, report = quantized(b.proto().SerializeToString(), factor * samples, max_error=1e3)

        assert kernel in kernels_of(model_of(onnx.load_from_string(data)))
        assert ("will run in float after all" in report.summary()) == (kernel == "gru_f32")


def test_weights_that_are_computed_from_constants_become_integers(quantized, targets):
    """As weight_norm and a low-rank update leave them."""
    b = OnnxBuilder()
    direction = b.constant(b.random(6, 4, 3))
    weights = b.Mul(b.Div(direction, b.ReduceL2(direction, axes=[1, 2])), b.random(6, 1, 1))
    x = b.Flatten(b.Conv(b.input(1, 4, 10), weights))
    b.MatMul(x, b.Add(b.random(48, 9), b.MatMul(b.random(48, 2), b.Tanh(b.random(2, 9)))))
    _, report = checked_onnx(quantized, targets("native"), b.proto(), most=0.04)

    assert types_of(report) == [("Conv", "int8"), ("Flatten", "int8"), ("Gemm", "int8")]


def checked_tflite(quantized, target, data, most=0.04, **options):
    """nnrig's answers are near the float model's, and far nearer LiteRT's on the same file."""
    source = Model(parse_model(data, "float.tflite"))
    samples = samples_for(source)
    result, report = quantized(data, samples, io="float", **options)
    model, runs = Model(parse_model(result, "integer.tflite")), one_by_one(samples)[:1]
    assert_verifies(model, target, runs[0])
    [theirs], [exact] = (litert_runs(each, runs, len(model.outputs)) for each in (result, data))
    assert max(map(relative_error, target.load(model).run(runs[0]).outputs, theirs)) < most / 10
    assert max(map(relative_error, theirs, exact)) < most
    return model, report


@pytest.mark.parametrize(
    ("name", "steps", "start", "scheme"),
    [
        ("lstm", 6, "zero", "int8"),
        ("lstm", 1, "input", "16x8"),
        ("gru", 5, "constant", "16x8"),
        ("gru", 1, "input", "int8"),
    ],
)
def test_a_stack_of_keras_loops_runs_as_integer_layers(quantized, targets, name, steps, start, scheme):
    b, count = Keras(steps, batch=2, narrow_weights=start == "constant"), 1 + (name == "lstm")
    y, *last = b.loop(getattr(b, name), b.input, b.states(count, 5, start))
    y, *_ = b.loop(getattr(b, name), y, b.states(count, 6))
    model, report = checked_tflite(quantized, targets("native"), b.tflite(y, *last), scheme=scheme)

    assert [each for each in kernels_of(model) if "quantize" not in each] == [f"{name}_s16"] * 2
    assert types_of(report) == [("WHILE", "int8" if scheme == "int8" else "int16")] * 2


class _WithoutSequences(Keras):
    """TFLite Micro cannot collect them."""

    def _written(self, rows, turn, row):
        return rows


@pytest.mark.slow
@pytest.mark.parametrize("name", ["gru", "lstm"])
@pytest.mark.parametrize("seed", range(2))
def test_an_integer_loop_gives_just_what_tflite_micro_does(quantized, targets, name, seed):
    b = _WithoutSequences(steps=9, batch=2, depth=7, seed=seed)
    _, *last = b.loop(getattr(b, name), b.input, b.states(1 + (name == "lstm"), 21, ("zero", "input")[seed]))
    samples = samples_for(Model(parse_model(b.tflite(*last), "float.tflite")))
    data, _ = quantized(b.tflite(*last), samples, io="float")
    model, runs = Model(parse_model(data, "integer.tflite")), one_by_one(samples)

    assert f"{name}_s16" in kernels_of(model)
    ours = [targets("native").load(model).run(each).outputs for each in runs]
    np.testing.assert_equal(ours, tflite_micro_runs(data, runs, len(last)))


@pytest.mark.slow
def test_a_loop_can_give_only_its_last_state_and_be_kept_float_by_its_kind(quantized, targets):
    b = Keras()
    _, last = b.loop(b.gru, b.input, b.states(1, 5))
    data = b.tflite(b.dense(last, 12))
    (model, _), (kept, _) = (checked_tflite(quantized, targets("native"), data, keep_float=x) for x in (None, "GRU"))

    assert "gru_s16" in kernels_of(model) and "gru_f32" in kernels_of(kept)


def test_a_loop_with_another_step_stays_float(quantized, targets):
    b = Keras()
    _, last = b.loop(partial(b.gru, one=0.5), b.input, b.states(1, 5))
    _, report = checked_tflite(quantized, targets("native"), b.tflite(b.dense(last, 12)))

    assert "WHILE stays float32, since its body is not the plain step of an LSTM or a GRU" in report.summary()


@pytest.mark.parametrize("is_integer", [False, True])
def test_a_profile_counts_a_loops_macs_where_they_are_done(quantized, tmp_path, is_integer):
    b = Keras(steps=4, depth=3)
    y, *_ = b.loop(b.lstm, b.input, b.states(2, 5))
    data = b.tflite(b.loop(b.gru, y, b.states(1, 6))[1])
    (path := tmp_path / "loops.tflite").write_bytes(quantized(data, np.ones((2, 4, 1, 3)))[0] if is_integer else data)
    with Rig("native") as rig:
        costs = [(x.operator, x.macs) for x in rig.load(path).profile().layers if x.macs or x.flash > 500]

    assert costs == [("WHILE", 4 * 20 * (3 + 5)), ("WHILE", 4 * 18 * (5 + 6))]
