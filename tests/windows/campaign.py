"""`make windows`: under Wine, the wheel gives what it gives here. The folder's name has a space and an umlaut."""

import json
import re
import shutil

import numpy as np
import pytest

from support.bench.lines import served
from support.generated.onnx_models import small_cnn
from windows.wine import ROOT, install, wine

BOARD = "nucleo-f429zi"


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    return install(tmp_path_factory.mktemp("wheel"))


@pytest.fixture
def there(tmp_path):
    folder = tmp_path / "mein Gerät"
    for each in (folder, tmp_path):
        shutil.copytree(ROOT / "examples", each, dirs_exist_ok=True)
        (each / "float.onnx").write_bytes(small_cnn().proto().SerializeToString())
        np.savez(each / "samples.npz", input_0=np.random.default_rng(0).random((8, 3, 10, 14), np.float32))
    return folder


@pytest.fixture
def windows(program, there):
    def run(*arguments, status=0):
        result = wine(program, *arguments, cwd=there)
        said = (result.stdout + result.stderr).decode("cp1252", "replace").replace("\r\n", "\n")
        assert result.returncode == status and "Traceback" not in said, said
        return said

    return run


def test_check_says_the_same(windows, nnrig):
    assert json.loads(windows("check", "shapes.tflite", "--json")) == json.loads(
        nnrig("check", "shapes.tflite", "--json").stdout
    )


@pytest.mark.parametrize("model", ["shapes.tflite", "camera.toml", "float.onnx"])
@pytest.mark.parametrize("goal", ["speed", "ram"])
def test_compile_writes_the_same_bytes(windows, nnrig, there, model, goal):
    for run in (windows, nnrig):
        run("compile", model, "--optimize", goal, "-o", "out.nnm")

    assert (there / "out.nnm").read_bytes() == (there.parent / "out.nnm").read_bytes()


def test_export_writes_the_same_files_and_can_be_repeated(windows, nnrig, there):
    for run in (windows, windows, nnrig):
        run("export", "shapes.toml", "--self-test", "-o", "out")

    theirs, ours = (
        {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}
        for folder in (there / "out", there.parent / "out")
    )
    assert theirs.keys() == ours.keys() and len(ours) > 20
    assert [path for path in ours if ours[path] != theirs[path]] == []


def test_a_model_quantised_there_verifies_here(windows, nnrig, there):
    windows("quantize", "float.onnx", "--calibration", "samples.npz", "-o", "int8.onnx")

    assert nnrig("verify", there / "int8.onnx", "--against", "onnxruntime").returncode == 0


def test_the_reference_gives_the_same_outputs_and_answers(windows, nnrig, there):
    for run in (windows, nnrig):
        run("run", "shapes.tflite", "-t", "reference", "--input", "shapes.npz", "--output", "out.npz")

    assert np.array_equal(*(np.load(folder / "out.npz")["output_0"] for folder in (there, there.parent)))
    assert "triangle" in windows("run", "shapes.toml", "triangle.png", "-t", "reference", "--draw", "answer.png")


def test_a_label_outside_the_consoles_code_page_is_printed(windows, there):
    (there / "shapes.txt").write_text("圆\n方\n三角\n十字\n", encoding="utf-8")

    assert "triangle.png" in windows("run", "shapes.toml", "triangle.png", "-t", "reference")


def test_a_simulated_board_is_verified_and_pushed_to(windows, nnrig, own_simulated_boards):
    """Through a socket: under Wine 8, a COM port's read that times out is an error, where Windows gives no bytes."""
    [device] = re.findall(r"--target serial:(\S+)", nnrig("flash", "--board", BOARD, "--sim").stdout)

    with served(device) as url:
        target = "--target", f"serial:{url}"
        assert "All 6 layers" in windows("verify", "shapes.tflite", *target, "--html", "v.html", "--junit", "v.xml")
        assert "instructions" in windows("profile", "shapes.tflite", *target)
        windows("push", "shapes.tflite", *target)


def test_what_is_lacking_is_named(windows):
    assert "WSL" in windows("verify", "shapes.tflite", "-t", f"renode:{BOARD}", status=3)
    assert "There is no port COM77" in windows("verify", "shapes.tflite", "-t", "serial:COM77", status=3)
    assert "compiler" in windows("verify", "shapes.tflite", status=3)
    assert "developer.arm.com" in windows("setup", status=3)
