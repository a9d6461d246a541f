"""Public models give their known answers for real pictures."""

import numpy as np
import pytest
from skimage import data

from nnrig import Rig
from support.campaign import CAMPAIGN
from support.generated.apps import after, before, saved

pytestmark = pytest.mark.corpus
TARGETS = ["native", *["renode:nucleo-h743zi"] * CAMPAIGN]
GRID = {"strides": [8, 16, 32, 64], "anchor_sizes": [[10, 16, 24], [32, 48], [64, 96], [128, 192, 256]]}
SIGNED = before("normalize", base=127.5, scale=1 / 127.5)
DETECTORS = {
    "ssd-slim": before("resize") + after("ssd", encoding="offsets", **GRID),
    "onnx-ultraface": before("resize") + SIGNED + before("layout", order="chw") + after("ssd", encoding="corners"),
    "blazeface-f16": before("letterbox")
    + SIGNED
    + after(
        "ssd", encoding="linear", strides=[8, 16], anchor_sizes=[[1] * 2, [1] * 6], landmarks=6, activation="sigmoid"
    ),
}


@pytest.fixture
def answers(corpus, tmp_path):
    def run(name, text, files, target="native"):
        [model] = (corpus / name).glob("model.*")
        (tmp_path / "app.toml").write_text(f"version = 1\nmodel = '{model}'\n{text}")
        with Rig(target) as rig:
            app = rig.load(tmp_path / "app.toml")
            return [
                app.answers(corpus.parent / "samples" / each if isinstance(each, str) else each)[0] for each in files
            ]

    return run


@pytest.mark.parametrize("target", TARGETS)
def test_the_person_detector_gives_its_own_examples_scores(answers, target):
    text = 'labels = ["no person", "person"]\n' + before("reinterpret") + after("classify")

    found = answers("person", text, ["person.bmp", "no_person.bmp"], target)

    assert [(each.label, *each.outputs[0][0]) for each in found] == [("person", -113, 113), ("no person", 57, -57)]


@pytest.mark.parametrize("target", TARGETS)
def test_mobilenet_tells_a_macaw_and_a_chickadee(answers, corpus, target):
    text = f"labels = '{corpus.parent}/samples/imagenet_labels.txt'\n" + before("resize") + after("classify")

    found = answers("mobilenet-u8", text, ["parrot.jpg", "bird.bmp"], target)

    assert [(each.findings[0].index, each.label) for each in found] == [(89, "macaw"), (20, "chickadee")]


@pytest.mark.slow
def test_deeplab_finds_a_bird_in_a_sixth_of_the_picture(answers, corpus):
    labels = f"labels = '{corpus.parent}/samples/pascal_voc_segmentation_labels.txt'\n"

    [answer] = answers("deeplab-u8", labels + before("resize") + after("segment"), ["bird.bmp"])

    assert {each.label: round(each.share, 2) for each in answer.findings} == {"background": 0.83, "bird": 0.17}


@pytest.mark.parametrize("name", DETECTORS)
def test_each_kind_of_detector_finds_the_face_that_scikit_images_cascade_finds(answers, name):
    from skimage.feature import Cascade

    picture = data.astronaut()[:256, 64:400]
    [face] = Cascade(data.lbp_frontal_face_cascade_filename()).detect_multi_scale(picture, 1.2, 1, (60, 60), (130, 130))
    theirs = np.array([face["c"], face["r"], face["c"] + face["width"], face["r"] + face["height"]])

    [finding] = answers(name, DETECTORS[name], [saved(picture)])[0].findings

    assert np.abs(finding.box - theirs).max() < face["width"] / 5
    for x, y in (finding.landmarks or ())[:4]:
        assert theirs[0] < x < theirs[2] and theirs[1] < y < theirs[3]
