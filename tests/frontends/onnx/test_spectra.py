"""STFT, DFT and the windows, against numpy's sums in float64."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from onnx import numpy_helper

from nnrig.checks.verify import verify
from nnrig.checks.verify.answers import find_answers
from nnrig.errors import InputError
from nnrig.samples.arrays import as_samples
from nnrig.targets import Model
from support.generated import classical
from support.generated.onnx_models import (
    OnnxBuilder,
    assert_runs_as_in_onnxruntime,
    assert_verifies,
    model_of,
    sample_for,
)


def assert_is_the_sum_of_its_definition(case, target):
    model, [signal] = case.model(), case.sample()
    window, step = map(numpy_helper.to_array, case.proto.graph.initializer)
    assert_verifies(model, target, [signal])
    [ours] = target.load(model).run([signal]).outputs
    frames = np.stack(
        [signal[:, at : at + len(window), 0] for at in range(0, signal.shape[1] - len(window) + 1, step)], 1
    )
    turns = np.exp(-2j * np.pi * np.outer(np.arange(len(window)), np.arange(ours.shape[2])) / len(window))
    expected = (frames * window) @ turns
    np.testing.assert_allclose(ours[..., 0] + 1j * ours[..., 1], expected, atol=1e-6 * np.abs(frames).sum(-1).max())


@settings(max_examples=30)
@given(st.integers(0, 2**32))
def test_short_frames_of_any_length(targets, seed):
    assert_is_the_sum_of_its_definition(classical.stft(np.random.default_rng(seed)), targets("sanitized"))


@pytest.mark.parametrize("length", [400, 441, 480, 512, 1024])
def test_the_usual_frames_of_audio(targets, length):
    assert_is_the_sum_of_its_definition(classical.stft(np.random.default_rng(length), length), targets("native"))


@pytest.mark.parametrize("length", [400, 512, 1200])
def test_verify_allows_for_onnxruntimes_rounding(targets, tmp_path, length):
    b = OnnxBuilder()
    b.STFT(b.input(1, 3 * length, 1), 160, np.hanning(length))
    (path := tmp_path / "m.onnx").write_bytes(b.proto().SerializeToString())
    model = Model.read(path)
    samples = as_samples(sample_for(model), model.inputs)
    result = verify(model, targets("native"), samples, against=find_answers("onnxruntime", path, model.graph, samples))
    assert result.passed, result.summary()


@pytest.mark.parametrize("window", ["HannWindow", "HammingWindow", "BlackmanWindow"])
def test_a_log_spectrogram_with_a_window_that_the_model_computes(targets, window):
    b = OnnxBuilder(opset=18)
    spectra = b.STFT(b.input(1, 200, 1), 20, getattr(b, window)(40), 40)
    b.Log(b.Add(b.ReduceL2(b.Transpose(spectra, perm=[0, 2, 1, 3]), [-1], keepdims=0), 0.1))
    assert_runs_as_in_onnxruntime(b.proto(), targets("native"))


@pytest.mark.parametrize(("parts", "length", "inverse"), [(1, 12, 0), (2, 5, 0), (2, 16, 1), (1, 9, 1)])
def test_dft_along_any_axis_with_cropping_and_padding(targets, parts, length, inverse):
    b = OnnxBuilder()
    b.DFT(b.input(2, 9, 3, parts), length, axis=1, inverse=inverse)
    assert_runs_as_in_onnxruntime(b.proto(), targets("native"))


def test_a_frame_longer_than_the_signal_is_refused():
    b = OnnxBuilder()
    b.STFT(b.input(1, 100, 1), 10, "", 128)
    with pytest.raises(InputError, match="frames of 128, 10 apart, do not fit 100 samples"):
        model_of(b.proto(infer=False))
