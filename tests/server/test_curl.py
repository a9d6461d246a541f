"""Each form of request, from real curl."""

import base64
import json
import subprocess
from types import SimpleNamespace

import numpy as np
import pytest
from PIL import Image

from nnrig.targets import Model
from support.generated.builder import Builder, small_cnn
from support.serving import RENODE, SHAPE_LABELS, SHAPES, expected_layers

TARGETS = [("native", "nanoseconds"), pytest.param(RENODE, "instructions", marks=pytest.mark.renode)]


@pytest.fixture
def curl(tmp_path):
    def run(*arguments):
        command = ["curl", "-q", "-sS", "--noproxy", "*", "-D", "-", *arguments]
        head, body = subprocess.run(command, cwd=tmp_path, capture_output=True, check=True).stdout.split(b"\r\n\r\n", 1)
        status, *lines = head.decode().splitlines()
        headers = {name.lower(): value for name, value in (line.split(": ", 1) for line in lines)}
        content = json.loads(body) if headers["content-type"] == "application/json" else None
        return SimpleNamespace(status=int(status.split()[1]), headers=headers, body=body, json=content)

    return run


def arrays(reply):
    assert reply.status == 200, reply.body
    return [
        np.frombuffer(base64.b64decode(each["data"]), each["datatype"].lower()).reshape(each["shape"]).tolist()
        for each in reply.json["outputs"]
    ]


@pytest.mark.slow
@pytest.mark.parametrize(("target", "unit"), TARGETS)
def test_every_form_of_request_works(serve, curl, tmp_path, target, unit):
    v1 = serve("--target", target).url + "/v1"
    assert curl(v1).json == curl(v1.removesuffix("v1")).json
    assert curl(v1).json["model_limits"].keys() == {"block_size", "max_layers", "max_input_size", "max_model_size"}
    assert curl("-XPOST", f"{v1}?run=1").status == curl(f"{v1}/model").status == 409

    check_uploads(curl, v1, tmp_path)
    check_tensors(curl, v1, tmp_path, unit)
    check_two_inputs(curl, v1, tmp_path)
    check_pictures(curl, v1, tmp_path, unit)


def check_uploads(curl, v1, folder):
    model = (folder / "cnn.tflite").read_bytes()
    for index in range(3):
        (folder / f"block{index}").write_bytes(model[index * len(model) // 3 : (index + 1) * len(model) // 3])
    blocks = [["-F", f"block_content=@block{index};filename=cnn.tflite"] for index in range(3)]
    ids = set()
    for requests in (
        [["--data-binary", "@cnn.tflite"]],
        [["-T", "cnn.tflite", "-H", "Transfer-Encoding: chunked"]],
        [["-F", 'file=@cnn.tflite;filename="cnn.tflite;name=block_content"']],
        [["-d", "block_count=1"], ["-F", 'block_content=@cnn.tflite;filename="cnn.tflite,name=block_content"']],
        [["-F", "block_count=3"], *blocks],
    ):
        query = "" if "-F" in requests[-1] else "?name=cnn.tflite"
        replies = [curl("-XPUT", "-H", "Expect:", *request, v1 + query).json for request in requests]
        assert [each["reply"] for each in replies] == ["success"] * len(requests)
        assert [each["blocks_left"] for each in replies] == list(reversed(range(len(requests))))
        ids.add(replies[-1]["model_id"])
    assert ids == {curl(f"{v1}/model").json["id"]}


def check_tensors(curl, v1, folder, unit):
    b = small_cnn()
    [values] = b.sample()
    (folder / "in.bin").write_bytes(values.tobytes())
    layers = {name: each.tolist() for name, each in expected_layers(b.model(), [values]).items()}
    last = list(layers)[-1]
    for query, form in (
        (f"run=1&output={last}", ["-F", "in0=@in.bin"]),
        (f"run=3&output={last}", ["-F", 'file=@in.bin;filename="input_tensor;name=in0"']),
        ("run=1&output_idx=0", ["-F", "input_idx_0=@in.bin"]),
        ("run=1&output=output", ["-F", "in0=<in.bin"]),
        ("output=output", ["--data-binary", "@in.bin"]),
    ):
        assert arrays(curl("-XPOST", *form, f"{v1}?{query}")) == [layers[last]]
    every = "&".join(f"output={name.replace('_', '%5F')}" for name in layers)
    assert arrays(curl("-F", "in0=@in.bin", f"{v1}?run=1&{every}")) == list(layers.values())
    zeros = expected_layers(b.model(), [np.zeros_like(values)])
    assert arrays(curl("-XPOST", f"{v1}?run=1&output=conv_2d0")) == [zeros["conv_2d0"].tolist()]

    def accepting(kind, query=""):
        return curl("-H", f"Accept: {kind}", "-F", "in0=@in.bin", f"{v1}?run=1{query}")

    [scores] = layers[last]
    reply = accepting("*/*").json
    assert (reply["label"], reply["softmax"]) == (np.argmax(scores), (max(scores) + 128) / 256)
    assert reply["time_unit"] == unit and reply["timing"] > 0 and "outputs" not in reply
    assert accepting("application/json;q=0.5, text/*").body == b"%d\n" % np.argmax(scores)
    assert list(map(int, accepting("text/plain", "&output=output").body.split())) == scores
    assert accepting("application/octet-stream").body == np.int8(scores).tobytes()
    assert accepting("text/html").status == 406

    profiled, model = accepting("*/*", "&profile=1").json, curl(f"{v1}/model").json
    assert [layer["name"] for layer in model["layers"]] == list(layers) and model["layer_count"] == len(layers)
    assert {x["name"]: x["timing"] for x in model["layers"] if x["timing"]} == profiled["layer_timings"]
    assert model["timing"] == sum(profiled["layer_timings"].values()) and model["time_unit"] == unit
    assert model["timings"] == {name: profiled[name] for name in ("decode", "input", "output")}
    end = {"idx": 0, "name": last, "data_type": "INT8", "shape": [1, 5], "scale": 1 / 256, "zero_points": -128}
    assert model["outputs"] == [end]


def check_two_inputs(curl, v1, folder):
    b = Builder()
    total = b.add(b.input(1, 2, 2, 4), b.input(1, 2, 2, 4))
    outputs = [total, b.pool(total)]
    (folder / "two.tflite").write_bytes(b.tflite(*outputs))
    sample = b.sample()
    for index, values in enumerate(sample):
        (folder / f"{index}.bin").write_bytes(values.tobytes())
    assert curl("-XPUT", "-F", "block_content=@two.tflite", v1).json["model"] == "two.tflite"

    both = curl("-F", "input_idx_1=@1.bin", "-F", "input_idx_0=@0.bin", f"{v1}?run=1&output_idx=1&output_idx=0")
    assert arrays(both) == [each.tolist() for each in expected_layers(b.model(), sample).values()][::-1]
    assert [each["idx"] for each in both.json["outputs"]] == [1, 0]
    one = curl("-F", "in0=@0.bin", f"{v1}?run=1&output_idx=0")
    assert one.status == 400 and one.json["error"].startswith("Nothing was sent for 'in1'.")


def check_pictures(curl, v1, folder, unit):
    recorded, names = np.load(SHAPES.with_suffix(".npz")), SHAPE_LABELS.read_text().split()
    at = int(recorded["output_0"].max(-1).argmax())
    pixels, scores = (recorded["input_0"][at].squeeze().astype(int) + 128).astype(np.uint8), recorded["output_0"][at]
    best = int(scores.argmax())
    Image.fromarray(pixels).save(folder / "shape.png")
    Image.fromarray(pixels.repeat(3, 0).repeat(3, 1)).save(folder / "shape.jpg", quality=95)
    Image.fromarray(np.pad(pixels, [(0, 0), (40, 40)], "wrap")).save(folder / "wide.png")
    assert curl("-XPUT", "-F", f"block_content=@{SHAPES}", "-F", f"labels=@{SHAPE_LABELS}", v1).status == 200

    def post(file, query="", *more):
        return curl("-XPOST", *more, "-H", "Content-Type: image/*", "--data-binary", f"@{file}", f"{v1}?run=1{query}")

    for file in ("shape.png", "shape.jpg"):
        text = post(file, "", "-H", "Accept: text/plain")
        assert text.body.decode() == f"{names[best]}\n" and text.headers["nnrig-time-unit"] == unit
        assert all(int(text.headers[f"nnrig-{each}"]) for each in ("timing", "decode-ns", "input-ns", "output-ns"))
    label = {"label": best, "label_name": names[best], "softmax": (int(scores.max()) + 128) / 256}
    assert label.items() <= post("shape.png").json.items()
    assert arrays(post("shape.png", "&output=output")) == [scores.tolist()]
    assert arrays(curl("-F", "input=@shape.png", f"{v1}?output=output")) == [scores.tolist()]
    seen = "&output=" + curl(f"{v1}/model").json["inputs"][0]["name"]
    assert arrays(post("shape.png", seen)) == [recorded["input_0"][at].tolist()]
    assert arrays(post("shape.png", f"{seen}&pixel_range=1,0")) == [(~recorded["input_0"][at]).tolist()]
    assert "no picture" in post("in.bin").json["error"]

    (folder / "app.nnm").write_bytes(Model.read(SHAPES.with_suffix(".toml")).compile("cortex-m4").file.blob)
    assert curl("-XPUT", "--data-binary", "@app.nnm", v1).status == 200
    cropped = post("wide.png").json
    assert label.items() <= cropped.items() and len(cropped["answers"][0]["findings"]) == 2
    assert post("wide.png", "", "-H", "Accept: text/plain").body.decode() == f"{names[best]}\n"
