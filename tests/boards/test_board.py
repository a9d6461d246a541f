import re
import shutil
import subprocess

import pytest
from serial.tools.list_ports_common import ListPortInfo

from nnrig.boards import probes
from nnrig.boards.board import builtin_boards, find_board
from nnrig.boards.firmware import build_firmware, known_elf, read_firmware, write_images
from nnrig.boards.probes import Attached, attached
from nnrig.boards.symbols import locate
from nnrig.errors import InputError
from support.bench import BOARDS


def test_an_unknown_board_lists_the_known_ones():
    assert [board.name for board in builtin_boards()] == sorted(BOARDS)
    with pytest.raises(InputError, match=r"no board 'f429'.*nucleo-f429zi"):
        find_board("f429")


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"cortex-m4"', '"cortex-m0"', "line 3: 'cpu' is 'cortex-m0': it should be 'cortex-m4', "),
        ("version = 1", "version = 2", "version"),
        ("usb_ids", "usb_idz", "usb_idz"),
        ("[openocd]", "[openocd", "is not TOML"),
    ],
)
def test_a_mistake_in_a_boards_settings_is_named(tmp_path, old, new, message):
    settings = shutil.copytree(find_board("nucleo-f429zi").folder, tmp_path / "mine") / "board.toml"
    settings.write_text(settings.read_text().replace(old, new, 1))
    with pytest.raises(InputError, match=message):
        find_board(str(settings.parent))


def test_a_folder_that_is_no_board_says_what_it_lacks(tmp_path):
    with pytest.raises(InputError, match=r"lacks board\.toml"):
        find_board(str(tmp_path))


def test_boards_are_found_by_their_probes_usb_id(monkeypatch):
    def port(name, vid, pid):
        info = ListPortInfo(name, skip_link_detection=True)
        info.vid, info.pid, info.serial_number = vid, pid, name.upper()
        return info

    ports = [port("stlink", 0x0483, 0x374B), port("jlink", 0x1366, 0x1015), port("uart", None, None)]
    monkeypatch.setattr(probes, "comports", lambda: ports)
    assert attached(find_board("nrf52840-dk")) == [Attached("jlink", "1366:1015", "JLINK")]
    assert [each.port for each in attached(find_board("nucleo-f429zi"))] == ["stlink"]


@pytest.mark.slow
@pytest.mark.parametrize("name", BOARDS)
def test_the_firmware_suits_its_chip(name, tmp_path):
    board = find_board(name)
    firmware = build_firmware(board)
    code = subprocess.check_output(["arm-none-eabi-objdump", "-d", firmware.elf], text=True)
    assert not re.search(r"<_?(malloc|sbrk)(_r)?>", code)
    if board.settings.cpu == "cortex-m4":  # Renode would run these, and an M4F would not
        assert not re.search(r"\tv\w+\.f64", code)

    _, binary, hexadecimal = write_images(firmware, tmp_path / "new folder", name)
    image = binary.read_bytes()
    assert bytes.fromhex(firmware.build_id) in image and len(image) <= 256 << 10
    assert hexadecimal.read_text().startswith(":")
    reset = locate(known_elf(firmware.build_id), int.from_bytes(image[4:8], "little") - 1)
    assert (reset.function, reset.file) == ("on_reset", "vectors.c")


def test_a_file_that_is_no_firmware_is_bad_input(tmp_path):
    (tmp_path / "notes.elf").write_text("hello")
    for path in (tmp_path / "notes.elf", tmp_path / "missing.elf", shutil.which("sh")):
        with pytest.raises(InputError, match="not the ELF file of Cortex-M firmware"):
            read_firmware(tmp_path / path)
