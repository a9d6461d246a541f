"""Firmware that is built with -Os and LTO, by a build that is not nnrig's."""

import io
import json
import re
import subprocess

import numpy as np
import pytest
from elftools.elf.elffile import ELFFile

import nnrig
from nnrig.checks.self_test import known_answer
from nnrig.compiler.export import export
from nnrig.compiler.options import compile_options
from nnrig.quantizer.tflite.writer import Operator, Tensor, write_model
from nnrig.targets import Model
from simulate import EXAMPLES, FIRMWARE, dense_model, link

pytestmark = pytest.mark.renode
SHAPES, BOARD = EXAMPLES / "shapes.tflite", "nrf52840-dk"
NOTHING, MISTAKES, WILD_JUMP = range(0x5CE0A210, 0x5CE0A213)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("runs")
    given, before, after, shown = (Tensor(name, (1, 8), "int8", 0.1, 0) for name in ("x", "before", "after", "shown"))
    layers = [Operator("ADD", [given, before], [after], "AddOptions"), Operator("RELU", [after], [shown])]
    (folder / "total.tflite").write_bytes(write_model([given, before], layers, [shown, after]))
    (folder / "total.toml").write_text(
        'version = 1\nmodel = "total.tflite"\n[input]\nkind = "signal"\n[compile]\ntie_state = "after=before"\n'
    )
    # No test is told of these options.
    shapes = Model.read(SHAPES, compile_options(optimize="flash", fast_ram="4K"))
    small = Model.read(dense_model(folder / "small.tflite", (40,), 0.1), compile_options(keep_inputs=True))
    export(shapes.compile("cortex-m4").file, folder / "c", self_test=known_answer(shapes), name="shapes")
    export(small.compile("cortex-m4").file, folder / "c", name="small")
    export(Model.read(folder / "total.toml").compile("cortex-m4").file, folder / "c", 1, name="total")
    sources = [FIRMWARE / "runs.c", *(folder / "c").rglob("*.[cS]")]
    link(folder / "runs.elf", sources, "-Os", "-flto", f"-I{folder / 'c/include'}")
    return folder


def scenario(folder, number):
    content = (folder / "runs.elf").read_bytes()
    symbols = subprocess.run(["arm-none-eabi-nm", folder / "runs.elf"], capture_output=True, text=True, check=True)
    assert " nn_context_step" not in symbols.stdout, "LTO has inlined nothing, so this tests less"
    address = int(re.search(r"(\w+) \w scenario", symbols.stdout)[1], 16)
    [at] = ELFFile(io.BytesIO(content)).address_offsets(address)
    (path := folder / f"{number:x}.elf").write_bytes(content[:at] + number.to_bytes(4, "little") + content[at + 4 :])
    return path


def models(folder):
    return [SHAPES, folder / "small.tflite", folder / "total.toml"]


def test_every_way_of_running_is_caught_and_takes_the_estimated_time(folder, tmp_path):
    with nnrig.Simulation(folder / "runs.elf", BOARD, models(folder), save_inputs=tmp_path / "in.npz") as board:
        assert board.run_until(console=re.compile("self-test (passed|failed)")) == "self-test passed"
        assert not board.pin("gpio0.4")
        board.run_until(function="finished")
        assert board.pin("gpio0.4") and board.read("status") == {"level": -300, "shares": [0.25, 0.75]}
        assert int(board.monitor("sysbus ReadDoubleWord 0xE000E014"), 16) == 63999
        with pytest.raises(nnrig.CheckError, match=r"did not print 'never' in 0.2 s\. Since .* has slept in reset"):
            board.run_until(console="never", timeout=0.2)
        with pytest.raises(nnrig.InputError, match=r"no variable 'statu'. Did you mean 'status'"):
            board.read("statu")
        report = board.check()

    names = ["shapes", "shapes", "small", "shapes", "small", "shapes", "total", "total", "total", "total", "total"]
    assert [each.model.partition(".")[0] for each in report.inferences] == names
    assert [each.is_self_test for each in report.inferences] == [True] + [False] * 10
    with nnrig.Rig("native") as rig:
        shapes = rig.load(SHAPES, optimize="flash")
        estimate = shapes.profile(board=BOARD).details()["estimate"]
        answers = shapes.run(np.load(tmp_path / "in-1.npz")["input_0"])
    assert report.inferences[1].latency == pytest.approx(estimate["cycles"] / 64e6, rel=0.1)
    assert report.inferences[5].latency > 0.004  # it waits for a tick after each layer
    assert np.array_equal(answers.outputs[0], [report.inferences[at].outputs[0] for at in (1, 3, 5)])
    assert estimate["stack"] / 2 < report.stack < 1000
    assert "The input 'x' of small.tflite clips: up to 100%" in report.summary()
    assert "The input 'x' of small.tflite never changes" in report.summary()


def test_each_mistake_is_named(nnrig, folder):
    options = [word for model in models(folder) for word in ("--model", model)]
    budgets = ["--max-latency", "0.5", "--max-stack", "64", "--max-load", "50", "--max-clipping", "99"]

    result = nnrig(
        "simulate", scenario(folder, MISTAKES), "--platform", BOARD, "--for", 0.2, *options, *budgets, "--json"
    )

    report = json.loads(result.stdout)
    problems = [(each["cause"], each["text"]) for each in report["problems"]]
    assert result.returncode == 1 and not report["passed"] and report["console"] == "self-test passed\n"
    assert [cause for cause, _ in problems] == ["hang", "order", "overwritten", *["budget"] * 4]
    assert re.search(r"it has been in wait_for_nothing\(\) at runs.c:\d+", problems[0][1])
    assert "it ran layer 2 'pooled' (MAX_POOL_2D) when layer 1 'corners' (CONV_2D) was due" in problems[1][1]
    assert re.search(r"scribble\(\) at runs.c:\d+ wrote into the state 'before'", problems[2][1])
    assert [each["passed"] for each in report["inferences"] if each["model"] == "total.toml"] == [True] * 4 + [False]
    assert any("0x40025104, which wait_for_nothing()" in note for note in report["notes"])


def test_other_weights_and_a_wild_jump_are_told_on_a_platform_of_renodes(nnrig, folder, tmp_path):
    retrained = dense_model(tmp_path / "small.tflite", (40,), 0.1, seed=1)

    result = nnrig("simulate", scenario(folder, WILD_JUMP), "--platform", "cpus/nrf52840", "--for", 1, "-m", retrained)

    said = " ".join(result.stdout.split())
    assert result.returncode == 1 and "self-test passed" in said
    assert "SysTick counts at Renode's 419 MHz" in said
    assert "holds another model than small.tflite" in said and "other weights or layers from layer 0 'y'" in said
    assert re.search(r"jumped to 0x30000000, where there is no memory.* from \w+\(\) at runs.c", said)
