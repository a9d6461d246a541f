"""nnrig_add_models() never leaves a model stale."""

import os
import subprocess
import sys
from pathlib import Path

import onnx
import pytest

from manual import blocks
from nnrig.toolchain.paths import firmware_dir
from support.generated.builder import Builder
from support.generated.onnx_models import small_cnn

pytestmark = pytest.mark.slow
MAIN = """
#include <stdio.h>
#include "wake.h"
#include "words.h"
int main(void) {
    const NNModel *wake = nn_context_model(wake_init()), *words = nn_context_model(words_init());
    printf("%d %s", (int)nn_model_layer_count(wake), nn_model_label(words, 0));
}
"""
START = "cmake_minimum_required(VERSION 3.19)\nproject(user C)\n"


def run(folder, *command):
    environment = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    return subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True, check=False)


def model(with_softmax):
    builder = Builder()
    scores = builder.dense(builder.input(1, 9), 2)
    if with_softmax:
        builder.softmax(scores)
    return builder.tflite()


def test_a_build_follows_every_change_and_exports_nothing_else(tmp_path):
    folder = tmp_path / "my project"
    (folder / "models").mkdir(parents=True)
    (documented,) = [block for block in blocks("build-systems.md", "cmake") if "--cmake-module" in block]
    (folder / "CMakeLists.txt").write_text(f"{START}add_executable(firmware main.c)\n{documented}")
    (folder / "main.c").write_text(MAIN)
    wake, labels = folder / "models/wake.tflite", folder / "models/words.txt"
    for path in (wake, folder / "models/words.tflite"):
        path.write_bytes(model(with_softmax=False))
    labels.write_text("yes\nno\n")

    def built():
        result = run(folder, "cmake", "--build", "build")
        assert result.returncode == 0, result.stdout + result.stderr
        return result.stdout.count("-- nnrig export"), run(folder, "build/firmware").stdout

    configured = run(folder, "cmake", "-B", "build")
    assert configured.returncode == 0, configured.stderr
    assert built() == (0, "2 yes")
    inputs = (folder / "build/nnrig_models/inputs/1.txt").read_text().splitlines()
    assert {"export.py", "model.c.jinja", "dense_s8.S", "wake.tflite"} < {Path(path).name for path in inputs}

    wake.write_bytes(model(with_softmax=True))  # which needs one more kernel
    assert built() == (1, "3 yes")

    labels.write_text("up\ndown\n")
    os.utime(labels, (1e9, 1e9))
    assert "replaced by an older one" in " ".join(run(folder, "cmake", "--build", "build").stderr.split())
    assert built() == (1, "3 up")

    text = (folder / "CMakeLists.txt").read_text()
    (folder / "CMakeLists.txt").write_text(text.replace("--name words", "--name wake"))
    assert "Two models have the same name" in run(folder, "cmake", "--build", "build").stderr


def test_the_inputs_include_the_files_that_others_refer_to(tmp_path, nnrig):
    onnx.save(small_cnn().proto(), tmp_path / "m.onnx", save_as_external_data=True, location="w.bin", size_threshold=0)
    (tmp_path / "app.toml").write_text('version = 1\nmodel = "m.onnx"\n')

    first, second = (nnrig("export", "app.toml", "-o", "out", "--list-inputs", "read.txt") for _ in range(2))

    assert first.returncode == 0, first.stderr
    paths = map(Path, (tmp_path / "read.txt").read_text().splitlines())
    assert {path.name for path in paths if path.is_relative_to(tmp_path)} == {"app.toml", "m.onnx", "w.bin"}
    assert second.returncode == 2 and "would replace read.txt" in second.stderr


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("m.tflite", "Write nnrig_add_models(MODEL"),
        ("MODEL m.tflite --package zephyr", "Leave out -o, --package"),
        ("MODEL m.tflite --output=models", "Leave out -o, --package"),
        ('MODEL "a;b.tflite"', "a;b.tflite"),
    ],
)
def test_a_wrong_call_stops_cmake(tmp_path, arguments, message):
    module = firmware_dir() / "nnrig_add_models.cmake"
    (tmp_path / "CMakeLists.txt").write_text(
        f"cmake_minimum_required(VERSION 3.19)\nproject(user NONE)\ninclude({module})\nnnrig_add_models({arguments})\n"
    )

    result = run(tmp_path, "cmake", "-B", "build")

    assert result.returncode and message in " ".join(result.stderr.split())
