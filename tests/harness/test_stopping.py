"""Ctrl-C and SIGTERM end a command quietly, also at awkward moments."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

pytestmark = pytest.mark.slow

# Python runs this as each process starts.
INTERRUPT_STARTING_WORKER = """
import os, signal, sys
if "--multiprocessing-fork" in sys.orig_argv:
    os.killpg(0, signal.SIGINT)
"""


@pytest.fixture
def stopped(tmp_path, added_targets):
    """Runs nnrig as a terminal does: in a process group of its own, and with Ctrl-C in force."""

    def run(*arguments):
        return subprocess.run(
            [Path(sys.executable).with_name("nnrig"), *arguments],
            cwd=tmp_path,
            env=os.environ | added_targets,
            capture_output=True,
            text=True,
            check=False,
            start_new_session=True,
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        )

    return run


@pytest.mark.parametrize("name", ["SIGINT", "SIGTERM"])
def test_a_signal_that_strikes_in_a_finaliser_is_not_lost(stopped, name):
    run = stopped("verify", "m.tflite", "--target", f"finalising:{name}")

    assert (run.returncode, run.stdout, run.stderr.strip()) == (128 + signal.Signals[name], "", "")


def test_ctrl_c_while_a_worker_starts_ends_the_matrix_before_its_job(stopped, tmp_path):
    (tmp_path / "site/sitecustomize.py").write_text(INTERRUPT_STARTING_WORKER)

    run = stopped("matrix", "m.tflite", "--target", "deadly:began", "--junit", "m.xml")

    assert (run.returncode, run.stderr.strip()) == (130, "")
    assert "ended before this ran" in (tmp_path / "m.xml").read_text() and not (tmp_path / "began").exists()
