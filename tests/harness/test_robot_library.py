"""What the Robot library logs, and how it recovers. robot_tests/ holds the suites that pass."""

import json
import os
import subprocess
import sys

import numpy as np
import pytest
from robot.api import ExecutionResult
from robot.libdocpkg import LibraryDocumentation

from support.generated import cancelling
from support.generated.builder import Builder
from support.generated.onnx_models import onnxruntime_outputs

HEAD = "*** Settings ***\nLibrary    nnrig.robot.Nnrig\n*** Test Cases ***\n"


@pytest.fixture
def run_robot(tmp_path, added_targets):
    def run(tests, target):
        (tmp_path / "user.robot").write_text(HEAD + tests)
        command = [sys.executable, "-m", "robot", "--variable", f"TARGET:{target}", "user.robot"]
        subprocess.run(command, cwd=tmp_path, env=os.environ | added_targets, capture_output=True)
        return ExecutionResult(tmp_path / "output.xml").suite.tests

    return run


def test_every_keyword_is_documented():
    keywords = LibraryDocumentation("nnrig.robot.Nnrig").keywords

    assert {"Verify Model", "Profile Model", "Evaluate Model"} <= {keyword.name for keyword in keywords}
    assert all(keyword.doc for keyword in keywords)


@pytest.mark.slow
def test_a_failure_logs_its_diagnosis_its_layers_and_a_page_with_names_as_text(run_robot, tmp_path):
    b = Builder()
    object.__setattr__(b.pool(b.input(1, 8, 8, 4)), "name", "<script>")
    (tmp_path / "m.tflite").write_bytes(b.tflite())

    [test] = run_robot("It\n    Verify Model    m.tflite\n", "wrong:<script>")

    table, link = (message.message for message in test.body[0].messages if message.html)
    assert (test.status, "first at layer 0 '<script>'" in test.message) == ("FAIL", True)
    assert "&lt;script&gt;" in table and "<script>" not in table + link
    assert (tmp_path / link.split('"')[1]).is_file()


@pytest.mark.slow
def test_the_compilers_options_are_written_as_on_the_command_line(run_robot):
    tests = """It
    Load Model    m.tflite    optimize=ram    keep_inputs=False
    ${least} =    Profile Model
    Load Model    m.tflite    optimize=ram    keep_inputs=True
    ${kept} =    Profile Model
    Should Be True    $least.ram < $kept.ram
    Run Keyword And Expect Error    *no option 'optimise'*    Load Model    m.tflite    optimise=ram
    Run Keyword And Expect Error    *needs a board*    Push Model    m.tflite
"""
    [test] = run_robot(tests, "native")

    assert test.status == "PASS", test.message


@pytest.mark.renode
def test_a_dead_simulator_fails_its_own_test_and_the_next_gets_a_new_one(run_robot):
    tests = """Dies
    Load Model    m.tflite
    ${library} =    Get Library Instance    nnrig.robot.Nnrig
    Evaluate    os.kill($library._rig.target.device.simulator.monitor.pid, 9)
    Verify Model
Recovers
    Verify Model    samples=1
    Reset Board
    ${log} =    Get Device Log
    Should Contain X Times    ${log}    HSEBYP    1
    Should Contain    ${log}    (2 times)
"""
    dies, recovers = run_robot(tests, "renode:nucleo-f429zi")

    assert (dies.status, recovers.status) == ("FAIL", "PASS"), recovers.message
    assert any("Device log:\nnucleo-f429zi: cortex-m4" in each.message for each in recovers.body[0].messages)


@pytest.mark.slow
def test_reports_do_not_pass_a_test_that_failed_outside_a_check(run_robot, tmp_path):
    b = Builder()
    b.pool(b.input(1, 8, 8, 4))
    (tmp_path / "m.tflite").write_bytes(b.tflite())
    tests = """Sound
    Verify Model    m.tflite
Missing
    Verify Model    absent.tflite
Late
    Verify Model    m.tflite
    Fail    wrong answer
    [Teardown]    Write Reports    json=all.json
"""

    run_robot(tests, "native")

    results = json.loads((tmp_path / "all.json").read_text())["results"]
    assert [(each["model"], each["passed"]) for each in results] == [
        ("m.tflite", True),
        ("Missing", False),
        ("m.tflite", True),
        ("Late", False),
    ]


@pytest.mark.slow
def test_outputs_match_within_the_rounding_of_their_terms(run_robot, tmp_path):
    proto, _, samples = cancelling.built(cancelling.lone_logit)
    (tmp_path / "m.onnx").write_bytes(proto.SerializeToString())
    outputs = np.stack([onnxruntime_outputs(proto, samples[index])[0] for index in range(len(samples))])
    for name, error in (("right", 0), ("wrong", 0.01)):
        np.savez(tmp_path / f"{name}.npz", input_0=samples.arrays[0], output_0=outputs + np.float32(error))
    tests = """It
    Load Model    m.onnx
    Outputs Should Match    right.npz
    Run Keyword And Expect Error    output_0 is*    Outputs Should Match    wrong.npz
"""
    [test] = run_robot(tests, "native")
    assert test.status == "PASS", test.message


@pytest.mark.slow
def test_reports_count_the_checks_of_outputs(run_robot, tmp_path):
    b = Builder()
    b.reshape(b.input(1, 4), 4)
    (tmp_path / "m.tflite").write_bytes(b.tflite())
    values = np.arange(4, dtype=np.int8)
    for name, error in (("right", 0), ("wrong", 1)):
        np.savez(tmp_path / f"{name}.npz", input_0=values.reshape(1, 1, 4), output_0=values[None] + np.int8(error))
    tests = """It
    Load Model    m.tflite
    Outputs Should Match    right.npz
    Outputs Should Match    wrong.npz
    [Teardown]    Write Reports    json=all.json    html=all.html    junit=all.xml
"""

    run_robot(tests, "native")

    results = json.loads((tmp_path / "all.json").read_text())["results"]
    assert [(each["kind"], each["passed"]) for each in results] == [("outputs", True), ("outputs", False)]
    assert "1 of 2 passed" in (tmp_path / "all.html").read_text()
