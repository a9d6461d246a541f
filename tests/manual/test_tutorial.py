import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from manual import ROOT, blocks


@pytest.mark.renode
def test_typed_into_one_shell_it_prints_what_it_shows_and_only_its_last_command_fails(tmp_path):
    shutil.copytree(ROOT / "examples/keywords", tmp_path / "examples/keywords")
    _install, *typed = blocks("tutorial.md", "sh")
    environment = {name: value for name, value in os.environ.items() if not name.startswith("PYTEST")}
    environment["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"

    result = subprocess.run(
        ["bash", "-ec", "".join(typed)], cwd=tmp_path, env=environment, capture_output=True, text=True, check=False
    )

    printed = " ".join(result.stdout.split())
    assert result.returncode == 1 and "1 passed" in printed, result.stdout + result.stderr
    for shown in blocks("tutorial.md", "text"):
        assert " ".join(shown.split()) in printed
