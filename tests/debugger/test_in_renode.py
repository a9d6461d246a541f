"""Renode's own platforms and a user's, and Renode's own GDB server."""

import json
import shutil
import socket
from contextlib import closing
from pathlib import Path

import psutil
import pytest

from nnrig import InputError, Rig, TargetError, UnsupportedError
from nnrig.sim.monitor import Monitor
from nnrig.sim.platform import stock_platforms
from nnrig.toolchain.paths import source_root
from support.campaign import CAMPAIGN
from support.debugging import BOOTS, RAM, firmware
from support.debugging.fragile import asking_for
from support.serving import until

pytestmark = pytest.mark.renode
SHAPES = Path(__file__).parents[2] / "examples/shapes.tflite"
OWN = """
nvic: IRQControllers.NVIC @ sysbus 0xE000E000
    -> cpu@0
cpu: CPU.CortexM @ sysbus
    cpuType: "cortex-m4"
    nvic: nvic
code: Memory.MappedMemory @ sysbus 0
    size: 0x1000
sram: Memory.MappedMemory @ sysbus 0x20000000
    size: 0x400000
sysbus:
    init:
        ApplySVD @https://example.invalid/chip.svd
"""
IN_CI = ["stm32l552", "nxp-k6xf"]


@pytest.mark.corpus
@pytest.mark.parametrize("name", [each.name for each in stock_platforms()] if CAMPAIGN else IN_CI)
def test_kws_verifies_on_a_platform_that_has_the_ram_for_it(corpus, name):
    with Rig(f"renode:{name}") as rig:
        try:
            assert rig.load(corpus / "kws/model.tflite").verify(samples=1).passed
        except UnsupportedError as error:
            assert "too little" in str(error) and name not in IN_CI
            print(f"\n{name} is too small: {error}")


def test_counts_repeat_exactly_and_no_port_is_opened():
    with Rig("renode:renesas-r7fa6m5b") as rig:
        first, second = (rig.load(SHAPES).profile() for _ in range(2))
        assert rig.load(SHAPES).verify().passed
        assert not psutil.Process(rig.target.device._monitor.pid).net_connections()

    assert (first.cpu, first.time_unit) == ("cortex-m33", "instructions")
    assert first.layers == second.layers and first.macs / 2 < first.time < first.macs * 10


def test_a_users_platform_reports_faults_hangs_and_stray_accesses(tmp_path, fragile):
    (tmp_path / "my, chip.repl").write_text(OWN)
    with (
        pytest.raises(TargetError, match=r"what would fail on a chip:\n.*0x3F000000"),
        Rig(f"renode:{tmp_path}/my, chip.repl,timeout=0.3s") as rig,
    ):
        model = rig.load(fragile)
        for deed, message in {
            "trap": "hard fault .* in layer .*negated",
            "hang": r"hang in layer .*negated.*hang\(\)",
        }.items():
            with pytest.raises(TargetError, match=message):
                model.run(asking_for(deed))
            assert model.verify(asking_for("nothing")).passed
        model.run(asking_for("wild read"))


def test_renodes_own_gdb_server_serves_too(tmp_path):
    """First as `StartGdbServer` leaves a machine, which is not started and has no firmware."""
    (tmp_path / "chip.repl").write_text(OWN.partition("sysbus:")[0])
    shutil.copy(firmware(), tmp_path / "users.elf")
    on_loopback = (source_root() / "sim/renode/gdb/LoopbackGdb.cs").read_text()
    (tmp_path / "LoopbackGdb.cs").write_text(on_loopback.replace("StartHalted(machine);", ""))
    with closing(socket.create_server(("127.0.0.1", 0))) as spare:
        port = spare.getsockname()[1]
    monitor = Monitor(tmp_path)
    try:
        monitor.include(["LoopbackGdb.cs"])
        for line in ("mach create", "machine LoadPlatformDescription @chip.repl"):
            monitor.command(line)
        monitor.command(f"machine StartLoopbackGdbServer {port}")
        for commands in ([], ["pause", "sysbus LoadELF @users.elf", "start"]):
            for line in commands:
                monitor.command(line)
            with Rig(f"gdb:127.0.0.1:{port},{RAM}") as rig:
                assert rig.load(SHAPES).verify(samples=1).passed
                assert rig.target.time_unit == "instructions"
        until(lambda: int(monitor.command(f"sysbus ReadDoubleWord {BOOTS}"), 16))
    finally:
        monitor.stop()


def test_boards_lists_the_platforms_with_a_core_that_nnrig_compiles_for(nnrig):
    cpus = {each["name"]: each["cpu"] for each in json.loads(nnrig("boards", "--json").stdout)["platforms"]}

    assert (cpus["stm32f746"], cpus["efr32mg24"], cpus["stm32g0"]) == ("cortex-m7", "cortex-m33", "cortex-m0plus")
    assert "leon3" not in cpus
    assert not {"stm32f042", "stk3200"} & set(cpus), "their 6 and 4 KB of RAM cannot hold the runner"


@pytest.mark.parametrize(
    ("target", "elf", "error", "message"),
    [
        ("renode:leon3", None, UnsupportedError, "leon3 has leon3, and nnrig compiles for"),
        ("renode:stm32f74", None, InputError, "Did you mean stm32f746"),
        ("renode:stm32f746", SHAPES, InputError, "--elf needs a board with a port"),
    ],
)
def test_what_is_no_such_platform_is_refused(target, elf, error, message):
    with pytest.raises(error, match=message), Rig(target, elf=elf) as rig:
        _ = rig.target
