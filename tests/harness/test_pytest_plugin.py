"""The plugin, as a user's own pytest run meets it."""

import os
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

from nnrig import Rig, TargetError
from nnrig.sim.renode import start_renode

ROOT = Path(__file__).parents[2]
BOARD = "renode:nucleo-f429zi"


@pytest.fixture
def run_pytest(tmp_path, added_targets):
    [plugin] = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["entry-points"]["pytest11"].values()

    def run(source, *options):
        (tmp_path / "test_user.py").write_text(source)
        (tmp_path / "examples").symlink_to(ROOT / "examples")
        command = [sys.executable, "-m", "pytest", "-p", plugin, "-p", "xdist.plugin", "-rA", "test_user.py", *options]
        environment = os.environ | added_targets | {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
        return subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True).stdout

    return run


def test_the_plugin_costs_other_projects_no_heavy_import():
    code = "import sys, nnrig.harness.pytest_plugin; sys.exit('numpy' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.slow
def test_each_target_gets_the_test_and_a_failure_carries_the_diagnosis(run_pytest, tmp_path):
    source = "def test_it(rig):\n    rig.load('m.tflite').verify()\n"

    printed = run_pytest(source, "--nnrig-target", "native", "--nnrig-target", "wrong:add3", "-n", "2")

    assert "PASSED test_user.py::test_it[native]" in printed, printed
    assert "FAILED test_user.py::test_it[wrong:add3]" in printed
    assert "first at layer 3 'add3' (ADD)" in printed and "only in channel 0 of 8" in printed
    assert "nnrig verify --" in printed and "rig.py" not in printed
    assert sorted(path.suffix for path in (tmp_path / "build/nnrig").iterdir()) == [".html", ".repro"]


_SIMULATOR_TESTS = """
import os, signal
pids = []

def pid(rig):
    pids.append(rig.target.device.simulator.monitor.pid)
    return pids[-1]

def test_first(rig):
    rig.load("m.tflite").verify(samples=1)
    pid(rig)

def test_reused(rig):
    assert pid(rig) == pids[0] and not rig.results

def test_dies(rig):
    os.kill(pid(rig), signal.SIGKILL)
    rig.load("m.tflite").verify()

def test_new_simulator(rig):
    assert pid(rig) != pids[0]
    model = rig.load("m.tflite")
    model.reset_state()
    assert rig.board.push(model).sent > 0
    rig.board.reset()
    assert [(each.name, each.boots) for each in rig.board.models()] == [("m.tflite", True)]

def test_nothing_leaks(rig):
    assert not rig.board.models()
"""


@pytest.mark.renode
def test_the_docs_example_passes_and_a_dead_simulator_fails_only_its_own_test(run_pytest):
    example = (ROOT / "examples/testing/test_shapes.py").read_text()

    printed = run_pytest(example + _SIMULATOR_TESTS, "--nnrig-target", BOARD)

    assert "1 failed, 5 passed" in printed, printed
    assert f"FAILED test_user.py::test_dies[{BOARD}]" in printed and "went away" in printed


@pytest.mark.renode
def test_a_real_board_is_locked_and_workers_take_turns_on_it(run_pytest):
    from nnrig.boards.board import find_board
    from nnrig.boards.firmware import build_firmware

    board = find_board("nucleo-f429zi")
    source = "import pytest\n@pytest.mark.parametrize('n', range(4))\n"
    source += "def test_it(rig, n):\n    rig.load('m.tflite').verify(samples=1, seed=n)\n"
    with start_renode(board, build_firmware(board)) as simulator:
        name = f"serial:{simulator.port}"
        with Rig(name) as first, pytest.raises(TargetError, match="in use by another nnrig"):
            first.load(ROOT / "examples/shapes.tflite").reset_state()
            Rig(name).load(ROOT / "examples/shapes.tflite").reset_state()

        printed = run_pytest(source, "--nnrig-target", name, "-n", "2")

    assert "4 passed" in printed, printed
