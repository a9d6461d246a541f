"""The commands, pytest and Robot Framework on `http://`."""

import json
import subprocess
import sys

import numpy as np
import pytest

from nnrig import Rig
from nnrig.rt import ModelClient
from nnrig.targets.identity import code_id
from support.generated.onnx_models import OnnxBuilder, onnxruntime_outputs
from support.generated.stateful_layers import plain_lstm
from support.serving import SHAPES, expected_layers


@pytest.mark.slow
def test_checks_give_what_they_give_locally_and_leave_the_served_model(serve, tmp_path):
    server, b = serve("other.tflite"), plain_lstm()
    before, samples = server.http.post("/v1?output=add3").json()["outputs"], [b.sample(), b.sample()]
    with Rig(server.url) as remote, Rig("native") as local:
        there, here = remote.load(SHAPES), local.load(SHAPES)
        assert (
            there.verify(samples=2).comparison.memory.arena_used == here.verify(samples=2).comparison.memory.arena_used
        )
        assert [x.name for x in there.profile().layers if x.time] == [x.name for x in here.profile().layers]
        data, shapes = tmp_path / "data.npz", np.load(SHAPES.with_suffix(".npz"))
        np.savez(data, input_0=shapes["input_0"], labels=shapes["output_0"].argmax(-1).ravel())
        assert there.evaluate(data, resume=False).accuracy == here.evaluate(data, resume=False).accuracy > 0.9
        assert code_id(remote.target.device) == code_id(local.target.device) is not None

        stateful = remote.load(tmp_path / "lstm.tflite")
        outputs = [stateful.run(sample).outputs for sample in samples]
        np.testing.assert_equal(outputs[1], [expected_layers(b.model(), *samples)[b.operators[-1].outputs[0].name]])
        stateful.reset_state()
        np.testing.assert_equal(stateful.run(samples[0]).outputs, outputs[0])

    assert server.http.post("/v1?output=add3").json()["outputs"] == before


def test_verify_names_the_wrong_layer_and_its_write_outside_the_arena(serve, nnrig):
    result = nnrig("verify", "cnn.tflite", "--target", serve("--target", "spoiling:add3").url, "--json")

    report = json.loads(result.stdout)
    assert result.returncode == 1 and report["first_difference"] == "add3"
    assert [(each["writer"], each["what"]) for each in report["overruns"]] == [
        ("add3", "wrote below the start of the arena")
    ]


@pytest.mark.slow
def test_the_matrix_pytest_and_robot_take_turns_on_one_server(serve, nnrig, tmp_path):
    server = serve("--max-wait", "0.2")
    (tmp_path / "test_user.py").write_text(
        "import pytest\n@pytest.mark.parametrize('name', ['cnn', 'other'])\n"
        "def test_it(rig, name):\n    rig.load(f'{name}.tflite').verify(samples=2)\n"
    )
    (tmp_path / "user.robot").write_text(
        "*** Settings ***\nLibrary    nnrig.robot.Nnrig\n*** Test Cases ***\n"
        "One\n    Verify Model    cnn.tflite\nTwo\n    Verify Model    lstm.tflite\n"
    )
    commands = [
        ["pytest", "test_user.py", "--nnrig-target", server.url],
        ["robot", "-v", f"TARGET:{server.url}", "user.robot"],
    ]
    others = [subprocess.Popen([sys.executable, "-m", *each], cwd=tmp_path, stdout=-1, text=True) for each in commands]

    matrix = nnrig("matrix", "cnn.tflite", "other.tflite", "--target", server.url, "--jobs", "2")
    printed = [each.communicate()[0] for each in others]
    assert matrix.returncode == 0, matrix.stdout + matrix.stderr
    assert "2 passed" in printed[0] and "2 tests, 2 passed" in printed[1], printed
    assert not server.http.get("/v1").json()["queue"]["busy"]


def test_shape_profiles_work_as_a_target_and_as_the_served_model(serve, nnrig, tmp_path):
    b = OnnxBuilder()
    b.Relu(hidden := b.conv(b.input(1, 3, "height", "width"), 3, 4, 3, 3))
    (path := tmp_path / "m.onnx").write_bytes(b.proto().SerializeToString())
    server, options = serve(), {"input_shape": "1x3x-1x-1", "dynamic_dims": "4,6;6,4;8,8"}
    uploaded = nnrig(
        "client", server.url, path, "--input-shape", "1x3x-1x-1", "--dynamic-dims", "4,6;6,4;8,8", "--json"
    )
    assert len(json.loads(uploaded.stdout)["shape_profiles"]) == 3

    with Rig(server.url) as rig:
        assert len(rig.load(path, **options).verify(samples=1).earlier) == 2
    with ModelClient(server.url) as client:
        for shape in [(1, 3, 6, 4), (1, 3, 8, 8), (1, 3, 4, 6)]:
            values = b.random(*shape)
            [expected] = onnxruntime_outputs(b.proto(hidden), [values])
            np.testing.assert_allclose(client.run({"x0": values}, ["output"])["output"], expected.clip(0), atol=1e-5)
            np.testing.assert_allclose(client.run({"x0": values}, [hidden])[hidden], expected, atol=1e-5, strict=True)
    assert server.http.post("/v1?shape_profile=1&output=output").json()["outputs"][0]["shape"] == [1, 4, 4, 2]
    assert server.http.get("/v1/model?shape_profile=2").json()["inputs"][0]["shape"] == [1, 3, 8, 8]
    assert server.http.post("/v1?shape_profile=3").status_code == 400
