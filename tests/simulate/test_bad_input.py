import subprocess

import pytest

import nnrig
from nnrig.sim.platform import read_platform, renode_folder
from simulate import APP, YES


@pytest.mark.parametrize(
    ("elf", "arguments", "words"),
    [
        ("stripped.elf", [], "is stripped"),
        (YES, [], "it is no ELF file"),
        ("cut.elf", [], "is not Cortex-M firmware"),
        ("/bin/sh", [], "no linked program for a 32-bit Arm"),
        ("app.elf", ["--platform", "nrf52840dk"], "Did you mean nrf52840-dk?"),
        ("app.elf", ["--platform", APP], "is no platform"),
        ("app.elf", ["--feed", YES], "Write PERIPHERAL=FILE"),
        ("app.elf", ["--for", "nan"], "Give more than 0"),
        ("app.elf", ["--max-load", "nan"], "is not possible"),
        ("app.elf", ["--html", "app.elf"], "would overwrite an input"),
    ],
)
def test_bad_input_is_refused_before_renode_starts(nnrig, idle, tmp_path, elf, arguments, words):
    content = idle().read_bytes()
    (tmp_path / "app.elf").write_bytes(content)
    (tmp_path / "cut.elf").write_bytes(content[:200])
    subprocess.run(["arm-none-eabi-strip", idle(), "-o", tmp_path / "stripped.elf"], check=True)

    result = nnrig("simulate", elf, "--platform", "nrf52840-dk", "--for", 1, *arguments)

    assert result.returncode == 2 and words in " ".join(result.stderr.split())
    assert (tmp_path / "app.elf").read_bytes() == content


@pytest.mark.renode
def test_firmware_for_another_chip_is_refused(idle):
    with pytest.raises(nnrig.InputError, match="at 0x08000000, where nrf52840-dk has no memory"):
        nnrig.Simulation(idle(0x08000000), "nrf52840-dk")


def test_no_platform_that_renode_ships_downloads_anything():
    shipped = [path for path in (renode_folder() / "platforms").rglob("*.repl") if "CortexM" in path.read_text()]
    assert sum("https://" in path.read_text() for path in shipped) > 10

    for path in shipped:
        assert not any(b"://" in content for name, content in read_platform(str(path)).files.items() if ".repl" in name)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (
            "sysbus:\n    init:\n        LoadBinary @https://example.com/rom.bin 0\n",
            "would download https://example.com",
        ),
        ("sysbus:\n    init:\n        include @rom.resc\n", "rom.resc would download https://example.com"),
        ('using "./gone.repl"\n', "uses ./gone.repl, which is neither"),
    ],
)
def test_a_platform_that_cannot_be_used_as_it_is_says_why(tmp_path, text, words):
    (tmp_path / "mine.repl").write_text(text)
    (tmp_path / "rom.resc").write_text("# from https://example.org\nsysbus LoadELF @https://example.com/rom.elf\n")

    with pytest.raises(nnrig.InputError, match=words):
        read_platform(str(tmp_path / "mine.repl"))


def test_a_platform_that_builds_on_a_board_has_its_clock(tmp_path):
    (tmp_path / "mine.repl").write_text('using "boards/nucleo-f429zi/product.repl"\n')

    assert read_platform(str(tmp_path / "mine.repl")).board.settings.timing.megahertz == 180
