"""An app gives the same answers with its steps on the device as with them on the host."""

import re
import shlex
import shutil
import subprocess
from dataclasses import asdict
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from nnrig import InputError, Rig
from nnrig.checks.verify import verify
from nnrig.files.access import Content
from nnrig.quantizer.tflite.writer import Operator, Tensor, constant, write_model
from nnrig.samples.media import media_samples
from nnrig.targets import Model
from nnrig.toolchain.build import host_compiler
from support.generated.apps import HEAD, after, before, noise, saved
from support.generated.recordings import wav

ROOT = Path(__file__).parents[2]
PHOTO = saved(noise(40, 30))
AUDIO = '[input]\nkind = "audio"\nrate = 16000\n' + before("window", length=400, hop=300, pad=True)
SIGNAL = '[input]\nkind = "signal"\nrate = 100\nchannels = 2\n' + before("window", length=48)
TONE = np.sin(np.arange(400) * 0.2) / 2
RECORDING = wav(np.hstack([np.random.default_rng(0).uniform(-0.3, 0.3, 300), TONE, TONE * 0, TONE > 0.49])[:, None] / 2)
TABLE = Content("a.json", str((np.random.default_rng(0).normal(size=(100, 2)) + 9).tolist()).encode())
MEL = {"frame_length": 100, "frame_step": 60, "bands": 16}
IMAGENET = before("normalize", base=[124, 116, 104], scale=[58, 57, 57.4], scale_is_stddev=True)
TYPES = {"float32": ((), 0), "int8": (0.03, -5), "uint8": (0.03, 128), "int16": (0.001, 0)}


@pytest.fixture(scope="module")
def rig():
    with Rig("native") as rig:
        yield rig


def write_cutter(folder, shape, dtype, *widths):
    """A model whose outputs are its input, or so many columns of it each."""
    x, rows = Tensor("x", shape, dtype, *TYPES[dtype]), int(np.prod(shape)) // sum(widths or [1])
    flat = Tensor("flat", (1, rows, sum(widths)) if widths else (1, rows), dtype, *TYPES[dtype])
    operators = [Operator("RESHAPE", [x], [flat])]
    for at, width in enumerate(widths):
        place = (
            constant(f"begin{at}", np.int32([0, 0, sum(widths[:at])])),
            constant(f"size{at}", np.int32([1, rows, width])),
        )
        operators.append(Operator("SLICE", [flat, *place], [Tensor(f"y{at}", (1, rows, width), dtype, *TYPES[dtype])]))
    outputs = [each.outputs[0] for each in operators[bool(widths) :]]
    (folder / "m.tflite").write_bytes(write_model([x], operators, outputs))


def write_app(folder, text, device=None):
    path = folder / ("host.toml" if device is None else "device.toml")
    path.write_text(HEAD + text + ("" if device is None else f"[device]\n{device}\n"))
    return path


def assert_same_findings(ours, theirs):
    assert len(ours.findings) == len(theirs.findings) > 0
    for first, second in zip(map(asdict, ours.findings), map(asdict, theirs.findings), strict=True):
        for key, value in first.items():
            if isinstance(value, float | tuple):
                np.testing.assert_allclose(value, second[key], 1e-5, 1e-5)
            else:
                assert value == second[key]


def assert_same_on_both(rig, sanitized_target, folder, text, device, file, float_share=0.0):
    app = write_app(folder, text, device)
    model = Model.read(app)
    (folder / "app.nnm").write_bytes(model.compile("host").file.blob)
    on_host, *others = (rig.load(path).answers(file) for path in (write_app(folder, text), app, folder / "app.nnm"))
    for answers in others:
        for ours, theirs in zip(answers, on_host, strict=True):
            np.testing.assert_allclose(
                ours.values[0], theirs.values[0], 0, float_share * np.abs(theirs.values[0]).max()
            )
            assert_same_findings(ours, theirs)
    result = verify(model, sanitized_target, media_samples(file, model))
    assert not result.first_difference, result.summary()
    return model


@pytest.mark.parametrize(
    ("dtype", "shape", "steps"),
    [
        ("uint8", (1, 8, 12, 3), before("resize", method="bicubic") + before("channels", order="bgr")),
        ("int8", (1, 12, 12, 1), before("letterbox", fill=7)),
        ("int8", (1, 9, 5, 3), before("resize", shorter=11) + before("crop") + before("reinterpret")),
        ("int8", (1, 3, 8, 8), before("letterbox", centered=False) + IMAGENET + before("layout", order="chw")),
        ("uint8", (1, 6, 6, 3), before("crop") + before("normalize", scale=0.01) + before("channels", order="gbr")),
        ("int16", (1, 34, 20, 1), before("crop", fill=3) + before("normalize", scale=0.1, keep_type=True)),
        ("float32", (1, 3, 8, 8), before("resize", method="nearest") + before("layout", order="chw") + IMAGENET),
        ("float32", (1, 8, 8, 3), before("region", box=[-3, 5, 20, 28], fill=9) + before("resize", method="area")),
        ("int8", (1, 8, 8, 3), before("resize") + IMAGENET + before("normalize", base=1)),
    ],
    ids=lambda each: "-".join(re.findall(r'step = "(\w+)"', each)) or each if isinstance(each, str) else "",
)
def test_pictures_reach_the_model_with_the_same_bits(rig, targets, tmp_path, dtype, shape, steps):
    write_cutter(tmp_path, shape, dtype)
    text = steps + after("classify", top_k=3)

    model = assert_same_on_both(rig, targets("sanitized"), tmp_path, text, "shape = [30, 40]", PHOTO)

    assert model.inputs[0].describe() == f"30x40x{1 if shape[-1] == 1 else 3} uint8"
    if dtype != "float32" and steps.count("normalize") < 2:
        assert not [each.name for each in model.graph.flowing if each.dtype == np.float32 and each.volume > 3]


@pytest.mark.parametrize(
    ("dtype", "shape", "steps", "file"),
    [
        ("float32", (1, 6, 5), AUDIO + before("mfcc", coefficients=5, peak="magnitude", **MEL), RECORDING),
        ("int16", (1, 16, 6), AUDIO + before("log-mel", **MEL) + before("transpose", axes=[0, 2, 1]), RECORDING),
        ("float32", (1, 6, 16), AUDIO + before("fir", taps=[1, -0.97]) + before("log-mel", **MEL), RECORDING),
        ("int8", (1, 400), AUDIO + before("normalize", scale=3), RECORDING),
        ("int16", (1, 400), AUDIO, RECORDING),
        (
            "int8",
            (1, 48, 2),
            SIGNAL + before("biquad", type="highpass", cutoff=2, order=3) + before("normalize", scale=0.3),
            TABLE,
        ),
        ("float32", (1, 2, 25), SIGNAL + before("spectrum", remove_mean=True), TABLE),
    ],
    ids=lambda each: "-".join(re.findall(r'step = "(\S+)"', each)) or each if isinstance(each, str) else "",
)
def test_noise_tones_and_silence_reach_the_model_alike(rig, targets, tmp_path, dtype, shape, steps, file):
    write_cutter(tmp_path, shape, dtype)
    text = steps + after("classify", top_k=1)

    assert_same_on_both(rig, targets("sanitized"), tmp_path, text, "", file, 1e-6 * (dtype == "float32"))


@pytest.mark.parametrize(("size", "activation"), [(1, "sigmoid"), (1, "none"), (3, "softmax"), (3, "sigmoid")], ids=str)
def test_scores_are_activated_on_the_device(rig, targets, tmp_path, size, activation):
    write_cutter(tmp_path, (1, size, size, 1), "int8")
    text = before("resize") + after("classify", activation=activation, min_score=0.01)

    assert_same_on_both(rig, targets("sanitized"), tmp_path, text, "shape = [30, 40]", PHOTO)


ANCHORS = {"anchors": "anchors.npy"}


@pytest.mark.parametrize(
    ("dtype", "widths", "options"),
    [
        ("int8", (4, 2), {"encoding": "offsets", "order": "yx", "activation": "softmax", **ANCHORS}),
        ("float32", (8, 1), {"encoding": "linear", "landmarks": 2, "activation": "sigmoid", **ANCHORS}),
        (
            "uint8",
            (4, 3, 2),
            {"encoding": "offsets", "landmarks": 1, "landmarks_output": 2, "by_class": False, **ANCHORS},
        ),
        ("float32", (4, 2), {"encoding": "corners", "background": False}),
        ("int8", (6, 3), {"encoding": "centers", "pixels": True, "order": "yx", "landmarks": 1}),
    ],
)
def test_boxes_are_decoded_and_suppressed_on_the_device(rig, targets, tmp_path, dtype, widths, options):
    write_cutter(tmp_path, (1, 6, 6, 3), dtype, *widths)
    np.save(tmp_path / "anchors.npy", np.random.default_rng(0).uniform(0.2, 0.8, (108 // sum(widths), 4)))
    text = (
        before("crop")
        + before("normalize", base=100, scale=0.02)
        + after("ssd", max_overlap=0.2, max_results=9, **options)
    )

    model = assert_same_on_both(rig, targets("sanitized"), tmp_path, text, "shape = [30, 40]", PHOTO)

    assert [each.name for each in model.outputs[len(widths) :]][:4] == [
        "app/count",
        "app/classes",
        "app/scores",
        "app/boxes",
    ]


def test_a_picture_of_another_size_is_stretched_to_the_cameras_and_boxes_map_back(rig, tmp_path):
    write_cutter(tmp_path, (1, 6, 6, 3), "float32", 4, 2)
    text = before("letterbox") + before("normalize", scale=1 / 255) + after("ssd", encoding="centers", min_score=0.3)
    app = rig.load(write_app(tmp_path, text, "shape = [30, 40]"))
    flat = np.full((30, 40, 3), 100, np.uint8)

    [small], [large] = (app.answers(saved(picture)) for picture in (flat, flat.repeat(2, 0).repeat(3, 1)))

    np.testing.assert_allclose(large.findings[0].box, np.multiply(small.findings[0].box, [3, 2, 3, 2]))


@pytest.mark.parametrize(
    ("text", "device", "message"),
    [
        (before("align") + before("resize"), "", "line 4: this step cannot run on the device. Set host_steps = 1"),
        (before("resize") + after("embed"), "", "line 6: .* results = false"),
        (AUDIO + before("fir", taps=[1]) + before("window", length=9), "", "line 15: .* Put it first"),
        (before("resize"), "host_steps = 2", "line 6: the app has 1 step"),
        ("", "shape = [30, 40]", "30x40x3 values of the device's input, and the model takes 1x6x6x3"),
        (before("resize"), "shape = [99999, 99999]", "line 6: the device's input would have"),
        (before("resize"), "size = [1, 1]", "no key 'size'"),
        ('[input]\nkind = "signal"\n', "", r"Set shape = \[SAMPLES, CHANNELS\]"),
        (AUDIO + before("log-mel", high=9000, **MEL), "", "line 12: .* between 0 and 8000 Hz"),
    ],
    ids=lambda each: "" if "\n" in each else each,
)
def test_what_cannot_go_on_the_device_is_named_by_its_line(tmp_path, text, device, message):
    write_cutter(tmp_path, (1, 6, 6, 3), "int8")
    with pytest.raises(InputError, match=message):
        Model.read(write_app(tmp_path, text, device))


def test_steps_can_stay_on_the_host_and_interpreters_cannot_check_the_others(rig, tmp_path):
    write_cutter(tmp_path, (1, 6, 6, 3), "int8")
    text = before("region") + before("resize") + IMAGENET + after("embed")
    app = rig.load(write_app(tmp_path, text, "host_steps = 2\nresults = false"))

    [ours], [theirs] = (
        each.answers(PHOTO, region=[3, 3, 20, 20]) for each in (app, rig.load(write_app(tmp_path, text)))
    )

    np.testing.assert_array_equal(ours.embedding, theirs.embedding)
    with pytest.raises(InputError, match=r"without \[device\]"):
        app.verify(against="litert")


@pytest.mark.parametrize(
    ("text", "device", "region", "message"),
    [
        (before("resize") + IMAGENET, "host_steps = 2", None, "leave float32 values .* Lower 'host_steps'"),
        (before("region") + before("resize"), "", [3, 3, 20, 20], "set host_steps = 1"),
    ],
    ids=["floats", "region"],
)
def test_a_step_on_the_wrong_side_is_explained(rig, tmp_path, text, device, region, message):
    write_cutter(tmp_path, (1, 6, 6, 3), "int8")
    with pytest.raises(InputError, match=message):
        rig.load(write_app(tmp_path, text, device)).answers(PHOTO, region=region)


def test_a_compiled_app_takes_no_more_layers(tmp_path):
    write_cutter(tmp_path, (1, 6, 6, 3), "int8")
    app = write_app(tmp_path, before("resize"), "")
    (tmp_path / "m.tflite").write_bytes(Model.read(tmp_path / "m.tflite").compile("host").file.blob)

    with pytest.raises(InputError, match="line 5: a compiled model takes no more layers"):
        Model.read(app)


MAIN = """
#include <stdio.h>
int main(void) {
    static uint8_t frame[120 * 160];
    return fread(frame, 1, sizeof frame, stdin) != sizeof frame || puts(classify(model_init(), frame)) < 0;
}
"""


def test_the_pages_app_is_exported_and_classifies_raw_pixels_from_c(nnrig, tmp_path):
    blocks = dict(re.findall(r"```(\w+)\n(.*?)```", (ROOT / "docs/on-device.md").read_text(), re.DOTALL))
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    assert blocks["toml"] == (ROOT / "examples/camera.toml").read_text()
    for line in blocks["sh"].splitlines():
        assert (result := nnrig(*shlex.split(line)[1:])).returncode == 0, result.stderr
    (tmp_path / "main.c").write_text(blocks["c"] + MAIN)
    sources = ["main.c", *tmp_path.glob("camera/**/*.c")]
    command = [host_compiler(), "-std=c11", "-Wall", "-Werror", "-Icamera/include", *sources, "-lm", "-o", "camera.out"]
    subprocess.run(command, cwd=tmp_path, check=True)
    frame = Image.open(ROOT / "examples/triangle.png").convert("L").resize((160, 120)).tobytes()

    assert (
        subprocess.run([tmp_path / "camera.out"], input=frame, capture_output=True, check=True).stdout == b"triangle\n"
    )


@pytest.mark.long
@pytest.mark.corpus
@pytest.mark.parametrize("target", ["native", pytest.param("renode:nucleo-f429zi", marks=pytest.mark.renode)])
def test_the_sample_recordings_give_their_answers_also_from_raw_pcm_and_a_picture_from_raw_pixels(
    corpus, tmp_path, target
):
    samples, page = corpus.parent / "samples", (ROOT / "docs/audio-and-signals.md").read_text()
    kws = re.search(r"```toml\n(.*?)```", page, re.DOTALL)[1].replace("kws.tflite", f"{corpus}/kws/model.tflite")
    with Rig(target) as rig:
        for table in ("", "[device]"):
            (tmp_path / "app.toml").write_text(kws + table)
            app = rig.load(tmp_path / "app.toml")
            answers = [app.answers(samples / f"{name}.wav")[0].label for name in ("yes", "silence", "no")]
            assert answers == ["Yes", "Silence", "Go"]
        app.verify(samples / "silence.wav")
        assert rig.load(ROOT / "examples/camera.toml").answers(ROOT / "examples/triangle.png")[0].label == "triangle"


@pytest.mark.corpus
def test_the_sample_birds_are_named_from_a_cameras_frame(rig, corpus, tmp_path):
    text = f'version = 1\nmodel = "{corpus}/mobilenet-u8/model.tflite"\n[device]\nshape = [160, 200]\n'
    (tmp_path / "app.toml").write_text(text + before("resize") + after("classify"))
    app = rig.load(tmp_path / "app.toml")

    answers = [app.answers(corpus.parent / "samples" / name)[0] for name in ("parrot.jpg", "bird.bmp")]

    assert [answer.findings[0].index for answer in answers] == [89, 20]
