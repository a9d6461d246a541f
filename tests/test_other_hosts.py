"""What can be tested here of a host without POSIX: nnrig's own imports, and its refusal to start Renode."""

import subprocess
import sys

import pytest
import serial

from nnrig.boards.board import find_board
from nnrig.errors import TargetError
from nnrig.link.port import Port
from nnrig.sim.standing import start_standing
from nnrig.targets import open_target
from support.generated.builder import small_cnn

# Libraries choose their imports by platform, so only ours are refused.
WITHOUT_POSIX = """
import builtins, importlib, pkgutil
usual = builtins.__import__

def refusing(name, scope=None, *more, **named):
    ours = (scope or {}).get("__name__", "").startswith("nnrig")
    if ours and name in ("fcntl", "grp", "posix", "pty", "pwd", "resource", "termios", "tty"):
        raise ModuleNotFoundError(name)
    return usual(name, scope, *more, **named)

builtins.__import__ = refusing
import nnrig
for module in pkgutil.walk_packages(nnrig.__path__, "nnrig."):
    if module.name != "nnrig.__main__":
        print(importlib.import_module(module.name).__name__)
"""


@pytest.mark.slow
def test_no_module_needs_a_posix_module_to_be_imported():
    result = subprocess.run([sys.executable, "-c", WITHOUT_POSIX], capture_output=True, text=True, check=False)

    assert result.returncode == 0, result.stderr
    assert {"nnrig.link.port", "nnrig.targets.native", "nnrig.sim.standing"} <= set(result.stdout.split())


def test_windows_is_told_that_renode_cannot_be_driven(monkeypatch):
    import nnrig.targets.remote  # noqa: F401  (pyserial chooses its backend when imported)

    board = find_board("nucleo-f429zi")
    monkeypatch.setattr(sys, "platform", "win32")

    with pytest.raises(TargetError, match="Run it in WSL"), open_target(f"renode:{board.name}"):
        pass
    with pytest.raises(TargetError, match="Windows lacks"):
        start_standing(board, None)


def test_a_name_that_the_outputs_encoding_lacks_is_spelt_out(nnrig, tmp_path):
    (tmp_path / "三.tflite").write_bytes(small_cnn().tflite())

    result = nnrig("check", "三.tflite", PYTHONIOENCODING="cp1252")

    assert result.returncode == 0 and r"nnrig runs \u4e09.tflite" in result.stdout


@pytest.mark.parametrize(
    ("cause", "message"), [(FileNotFoundError(2, "No file."), "no port COM7"), (PermissionError(13, "No."), "in use")]
)
def test_a_com_port_that_does_not_open_is_explained(monkeypatch, cause, message):
    def as_on_windows(url, *_, **__):
        raise serial.SerialException(f"could not open port {url!r}: {cause!r}")

    monkeypatch.setattr(serial, "serial_for_url", as_on_windows)

    with pytest.raises(TargetError, match=message):
        Port("COM7")
