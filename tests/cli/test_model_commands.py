"""The commands that take a model, run as a user runs them."""

import json

import numpy as np
import pytest

from support.generated.builder import small_cnn
from support.generated.onnx_models import OnnxBuilder
from support.generated.tflite_micro_answer import tflite_micro_outputs

BUILDER = small_cnn()
INPUTS = np.stack([BUILDER.sample()[0] for _ in range(3)])
OUTPUTS = np.stack([tflite_micro_outputs(BUILDER.tflite(), [sample])[0] for sample in INPUTS])


@pytest.fixture(autouse=True)
def files(tmp_path):
    (tmp_path / "m.tflite").write_bytes(BUILDER.tflite())
    np.savez(tmp_path / "in.npz", input_0=INPUTS, other=np.zeros(2))


@pytest.fixture
def run(nnrig, tmp_path):
    def run(*arguments):
        result = nnrig("run", *arguments, "--output", "out.npz")
        assert result.returncode == 0, result.stderr
        return np.load(tmp_path / "out.npz")["output_0"], result.stderr

    return run


@pytest.mark.parametrize("part", [np.s_[:], np.s_[0], np.s_[:, 0]], ids=["extra axis", "one sample", "in the batch"])
def test_outputs_count_samples_as_the_inputs_did(run, tmp_path, part):
    np.save(tmp_path / "in.npy", np.asfortranarray(INPUTS[part]))

    np.testing.assert_array_equal(run("m.tflite", "--input", "in.npy")[0], OUTPUTS[part], strict=True)


def test_a_compiled_model_runs_on_inputs_under_their_own_names(nnrig, run, tmp_path):
    np.savez(tmp_path / "named.npz", in0=INPUTS)
    assert nnrig("compile", "m.tflite", "--cpu", "cortex-m7").returncode == 0

    np.testing.assert_array_equal(run("m.nnm", "--input", "named.npz")[0], OUTPUTS)
    refused = nnrig("run", "m.nnm", "--input", "named.npz", "--target", "reference")
    assert (refused.returncode, "needs the source model" in refused.stderr) == (2, True)


def test_floats_are_quantised_with_a_warning_only_if_much_clips(run, tmp_path):
    real = (INPUTS.astype(float) - BUILDER.inputs[0].zero_point + 0.3) * BUILDER.inputs[0].scales
    np.save(tmp_path / "real.npy", real)
    np.save(tmp_path / "loud.npy", 255 * real)

    np.testing.assert_equal(run("m.tflite", "--input", "real.npy"), (OUTPUTS, ""))
    assert "% of the values for 'in0' are clipped" in run("m.tflite", "--input", "loud.npy")[1]


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"input_0": INPUTS[0].transpose(0, 3, 1, 2)}, "has shape 1x9x7x3, and its array has 1x3x9x7"),
        ({"input_0": INPUTS.astype(np.uint8)}, "is int8, and its array is uint8"),
        ({"input_0": INPUTS * np.nan}, "holds NaN"),
        ({"input_0": INPUTS[:0]}, "hold 0 samples"),
        ({"x": INPUTS}, "no array named input_0 or 'in0'; it has x"),
    ],
)
def test_a_bad_input_is_explained_and_the_old_output_stays(nnrig, tmp_path, arrays, message):
    np.savez(tmp_path / "bad.npz", **arrays)
    (tmp_path / "out.npz").write_text("earlier")

    result = nnrig("run", "m.tflite", "--input", "bad.npz", "--output", "out.npz")

    assert (result.returncode, message in result.stderr) == (2, True), result.stderr
    assert (tmp_path / "out.npz").read_text() == "earlier"


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("inspect absent.tflite", "absent.tflite is missing"),
        ("run m.tflite --input m.tflite", "not a whole .npz or .npy"),
        ("run m.tflite --input in.npz --output in.npz", "would overwrite an input"),
        ("verify m.tflite --target qemu", "There is no target 'qemu'"),
        ("export m.tflite -o in.npz", "Cannot write"),
    ],
)
def test_bad_usage_exits_with_2(nnrig, command, message):
    result = nnrig(*command.split())

    assert (result.returncode, message in result.stderr) == (2, True), result.stderr


def test_inspect_counts_macs_and_names_kernels(nnrig):
    report = json.loads(nnrig("inspect", "m.tflite", "--json").stdout)

    assert (report["layers"][0]["macs"], report["layers"][0]["kernels"][0]) == (9 * 7 * 8 * 27, "conv_panel_s8")
    assert report["inputs"][0]["shape"] == [1, 9, 7, 3]
    assert "1x9x7x8  13,608  conv_panel_s8" in nnrig("inspect", "m.tflite").stdout


def test_inspect_counts_the_macs_of_an_onnx_convolution(nnrig, tmp_path):
    b = OnnxBuilder()
    b.conv(b.input(1, 3, 6, 5), 3, 4, 1, 1)
    (tmp_path / "m.onnx").write_bytes(b.proto().SerializeToString())

    layers = json.loads(nnrig("inspect", "m.onnx", "--json").stdout)["layers"]

    assert sum(layer.get("macs", 0) for layer in layers) == 6 * 5 * 3 * 4


def test_a_batch_in_another_layout_is_told_to_be_transposed(nnrig, tmp_path):
    np.save(tmp_path / "nchw.npy", np.zeros((5, 3, 9, 7), np.int8))

    result = nnrig("run", "m.tflite", "--input", "nchw.npy")

    assert result.returncode == 2
    assert "Nx9x7x3 for N samples. It has the right number of values: reshape or transpose it" in result.stderr
