"""The commands, pytest and Robot Framework on `http://`."""

import json
import subprocess
import sys

import numpy as np
import pytest

from generated.stateful_layers import plain_lstm
from nnrig import Rig
from serving import SHAPES, expected_layers


def test_checks_give_what_they_give_locally_and_leave_the_served_model(serve, tmp_path):
    server, b = serve("other.tflite"), plain_lstm()
    before, samples = server.http.post("/v1?output=add3").json()["outputs"], [b.sample(), b.sample()]
    with Rig(server.url) as remote, Rig("native") as local:
        there, here = remote.load(SHAPES), local.load(SHAPES)
        assert there.verify(count=2).comparison.memory.arena_used == here.verify(count=2).comparison.memory.arena_used
        assert [x.name for x in there.profile().layers if x.time] == [x.name for x in here.profile().layers]
        data, shapes = tmp_path / "data.npz", np.load(SHAPES.with_suffix(".npz"))
        np.savez(data, input_0=shapes["input_0"], labels=shapes["output_0"].argmax(-1).ravel())
        assert there.evaluate(data, resume=False).accuracy == here.evaluate(data, resume=False).accuracy > 0.9

        stateful = remote.load(tmp_path / "lstm.tflite")
        outputs = [stateful.run(sample).outputs for sample in samples]
        np.testing.assert_equal(outputs[1], [expected_layers(b.model(), *samples)[b.operators[-1].outputs[0].name]])
        stateful.reset()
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
        "def test_it(rig, name):\n    rig.load(f'{name}.tflite').verify(count=2)\n"
    )
    (tmp_path / "user.robot").write_text(
        "*** Settings ***\nLibrary    nnrig.harness.robot.Nnrig\n*** Test Cases ***\n"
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
