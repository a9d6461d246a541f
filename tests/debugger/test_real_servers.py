"""The real OpenOCD and pyOCD, between nnrig and a modelled debug port."""

import os
import re
from pathlib import Path

import psutil
import pytest

from nnrig import InputError, Rig, TargetError
from support.debugging import BOOTS, RAM, SET_UPS, firmware, look, qemu
from support.debugging.debug_port import PAGE
from support.debugging.fragile import asking_for
from support.debugging.openocd import openocd
from support.generated.builder import small_cnn
from support.serving import until

pytestmark = pytest.mark.slow


@pytest.fixture
def running_board():
    """Its timers count instructions, so that they run as steadily as a chip's."""
    with qemu("mps2-an386", "-kernel", firmware(), "-icount", "shift=5") as port:
        yield port


@pytest.fixture
def model(tmp_path):
    (tmp_path / "cnn.tflite").write_bytes(small_cnn().tflite())
    return tmp_path / "cnn.tflite"


@pytest.fixture
def simulated_probe(tmp_path, monkeypatch):
    """Installs the plug-in for the pyOCD that nnrig starts."""
    (package := tmp_path / "plugins/simulated-1.dist-info").mkdir(parents=True)
    (package / "METADATA").write_text("Name: simulated\nVersion: 1\n")
    entry = "simulated = support.debugging.pyocd_probe:SimulatedProbePlugin"
    (package / "entry_points.txt").write_text(f"[pyocd.probe]\n{entry}\n")
    paths = [package.parent, Path(__file__).parents[1], *filter(None, [os.environ.get("PYTHONPATH")])]
    monkeypatch.setenv("PYTHONPATH", os.pathsep.join(map(str, paths)))


def test_openocd_puts_the_model_in_just_the_flash_that_it_needs_and_only_once(running_board, model):
    with openocd(running_board) as (port, chip):
        target = f"gdb:127.0.0.1:{port},{RAM},timeout=60s"
        for wrong, message in {
            "ram=0x1000:64K": "overlaps the chip's flash",
            "flash=0x80100:64K": "only part of the erase block 0x00080000:4K",
            "flash=0xf0000:128K": "is not all flash",
        }.items():
            with pytest.raises(InputError, match=message), Rig(f"{target},{wrong}") as rig:
                rig.load(model).verify()
        with pytest.raises(TargetError, match="no watchdog's register at 0x2f000000"):
            _ = Rig(f"{target},watchdog=0x2f000000:1").target
        assert not chip.erased_pages

        with Rig(f"{target},flash=0x80000:64K") as rig:
            assert rig.load(model).verify(samples=1).passed
            profile = rig.load(model).profile()
            rig.target.device._runner = None  # as in a later command
            rig.load(model).verify(samples=1)
        until(lambda: chip.qemu.is_running)

    assert chip.erased_pages == list(range(0x80000, 0x80000 + profile.flash, PAGE))
    assert profile.time_unit == "cycles" and profile.time > 0
    assert re.search(r"about [\d.e+]+ MHz, its clock after reset.*model in flash at 0x00080000", profile.summary())


def test_pyocd_is_started_on_loopback_and_gives_the_chips_ram(running_board, simulated_probe, fragile):
    until(lambda: look(running_board, SET_UPS)[0])
    with Rig(f"probe:nrf52840,probe=simulated:{running_board},after=set_up,timeout=60s", elf=firmware()) as rig:
        loaded = rig.load(fragile)
        assert loaded.verify(asking_for("nothing")).passed
        [pyocd] = [child for child in psutil.Process().children() if "gdbserver" in child.cmdline()]
        assert {each.laddr.ip for each in pyocd.net_connections()} == {"127.0.0.1"}
        assert "as its firmware set it up. The code ran from RAM at 0x20000000" in rig.target.device.conditions()
        rig.target.device._server.set_word(0x80000, 0x1234)
        assert rig.target.device._server.word(0x80000) != 0x1234, "flash must not read back from pyOCD's cache"
        with pytest.raises(TargetError, match=r"hard fault \(an undefined instruction\) in layer .*negated"):
            loaded.run(asking_for("trap"))

    assert not pyocd.is_running()
    until(lambda: look(running_board, BOOTS)[0] >= 3)


def test_dma_that_the_firmware_started_is_found(running_board, model):
    with openocd(running_board) as (port, chip):
        with Rig(f"gdb:127.0.0.1:{port},{RAM},after=set_up,timeout=60s", elf=firmware()) as rig:
            loaded = rig.load(model)
            size = rig.target.device._link(loaded.model.compile("cortex-m4").file.kernels).region.end
            chip.dma_address = size + 256
            with pytest.raises(TargetError, match=f"still writes to 0x{chip.dma_address:08x}, such as DMA"):
                loaded.verify()
        assert {(0xE000E010, 0), (0xE000E180, 0xFFFFFFFF), (0xE000ED94, 0)} <= set(chip.writes)


def test_a_locked_chip_is_reported_and_not_erased(running_board, simulated_probe, tmp_path, monkeypatch):
    (tmp_path / "pyocd.yaml").write_text("auto_unlock: true")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("CHIP_IS_LOCKED", "1")
    with pytest.raises(TargetError, match="debug port of nrf52840 is locked, and the chip was left as it is"):
        _ = Rig(f"probe:nrf52840,probe=simulated:{running_board}").target


@pytest.mark.parametrize(
    ("detail", "error", "message"),
    [
        ("nrf52840,probe=simulated:none", TargetError, "pyOCD found no debug probe"),
        ("nrf99,probe=simulated:{port}", InputError, "pyOCD does not know the chip nrf99"),
        ("--script=x", InputError, "is no chip's name"),
    ],
)
def test_a_probe_that_cannot_start_says_why(running_board, simulated_probe, detail, error, message):
    with pytest.raises(error, match=message), Rig(f"probe:{detail.format(port=running_board)}") as rig:
        _ = rig.target
