"""The target gdb:, against QEMU's own server."""

import json
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from nnrig import InputError, Rig, TargetError, UnsupportedError
from nnrig.debugger.settings import read_settings
from nnrig.device import SPENT_INPUT
from support.debugging import BEATS, BOOTS, RAM, SET_UPS, SPARE, attached, firmware, look, qemu
from support.debugging.fragile import asking_for
from support.generated.builder import Builder
from support.serving import until

pytestmark = pytest.mark.slow
EXAMPLES = Path(__file__).parents[2] / "examples"
SHAPES = EXAMPLES / "shapes.tflite"


def target(port, *options):
    return ",".join([f"gdb:127.0.0.1:{port}", *(options or [RAM])])


def assert_runs_its_firmware(port, boots_before):
    until(lambda: look(port, BOOTS)[0] > boots_before)
    beats = look(port, BEATS)[0]
    until(lambda: look(port, BEATS)[0] > beats)


@pytest.mark.corpus
@pytest.mark.parametrize("machine", ["mps2-an386", "mps2-an500", "netduinoplus2"])
def test_kws_verifies_in_128k_of_a_machine_with_no_firmware(corpus, machine):
    with qemu(machine) as port, Rig(target(port)) as rig:
        assert rig.load(corpus / "kws/model.tflite").verify().passed


@pytest.mark.parametrize(
    ("machine", "ram", "cpu"),
    [
        ("microbit", "ram=0x20000000:32K", "cortex-m0plus"),
        ("mps2-an385", RAM, "cortex-m3"),
        ("mps2-an500", RAM, "cortex-m7"),
        ("mps2-an505", "ram=0x38000000:128K", "cortex-m33"),
        ("mps3-an547", "ram=0x31000000:128K", "cortex-m55"),
    ],
)
def test_each_core_is_recognised_and_counts_instructions_under_icount(tmp_path, machine, ram, cpu):
    b = Builder()
    b.dense(b.input(1, 48), 24)
    (tmp_path / "dense.tflite").write_bytes(b.tflite())
    options = ("-icount", "shift=5", "-global", "nrf51-soc.sram-size=32768")
    with qemu(machine, *options) as port, Rig(target(port, ram)) as rig:
        model = rig.load(tmp_path / "dense.tflite")
        assert model.verify().passed
        profile = model.profile()

    assert (profile.cpu, profile.time_unit) == (cpu, "instructions")
    assert 48 * 24 / 2 < profile.time < 48 * 24 * 20


def test_a_cortex_m4_without_an_fpu_gets_code_without_one():
    with qemu("mps2-an386", "-global", "armv7m.vfp=false") as port, Rig(target(port)) as rig:
        assert rig.load(SHAPES).verify().passed
        assert rig.target.device._core.flags[-1] == "-mfloat-abi=soft"


def test_the_commands_work_one_after_another_and_leave_the_board_running(nnrig, running_board, tmp_path):
    where = ("--target", target(running_board), "--json")
    ran = json.loads(nnrig("run", SHAPES, "--input", EXAMPLES / "shapes.npz", "--output", "a.npz", *where).stdout)
    boots = look(running_board, BOOTS)[0]
    recorded = np.load(EXAMPLES / "shapes.npz")
    np.savez(tmp_path / "set.npz", input_0=recorded["input_0"], labels=recorded["output_0"].argmax(-1).ravel())
    scored = json.loads(nnrig("eval", SHAPES, "set.npz", "--min-accuracy", "1", *where).stdout)

    assert ran["time_unit"] == "nanoseconds" and "with the model in RAM at 0x2000" in ran["conditions"]
    assert scored["passed"] and np.array_equal(np.load(tmp_path / "a.npz")["output_0"], recorded["output_0"])
    assert_runs_its_firmware(running_board, boots)


def test_robot_framework_and_pytest_share_the_board_from_test_to_test(running_board, tmp_path):
    (tmp_path / "two.robot").write_text(
        f"*** Settings ***\nLibrary    nnrig.robot.Nnrig    {target(running_board)}\n"
        f"*** Test Cases ***\nFirst\n    Verify Model    {SHAPES}\n"
    )
    (tmp_path / "test_two.py").write_text(
        f"def test_first(rig): rig.load({str(SHAPES)!r}).verify(samples=1)\ntest_second = test_first\n"
    )
    for command in (["robot", "two.robot"], ["pytest", "--nnrig-target", target(running_board)]):
        result = subprocess.run([sys.executable, "-m", *command], cwd=tmp_path, capture_output=True, check=False)
        assert result.returncode == 0, result.stdout


def test_a_model_may_lie_in_flash_and_its_arena_in_two_rams(running_board):
    with Rig(target(running_board)) as rig:
        code = rig.target.device._link(rig.load(SHAPES, fast_ram=1024).model.compile("cortex-m4").file.kernels)
    first = f"ram=0x20000000:{code.region.size + 1024 + 128}"
    with Rig(target(running_board, first, "ram=0x20100000:64K", "flash=0x100000:256K")) as rig:
        assert rig.load(SHAPES, fast_ram=1024).verify().passed
        assert rig.target.device._layout.fast
        assert "the model in flash at 0x00100000 and the arena at 0x20100040" in rig.target.device.conditions()


def test_each_fault_names_its_layer_and_the_next_run_is_right(running_board, fragile):
    messages = {
        "trap": r"a hard fault \(an undefined instruction\) in layer .*negated.*, in nn_user.* at fragile.c:\d+",
        "wild read": r"a hard fault \(a bus error at 0x3f000000\) in layer .*negated",
        "recursion": "a stack overflow in layer .*negated",
        "hang": r"a hang in layer .*negated.*in hang\(\) at fragile.c.*add timeout=3s",
        "deaf hang": "a hang in layer .*negated",
        "reset": "restarted after a reset in layer .*negated.*watchdog=",
    }
    for deed, message in messages.items():
        timeout = "timeout=0.3s" if "hang" in deed else "timeout=60s"
        with Rig(target(running_board, RAM, "timeout=60s")) as rig:
            model, chip = rig.load(fragile), rig.target.device._chip
            model.verify(asking_for("nothing"))
            usual, chip.settings = chip.settings, read_settings("gdb", [RAM, timeout])
            with pytest.raises(TargetError, match=message):
                model.run(asking_for(deed))
            chip.settings = usual
            assert model.verify(asking_for("nothing")).passed
            assert "Last fault" in rig.log()


def test_a_write_below_the_arena_is_diagnosed(running_board, fragile):
    with Rig(target(running_board), reproducers=None) as rig:
        verification = rig.load(fragile).verify(asking_for("underrun"), check=False)

    assert "wrote below the start of the arena" in verification.summary()


def test_a_spent_input_is_refused(running_board):
    with Rig(target(running_board)) as rig:
        rig.load(SHAPES).verify(samples=1)
        with pytest.raises(InputError, match=SPENT_INPUT):
            rig.target.device.run()
        with pytest.raises(InputError, match="outside the arena"):
            rig.target.device.write(1 << 20, b"x")


def test_a_watchdog_is_fed_within_a_layer_and_while_the_core_stands_still(running_board, fragile):
    with Rig(target(running_board, RAM, f"watchdog={SPARE}:0xAAAA", "timeout=60s")) as rig:
        assert rig.load(fragile).verify(asking_for("wait for a feed")).passed
        server = rig.target.device._server
        server.set_word(SPARE, 0)
        until(lambda: server.word(SPARE) == 0xAAAA)


@pytest.mark.parametrize(("after", "set_ups"), [("", 0), (",after=set_up", 1)])
def test_the_firmware_runs_only_as_far_as_asked_and_its_mpu_and_tick_do_no_harm(running_board, after, set_ups):
    until(lambda: look(running_board, BEATS)[0])
    with Rig(target(running_board, f"ram=0x20008000:96K{after}"), elf=firmware()) as rig:
        assert rig.load(SHAPES).verify().passed
        assert rig.target.device._server.word(SET_UPS) == 1 + set_ups


def test_it_takes_over_after_a_time_too(running_board):
    with Rig(target(running_board, RAM, "after=50ms")) as rig:
        assert rig.load(SHAPES).verify().passed


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ("ram=0x20000000:4K", UnsupportedError, "too little RAM: the runner alone needs"),
        ("ram=0x20000000:20K", UnsupportedError, r"needs [\d,]+ bytes of RAM .* It has 20,480, which is too little"),
        ("ram=0x30000000:128K", TargetError, "no RAM at 0x30000000"),
        ("ram=0x203f0000:8M", TargetError, "Try ram=0x203f0000:4096K"),
        ("ram=0:128K", InputError, "holds the firmware's reset handler"),
        (f"{RAM},flash=0x100:64K", InputError, "holds the firmware's reset handler"),
        (f"{RAM},flash=0x400000:64K", InputError, "starts with the firmware's vector table"),  # a mirror of 0
        (f"{RAM},watchdog=0x30000000:1", TargetError, "bus error at 0x30000000"),
        (f"{RAM},flash=0x30000000:64K", TargetError, "0x30000000"),
        (f"{RAM},after=absent", InputError, "has no function named absent"),
        (f"{RAM},after=never_called,timeout=0.2s", TargetError, r"did not call never_called\(\) within 0.2 s"),
    ],
)
def test_a_wrong_target_says_why_and_leaves_the_board_running(running_board, options, error, message):
    until(lambda: look(running_board, BOOTS)[0])
    with pytest.raises(error, match=message), Rig(target(running_board, options), elf=firmware()) as rig:
        rig.load(SHAPES).verify()

    assert_runs_its_firmware(running_board, 1)


def test_a_core_that_locks_up_is_reported(running_board):
    """QEMU ends when its core locks up, as it does on a fault with no vector table."""
    with pytest.raises(TargetError, match="locked up"), Rig(target(running_board)) as rig:
        rig.load(SHAPES).verify(samples=1)
        image = rig.target.device._runner.image
        rig.target.device._server.write(image.vectors, bytes(64))
        rig.target.device._server.write(image.entry, b"\xff\xde")
        rig.target.device.reset_state()


def test_ctrl_c_in_the_middle_of_a_layer_leaves_the_board_running(running_board, fragile, tmp_path):
    np.save(tmp_path / "x.npy", asking_for("hang"))
    (tmp_path / "op.py").write_text(
        "import os, signal, nnrig.rt\n"
        "from nnrig.debugger.device import DebuggedDevice\n"
        "from nnrig.debugger.server import GdbServer\n"
        "nnrig.rt.register_operator('Fragile', lambda _, x: -x, 'fragile.c')\n"
        "run, wait = DebuggedDevice.run, GdbServer.wait\n"
        "def interrupted(*arguments):\n"
        "    GdbServer.wait = wait\n"
        "    signal.raise_signal(signal.SIGINT)\n"
        "def armed(device):\n"
        "    GdbServer.wait = interrupted\n"
        "    return run(device)\n"
        "DebuggedDevice.run = armed\n"
    )
    command = [sys.executable, "-m", "nnrig", "run", fragile, "--input", "x.npy", "--custom", "op.py"]
    result = subprocess.run([*command, "-t", target(running_board)], cwd=tmp_path, capture_output=True, check=False)

    assert result.returncode in (128 + signal.SIGINT, -signal.SIGINT), result.stderr
    assert_runs_its_firmware(running_board, 1)


def test_flash_that_only_the_debugger_can_write_is_no_ram():
    with qemu("netduinoplus2") as port, pytest.raises(TargetError, match="The core cannot write to 0x08040000"):
        _ = Rig(target(port, "ram=0x08040000:128K")).target


def test_a_core_with_no_firmware_is_left_stopped():
    with qemu("netduinoplus2") as port:
        with Rig(target(port)) as rig:
            assert rig.target.device.info.cpu == "cortex-m4"
        with attached(port) as server:
            assert server.register("pc") == 0
