"""The command as the docs show it, app files, and bad input."""

import json
import re
import shlex
import wave
from contextlib import chdir
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import train_digits
from nnrig import InputError, Rig, UnsupportedError, quantize
from support.generated.onnx_models import quantized as by_onnxruntime
from support.generated.onnx_models import small_cnn
from support.generated.tflite_micro_answer import tflite_micro_runs
from support.quantizing.errors import one_by_one, relative_error
from support.quantizing.float_tflite import IMAGE, FloatBuilder, classifier

ROOT = Path(__file__).parents[2]
PAGE = (ROOT / "docs/quantizing.md").read_text()


@pytest.fixture
def folder(tmp_path):
    """The current one, with a float model of five classes and its samples."""
    b = classifier()
    (tmp_path / "float.tflite").write_bytes(b.tflite())
    np.savez(tmp_path / "samples.npz", input_0=b.samples(6)[0])
    with chdir(tmp_path):
        yield tmp_path


@pytest.mark.long
@pytest.mark.renode
def test_the_digits_of_the_docs_lose_under_a_point_on_a_board(nnrig, tmp_path):
    training, quantizing, evaluating = map(shlex.split, re.search(r"```sh\n(.*?)\n```", PAGE, re.S)[1].split("\n"))
    assert training[:2] == ["python", "examples/train_digits.py"]
    train_digits.main(tmp_path / training[2])
    report, on_board = (json.loads(nnrig(*each[1:], "--json").stdout) for each in (quantizing, evaluating))

    test = np.load(tmp_path / training[2] / "test.npz")
    scores = tflite_micro_runs((tmp_path / quantizing[2]).read_bytes(), one_by_one([test["input_0"][:, None]]))
    before = np.mean(np.squeeze(scores).argmax(axis=1) == test["labels"])
    assert "renode:" in on_board["target"] and before > 0.95 and on_board["accuracy"] > before - 0.01
    assert report["accuracy"] == {"data": "test.npz", "samples": 597, "before": before, "after": on_board["accuracy"]}
    with chdir(tmp_path):
        exec(re.search(r"```python\n(.*?)```", PAGE, re.S)[1], {})


def test_the_command_prints_each_layer_and_takes_every_option(nnrig, folder):
    options = "--scheme 16x8 --ranges percentile --percentile 99.9 --no-bias-correction --io float --keep-float softmax"
    result = nnrig("quantize", "float.tflite", "--calibration", "samples.npz", "-o", "out.tflite", *options.split())

    assert result.returncode == 0 and (folder / "out.tflite").read_bytes()[4:8] == b"TFL3"
    assert re.search(r"CONV_2D +int16 +\d\.\d\d +\d\.\d\d\n", result.stdout)
    assert "Layers: 6 int16 and 1 float32." in result.stdout and "SOFTMAX stays float32" in result.stdout


@pytest.mark.slow
def test_samples_are_read_in_every_form_that_run_takes_and_give_the_same_file(folder):
    samples = np.load("samples.npz")["input_0"]
    np.save("batch.npy", samples[:, 0].astype(">f8"))
    np.savez_compressed("named.npz", in0=np.asfortranarray(samples), other=np.zeros(3))
    np.savez("single.npz", input_0=samples[0])

    def written(calibration):
        return quantize("float.tflite", calibration, "out.tflite").output.read_bytes()

    assert written("samples.npz") == written("batch.npy") == written("named.npz") == written(samples)
    assert written("single.npz") == written([samples[:1]]) != written(samples)


def test_labels_among_the_samples_give_the_accuracy(folder):
    samples = np.load("samples.npz")["input_0"]
    answers = np.squeeze(classifier().answers(one_by_one([samples]))).argmax(axis=1)
    np.savez("labelled.npz", input_0=samples, labels=np.append(answers[:3], (answers[3:] + 1) % 5))

    report = quantize("float.tflite", "labelled.npz", "out.tflite")
    assert (report.accuracy.samples, report.accuracy.before) == (6, 0.5) and "50.00% before" in report.summary()


def _with(value):
    samples = np.ones((3, *IMAGE))
    samples[2, 0, 1, 2, 3] = value
    return samples


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"input_0": _with(np.nan)}, "Sample 2 of bad.npz holds NaN in 'in0'"),
        ({"input_0": _with(-np.inf)}, "Sample 2 of bad.npz holds infinity"),
        ({"input_0": _with(1e300)}, "too large for float32"),
        ({"input_0": np.zeros(IMAGE)}, "Every value in bad.npz is 0"),
        ({"input_0": _with(0)[:0]}, "hold 0 samples"),
        ({"input_0": np.ones((3, 1, 4, 4, 6))}, "has shape 1x4x6x4, and its array has 3x1x4x4x6"),
        ({"input_0": _with(0).astype(np.uint8)}, "is float32, and its array is uint8"),
        ({"input_0": np.array([None])}, "not a whole .npz or .npy file of numbers"),
        ({"images": _with(0)}, "has no array named input_0"),
        ({"input_0": _with(0), "labels": [0, 1]}, "Give one label for each sample"),
        ({"input_0": _with(0), "labels": np.eye(3)}, "or 5 one-hot values"),
        ({"input_0": _with(0), "labels": [0, 1, 7]}, "has 5 classes, which bad.npz sample 2 does not fit"),
    ],
)
def test_bad_samples_are_refused_and_nothing_is_written(folder, arrays, message):
    np.savez("bad.npz", **arrays)

    with pytest.raises(InputError, match=re.escape(message)):
        quantize("float.tflite", "bad.npz", "out.tflite")
    assert not Path("out.tflite").exists()


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"model": ROOT / "examples/shapes.tflite"}, "shapes.tflite is quantised already"),
        ({"model": "compiled.nnm"}, "compiled.nnm is compiled already"),
        ({"output": "float.tflite"}, "would overwrite an input"),
        ({"output": "./samples.npz"}, "would overwrite an input"),
        ({"output": "out.onnx"}, "Use -o out.tflite"),
        ({"calibration": "missing.npz"}, "Cannot read missing.npz"),
        ({"calibration": "short.npy"}, "short.npy is not a whole"),
        ({"calibration": "three.txt"}, "three.txt is not a whole"),
        ({"labels": "three.txt"}, "no sample has a label"),
        ({"labels": "three.txt", "test": "labelled.npz"}, "has 5 classes"),
        ({"keep_float": "conv_2d7"}, "No layer matches 'conv_2d7'; the nearest are 'conv_2d0'"),
        ({"scheme": "int4"}, "Use int8 or 16x8"),
        ({"max_error": 0}, "Give one over 0"),
        ({"percentile": 99}, "Add --ranges percentile"),
        ({"percentile": 0.999, "ranges": "percentile"}, "Give one over 50"),
    ],
)
def test_bad_files_and_options_are_refused_and_nothing_changes(folder, changes, message):
    Path("compiled.nnm").write_bytes(Rig("reference").load("float.tflite").model.compile("host").file.blob)
    Path("three.txt").write_text("cat\ndog\nfox\n")
    np.savez("labelled.npz", input_0=_with(0), labels=[0, 1, 2])
    np.save("short.npy", _with(0))
    Path("short.npy").write_bytes(Path("short.npy").read_bytes()[:-8])
    before = {path: path.read_bytes() for path in folder.iterdir()}

    with pytest.raises(InputError, match=re.escape(message)):
        quantize(**{"model": "float.tflite", "calibration": "samples.npz", "output": "out.tflite"} | changes)
    assert {path: path.read_bytes() for path in folder.iterdir()} == before


def test_a_qdq_model_is_refused_with_status_2(nnrig, folder):
    Path("qdq.onnx").write_bytes(by_onnxruntime(small_cnn().proto()).SerializeToString())
    result = nnrig("quantize", "qdq.onnx", "--calibration", "samples.npz", "-o", "out.onnx")

    assert result.returncode == 2 and "qdq.onnx is quantised already" in result.stderr


def test_a_model_with_nothing_to_quantise_is_a_no(folder):
    with pytest.raises(UnsupportedError, match="would become integer"):
        quantize("float.tflite", "samples.npz", "out.tflite", keep_float="*")


def _answers(app, model, files):
    Path("other.toml").write_text(app.replace("float.tflite", model))
    with Rig("reference") as rig:
        loaded = rig.load("other.toml")
        return [answer.values[0] for file in files for answer in loaded.answers(file)]


@pytest.mark.parametrize("steps", ["", '[[preprocess]]\nstep = "normalize"\nbase = 50\nscale = 0.02\n'])
def test_an_app_calibrates_from_dark_photos_and_then_works_with_the_new_model(folder, steps):
    b = FloatBuilder()
    b.dense(b.reshape(b.conv(b.input(1, 6, 8, 3), 2), 1, 96), 2)
    Path("float.tflite").write_bytes(b.tflite())
    app = f'version = 1\nmodel = "float.tflite"\n[eval]\ndata = "photos"\n[[preprocess]]\nstep = "resize"\n{steps}'
    Path("app.toml").write_text(app)
    photos = [Path("photos", name, f"{index}.png") for name in ("cat", "dog") for index in range(3)]
    for path in photos:
        path.parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(b.rng.integers(0, 120, (9, 11, 3), np.uint8)).save(path)
    report = quantize("app.toml", "photos", "out.tflite")

    assert report.calibration_samples == report.accuracy.samples == 6
    assert relative_error(_answers(app, "out.tflite", photos), _answers(app, "float.tflite", photos)) < 0.03
    with pytest.raises(InputError, match="would overwrite an input"):
        quantize("app.toml", "photos", photos[0])
    photos[4].write_bytes(photos[4].read_bytes()[:60])
    with pytest.raises(InputError, match=re.escape(str(photos[4]))):
        quantize("app.toml", "photos", "out.tflite")


@pytest.mark.parametrize("by_app", [False, True])
def test_bright_bytes_keep_their_meaning_after_dark_calibration_data(folder, by_app):
    """A bare model is calibrated on a picture, and an app on arrays. Both then get a picture's bytes as they are."""
    b = FloatBuilder()
    b.dense(b.reshape(b.conv(b.input(1, 6, 8, 3), 2), 1, 96), 2)
    Path("float.tflite").write_bytes(b.tflite())
    Path("app.toml").write_text('version = 1\nmodel = "float.tflite"\n[[preprocess]]\nstep = "align"\n')
    dark = b.rng.integers(0, 120, (1, 6, 8, 3), np.uint8)
    Image.fromarray(dark[0]).save("dark.png")
    quantize(*(("app.toml", dark.astype(np.float32)) if by_app else ("float.tflite", "dark.png")), "out.tflite")

    with Rig("reference") as rig:
        [given] = rig.load("out.tflite").inputs
    assert (given.scale, given.zero_point) == (pytest.approx(1 if by_app else 1 / 255), -128)


@pytest.mark.parametrize(("scheme", "is_coarse"), [("int8", True), ("16x8", False)])
def test_logits_that_are_too_coarse_for_the_apps_sigmoid_are_widened(folder, scheme, is_coarse):
    b = FloatBuilder()
    b.dense(b.input(1, 4), 3)
    Path("float.tflite").write_bytes(b.tflite())
    steps = '[input]\nkind = "signal"\n[[postprocess]]\nstep = "classify"\nactivation = "sigmoid"\n'
    Path("app.toml").write_text('version = 1\nmodel = "float.tflite"\n' + steps)
    report = quantize("app.toml", b.rng.normal(0, 500, (8, 1, 4)), "out.tflite", scheme=scheme)

    assert report.outputs[0].scale < 1 and ("the app's sigmoid would otherwise get" in report.summary()) == is_coarse


def test_each_window_of_a_recording_is_a_sample(folder):
    b = FloatBuilder()
    b.dense(b.input(1, 200), 3)
    Path("float.tflite").write_bytes(b.tflite())
    app = 'version = 1\nmodel = "float.tflite"\n[input]\nkind = "audio"\nrate = 8000\n'
    app += '[[preprocess]]\nstep = "window"\nlength = 200\nhop = 200\n'
    Path("app.toml").write_text(app)
    Path("sounds").mkdir()
    with wave.open("sounds/noise.wav", "wb") as file:
        file.setparams((1, 2, 8000, 0, "NONE", ""))
        file.writeframes(b.rng.integers(-9000, 9000, 2000, np.int16).tobytes())

    assert quantize("app.toml", "sounds", "out.tflite").calibration_samples == 10
    found, expected = (_answers(app, model, ["sounds/noise.wav"]) for model in ("out.tflite", "float.tflite"))
    assert relative_error(found, expected) < 0.03
