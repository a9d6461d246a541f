"""Set-up on a pretend machine, whose PATH holds only the scripts that each test puts there."""

import os
import shutil

import pytest

from nnrig.errors import TargetError
from nnrig.toolchain import install


@pytest.fixture
def machine(tmp_path, monkeypatch):
    """Gives a function that installs a script. Every script notes its call in `calls`."""
    folder = tmp_path / "bin"
    folder.mkdir()
    (folder / "cp").symlink_to(shutil.which("cp"))
    monkeypatch.setenv("PATH", str(folder))
    monkeypatch.setenv("NNRIG_CACHE", str(tmp_path / "cache"))
    monkeypatch.delenv("CC", raising=False)

    def add(name, script=""):
        (folder / name).write_text(f'#!/bin/sh\necho "{name} $*" >> "{tmp_path}/calls"\n{script}\n')
        (folder / name).chmod(0o755)

    add("cc")
    add("openocd")
    add("sudo", 'exec "$@"')
    add("renode", "echo 'Renode v1.16.1.123'")
    return add


def test_a_compiler_without_its_library_counts_as_missing(machine):
    machine("arm-none-eabi-gcc", "exit 1")
    assert [tool.name for tool in install.missing_system_tools()] == ["the Arm compiler with newlib"]


@pytest.mark.parametrize(("user", "first"), [(0, "apt-get"), (1000, "sudo")])
def test_sudo_is_used_only_by_those_who_need_it(machine, monkeypatch, user, first):
    machine("apt-get")
    monkeypatch.setattr(os, "geteuid", lambda: user)
    assert {command[0] for command in install.install_commands(install.missing_system_tools())} == {first}


def test_without_a_package_manager_the_tools_are_named(machine):
    with pytest.raises(TargetError, match=r"the Arm compiler with newlib: .*developer\.arm\.com"):
        install.install_commands(install.missing_system_tools())


def test_setup_installs_only_what_is_missing_and_only_with_consent(machine, nnrig, tmp_path):
    machine("apt-get", f'[ "$1" = update ] || cp "{tmp_path}/bin/cc" "{tmp_path}/bin/arm-none-eabi-gcc"')
    asked = nnrig("setup")
    assert asked.returncode == 2 and "gcc-arm-none-eabi" in asked.stderr
    assert "apt-get" not in (tmp_path / "calls").read_text()

    assert nnrig("setup", "--yes").returncode == 0
    installs = [call for call in (tmp_path / "calls").read_text().splitlines() if call.startswith("apt-get install")]
    assert len(installs) == 1 and "libnewlib-arm-none-eabi" in installs[0] and "openocd" not in installs[0]
    assert not (tmp_path / "cache").exists()  # the Renode on PATH was good enough


def test_an_install_that_fails_shows_why(machine, nnrig):
    machine("apt-get", "echo 'E: Unable to locate package' >&2; exit 100")
    result = nnrig("setup", "--yes")
    assert result.returncode == 3 and "Unable to locate package" in result.stderr


def test_a_renode_of_another_version_is_not_used(machine):
    machine("renode", "echo 'Renode v1.15.3.1'")
    assert install.find_renode() is None
