"""A fault planted in a DSP kernel fails `verify` and the Robot suite, and both name the layer."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

pytestmark = pytest.mark.renode
ROOT = Path(__file__).parent.parent


@pytest.fixture
def broken_sources(tmp_path):
    for folder in ("firmware", "boards", "sim"):
        shutil.copytree(ROOT / folder, tmp_path / "sources" / folder)
    kernel = tmp_path / "sources/firmware/runtime/kernels/arch/dsp/dense_s8.S"
    sound = kernel.read_text()
    assert "ror #8" in sound
    kernel.write_text(sound.replace("ror #8", "ror #24"))
    return tmp_path / "sources"


def test_verify_names_the_layer(nnrig, broken_sources):
    result = nnrig(
        "verify", ROOT / "examples/shapes.tflite", "-t", "renode:nucleo-f429zi", NNRIG_SOURCES=broken_sources
    )

    assert result.returncode == 1
    assert "first at layer 4 'logits' (FULLY_CONNECTED)" in result.stdout


def test_the_robot_suite_names_the_layer(broken_sources, tmp_path):
    command = [
        sys.executable,
        "-m",
        "robot",
        "--consolewidth",
        "400",
        "--test",
        "Cortex-M7F",
        ROOT / "robot_tests/inference.robot",
    ]
    environment = os.environ | {"NNRIG_SOURCES": str(broken_sources)}

    result = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True, check=False)

    assert result.returncode == 1
    assert "first at layer 4 'logits' (FULLY_CONNECTED)" in result.stdout
