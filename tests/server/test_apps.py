"""Files that are posted to an app."""

import wave

import numpy as np
import pytest
from PIL import Image

from nnrig.targets import Model
from support.generated.apps import before, noise
from support.generated.builder import Builder
from support.generated.onnx_models import OnnxBuilder
from support.serving import ROOT, expected_layers


@pytest.mark.slow
def test_recordings_signals_and_pictures_go_through_the_uploaded_app(serve, tmp_path):
    http = serve().http

    def upload(app):
        assert http.put("/v1", content=Model.read(app).compile("host").file.blob).is_success

    def post(kind, content, accept="*/*"):
        return http.post("/v1", content=content, headers={"Content-Type": kind, "Accept": accept})

    check_series(upload, post, tmp_path)
    check_shape_profiles(upload, post, tmp_path)
    upload(ROOT / "examples/camera.toml")
    assert post("image/png", (ROOT / "examples/triangle.png").read_bytes()).json()["label_name"] == "triangle"


def check_series(upload, post, folder):
    b = Builder()
    scores = b.softmax(b.dense(b.input(1, 16, scale=1 / 128, zero_point=0), 3))
    (folder / "m.tflite").write_bytes(b.tflite())
    windows = np.stack([b.sample()[0] for _ in range(8)])
    best = [int(expected_layers(b.model(), [each])[scores.name].argmax()) for each in windows]
    assert len(set(best)) > 1
    with wave.open(str(folder / "a.wav"), "wb") as recording:
        recording.setparams((1, 2, 8000, 0, "NONE", ""))
        recording.writeframes((windows.astype("<i2") * 256).tobytes())
    table = "\r\n".join(["x", *map(str, windows.ravel() / 128)]).encode("utf-16")
    steps = before("window", length=16) + '[[postprocess]]\nstep = "classify"\n'

    for source, kind, content in [
        ('kind = "audio"\nrate = 8000\n', "audio/wav", (folder / "a.wav").read_bytes()),
        ('kind = "audio"\nrate = 8000\n[device]\n', "audio/*", (folder / "a.wav").read_bytes()),
        ('kind = "signal"\n', "text/csv; charset=utf-16", table),
    ]:
        app = f'version = 1\nmodel = "m.tflite"\nlabels = ["a", "b", "c"]\n[input]\n{source}{steps}'
        (folder / "app.toml").write_text(app)
        upload(folder / "app.toml")
        assert [each["findings"][0]["index"] for each in post(kind, content).json()["answers"]] == best
        assert post(kind, content, "text/plain").text.split() == ["abc"[at] for at in best]
        assert "is empty" in post(kind, b"").json()["error"]
        assert "audio/* or text/csv" in post("application/octet-stream", content).json()["error"]


def check_shape_profiles(upload, post, folder):
    b = OnnxBuilder()
    picture = b.input(1, 3, "rows", "columns")
    b.Add(picture, picture)
    (folder / "m.onnx").write_bytes(b.proto().SerializeToString())
    profiles = '[compile]\ninput_shape = "1x3x-1x-1"\ndynamic_dims = "4,6;8,5"\n'
    (folder / "app.toml").write_text(f'version = 1\nmodel = "m.onnx"\n{profiles}{before("layout", order="chw")}')
    upload(folder / "app.toml")
    for pixels in noise(5, 8), noise(6, 4):
        Image.fromarray(pixels).save(folder / "p.png")
        reply = post("image/png", (folder / "p.png").read_bytes(), "application/octet-stream")
        assert reply.content == (pixels.transpose(2, 0, 1).astype("<f4") * 2).tobytes()


@pytest.mark.slow
def test_a_classifier_that_gives_its_class_first_is_answered_from_its_scores(serve):
    b, http = OnnxBuilder(), serve().http
    attributes = {"coefficients": np.eye(3).ravel(), "classlabels_strings": ["idle", "walk", "run"]}
    b.LinearClassifier(b.input(1, 3), outputs=2, domain="ai.onnx.ml", **attributes)
    assert http.put("/v1", content=b.proto(infer=False).SerializeToString()).is_success

    row, kind = np.float32([0, 1, 2]).tobytes(), {"Content-Type": "application/octet-stream"}

    assert http.post("/v1", content=row, headers=kind | {"Accept": "application/json"}).json()["label_name"] == "run"


@pytest.mark.slow
def test_the_class_that_a_classifier_picks_counts_though_another_has_the_highest_score(serve):
    """As in onnxruntime, the first of an SVM's two classes wins with the lower score."""
    b, http = OnnxBuilder(), serve().http
    vectors = {"support_vectors": [1.0, -1.0], "vectors_per_class": [1, 1], "coefficients": [1.0, -1.0], "rho": [0.0]}
    b.SVMClassifier(b.input(1, 1), outputs=2, domain="ai.onnx.ml", classlabels_ints=[1, 2], **vectors)
    assert http.put("/v1", content=b.proto(infer=False).SerializeToString()).is_success

    kinds = {"Content-Type": "application/octet-stream", "Accept": "application/json"}
    replies = [http.post("/v1", content=np.float32(x).tobytes(), headers=kinds).json() for x in (3, -3)]

    assert [each["label_name"] for each in replies] == ["1", "2"]


@pytest.mark.slow
def test_a_layer_is_shown_though_too_many_were_removed_for_the_file_to_list_it(serve):
    b, http = OnnxBuilder(), serve().http
    x = first = b.Transpose(b.Neg(b.input(2, 3)))
    for _ in range(103):
        x = b.Transpose(x)
    b.Neg(x)
    assert http.put("/v1", content=b.proto().SerializeToString()).is_success
    assert first not in [layer["name"] for layer in http.get("/v1/model").json()["layers"]]

    rows = np.arange(6, dtype=np.float32).reshape(2, 3)
    kinds = dict.fromkeys(("Content-Type", "Accept"), "application/octet-stream")
    reply = http.post("/v1", params={"output": first}, content=rows.tobytes(), headers=kinds)

    assert reply.content == (-rows.T).tobytes()
