"""With --slide, each run takes one frame and gives what the source model gives on the whole window."""

import json
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from nnrig import Rig
from nnrig.checks.profile.costs import profile
from nnrig.checks.simulate.layers import LayerCheck
from nnrig.checks.simulate.steps import Seen, StepTable
from nnrig.checks.verify import verify
from nnrig.checks.verify.reproducer import read_reproducer
from nnrig.compiler.compile import Compilation
from nnrig.compiler.options import compile_options
from nnrig.errors import InputError, UnsupportedError
from nnrig.ops import reference
from nnrig.ops.registry import OPERATORS
from nnrig.targets import Model
from support.generated.faulty import changing, faulty, flipping
from support.generated.layers import goals
from support.generated.litert_answer import litert_runs
from support.generated.onnx_models import OnnxBuilder, model_of, quantized
from support.generated.sequences import Sequence, keras_tcn, pytorch_tcn, unpadded_networks


def sliding(model, axis):
    return replace(model, options=replace(model.options, slide=axis))


def assert_slides(target, model, axis):
    """Against the source model on windows that are cut here, from a window of zeros on, and again after a reset."""
    [whole], rng = model.inputs, np.random.default_rng(0)
    length, zero = whole.shape[axis], whole.zero_point if whole.quantization else 0
    session = target.load(sliding(model, axis))
    for count in length + 4, 2:
        window = np.full(whole.shape, zero, whole.dtype)
        for _ in range(count):
            frame = (rng.uniform(-1, 1, window.take([0], axis).shape) * (127 if whole.quantization else 1)).astype(
                whole.dtype
            )
            window = np.concatenate([np.delete(window, 0, axis), frame], axis)
            for actual, expected in zip(
                session.run([frame]).outputs, reference.run(model.graph, [window]), strict=True
            ):
                np.testing.assert_allclose(actual, expected, 0, 1e-4 * (expected.dtype.kind == "f"), strict=True)
        session.reset()


def macs_per_run(model):
    [groups] = Compilation([model.source], "cortex-m4", model.options).choose().profiles
    return sum(OPERATORS[node.operator].macs(node) for group in groups for node in group.nodes)


def detector(kind="int8"):
    """12 frames, 10 of 8 channels, 4 that lie two frames apart, and a head."""
    b = Sequence(kind, 1)
    first = b.conv(b.input(1, 12, 1, 4), 8, (3, 1), padding="VALID")
    second = b.conv(first, 8, (3, 1), padding="VALID", stride=(2, 1))
    b.dense(b.reshape(second, 1, 32), 3)
    return b, first.name, second.name


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:No layer with weights")
@settings(max_examples=settings().max_examples // 3)
@given(unpadded_networks, goals, st.booleans())
def test_random_networks_give_the_outputs_of_the_whole_window(targets, b, goal, keeps):
    kept = (b.operators[len(b.operators) // 2].outputs[0].name,) * keeps
    assert_slides(targets("native"), b.model(optimize=goal, keep_tensors=kept), b.axis)


@pytest.mark.filterwarnings("ignore:No layer with weights")
@settings(max_examples=settings().max_examples // 10)
@given(unpadded_networks)
def test_random_networks_pass_verify_while_they_slide(targets, b):
    result = verify(b.model(slide=b.axis), targets("native"))
    assert result.passed, result.summary()


@pytest.mark.parametrize("source", ["int8", "float32", "onnx", "onnx-int8"])
def test_causal_padding_that_no_output_reads_slides_and_each_layer_computes_one_step(targets, source):
    if source.startswith("onnx"):
        proto = pytorch_tcn(16)
        model, axis, channels = model_of(proto if source == "onnx" else quantized(proto)), 2, 8
    else:
        model, axis, channels = keras_tcn(source, 16).model(), 1, 4

    assert_slides(targets("native"), model, axis)
    assert macs_per_run(sliding(model, axis)) == 3 * (3 * 4 * channels) + 4 * 3


def test_several_inputs_slide_together_and_a_constant_that_varies_in_time_starts_the_head(targets):
    b = OnnxBuilder()
    mixed = b.conv(b.Mul(b.input(1, 2, 9), b.input(1, 1, 9)), 2, 3, 3)
    b.conv(b.Add(mixed, b.random(1, 3, 7)), 3, 2, 3, pads=[1, 1])
    model = sliding(model_of(b.proto()), 2)

    assert verify(model, targets("native")).passed
    assert macs_per_run(model) == 3 * 2 * 3 + 7 * 3 * 3 * 2


def test_the_frames_are_shifted_in_place_and_their_first_values_are_stored_once():
    b = Sequence("int8", 0)
    b.pool(b.conv(b.input(1, 500, 1, 4), 16, (1, 1)), "MAX_POOL_2D", (500, 1), (1, 1), "VALID")
    file = b.model(slide=1).compile("cortex-m4").file

    assert 500 * 16 < file.arena_size < 500 * 16 + 500
    assert len(file.blob) < 500 * 16 / 2


@pytest.mark.parametrize(("kind", "culprit"), [("int8", 1), ("int8", 2), ("float32", 2)])
def test_verify_names_the_layer_of_a_fault_that_shows_only_while_it_slides(kind, culprit, tmp_path):
    b, name = detector(kind)[0], detector(kind)[culprit]
    spoil = flipping(np.s_[..., 0]) if kind == "int8" else changing(lambda values: np.multiply(values, 1.001, values))
    target = faulty(name, spoil, when=lambda compiled: compiled.file.slide)

    result = verify(b.model(slide=1), target, shrink=kind == "int8").saved_in(tmp_path)

    assert (result.diagnosis.layer.name, result.diagnosis.layer.index) == (name, culprit - 1)
    assert verify(b.model(), target).passed
    case = read_reproducer(result.reproducer)
    assert verify(case.model, target, case.samples).first_difference.name == name


def test_verify_fills_the_window_and_so_finds_an_old_frame_that_goes_wrong():
    b, first, _ = detector()
    model = b.model(slide=1)
    [shift] = [
        x.tensor for x in model.compile("cortex-m4").file.layers if x.operator == "SHIFT" and first in x.tensor.name
    ]

    result = verify(model, faulty(shift.name, flipping(np.s_[:, 0])))

    assert result.samples == 11 + 3
    assert result.first_difference.name == first


def test_the_check_of_a_simulation_follows_the_window_through_a_reset(targets):
    b = detector()[0]
    model = b.model(slide=1)
    session = targets("native").load(model)
    check, places = LayerCheck(model.graph, StepTable(session.compiled, True, None)), session.compiled.locations

    for run in range(8):
        if run == 5:
            session.reset()
        session.write_inputs([b.values((1, 1, 1, 4))])
        first = {}
        for at, layer in enumerate(session.compiled.file.layers):
            if layer.kernels:
                session.step(at)
            first[at] = session.read(places[at].tensor, places[at].offset)
        assert not check(Seen(first, {}))


def test_padding_that_is_read_is_refused_by_the_name_of_its_layer():
    b = Sequence("int8", 0)
    padded = b.conv(b.conv(b.input(1, 9, 3, 4), 4, (3, 1), padding="VALID"), 4, (3, 1))
    b.relu(padded)

    with pytest.raises(UnsupportedError, match=rf"layer 1 '{padded.name}' \(CONV_2D\) reads padding.*Drop --slide"):
        b.model(slide=1).compile("cortex-m4")
    with pytest.raises(UnsupportedError, match=r"'conv0' \(Conv\) reads padding"):
        sliding(model_of(pytorch_tcn(14)), 2).compile("cortex-m4")


@pytest.mark.parametrize(("length", "advice"), [(16, "drop --keep-tensor"), (14, "train the model without padding")])
def test_a_kept_tensor_is_blamed_only_if_the_model_slides_without_it(length, advice):
    with pytest.raises(UnsupportedError, match=rf"'conv0' \(Conv\) reads padding.*{advice}"):
        model_of(pytorch_tcn(length), slide=2, keep_tensors=("conv0",)).compile("cortex-m4")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"slide": 0}, r"more than one frame in 'x0' \(1x4x16 float32\).*from 0: 1 or 2"),
        ({"slide": 5}, "from 0: 1 or 2"),
        ({"slide": "-1"}, "from 0 to 5, not '-1'"),
        ({"slide": True}, "from 0 to 5, not True"),
        ({"slide": 2, "input_shape": "x0=1x4x-1", "dynamic_dims": "16;20"}, "without --dynamic-dims"),
    ],
)
def test_options_that_cannot_slide_are_explained(options, message):
    with pytest.raises(InputError, match=message):
        Model.parse(pytorch_tcn(16).SerializeToString(), "m.onnx", None, compile_options(**options)).compile(
            "cortex-m4"
        )


def test_a_model_with_a_state_of_its_own_is_refused():
    b = OnnxBuilder()
    total = b.Add(b.input(1, 4), b.input(1, 4))
    with pytest.raises(InputError, match="carries the state 'x1'"):
        model_of(b.proto(b.Neg(total), total), tie_states=((total, "x1"),), slide=1).compile("cortex-m4")


def test_sliding_along_the_channels_is_pointed_out():
    with pytest.warns(UserWarning, match="Check that it is the axis of time"):
        detector()[0].model(slide=3).compile("cortex-m4")


def test_the_commands_take_frames_and_say_how_many_fill_the_window(nnrig, tmp_path):
    b = detector()[0]
    [window] = b.sample()
    (tmp_path / "m.tflite").write_bytes(b.tflite())
    np.save(tmp_path / "frames.npy", window)

    assert "12 frames fill the window" in nnrig("compile", "m.tflite", "--slide", 1).stdout
    outputs = json.loads(nnrig("run", "m.nnm", "-i", "frames.npy", "--json").stdout)["outputs"]["output_0"]
    np.testing.assert_array_equal(np.ravel(outputs[-1]), litert_runs(b.tflite(), [[window]])[0][0].ravel())
    assert nnrig("export", "m.nnm", "-o", "out").returncode == 0
    assert "#define MODEL_WINDOW_FRAMES 12" in (tmp_path / "out/include/model.h").read_text()


def test_inspect_and_profile_count_one_run_and_a_layer_has_one_row(nnrig, targets, tmp_path):
    b = detector()[0]
    (tmp_path / "m.tflite").write_bytes(b.tflite())
    macs = [3 * 4 * 8, 3 * 8 * 8, 32 * 3]

    listed = json.loads(nnrig("inspect", "m.tflite", "--slide", 1, "--json").stdout)["layers"]
    rows = profile(b.model(slide=1), targets("native")).layers

    assert [layer["macs"] for layer in listed if layer.get("macs")] == macs
    assert [(row.index, row.macs) for row in rows] == list(zip((0, 1, 3), macs, strict=True))


def test_eval_does_not_reset_the_window_before_each_frame(nnrig, tmp_path):
    b = detector()[0]
    (tmp_path / "m.tflite").write_bytes(b.tflite())
    np.savez(tmp_path / "frames.npz", x=b.values((5, 1, 1, 4)), y=np.zeros(5, int))

    refused = nnrig("eval", "m.tflite", "frames.npz", "--slide", 1)

    assert (refused.returncode, "Add --stream" in refused.stderr) == (2, True)
    assert "over 5 samples" in nnrig("eval", "m.tflite", "frames.npz", "--slide", 1, "--stream").stdout


@pytest.mark.parametrize("device", ["", "[device]\nshape = [1, 1]\n"])
def test_an_app_slides_its_model_along_a_signal(tmp_path, device):
    b = OnnxBuilder()
    b.ReduceMax(b.Conv(b.input(1, 1, 4), np.float32([[[1, 10]]])), axes=[2], keepdims=0)
    (tmp_path / "m.onnx").write_bytes(b.proto().SerializeToString())
    (tmp_path / "signal.csv").write_text("9\n1\n2\n3\n1\n")
    tables = '[compile]\nslide = 2\n[input]\nkind = "signal"\n[[preprocess]]\nstep = "window"\nlength = 1\n'
    (tmp_path / "app.toml").write_text(f'version = 1\nmodel = "m.onnx"\n{tables}{device}')

    with Rig("native") as rig:
        answers = rig.load(tmp_path / "app.toml").answers(tmp_path / "signal.csv")
        assert [answer.values[0].item() for answer in answers] == [90, 90, 90, 32, 32]
