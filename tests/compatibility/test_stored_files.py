"""Files that each release wrote must open and give the right answers. Never regenerate them to make a test pass."""

import gzip
import json
import re
import shutil
import tarfile
import zlib
from pathlib import Path

import numpy as np
import pytest

import nnrig.rt as rt
from nnrig import CheckError, InputError, Rig
from nnrig.boards.board import find_board
from nnrig.checks.verify.reproducer import read_reproducer
from nnrig.compiler.export import export
from nnrig.compiler.migration import read_compiled
from nnrig.inputs.arrays import npz_bytes
from nnrig.nnm.format import layout, read_structs
from nnrig.targets import DeviceTarget, Model
from nnrig.targets.store_migration import migrate_store
from support.bench.fake_board import boot_from, fake_agent

ROOT = Path(__file__).parents[2]
STORES = {
    "nrf52840-dk": ("0x00040000", "768K"),
    "nucleo-f429zi": ("0x08040000", "1792K"),
    "nucleo-h743zi": ("0x08040000", "1792K"),
}


@pytest.fixture(params=sorted(path.name for path in Path(__file__).with_name("stored").iterdir()))
def release(request, tmp_path):
    return shutil.copytree(Path(__file__).with_name("stored") / request.param, tmp_path / "release")


def tflite_micros_answers(release):
    with np.load(release / "shapes.npz") as vectors:
        return vectors["input_0"], vectors["output_0"]


def assert_same(actual, wanted, name):
    slack = 1e-4 * np.abs(wanted).max() if wanted.dtype.kind == "f" else 0
    np.testing.assert_allclose(actual, wanted, 0, slack, err_msg=name, strict=True)


def board_with(release):
    folder = shutil.copytree(ROOT / "boards/nucleo-f429zi", release / "board")
    shutil.copy(release / "board.toml", folder)
    return find_board(str(folder))


def export_beside(release):
    (folder := release / "export").mkdir()
    shutil.copy(release / "nnrig-export.json", folder)
    with tarfile.open(next(release.rglob("export.tar.xz"))) as archive:
        archive.extract("export/shapes.c", release, filter="data")
    export(Model.read(release / "sum-m4.nnm").source, folder, 0, None, "sum", False)
    return json.loads((folder / "nnrig-export.json").read_text())


@pytest.mark.parametrize("name", ["shapes-m4.nnm", "shapes-host.nnm", "shapes.toml", "shapes.repro"])
def test_a_stored_model_gives_tflite_micros_outputs(release, name):
    inputs, outputs = tflite_micros_answers(release)

    np.testing.assert_array_equal(Rig().load(release / name).run(inputs).outputs[0], outputs, strict=True)


@pytest.mark.parametrize("name", ["shapes-m4.nnm", "shapes-host.nnm", "camera-m7.nnm", "shapes.toml", "camera.toml"])
def test_a_stored_app_knows_a_triangle(release, name):
    [answer] = Rig().load(release / name).answers(release / "triangle.png")

    assert (answer.label, len(answer.findings)) == ("triangle", 2)


def test_the_c_library_reads_a_stored_models_labels_shape_profiles_and_state(release):
    context = rt.Context(release / "sum-m4.nnm")

    assert rt.Model(release / "shapes-m4.nnm").labels == tuple((release / "shapes.txt").read_text().split())
    for width in (5, 2):
        step = np.arange(width, dtype=np.float32)[None]
        assert [context.run(step)[-1].tolist() for _ in range(2)] == [(-step).tolist(), (-2 * step).tolist()]


@pytest.mark.parametrize("target", ["native", pytest.param("renode:nucleo-f429zi", marks=pytest.mark.renode)])
def test_every_kernel_reads_its_stored_parameters_and_weights(release, targets, target):
    with np.load(release / "kernels.npz") as stored:
        kernels = [key.removesuffix("/nnm") for key in stored if key.endswith("/nnm")]
        assert len(kernels) > 60
        for kernel in kernels:
            model = Model(read_compiled(stored[f"{kernel}/nnm"].tobytes()))
            inputs = [stored[f"{kernel}/input_{index}"] for index in range(len(model.inputs))]
            for index, actual in enumerate(targets(target).load(model).run(inputs).outputs):
                assert_same(actual, stored[f"{kernel}/output_{index}"], kernel)


def test_every_operator_in_a_stored_reproducer_means_what_it_did(release, targets):
    with np.load(release / "reproducers.npz") as stored:
        names = [key.removesuffix("/repro") for key in stored if key.endswith("/repro")]
        assert len(names) > 100
        for name in names:
            (path := release / f"{name}.repro").write_bytes(stored[f"{name}/repro"].tobytes())
            case = read_reproducer(path)
            for index, actual in enumerate(targets("reference").load(case.model).run(case.samples[0]).outputs):
                assert_same(actual, stored[f"{name}/output_{index}"], name)


def test_a_board_boots_from_a_stored_image_of_its_flash(release, monkeypatch):
    image, (inputs, outputs) = gzip.decompress((release / "store.bin.gz").read_bytes()), tflite_micros_answers(release)
    with fake_agent() as agent:
        monkeypatch.setenv("NNRIG_CACHE", str(release.parent / "cache"))
        boot_from(agent, image)
        migrate_store(agent, "probe")
        held = {each.name: (each.whole, each.boots, each.loaded) for each in agent.store.models()}
        run = (
            DeviceTarget("fake", agent)
            .load(Model.read(release / "shapes-m4.nnm"))
            .run([inputs[0].reshape(1, 24, 24, 1)])
        )

    assert held == {"sum.onnx": (True, False, False), "shapes.tflite": (True, True, True)}
    assert run.outputs[0].ravel().tolist() == outputs[0].ravel().tolist()


def test_each_boards_store_lies_where_earlier_firmware_left_it():
    scripts = {path.parent.name: path.read_text() for path in ROOT.glob("boards/*/memory.ld")}

    places = {
        name: re.search(r"STORE \(r\) : ORIGIN = (\w+), LENGTH = (\w+)", text).groups()
        for name, text in scripts.items()
    }

    assert places.items() >= STORES.items()


def test_a_stored_baseline_still_catches_growth(release):
    baseline = json.loads((release / "baseline.json").read_text())
    (release / "baseline.json").write_text(json.dumps(baseline | {"ram": 1234}))

    with pytest.raises(CheckError, match="1,234"):
        Rig().load(release / "shapes.tflite").profile(baseline=release / "baseline.json")


def test_a_stored_reproducer_replays(release):
    assert Rig().load(release / "shapes.repro").verify().samples == 1


def test_a_stored_board_file_is_read(release):
    settings = board_with(release).settings

    assert (settings.cpu, settings.usb_ids[0]) == ("cortex-m4", "0483:374b")


@pytest.mark.filterwarnings("ignore:An earlier nnrig wrote")
def test_an_export_keeps_the_models_that_an_earlier_release_put_in_its_folder(release):
    assert sorted(export_beside(release)["models"]) == ["shapes", "sum"]


def with_version_99(path):
    if path.suffix == ".nnm":
        head = layout().unpack("NnmHeader", blob := path.read_bytes())
        head.version = 99
        return (start := bytes(layout().ffi.buffer(head))) + blob[len(start) :]
    if path.suffix == ".repro":
        return npz_bytes({"manifest": np.frombuffer(b'{"version": 99}', np.uint8)})
    return re.sub(rb'(version"?\s*[=:]\s*)\d+', rb"\g<1>99", path.read_bytes(), count=1)


OPENERS = {
    "shapes-m4.nnm": lambda release: Rig().load(release / "shapes-m4.nnm"),
    "shapes.toml": lambda release: Rig().load(release / "shapes.toml"),
    "shapes.repro": lambda release: Rig().load(release / "shapes.repro"),
    "baseline.json": lambda release: Rig().load(release / "shapes.tflite").profile(baseline=release / "baseline.json"),
    "board.toml": board_with,
    "nnrig-export.json": export_beside,
}


@pytest.mark.parametrize("name", OPENERS)
def test_a_file_of_a_later_version_is_refused_with_the_advice_to_upgrade(release, name):
    (release / name).write_bytes(with_version_99(release / name))

    with pytest.raises(InputError, match=r"(version|not) 99\b.*Up(grade|date)"):
        OPENERS[name](release)


@pytest.mark.parametrize("what", ["CPU", "kernel"])
def test_so_is_a_compiled_model_with_what_a_later_release_has_added(release, what):
    blob = bytearray((path := release / "shapes-m4.nnm").read_bytes())
    layers = read_structs(blob, "NnmLayer", layout().unpack("NnmHeader", blob).layers)
    first_kernel = next(layer.steps.offset for layer in layers if layer.steps.count)
    blob[layout().ffi.offsetof("NnmHeader", "cpu") if what == "CPU" else first_kernel] = 255
    blob[8:12] = zlib.crc32(blob[12:]).to_bytes(4, "little")
    path.write_bytes(blob)

    with pytest.raises(InputError, match=f"{what} 255.*Upgrade"):
        Rig().load(path)
