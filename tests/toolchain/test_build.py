import subprocess
from pathlib import Path

import pytest

from nnrig.errors import TargetError
from nnrig.toolchain.build import Build, build, host_compiler


def test_an_error_in_a_latin_1_source_is_the_compilers_message(tmp_path):
    (tmp_path / "mine.c").write_bytes(b"#error gr\xf6\xdfer\n")
    with pytest.raises(TargetError, match=r"mine\.c:1.*#error gr"):
        build(Build("mine", host_compiler(), [tmp_path / "mine.c"]))


def test_a_cache_that_cannot_be_written_is_explained(tmp_path, monkeypatch):
    (tmp_path / "mine.c").write_text("int main(void) { return 0; }")
    monkeypatch.setenv("NNRIG_CACHE", str(tmp_path / "mine.c"))
    with pytest.raises(TargetError, match="Set NNRIG_CACHE"):
        build(Build("mine", host_compiler(), [tmp_path / "mine.c"]))


def test_a_build_that_ends_second_leaves_the_first_ones_file_in_place(tmp_path, monkeypatch):
    (tmp_path / "mine.c").write_text("int main(void) { return 0; }")
    monkeypatch.setenv("NNRIG_CACHE", str(tmp_path / "cache"))
    run = subprocess.run

    def link_after_another(command, **more):
        if command[-1].endswith("/mine"):
            (Path(command[-1]).parents[1] / "mine").write_text("the first")
        return run(command, **more)

    monkeypatch.setattr(subprocess, "run", link_after_another)
    assert build(Build("mine", host_compiler(), [tmp_path / "mine.c"])).read_bytes() == b"the first"
