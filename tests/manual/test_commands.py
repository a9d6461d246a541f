"""The manual's commands run. The few that cannot run here are at least held against the parser."""

import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from manual import PAGES, ROOT, commands
from nnrig.cli.commands import load_command
from support.campaign import CAMPAIGN
from support.generated.builder import Builder
from support.generated.onnx_models import OnnxBuilder, small_cnn

WITH_TESTS_OF_THEIR_OWN = {
    "apps.md",
    "field-updates.md",
    "tutorial.md",
    "language-models.md",
    "mlperf.md",
    "on-device.md",
    "quantizing.md",
    "server.md",
    "simulating.md",
    "shape-profiles.md",
}
CANNOT_RUN = {
    "needs a real board": r"/dev/tty|probe:|(probe|gdb):\w|^nnrig flash (?!.*--(images|sim))",
    "waits for a second terminal": r"--gdb|^(nnrig )?renode |serial:/tmp/board",
    "is part of `make test`, or a campaign": r"^make |^pabot |^\. \.venv|^cmake |pkg-config",
    "installs nnrig, as test_installs.py does": r"^pip install|^nnrig setup",
}
ONLY_HERE = ("baud", "hard-fault", "stack-overflow", "hang", "watchdog")
"""tests/sim runs the other checks of `qualify` in Renode."""
SHORTER = {
    "boards.md": ("renode:stm32l552", "native"),
    "evaluating.md": ("renode:nucleo-f429zi", "native"),
    "porting.md": ("renode:./my-board", f"renode:./my-board --check {' --check '.join(ONLY_HERE)}"),
    "profiling.md": ("--target renode:nucleo-f429zi", "--target native"),
    "testing.md": ("--nnrig-target renode:nucleo-f429zi", ""),
    "verifying.md": ("renode:nucleo-f429zi", "native"),
}
"""The README or other tests do the same on a board, so only `make manual` runs these as they stand."""
LONG = ("README.md", "ci.md", "own-firmware.md", "porting.md", "profiling.md")
RUNNABLE = {
    page: lines
    for page in PAGES
    if page not in WITH_TESTS_OF_THEIR_OWN
    and (lines := [line for line in commands(page) if not re.search("|".join(CANNOT_RUN.values()), line.split("#")[0])])
}


def write_users_files(folder):
    """What the pages expect a user to have."""
    shutil.copytree(ROOT / "examples", folder / "examples")
    shutil.copytree(ROOT / "boards", folder / "boards")
    (folder / "models").mkdir()
    for name in ("model.tflite", "wake.tflite", "words.tflite", "models/main.tflite"):
        shutil.copy(ROOT / "examples/shapes.tflite", folder / name)
    for name in ("in.npz", "recorded.npz"):
        shutil.copy(ROOT / "examples/shapes.npz", folder / name)
    words = Builder()
    words.dense(words.reshape(words.conv(words.input(1, 30, 1, 40), 8, (3, 1), padding="VALID"), 1, 224), 3)
    (folder / "wakeword.tflite").write_bytes(words.tflite())
    (folder / "anchors.bin").write_bytes(bytes(16))
    (folder / "float.onnx").write_bytes(small_cnn().proto().SerializeToString())
    np.savez(folder / "samples.npz", input_0=np.random.default_rng(0).random((8, 3, 10, 14), np.float32))
    b = OnnxBuilder()
    b.Relu(b.input(1, "samples"))
    save_with_names(b.proto(), ["audio"], ["level"], folder / "model.onnx")
    b = OnnxBuilder()
    total = b.Add(b.input(1, 8), b.input(1, 8))
    save_with_names(b.proto(b.Sigmoid(total), total), ["audio", "state"], ["speech", "stateN"], folder / "vad.onnx")
    np.savez(folder / "audio.npz", audio=np.ones((3, 1, 8), np.float32))


def save_with_names(proto, inputs, outputs, path):
    ends = [*proto.graph.input, *proto.graph.output]
    names = {end.name: name for end, name in zip(ends, inputs + outputs, strict=True)}
    for end in ends:
        end.name = names[end.name]
    for node in proto.graph.node:
        node.input[:], node.output[:] = ([names.get(name, name) for name in side] for side in (node.input, node.output))
    path.write_bytes(proto.SerializeToString())


@pytest.mark.renode
@pytest.mark.parametrize("page", [pytest.param(page, marks=[pytest.mark.long] * (page in LONG)) for page in RUNNABLE])
def test_the_commands_of_a_page_succeed_in_their_order(page, tmp_path, request):
    if any("--sim" in line or "--stop" in line for line in RUNNABLE[page]):
        request.getfixturevalue("own_simulated_boards")
    write_users_files(tmp_path)
    environment = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}

    for written in RUNNABLE[page]:
        line = written if CAMPAIGN or page not in SHORTER else written.replace(*SHORTER[page])
        result = subprocess.run(
            ["bash", "-c", line], cwd=tmp_path, env=environment, capture_output=True, text=True, check=False
        )
        assert result.returncode == 0, f"{line}\n{result.stdout}\n{result.stderr}"


def test_every_nnrig_command_in_the_manual_parses():
    pages = PAGES.keys() - {"tutorial.md"}  # whose commands name files that earlier ones make
    lines = [line for page in pages for line in commands(page) if line.startswith("nnrig ")]
    assert len(lines) > 40

    for line in lines:
        _, name, *arguments = shlex.split(line, comments=True)
        load_command(name).make_context(name, arguments)


def test_every_make_target_that_the_manual_names_exists():
    rules = "".join(path.read_text() for path in (ROOT / "Makefile", *ROOT.glob("make/*.mk")))
    texts = (path.read_text(encoding="utf-8") for path in PAGES.values())
    named = {name for text in texts for name in re.findall(r"(?:^|`)make ([a-z-]+)(?=`|$| [A-Z #])", text, re.M)}

    assert "demo" in named and not named - set(re.findall(r"^([a-z-]+):", rules, re.M))
