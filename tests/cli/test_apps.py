"""An app goes wherever a model does: the commands, a compiled file, Python and a catalogue."""

import json
import re
import shlex
import shutil
import wave
from dataclasses import replace
from pathlib import Path
from typing import ClassVar

import numpy as np
import pytest
from flatbuffers import flexbuffers
from PIL import Image

import shapes
from nnrig import InputError, Rig
from nnrig.processing import Preprocess
from nnrig.quantizer.tflite.writer import Operator, Tensor, constant
from nnrig.samples.media import media_samples
from nnrig.targets import Model
from support.generated.apps import HEAD, after, before, noise, saved
from support.generated.builder import Builder

ROOT = Path(__file__).parents[2]
PAGE = (ROOT / "docs/apps.md").read_text()


@pytest.fixture
def examples(tmp_path, monkeypatch):
    """With `pictures`, a labelled set that is neither square nor of the model's size."""
    (tmp_path / "examples").mkdir()
    for name in ("shapes.toml", "shapes.tflite", "shapes.txt", "triangle.png"):
        shutil.copy(ROOT / "examples" / name, tmp_path / "examples")
    for index, label in enumerate(shapes.LABELS):
        (tmp_path / "pictures" / label).mkdir(parents=True)
        for at, values in enumerate(shapes.draw(np.full(3, index), np.random.default_rng(index))):
            wide = np.pad(np.uint8(values[..., 0] * 255).repeat(2, 0).repeat(2, 1), ((0, 0), (60, 60)))
            Image.fromarray(wide).save(tmp_path / "pictures" / label / f"{at}.PNG")
    monkeypatch.chdir(tmp_path)
    return tmp_path / "examples"


@pytest.mark.long
@pytest.mark.slow
def test_the_pages_commands_and_examples_run_as_they_stand(nnrig, examples):
    commands, python = (re.search(rf"```{kind}\n(.*?)```", PAGE, re.DOTALL)[1] for kind in ("sh", "python"))

    runs = [nnrig(*shlex.split(line, comments=True)[1:]) for line in commands.splitlines()]

    assert [run.returncode for run in runs] == [0] * len(runs), [run.stderr for run in runs]
    assert runs[0].stdout.splitlines()[1].split()[:3] == ["examples/triangle.png", "triangle", "2"]
    assert json.loads(runs[2].stdout)["answers"][0]["findings"][0]["label"] == "triangle"
    assert "1 of 1 passed" in runs[-1].stdout
    assert Image.open("answer.png").size == (160, 120)
    exec(f"import nnrig\n{python}", {})
    assert all((ROOT / "examples" / name).read_text() in PAGE for name in ("shapes.toml", "steps/brightest.py"))


def test_a_compiled_app_needs_no_other_file_and_its_gallery_comes_along(examples):
    app = examples / "shapes.toml"
    np.savez(examples / "known.npz", pointed=[0, 0, 1, 0], round=[1, 0, 0, 0])
    app.write_text(app.read_text() + after("embed", gallery="known.npz"))
    photo = (examples / "triangle.png").read_bytes()
    Path("app.nnm").write_bytes(Model.read(app).compile("cortex-m4").file.blob)
    shutil.rmtree(examples)

    with Rig() as rig:
        model = rig.load("app.nnm")
        [answer] = model.answers(photo)

    assert (answer.label, model.model.labels) == ("pointed", shapes.LABELS)


def test_an_app_may_name_a_compiled_model_and_replaces_its_app(examples):
    Path("first.nnm").write_bytes(Model.read(examples / "shapes.toml").compile("host").file.blob)
    Path("second.toml").write_text(
        HEAD.replace("m.tflite", "first.nnm") + before("resize") + after("classify", top_k=3)
    )
    Path("second.nnm").write_bytes(Model.read(Path("second.toml")).compile("host").file.blob)

    with Rig() as rig:
        [answer] = rig.load("second.nnm").answers(examples / "triangle.png")

    assert (answer.label, len(answer.findings)) == ("triangle", 3)


def test_eval_uses_the_apps_steps_and_its_order_of_labels(examples):
    with Rig() as rig:
        with_app = rig.load(examples / "shapes.toml").evaluate("pictures")
        stretched = rig.load(examples / "shapes.tflite").evaluate("pictures", labels=examples / "shapes.txt")

    assert (with_app.samples, with_app.accuracy, with_app.agreement, with_app.classes) == (12, 1, 1, shapes.LABELS)
    assert stretched.accuracy < 0.8


class Thirds(Preprocess):
    name: ClassVar[str] = "thirds"

    def apply(self, item, model):
        return (replace(item, values=item.values[:, at : at + 48], start=at) for at in (0, 60, 61))


def test_one_file_may_give_several_samples_which_eval_averages(examples):
    model = Model.read(examples / "shapes.toml")
    model = model.with_app(replace(model.app_file, preprocess=(Thirds(), *model.app_file.preprocess)))

    with Rig() as rig:
        answers, result = rig.load(model).answers("pictures/cross/0.PNG"), rig.load(model).evaluate("pictures")

    assert [(each.item.start, each.label) for each in answers][1:] == [(60, "cross"), (61, "cross")]
    assert (result.samples, result.accuracy, len(media_samples("pictures", model))) == (12, 1, 36)


def test_a_picture_and_a_folder_are_inputs_too_and_other_interpreters_get_the_model_itself(examples):
    with Rig() as rig:
        model = rig.load(examples / "shapes.toml")

        assert model.run("pictures").outputs[0].argmax(axis=-1).ravel().tolist() == np.repeat([0, 3, 1, 2], 3).tolist()
        assert model.verify(examples / "triangle.png", against="litert-reference").passed
        with pytest.raises(InputError, match="is no picture"):
            model.run(examples / "shapes.txt")


@pytest.mark.slow
def test_a_catalogue_is_evaluated_past_an_app_that_is_broken(nnrig, examples):
    text = (examples / "shapes.toml").read_text() + '[eval]\ndata = "../pictures"\nmin_accuracy = 0.9\n'
    (examples / "a.toml").write_text(text.replace("top_k", "topk"))
    (examples / "b.toml").write_text(text)
    (examples / "c.toml").write_text(text.replace("share = 1", "share = 0.1"))

    run = nnrig("eval", "examples", "--junit", "all.xml")

    rows = [line.split() for line in run.stdout.splitlines()[-4:]]
    assert [row[-1] for row in rows] == ["error", "passed", "failed", "data"]
    assert (run.returncode, rows[1][:3]) == (2, ["examples/b.toml", "12", "100.00"])
    assert "nearest valid key is 'top_k'" in Path("all.xml").read_text()


@pytest.mark.slow
def test_several_pictures_are_drawn_into_a_folder_and_their_outputs_saved(nnrig, examples):
    run = nnrig("run", "examples/shapes.toml", "pictures/circle", "pictures/cross/0.PNG", "--draw", "d", "-o", "o.npz")

    assert sorted(path.name for path in Path("d").iterdir()) == ["0-0.png", "1-1.png", "2-2.png", "3-0.png"], run.stderr
    assert np.load("o.npz")["output_0"].argmax(axis=-1).tolist() == [[0], [0], [0], [3]]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("run examples/shapes.toml", "Give files to answer"),
        ("run examples/shapes.toml examples/triangle.png --draw examples", "would overwrite an input"),
        ("compile examples/shapes.toml -o examples/shapes.tflite", "would overwrite an input"),
        ("compile examples/shapes.toml --labels examples/shapes.toml", "could be a title or a class"),
    ],
)
def test_bad_usage_is_explained_and_loses_nothing(nnrig, examples, arguments, words):
    files = {path: path.read_bytes() for path in examples.iterdir()}

    run = nnrig(*arguments.split())

    assert (run.returncode, words in run.stderr) == (2, True), run.stderr
    assert {path: path.read_bytes() for path in examples.iterdir()} == files


@pytest.mark.slow
def test_an_installed_step_is_found_by_its_entry_point(nnrig, tmp_path):
    info = tmp_path / "site/pose-1.0.dist-info"
    info.mkdir(parents=True)
    (info / "METADATA").write_text("Metadata-Version: 2.1\nName: pose\nVersion: 1.0\n")
    (info / "entry_points.txt").write_text("[nnrig.steps]\nbrightest = brightest:Brightest\n")
    b = Builder()
    b.pool(b.input(1, 16, 16, 3))
    (tmp_path / "m.tflite").write_bytes(b.tflite())
    (tmp_path / "app.toml").write_text(HEAD + before("region") + before("resize") + after("brightest", label="dots"))
    picture, spots = noise(64, 32) // 8, [[34, 6], [50, 10], [62, 30]]
    for channel, (x, y) in enumerate(spots):
        picture[y - 2 : y + 2, x - 2 : x + 2, channel] = 255
    Image.fromarray(picture).save(tmp_path / "p.bmp")
    paths = ":".join(map(str, [info.parent, ROOT / "host", ROOT / "examples/steps"]))

    run = nnrig("run", "app.toml", "p.bmp", "--region", "32,0,64,32", "--json", PYTHONPATH=paths)

    assert json.loads(run.stdout)["answers"][0]["findings"] == [{"label": "dots", "landmarks": spots}]


class Faulty(Preprocess):
    def apply(self, item, model):
        return item.values[10_000]


def test_a_fault_in_a_step_names_the_step_and_the_file(examples):
    model = Model.read(examples / "shapes.toml")

    with pytest.raises(InputError, match=r"Faulty failed on .*triangle.png: IndexError"):
        media_samples(examples / "triangle.png", model.with_app(replace(model.app_file, preprocess=(Faulty(),))))


def test_a_model_that_ends_in_tflites_post_process_finds_the_bright_quarter(tmp_path):
    b = Builder()
    scores = b.reshape(b.input(1, 2, 2, 1, scale=1 / 255, zero_point=-128), 1, 4, 1)
    anchors = constant("anchors", np.float32([[y, x, 0.5, 0.5] for y in (0.25, 0.75) for x in (0.25, 0.75)]))
    options = {"max_detections": 3, "max_classes_per_detection": 1, "num_classes": 1, "nms_iou_threshold": 0.5}
    options |= {f"{axis}_scale": 1.0 for axis in "yxhw"} | {"nms_score_threshold": 0.1}
    inputs = [constant("boxes", np.zeros((1, 4, 4), np.float32)), scores, anchors]
    outputs, stored = [Tensor(f"out{at}", (), "float32") for at in range(4)], bytes(flexbuffers.Dumps(options))
    b.operators.append(Operator("TFLite_Detection_PostProcess", inputs, outputs, custom_options=stored))
    (tmp_path / "m.tflite").write_bytes(b.tflite())
    (tmp_path / "app.toml").write_text(HEAD + before("resize", method="area") + after("detections"))
    picture = np.zeros((40, 100), np.uint8)
    picture[:20, 50:] = 204

    with Rig() as rig:
        [finding] = rig.load(tmp_path / "app.toml").answers(saved(picture).data)[0].findings

    assert (finding.score, finding.box) == (pytest.approx(0.8), (50, 0, 100, 20))


@pytest.mark.slow
def test_aligned_pictures_are_compared_with_the_first(nnrig, examples):
    align = before("align", method="affine2", points=[[0, 12], [24, 12]])
    (examples / "same.toml").write_text(HEAD.replace("m.", "shapes.") + align + after("embed"))
    files = ["pictures/cross/0.PNG", "pictures/cross/1.PNG", "pictures/circle/0.PNG"]

    run = nnrig("run", "examples/same.toml", *files, "--landmarks", "60,24 108,24")

    assert [round(float(line.split()[-1]), 1) for line in run.stdout.splitlines()[1:4]] == [0, 0, 1], run.stdout


def test_eval_reads_a_folder_of_recordings_through_the_app(tmp_path):
    b = Builder()
    b.reshape(b.input(1, 2, scale=1 / 128, zero_point=0), 1, 2)
    (tmp_path / "m.tflite").write_bytes(b.tflite())
    text = 'labels = ["falling", "rising"]\n[input]\nkind = "audio"\nrate = 8000\n' + before("window", length=2)
    (tmp_path / "app.toml").write_text(HEAD + text + after("classify"))
    for label, samples in {"rising": [900, 0, 0, 9000], "falling": [9000, 0, 0, 900]}.items():
        (tmp_path / "data" / label).mkdir(parents=True)
        with wave.open(str(tmp_path / "data" / label / "a.wav"), "wb") as file:
            file.setparams((1, 2, 8000, 0, "NONE", ""))
            file.writeframes(np.array(samples, "<i2").tobytes())

    with Rig() as rig:
        result = rig.load(tmp_path / "app.toml").evaluate(tmp_path / "data")

    assert (result.samples, result.accuracy) == (2, 1)
