"""An installed nnrig needs no checkout. `make test` tries the wheel; `make installs` tries every way."""

import hashlib
import os
import shutil
import subprocess
import sys
import venv
from pathlib import Path

import pytest

from support.campaign import CAMPAIGN

ROOT = Path(__file__).parents[1]
BOARD = "nucleo-f429zi"
USERS_TEST = """
def test_the_model_is_exact(rig):
    assert rig.load("shapes.tflite").verify(samples=1).passed
"""
USERS_SUITE = """
*** Settings ***
Library    nnrig.robot.Nnrig

*** Test Cases ***
The Model Is Exact
    Verify Model    shapes.tflite    samples=1
"""


def run(*command, **settings):
    result = subprocess.run(list(map(str, command)), capture_output=True, text=True, check=False, **settings)
    assert result.returncode == 0, f"{command}\n{result.stdout}\n{result.stderr}"
    return result.stdout


def requirements(way, folder):
    if way == "git":
        return [f"git+{ROOT.as_uri()}", "robotframework"]  # Debian 12's pip takes no extras with such a URL.
    # This makes the sdist, and the wheel from the sdist.
    run(sys.executable, "-m", "build", "--no-isolation", "--outdir", folder, ROOT)
    [file] = folder.glob("*.tar.gz" if way == "sdist" else "*.whl")
    return [f"nnrig[robot] @ {file.as_uri()}"]


def contents(folder):
    files = (path for path in folder.rglob("*") if "__pycache__" not in path.parts)
    return {path: path.is_file() and hashlib.sha256(path.read_bytes()).digest() for path in files}


@pytest.mark.renode
@pytest.mark.slow
@pytest.mark.parametrize("way", ["wheel", "sdist", "git"] if CAMPAIGN else ["wheel"])
def test_an_install_in_a_clean_venv_does_a_users_work_and_leaves_its_folder_alone(way, tmp_path):
    programs, project = tmp_path / "venv/bin", tmp_path / "my project"
    venv.create(programs.parent)
    pip = sys.executable, "-m", "pip", "--python", programs / "python", "install", "--no-compile"
    environment = {name: value for name, value in os.environ.items() if not name.startswith(("PYTHON", "PYTEST"))}
    if CAMPAIGN:
        environment["NNRIG_CACHE"] = str(tmp_path / "cache")
    wanted = requirements(way, tmp_path / "dist")
    run(*pip, "--constraint", ROOT / "constraints.txt", *wanted, "pytest", env=environment)
    [package] = programs.parent.glob("lib/*/site-packages/nnrig")
    as_installed = contents(package)
    shutil.copytree(ROOT / "examples/keywords", project, ignore=shutil.ignore_patterns("test_*"))
    shutil.copy(ROOT / "examples/shapes.tflite", project)
    (project / "test_model.py").write_text(USERS_TEST)
    (project / "model.robot").write_text(USERS_SUITE)

    def user_runs(line):
        program, *arguments = line.split()
        return run(programs / program, *arguments, cwd=project, env=environment)

    assert "Ready" in user_runs("nnrig setup")
    assert "All 6 layers of shapes.tflite equal the reference" in user_runs(
        f"nnrig verify shapes.tflite --target renode:{BOARD}"
    )
    user_runs("nnrig export keywords.toml -o model")
    sources = " ".join(f"--application {name}.c" for name in ("main", "listener", f"boards/{BOARD}"))
    user_runs(f"nnrig flash --board {BOARD} --export model --images images {sources}")
    feed = "--model keywords.toml --feed microphone=yes.wav --for 1.2"
    assert "heard yes" in user_runs(f"nnrig simulate images/{BOARD}.elf --platform {BOARD} {feed}")
    user_runs("nnrig export shapes.tflite --cpu cortex-m4 --self-test -o exported")
    (project / "main.c").write_text('#include "model.h"\nint main(void) { return model_self_test(model_init()); }\n')
    run("cc", "main.c", *project.glob("exported/**/*.[cS]"), "-Iexported/include", "-lm", "-o", "main", cwd=project)
    run(project / "main")
    target = f"renode:{BOARD}" if CAMPAIGN else "native"
    assert "1 passed" in user_runs(f"pytest --nnrig-target {target}")
    assert "1 test, 1 passed" in user_runs(f"robot --variable TARGET:{target} model.robot")
    assert contents(package) == as_installed
