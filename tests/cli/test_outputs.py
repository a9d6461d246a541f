"""No output costs the user a file."""

import os
import shutil
import stat
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper
from PIL import Image

from nnrig import InputError, Rig, write_reports
from nnrig.files.access import Content, write_file
from nnrig.files.outputs import ARRAYS, COMPILED, DRAWING, JSON_REPORT, JUNIT, PAGE, SOURCE_MODEL, check_outputs
from nnrig.inputs.pictures import SUFFIXES
from nnrig.processing.drawing import drawn

EXAMPLES = Path(__file__).parents[2] / "examples"
STORED = Path(__file__).parents[1] / "compatibility/stored/0.1.0"


@pytest.fixture
def folder(tmp_path):
    for name in ("shapes.toml", "shapes.txt", "shapes.tflite", "shapes.npz", "triangle.png"):
        shutil.copy(EXAMPLES / name, tmp_path)
    shutil.copy(EXAMPLES / "shapes.tflite", tmp_path / "other.tflite")
    (tmp_path / "link.html").symlink_to("other.tflite")
    (tmp_path / "photos").mkdir()
    for name in ("a.jpg", "a.png"):
        Image.open(EXAMPLES / "triangle.png").convert("L").save(tmp_path / "photos" / name)
    x, y = (helper.make_tensor_value_info(name, TensorProto.FLOAT, [1, 8]) for name in "xy")
    weights = numpy_helper.from_array(np.eye(8, dtype=np.float32), "w")
    graph = helper.make_graph([helper.make_node("MatMul", ["x", "w"], ["y"])], "g", [x], [y], [weights])
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)])
    onnx.save(model, tmp_path / "e.onnx", save_as_external_data=True, location="weights.nnm", size_threshold=0)
    return tmp_path


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize(
    "command",
    [
        "compile e.onnx -o weights.nnm",
        "compile shapes.tflite -o other.tflite",
        "verify shapes.toml --html shapes.tflite",
        "verify --junit other.tflite shapes.tflite",
        "matrix --html link.html shapes.tflite",
        "profile shapes.toml --save-baseline shapes.txt",
        "run shapes.toml photos/a.jpg --draw photos",
        "run shapes.toml --draw photos/a.jpg photos/a.png",
        "run shapes.tflite -i shapes.npz --dump-layers other.tflite",
    ],
)
def test_an_output_that_would_destroy_a_file_is_refused(nnrig, folder, command):
    before = contents(folder)

    run = nnrig(*command.split())

    assert (run.returncode, "Choose another name" in run.stderr) == (2, True), run.stderr
    assert contents(folder) == before


def test_python_keeps_a_model_from_a_report_too(folder):
    before = contents(folder)

    for option in ("html", "junit", "json"):
        with pytest.raises(InputError, match="Choose another name"):
            write_reports([], **{option: folder / "other.tflite"})

    assert contents(folder) == before


def test_a_check_that_an_error_cut_short_fails_the_report_of_its_rig(folder):
    with Rig() as rig:
        model = rig.load(folder / "shapes.tflite")
        model.verify()
        with pytest.raises(InputError):
            model.evaluate(folder / "missing.npz")
        assert [each.passed for each in rig.results] == [True, False]
        write_reports(rig.results, junit=folder / "junit.xml")
    assert "missing.npz" in (folder / "junit.xml").read_text()


def test_a_file_is_replaced_by_its_own_kind_alone_whatever_its_name(folder):
    with Rig() as rig:
        rig.load(folder / "shapes.tflite").verify()
        write_reports(rig.results, html=folder / "page", junit=folder / "junit", json=folder / "json")
    files = {
        "page": PAGE,
        "junit": JUNIT,
        "json": JSON_REPORT,
        STORED / "baseline.json": JSON_REPORT,
        STORED / "shapes-m4.nnm": COMPILED,
        "shapes.npz": ARRAYS,
        "shapes.tflite": SOURCE_MODEL,
        "e.onnx": SOURCE_MODEL,
        "triangle.png": None,
        "shapes.toml": None,
    }

    def may_replace(name, kind):
        try:
            check_outputs([(Path(shutil.copy(folder / name, folder / "output")), kind)])
        except InputError:
            return False
        return True

    kinds = [PAGE, JUNIT, JSON_REPORT, COMPILED, ARRAYS, SOURCE_MODEL, DRAWING]
    for name, own in files.items():
        assert [kind for kind in kinds if may_replace(name, kind)] == [own] * bool(own), name


@pytest.mark.parametrize("content", [b"", b"cut sho"])
def test_an_empty_or_damaged_output_is_replaced(nnrig, folder, content):
    (folder / "m.nnm").write_bytes(content)

    assert nnrig("compile", "shapes.tflite", "-o", "m.nnm").returncode == 0
    assert (folder / "m.nnm").read_bytes().startswith(b"NNM")


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_a_drawing_may_replace_an_earlier_one_and_is_a_sound_picture(tmp_path, suffix):
    noise = np.random.default_rng(0).integers(0, 256, (300, 400, 3), np.uint8)
    Image.fromarray(noise).save(photo := tmp_path / f"photo{suffix}")
    (drawing := tmp_path / f"drawing{suffix}").write_bytes(drawn(Content("photo", photo.read_bytes()), [], suffix))

    check_outputs([(drawing, DRAWING)])

    with Image.open(drawing) as picture:
        assert np.asarray(picture.convert("RGB")).shape == noise.shape
    with pytest.raises(InputError, match="not a picture that nnrig drew"):
        check_outputs([(photo, DRAWING)])


@pytest.mark.parametrize("mode", [0o600, 0o640, 0o755])
def test_a_replaced_file_keeps_its_mode_and_its_link_and_is_newer(tmp_path, mode):
    (tmp_path / "elsewhere").mkdir()
    (real := tmp_path / "elsewhere" / ("n" * 255)).write_bytes(b"old")
    real.chmod(mode)
    os.utime(real, (0, 0))
    (link := tmp_path / "link").symlink_to(real)

    write_file(link, b"new")

    assert (link.is_symlink(), real.read_bytes(), stat.S_IMODE(real.stat().st_mode)) == (True, b"new", mode)
    assert real.stat().st_mtime > 0 and list(real.parent.iterdir()) == [real]


def test_a_link_that_leads_nowhere_is_an_error(nnrig, folder):
    (folder / "loop.nnm").symlink_to("loop.nnm")

    run = nnrig("compile", "shapes.tflite", "-o", "loop.nnm")

    assert (run.returncode, (folder / "loop.nnm").is_symlink()) == (2, True)


def with_output_in(file, *arguments):
    command = [Path(sys.executable).with_name("nnrig"), *arguments]
    return subprocess.run(command, stdout=file, stderr=subprocess.PIPE, text=True, check=False)


@pytest.mark.slow
def test_a_report_on_the_standard_output_joins_the_log(tmp_path):
    (log := tmp_path / "log").write_text("earlier lines\n")

    with log.open("a") as file:
        run = with_output_in(file, "verify", EXAMPLES / "shapes.tflite", "--junit", "/dev/stdout")

    assert run.returncode == 0
    assert log.read_text().startswith("earlier lines\n<?xml") and log.read_text().count("<testsuites") == 1


@pytest.mark.parametrize("arguments", [["--help"], ["boards"], ["inspect", EXAMPLES / "shapes.tflite", "--json"]])
def test_a_full_disk_under_the_standard_output_is_one_error_line(arguments):
    with Path("/dev/full").open("w") as full:
        run = with_output_in(full, *arguments)

    [line] = run.stderr.splitlines()
    assert (run.returncode, line.startswith("error: "), "No space left" in line) == (2, True, True)
