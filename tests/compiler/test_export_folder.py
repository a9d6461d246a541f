"""An export into a folder that the user has worked in."""

import json
from pathlib import Path

import pytest

from nnrig import InputError
from nnrig.compiler import export_folder
from nnrig.compiler.export import export
from nnrig.compiler.export_folder import MANIFEST
from nnrig.compiler.migration import read_compiled

STORED = Path(__file__).parents[1] / "compatibility/stored/0.1.0"
SHAPES, SUM = (read_compiled((STORED / name).read_bytes()) for name in ("shapes-m4.nnm", "sum-m4.nnm"))


def contents(folder):
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def edit(path):
    path.write_text(f"{path.read_text()}\n/* mine */\n")


def fresh(model, folder):
    export(model, folder)
    return contents(folder)


@pytest.mark.parametrize("name", ["CMakeLists.txt", "model.c", "include/model.h", "nn_softmax_s8.c"])
def test_an_edit_that_would_be_replaced_or_deleted_stops_the_export_until_it_is_moved(tmp_path, name):
    export(SHAPES, folder := tmp_path / "edited")
    edit(path := next(folder.rglob(name)))
    before = contents(folder)

    with pytest.raises(InputError, match=f"You have edited .*{name}"):
        export(SUM, folder)
    assert contents(folder) == before

    path.unlink()
    assert fresh(SUM, folder) == fresh(SUM, tmp_path / "new")


def test_an_edit_stays_for_as_long_as_nnrig_has_nothing_new_for_that_file(tmp_path):
    export(SHAPES, tmp_path)
    edit(tmp_path / "CMakeLists.txt")
    before = contents(tmp_path)

    for _ in range(2):
        with pytest.warns(UserWarning, match="Kept your edits in .*CMakeLists.txt"):
            assert fresh(SHAPES, tmp_path) == before


def test_another_models_edit_stays_and_is_still_known(tmp_path):
    export(SHAPES, tmp_path, name="first")
    edit(tmp_path / "first.c")

    export(SUM, tmp_path, name="second")

    with pytest.raises(InputError, match=r"first\.c"):
        export(SUM, tmp_path, name="first")


def test_windows_line_endings_are_no_edit(tmp_path):
    for path, content in fresh(SHAPES, tmp_path).items():
        (tmp_path / path).write_bytes(content.replace(b"\n", b"\r\n"))

    assert fresh(SUM, tmp_path)["model.c"] == fresh(SUM, tmp_path / "new")["model.c"]


def test_files_without_checksums_are_copied_before_they_are_replaced(tmp_path):
    export(SHAPES, tmp_path)
    manifest = json.loads((tmp_path / MANIFEST).read_text())
    del manifest["checksums"]
    (tmp_path / MANIFEST).write_text(json.dumps(manifest))
    edit(tmp_path / "CMakeLists.txt")
    mine = (tmp_path / "CMakeLists.txt").read_bytes()

    with pytest.warns(UserWarning, match="replaced-1 has copies of the 1 file "):
        export(SHAPES, tmp_path)

    assert contents(tmp_path / "replaced-1") == {"CMakeLists.txt.orig": mine}


@pytest.mark.parametrize("writes", [0, 1, 2, 4, 6])
@pytest.mark.parametrize("then", [SHAPES, SUM], ids=["back", "again"])
def test_an_export_that_was_cut_off_is_not_taken_for_an_edit(tmp_path, monkeypatch, writes, then):
    export(SHAPES, folder := tmp_path / "cut")
    left, write = iter(range(writes)), export_folder.write_file

    def failing(path, content):
        if next(left, None) is None:
            raise KeyboardInterrupt
        write(path, content)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(export_folder, "write_file", failing)
        export(SUM, folder)

    assert fresh(then, folder) == fresh(then, tmp_path / "new")
