"""Files that 0.1.0 itself wrote with `--optimize flash`. They call conv_general_s8, which is retired."""

import gzip
import json
import subprocess
import tarfile
import zlib
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pytest

import nnrig.rt as rt
from nnrig import InputError, Rig, TargetError, UnsupportedError
from nnrig.compiler import export_folder
from nnrig.compiler.export import export
from nnrig.compiler.migration import read_compiled
from nnrig.files.access import write_file
from nnrig.link import wire
from nnrig.link.fault import BoardResetError
from nnrig.link.store import digest_of
from nnrig.nnm import reader
from nnrig.nnm.format import round_up
from nnrig.rt.library import runtime
from nnrig.targets import DeviceTarget, Model
from nnrig.targets.store_migration import migrate_store
from nnrig.toolchain.build import host_compiler
from support.bench.fake_board import SMALL, boot_from, fake_agent

RELEASE = Path(__file__).with_name("stored") / "0.1.0"
OLD = RELEASE / "for-flash"
SHAPES, RUNNING = ((OLD / name).read_bytes() for name in ("shapes.nnm", "running.nnm"))
VECTORS = dict(np.load(RELEASE / "shapes.npz"))
GROWING = np.load(RELEASE / "convolutions.npz")["conv_6/nnm"].tobytes()
STORE = gzip.decompress((OLD / "store.bin.gz").read_bytes())


@pytest.mark.parametrize("name", ["shapes.nnm", "camera.nnm", "running.nnm"])
def test_a_migrated_file_keeps_its_extras_and_every_address(name):
    old, new = (read((OLD / name).read_bytes()) for read in (reader.parse, read_compiled))

    assert (old.is_outdated, new.is_outdated) == (True, False)
    assert (new.name, new.cpu, new.extras) == (old.name, old.cpu, old.extras)
    assert [each.offset for each in new.layers] == [each.offset for each in old.layers]


@pytest.mark.parametrize(("name", "depth"), [("shapes.nnm", 72), ("camera.nnm", 72), ("running.nnm", 28)])
def test_its_arena_grows_only_by_two_pixels_of_int16_for_the_deepest_filter(name, depth):
    old, new = (read((OLD / name).read_bytes()) for read in (reader.parse, read_compiled))

    assert new.memory_size == old.memory_size + 2 * 2 * depth


def test_an_old_app_gives_tflite_micros_outputs_and_its_labels():
    np.testing.assert_array_equal(
        Rig().load(OLD / "shapes.nnm").run(VECTORS["input_0"]).outputs[0], VECTORS["output_0"]
    )
    for name in ("shapes.nnm", "camera.nnm"):
        assert Rig().load(OLD / name).answers(RELEASE / "triangle.png")[0].label == "triangle"


def test_state_and_shape_profiles_come_along_also_in_the_c_librarys_binding():
    context, recorded = rt.Context(OLD / "running.nnm"), np.load(OLD / "running.npz")

    for profile in (1, 0):
        outputs = [context.run(each)[0].tolist() for each in recorded[f"inputs_{profile}"]]
        assert outputs == recorded[f"outputs_{profile}"].tolist()


def test_the_c_runtime_refuses_an_old_file_and_names_the_command_that_saves_a_new_one(nnrig, tmp_path):
    ffi, lib = runtime()

    def refusals(blob):
        ffi.memmove(memory := ffi.new("uint64_t[]", len(blob) // 8 + 1), blob, len(blob))
        context = lib.nn_context_init(ffi.NULL, 1 << 16, ffi.NULL, 0, ffi.NULL)
        said = lib.nn_model_validate_error(lib.nn_model_validate(memory, len(blob)))
        loading = lib.nn_strerror(lib.nn_context_model_load(context, len(blob), memory))
        lib.nn_context_release(context)
        return [ffi.string(each).decode() for each in (said, loading)]

    assert all("nnrig compile OLD.nnm -o NEW.nnm" in each for each in refusals(SHAPES))
    assert nnrig("compile", OLD / "shapes.nnm", "-o", "new.nnm").returncode == 0
    assert refusals((tmp_path / "new.nnm").read_bytes()) == ["the model is valid", "success"]


@pytest.fixture
def old_export(tmp_path):
    with tarfile.open(OLD / "export.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    return tmp_path / "export"


@pytest.mark.slow
def test_an_export_migrates_the_model_that_is_in_the_folder_already(nnrig, old_export):
    assert nnrig("export", RELEASE / "sum-m4.nnm", "--name", "sum", "-o", old_export).returncode == 0

    main = "int main(void) { return shapes_self_test(shapes_init()) || !sum_init(); }"
    (source := old_export.parent / "main.c").write_text(f'#include "shapes.h"\n#include "sum.h"\n{main}')
    command = [host_compiler(), f"-I{old_export / 'include'}", source, *old_export.rglob("*.[cS]"), "-lm"]
    subprocess.run(command, cwd=old_export.parent, check=True)
    assert subprocess.run([old_export.parent / "a.out"], check=False).returncode == 0
    assert "conv_small_s8" in json.loads((old_export / "nnrig-export.json").read_text())["models"]["shapes"]["kernels"]
    assert not (old_export / "runtime/kernels/dsp").exists()


def test_an_export_that_cannot_read_that_model_back_changes_nothing(nnrig, old_export):
    (source := old_export / "shapes.c").write_text(source.read_text().replace("78,78,77,26,", "78,78,77,26,0,"))
    before = {path: path.read_bytes() for path in old_export.rglob("*.*")}

    result = nnrig("export", RELEASE / "sum-m4.nnm", "--name", "sum", "-o", old_export)

    assert result.returncode == 2 and "--name shapes" in " ".join(result.stderr.split())
    assert {path: path.read_bytes() for path in old_export.rglob("*.*")} == before


def test_an_export_that_was_cut_off_migrates_the_next_time(old_export):
    def failing(path, content):
        if path.name == "shapes.c":
            raise KeyboardInterrupt
        write_file(path, content)

    other = reader.parse((RELEASE / "sum-m4.nnm").read_bytes())
    with (
        patch.object(export_folder, "write_file", failing),
        pytest.raises(KeyboardInterrupt),
        pytest.warns(UserWarning),
    ):
        export(other, old_export, name="sum")

    export(other, old_export, name="sum")

    numbers = (old_export / "shapes.c").read_text().partition("] = {")[2].partition("}")[0]
    assert not reader.parse(bytes(map(int, numbers.strip().rstrip(",").split(",")))).is_outdated


def test_an_export_leaves_an_earlier_releases_firmware_with_the_runtime_that_it_builds_with(old_export):
    manifest = json.loads((path := old_export / "nnrig-export.json").read_text())
    for files in (manifest["files"], manifest["models"]["shapes"]["files"]):
        files.append("Makefile")
    path.write_text(json.dumps(manifest))

    with pytest.raises(InputError, match="export --mlperf"):
        export(reader.parse((RELEASE / "sum-m4.nnm").read_bytes()), old_export, name="sum")


@pytest.fixture(scope="module")
def module_board():
    with fake_agent() as agent:
        yield agent


@pytest.fixture
def agent(module_board, tmp_path, monkeypatch):
    monkeypatch.setenv("NNRIG_CACHE", str(tmp_path))
    boot_from(module_board, STORE)
    return module_board


def held(agent):
    """The models' bytes, the booting one first."""
    models = sorted((each for each in agent.store.models() if each.whole), key=lambda each: not each.boots)
    return [agent.store.read(range(each.offset, each.offset + each.size)) for each in models]


def test_new_firmware_keeps_an_old_store_and_says_what_to_do(agent):
    assert [(each.name, each.outdated, each.loaded) for each in agent.store.models()] == [
        ("running.tflite", True, False),
        ("shapes.tflite", True, False),
    ]
    with pytest.raises(TargetError, match="`nnrig flash` migrates"):
        agent.request("RUN", wire.number(wire.NONE))


def test_after_the_migration_the_same_model_boots_and_the_spare_is_still_its_fallback(agent):
    assert migrate_store(agent, "probe") == ["running.tflite", "shapes.tflite"]

    assert [each.name for each in agent.store.models() if each.loaded] == ["shapes.tflite"]
    before = agent.simulator.flash_operations()
    session = DeviceTarget("fake", agent).load(Model.read(OLD / "shapes.nnm"))
    assert session.run([VECTORS["input_0"][0]]).outputs[0].tolist() == VECTORS["output_0"][0].tolist()
    assert migrate_store(agent, "probe") == [] and agent.simulator.flash_operations() == before
    agent.store.erase(next(each.slot for each in agent.store.models() if each.boots))
    agent.reset()
    assert [each.name for each in agent.store.models() if each.loaded] == ["running.tflite"]


def cut_off(agent, operation):
    agent.simulator.cut_power_at(operation, operation)
    with pytest.raises(BoardResetError, match="safe in"):
        migrate_store(agent, "probe")


@pytest.mark.slow
def test_a_power_cut_at_any_moment_leaves_the_booting_model_on_the_board_and_loses_neither(agent):
    wanted, before = [read_compiled(each).blob for each in (SHAPES, RUNNING)], agent.simulator.flash_operations()
    migrate_store(agent, "probe")
    count = agent.simulator.flash_operations() - before
    first_record = count - len(wanted[1]) // SMALL.unit_size
    moments = {*range(0, count, 23), *range(3), *range(first_record - 10, first_record + 2), *range(count - 4, count)}

    for operation in sorted(moments):
        boot_from(agent, STORE)
        cut_off(agent, operation)
        assert held(agent)[0] in (SHAPES, wanted[0]), operation
        migrate_store(agent, "probe")
        assert held(agent) == wanted, operation


def record_of(blob, offset, booting):
    """One of the stored records, changed to describe this model."""
    record = bytearray(STORE[-64:] if booting else STORE[:64])
    record[12:40] = wire.number(offset) + wire.number(len(blob)) + blob[8:12] + bytes.fromhex(digest_of(blob))
    record[60:] = wire.number(zlib.crc32(record[:60]))
    return bytes(record)


def test_a_model_too_large_for_two_copies_comes_back_after_a_cut(tmp_path, monkeypatch):
    blocks = -(-(len(SHAPES) + 128) // 512) + 1
    with fake_agent(SMALL.shrunk(512, blocks)) as small:
        monkeypatch.setenv("NNRIG_CACHE", str(tmp_path))
        boot_from(small, (record_of(SHAPES, 64, booting=True) + SHAPES).ljust(512 * blocks, b"\xff"))
        assert held(small) == [SHAPES]

        cut_off(small, 40)

        assert migrate_store(small, "another probe") == [] == held(small)
        assert migrate_store(small, "probe") == ["shapes.tflite"]
        assert held(small) == [read_compiled(SHAPES).blob]


@pytest.mark.parametrize("blobs", [[GROWING], [GROWING, SHAPES]], ids=["alone", "as the spare"])
def test_a_store_that_its_models_would_outgrow_is_left_as_it_is(tmp_path, monkeypatch, blobs):
    blocks = sum(-(-(len(each) + 128) // 512) for each in blobs)
    with fake_agent(SMALL.shrunk(512, blocks)) as small:
        monkeypatch.setenv("NNRIG_CACHE", str(tmp_path))
        image = bytearray(b"\xff" * 512 * blocks)
        for slot, blob in enumerate(blobs):
            start = len(image) - 64 - round_up(len(blob), 64) if slot else 64
            image[start : start + len(blob)] = blob
            image[-64 if slot else 0 : None if slot else 64] = record_of(blob, start, booting=bool(slot))
        boot_from(small, bytes(image))

        with pytest.raises(UnsupportedError, match=r"(?s)would take .* bytes of flash.*as it was.*--erase 0"):
            migrate_store(small, "probe")

        assert held(small) == blobs[::-1]


@pytest.mark.parametrize("path", [RELEASE / "sum-m4.nnm", OLD / "running.nnm"])
def test_models_that_were_saved_never_replace_one_that_was_pushed_since(agent, tmp_path, path):
    cut_off(agent, 5)
    agent.push(newer := read_compiled(path.read_bytes()).blob)

    with pytest.warns(UserWarning, match="push any that you need"):
        migrate_store(agent, "probe")

    assert held(agent) == [newer, read_compiled(SHAPES).blob]
    assert read_compiled(RUNNING).blob in [path.read_bytes() for path in tmp_path.rglob("*.nnm")]


def test_a_blank_board_on_the_same_probe_is_not_given_the_saved_models(agent):
    cut_off(agent, 5)
    boot_from(agent, b"\xff" * SMALL.store_size)

    with pytest.warns(UserWarning, match="push any that you need"):
        assert migrate_store(agent, "probe") == [] == held(agent)


@pytest.mark.parametrize("name", ["plan.json", "slot-1.nnm"])
def test_saved_files_that_are_damaged_are_not_written_to_the_board(agent, tmp_path, name):
    cut_off(agent, 5)
    next(tmp_path.rglob(name)).write_bytes(b"")

    with pytest.warns(UserWarning, match="damaged"):
        migrate_store(agent, "probe")

    assert held(agent) == [read_compiled(each).blob for each in (SHAPES, RUNNING)]
