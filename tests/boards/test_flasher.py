"""The real flashers as far as they go without a probe, then scripts in their place for the rest."""

import os
import threading
from contextlib import closing
from dataclasses import replace

import pytest
from serial.tools.list_ports_common import ListPortInfo

from nnrig.boards import probes
from nnrig.boards.board import find_board
from nnrig.boards.firmware import build_firmware
from nnrig.boards.flasher import Flasher, program
from nnrig.errors import InputError, TargetError
from nnrig.targets.flashing import flash_board
from support.bench import BOARDS
from support.bench.fake_board import FakeBoard

NO_SUCH_PROBE = "0000NOSUCHPROBE"
"""So that a board on the desk of whoever runs the tests is left alone."""


@pytest.mark.parametrize("flasher", Flasher)
@pytest.mark.parametrize("name", BOARDS)
def test_the_real_flasher_accepts_the_configuration_and_looks_for_a_probe(name, flasher):
    board = find_board(name)
    with pytest.raises(TargetError, match=f"{flasher} found no debug probe.*--sim"):
        program(board, build_firmware(board), flasher, "4000000000" if "nrf" in name else NO_SUCH_PROBE)


@pytest.mark.parametrize("name", BOARDS)
def test_pyocd_knows_the_chip_and_has_flash_where_the_firmware_goes(name):
    from pyocd.target import TARGET

    board = find_board(name)
    memory = TARGET[board.settings.pyocd.target].MEMORY_MAP
    assert memory.get_region_for_address(build_firmware(board).vector_table).is_flash


@pytest.fixture
def board():
    return find_board("nucleo-f429zi")


@pytest.fixture
def firmware(board):
    """With the build id that the fake board greets with."""
    return replace(build_firmware(board), build_id="00" * 20)


@pytest.fixture
def flasher_that(tmp_path, monkeypatch):
    def install(script, name="openocd"):
        (tmp_path / name).write_text(f'#!/bin/sh\necho "$@" >> "{tmp_path}/arguments"\n{script}\n')
        (tmp_path / name).chmod(0o755)

    monkeypatch.setenv("PATH", f"{tmp_path}{os.pathsep}{os.environ['PATH']}")
    return install


@pytest.fixture(autouse=True)
def plug_in(tmp_path, monkeypatch):
    """An empty USB bus. A probe without a `port` has no serial port."""
    ports = []
    monkeypatch.setattr(probes, "comports", lambda: ports)
    monkeypatch.setattr(probes, "USB_DEVICES", tmp_path / "usb")

    def plug(usb_id, number, port=None):
        (tmp_path / "usb" / f"1-{number}").mkdir(parents=True)
        (tmp_path / "usb" / f"1-{number}" / "product").write_text("J-Link\n" if "1366" in usb_id else "STM32 STLink\n")
        if port:
            ports.append(info := ListPortInfo(str(port)))
            (info.vid, info.pid), info.serial_number = (int(part, 16) for part in usb_id.split(":")), number

    return plug


@pytest.mark.parametrize(
    ("name", "script", "message"),
    [
        ("openocd", "echo 'Error: flash write failed'; exit 1", "could not program .*\n.*flash write failed"),
        ("openocd", "exit 0", "could not program .* printed nothing, and exited with status 0"),
        ("pyocd", "exit 9", r"printed nothing, and exited with status 9\. Check that `\S+pyocd --version` works"),
        ("openocd", "kill -SEGV $$", "printed nothing, and was ended by a signal: Segmentation fault"),
        ("openocd", "echo LIBUSB_ERROR_ACCESS; echo 'Error: open failed'; exit 1", "udev rules"),
        ("openocd", "echo waiting; exec sleep 600", "did not finish within 2 s.*\nwaiting"),
        ("pyocd", "echo 'Mismatched byte at 0x08000010'", "could not program .*\n.*Mismatched"),
    ],
)
def test_a_flasher_that_fails_or_hangs_is_an_error(board, firmware, flasher_that, name, script, message):
    flasher_that(script, name)
    with pytest.raises(TargetError, match=message):
        program(board, firmware, Flasher(name), timeout=2 if "sleep" in script else 60)


def test_success_with_the_old_firmware_still_running_is_an_error(board, flasher_that):
    flasher_that("echo '** Verified OK **'")
    with closing(FakeBoard()) as old, pytest.raises(TargetError, match=r"reported success, but .* build 00000000"):
        flash_board(board, build_firmware(board), port=old.port)


@pytest.mark.slow
def test_a_port_that_vanishes_during_flashing_is_waited_for(board, firmware, flasher_that, tmp_path):
    flasher_that(f"rm '{tmp_path}/port'; echo '** Verified OK **'")
    with closing(FakeBoard()) as fake:
        (tmp_path / "port").symlink_to(fake.port)
        done = threading.Event()

        def plug_in_again():
            while not done.wait(1):
                if not (tmp_path / "port").is_symlink():
                    (tmp_path / "port").symlink_to(fake.port)

        threading.Thread(target=plug_in_again).start()
        try:
            assert flash_board(board, firmware, port=str(tmp_path / "port")).greeting.board == "fake-board"
        finally:
            done.set()


def test_a_serial_number_or_a_port_chooses_among_several_probes(board, firmware, flasher_that, plug_in, tmp_path):
    flasher_that("echo '** Verified OK **'")
    with closing(FakeBoard()) as fake:
        plug_in("0483:374b", "AAA", tmp_path / "other")
        plug_in("0483:374b", "BBB", fake.port)
        with pytest.raises(InputError, match=r"AAA, BBB.*--probe"):
            flash_board(board, firmware)
        with pytest.raises(InputError, match="no probe's serial number"):
            flash_board(board, firmware, probe="BBB; shutdown")
        assert not (tmp_path / "arguments").exists()
        assert flash_board(board, firmware, probe="bbb").port == fake.port
        assert flash_board(board, firmware, port=fake.port).port == fake.port
    assert (tmp_path / "arguments").read_text().count("adapter serial BBB") == 2


@pytest.mark.parametrize(
    ("name", "flasher", "usb_id", "on_usb", "told"),
    [
        ("nucleo-f429zi", "openocd", "0483:374b", "066DFF3031", "adapter serial 066DFF3031"),
        ("nucleo-f429zi", "pyocd", "0483:374b", "003400213438511234313939", "--uid 003400213438511234313939"),
        ("nrf52840-dk", "openocd", "1366:1015", "000683123456", "adapter serial 683123456"),
        ("nrf52840-dk", "pyocd", "1366:1051", "001050212345", "--uid 1050212345"),
    ],
)
def test_every_call_of_the_flasher_names_the_one_matching_probe(
    name, flasher, usb_id, on_usb, told, firmware, flasher_that, plug_in, tmp_path
):
    flasher_that("echo '** Verified OK **, bytes match'", flasher)
    with closing(FakeBoard()) as fake:
        plug_in("0483:374e", "STRANGER", tmp_path / "other")
        plug_in(usb_id, on_usb, fake.port)
        assert flash_board(find_board(name), firmware, Flasher(flasher)).port == fake.port
    assert all(f" {told} " in call for call in (tmp_path / "arguments").read_text().splitlines())


def test_probes_that_may_be_on_other_boards_are_left_alone(board, firmware, flasher_that, plug_in, tmp_path):
    flasher_that("echo '** Verified OK **'")
    plug_in("0483:3748", "PLAIN")
    with pytest.raises(TargetError, match=r"no debug probe.*0483:374b.*--probe.*--sim"):
        flash_board(board, firmware)
    plug_in("0483:3748", "SECOND")
    with pytest.raises(InputError, match=r"2 debug probes.*--probe"):
        flash_board(board, firmware, port="/dev/ttyUSB9")
    assert not (tmp_path / "arguments").exists()


def test_pyocd_without_a_j_link_names_seggers_library(firmware, flasher_that):
    flasher_that("echo 'No connected debug probes'; exit 1", "pyocd")
    with pytest.raises(TargetError, match=r"SEGGER's library.*--flasher openocd"):
        program(find_board("nrf52840-dk"), firmware, Flasher.PYOCD)


def erasing_options(call):
    """As pyOCD itself reads this command line, with its own defaults."""
    from pyocd.__main__ import PyOCDTool
    from pyocd.core.options import OPTIONS_INFO
    from pyocd.utility.cmdline import convert_session_options

    parsed = PyOCDTool()._parser.parse_args(call.split())
    return convert_session_options(parsed.options).get("auto_unlock", OPTIONS_INFO["auto_unlock"].default), parsed.erase


def test_pyocd_erases_a_locked_chip_only_when_asked_to(firmware, flasher_that, tmp_path):
    flasher_that(
        f"""case "$*" in *auto_unlock=true*) touch '{tmp_path}/open';; esac
        [ -e '{tmp_path}/open' ] && echo 'bytes match' && exit
        echo 'NRF52840 APPROTECT enabled: not automatically unlocking'; exit 1""",
        "pyocd",
    )
    with pytest.raises(TargetError, match=r"is locked.*--unlock"):
        program(find_board("nrf52840-dk"), firmware, Flasher.PYOCD)
    for _ in range(2):
        program(find_board("nrf52840-dk"), firmware, Flasher.PYOCD, unlock=True)
    loads = [call for call in (tmp_path / "arguments").read_text().splitlines() if call.startswith("load")]
    assert [erasing_options(call) for call in loads] == [(each, "sector") for each in (False, False, True, False)]


LOCKED_NRF = """
set locked 1
proc note {words} { set log [open {%(log)s} a]; puts $log $words; close $log }
foreach name {init reset read_memory flash program nrf52_recover} { catch {rename $name {}} }
proc init {} {}
proc reset {args} {}
proc read_memory {address width count} { dict get {0x10000134 %(revision)s} $address }
proc nrf52_recover {} { set ::locked 0; note erased }
proc flash {args} { note $args }
proc program {args} {
    if {$::locked} { echo "nRF52 device has AP lock engaged"; shutdown error }
    note programmed; echo "** Verified OK **"; shutdown
}
"""


@pytest.mark.parametrize(("revision", "uicr"), [("0x3", []), ("0x5", ["fillw 0x10001208 0x5A 1"])])
def test_openocd_unlocks_when_asked_to_and_sets_the_uicr_of_a_newer_chip(revision, uicr, firmware, tmp_path):
    """In the real OpenOCD's Tcl, with procedures in place of the chip."""
    (tmp_path / "chip.tcl").write_text(LOCKED_NRF % {"log": tmp_path / "chip.log", "revision": revision})
    dk = find_board("nrf52840-dk")
    chip = dk.settings.openocd.model_copy(
        update={"commands": (*dk.settings.openocd.commands, f"source {{{tmp_path}/chip.tcl}}")}
    )
    dk = replace(dk, settings=dk.settings.model_copy(update={"openocd": chip}))
    with pytest.raises(TargetError, match=r"is locked.*--unlock"):
        program(dk, firmware, Flasher.OPENOCD)
    assert not (tmp_path / "chip.log").exists()
    program(dk, firmware, Flasher.OPENOCD, unlock=True)
    assert (tmp_path / "chip.log").read_text().splitlines() == ["erased", *uicr, "programmed"]
