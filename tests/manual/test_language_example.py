"""The commands of docs/language-models.md run."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import onnx
import pytest

from manual import ROOT, commands

PAGE = "language-models.md"


@pytest.mark.renode
def test_the_example_writes_words_on_a_cortex_m7_and_its_cache_is_int8(tmp_path):
    shutil.copytree(ROOT / "examples/language", tmp_path / "examples/language")
    environment = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    known = set((ROOT / "examples/language/held_out.txt").read_text().split())

    text, _ = (
        subprocess.check_output(["bash", "-c", line], cwd=tmp_path, env=environment, text=True)
        for line in commands(PAGE)
    )

    # Calibration sums floats, so on another computer a scale may differ, and with it the text.
    assert text.startswith("the model ") and len(text) == 96 + 1
    assert sum(word in known for word in text.split()) > len(text.split()) / 2 > 5
    ends = onnx.load(tmp_path / "build/language.onnx").graph.input
    assert [each.type.tensor_type.elem_type for each in ends[2:]] == [onnx.TensorProto.INT8] * 4
