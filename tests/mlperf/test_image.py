"""`nnrig export --mlperf`, and its image in Renode."""

import json
import re
import shlex
import shutil
import subprocess
import time
from contextlib import closing, contextmanager
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

from mlperf.runner import READY, check_results, generated, loading, microseconds, random_sample
from nnrig.boards.board import find_board
from nnrig.boards.firmware import build_firmware, read_firmware
from nnrig.boards.flasher import Flasher
from nnrig.boards.mlperf.benchmarks import benchmark_for, may_score_below_zero
from nnrig.checks.qualify.probe_models import Accumulator
from nnrig.errors import InputError, TargetError, UnsupportedError
from nnrig.link.mlperf import greet
from nnrig.link.port import Port
from nnrig.quantizer.tflite.writer import Tensor
from nnrig.sim.renode import start_renode
from nnrig.targets import Model, flashing
from nnrig.targets.remote import open_serial
from support.bench import BOARDS
from support.bench.fake_board import FakeBoard
from support.bench.lines import scripted_port
from support.campaign import CAMPAIGN
from support.generated import onnx_models
from support.generated.builder import Builder, small_cnn

PAGE = (Path(__file__).parents[2] / "docs/mlperf.md").read_text()


def exported(nnrig, model, board, *options):
    result = nnrig("export", model, "--mlperf", "--board", board, "-o", "image", "--json", *options)
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout)


def changed(board, folder, sizes):
    """A user's copy of a board, with other sizes in its memory.ld."""
    memory = shutil.copytree(find_board(board).folder, folder / board) / "memory.ld"
    for old, new in sizes.items():
        memory.write_text(memory.read_text().replace(old, new))
    return str(memory.parent)


def read_reply(port):
    received, deadline = b"", time.monotonic() + 60
    while not received.endswith(READY.encode()):
        assert time.monotonic() < deadline, received
        received += port.read()
    return received.decode().split("\r\n")[:-2]


def asking(port):
    def ask(command):
        port.write(f"{command}%".encode())
        return read_reply(port)

    return ask


@contextmanager
def booted(board, elf):
    with start_renode(find_board(board), read_firmware(elf)) as simulator, closing(Port(simulator.port)) as port:
        assert greet(port, 60).board == Path(board).name
        yield simulator, port
        assert simulator.complaints() == []


def exchange(ask, benchmark, model, samples, runs=3):
    """Accuracy on each sample, then performance on the last. Returns the microseconds of one run."""
    assert ask("profile") == ["m-profile-[ULPMark for tinyML Firmware V0.0.1]", f"m-model-[{benchmark}]"]
    for sample in samples:
        assert [line for command in loading(sample) for line in ask(command)][1:] == ["m-load-done"]
        check_results((once := ask("infer 1 0"))[-1], benchmark, model, sample)
    often = ask(f"infer {runs} 1")
    assert often[-1] == once[-1]
    one_run = microseconds(often, runs, 1) / runs
    assert one_run == pytest.approx(microseconds(once, 1, 0), abs=4)
    return one_run


@pytest.mark.renode
@pytest.mark.parametrize(
    ("name", "benchmark", "in_store"),
    [("nucleo-h743zi", "ic01", False), pytest.param("nrf52840-dk", "ad01", True, marks=pytest.mark.long)],
)
def test_an_image_passes_both_exchanges_with_a_clock_that_follows_renodes(nnrig, tmp_path, name, benchmark, in_store):
    board = changed(name, tmp_path, {"256K\n    STORE": "32K\n    STORE"}) if in_store else name
    builder = generated(benchmark)
    (tmp_path / "model.tflite").write_bytes(builder.tflite())
    report, model = exported(nnrig, "model.tflite", board, "--baud", 921600), builder.model()
    assert (report["benchmark"], report["model_in_store"]) == (benchmark, in_store)
    with booted(board, tmp_path / report["elf"]) as (simulator, port):
        ask = asking(port)
        one_run = exchange(ask, benchmark, model, [random_sample(benchmark, model, seed) for seed in (1, 2)])

        def instructions():
            return int(simulator.monitor.command("cpu ExecutedInstructions"), 16)

        runs, before = int(200_000 / one_run), instructions()  # so that what is not timed counts for little
        elapsed = microseconds(ask(f"infer {runs} 0"), runs, 0)
        rate = int(re.search(r"PerformanceInMips: (\d+)", (find_board(board).folder / "platform.repl").read_text())[1])
        assert elapsed == pytest.approx((instructions() - before) / rate, rel=0.01)

        simulator.monitor.command("pause")
        simulator.monitor.command('emulation RunFor "10"')  # longer than the watchdog waits
        simulator.monitor.command("start")
        assert int(ask("timestamp")[0].removeprefix("m-lap-us-")) > 10_000_000

        for register in (0xE000E100, 0xE000E200):  # enable and raise an interrupt that has no handler
            simulator.monitor.command(f"sysbus WriteDoubleWord {register:#x} 0x20")
        assert re.fullmatch(r"e-\[Restarted after a fault, at 0x[0-9a-f]{8}]", read_reply(port)[0])


@pytest.mark.renode
def test_the_manuals_commands_put_an_image_on_a_board(nnrig, tmp_path, own_simulated_boards):
    builder = generated("kws01")
    (tmp_path / "kws.tflite").write_bytes(builder.tflite())
    export, flash = (shlex.split(line)[1:] for line in re.findall(r"^nnrig .*", PAGE, re.MULTILINE))
    assert shlex.join(flash) in nnrig(*export).stdout
    flashed = json.loads(nnrig(*flash, "--sim", "--json").stdout)
    assert flashed["clock_hz"] == 180_000_000
    with closing(Port(flashed["port"])) as port:
        exchange(asking(port), "kws01", builder.model(), [random_sample("kws01", builder.model(), 1)])


def test_an_image_in_the_store_is_flashed_only_over_an_empty_one_or_when_told(nnrig, tmp_path, monkeypatch):
    folder = changed("nrf52840-dk", tmp_path, {"256K\n    STORE": "32K\n    STORE"})
    (tmp_path / "model.tflite").write_bytes(generated("ad01").tflite())
    board, image = find_board(folder), read_firmware(tmp_path / exported(nnrig, "model.tflite", folder)["elf"])

    class ProgrammedError(Exception):
        pass

    def program(*arguments, **options):
        raise ProgrammedError

    monkeypatch.setattr(flashing, "program", program)
    with closing(FakeBoard()) as fake:
        flash = partial(flashing.flash_board, board, flasher=Flasher("pyocd"), probe="NOSUCHPROBE", port=fake.port)
        with pytest.raises(ProgrammedError):
            flash(image)
        with open_serial(fake.port) as agent:
            agent.push(Accumulator("precious").compile())
        with pytest.raises(InputError, match=r"holds precious.*--erase"):
            flash(image)
        with pytest.raises(InputError, match=r"no agent answers.*--erase"):
            flash(image, port=None)
        with pytest.raises(ProgrammedError):
            flash(image, erase=True)
        with pytest.raises(ProgrammedError):
            flash(build_firmware(find_board("nrf52840-dk")))


if CAMPAIGN:  # `make mlperf`
    CORPUS = {"kws": "kws01", "resnet": "ic01", "vww": "vww01", "anomaly": "ad01"}

    @pytest.mark.renode
    @pytest.mark.corpus
    @pytest.mark.parametrize("board", BOARDS)
    @pytest.mark.parametrize("name", CORPUS)
    def test_the_benchmarks_own_models_give_the_references_results(nnrig, tmp_path, corpus, name, board):
        path = corpus / name / "model.tflite"
        report, model = exported(nnrig, path, board), Model.read(path)
        assert (report["benchmark"], report["model_in_store"]) == (CORPUS[name], name == "anomaly")
        with booted(board, tmp_path / report["elf"]) as (_, port):
            exchange(asking(port), CORPUS[name], model, [random_sample(CORPUS[name], model, 1)], runs=2)


def test_a_users_board_gets_sources_that_build_the_same_image_and_go_with_a_plain_export(nnrig, tmp_path):
    shutil.copytree(find_board("nrf52840-dk").folder, tmp_path / "my board")
    (tmp_path / "model.tflite").write_bytes(generated("ad01").tflite())
    report = exported(nnrig, "model.tflite", "my board")
    folder = tmp_path / "image"
    image = (folder / "mlperf.bin").read_bytes()
    code = subprocess.check_output(["arm-none-eabi-objdump", "-d", folder / "mlperf.elf"], text=True)
    assert not re.search(r"<_?(malloc|sbrk|\w*printf)(_r)?>|\tv\w+\.f64", code)
    assert "mlperf" not in (folder / "CMakeLists.txt").read_text()

    (folder / "mlperf.elf").unlink()
    subprocess.run(["make", "-s"], cwd=folder, check=True)
    build_ids = (bytes.fromhex(each) for each in (read_firmware(folder / "mlperf.elf").build_id, report["build_id"]))
    assert (folder / "mlperf.bin").read_bytes().replace(*build_ids) == image

    assert nnrig("export", "model.tflite", "-o", "image").returncode == 0
    assert not [*folder.glob("mlperf.*"), *folder.glob("startup/*")]


@pytest.mark.parametrize(
    ("sizes", "message"),
    [
        ({"256K\n    STORE": "32K\n    STORE", "768K": "8K"}, "more of the region STORE"),
        ({"256K\n    SEC": "13K\n    SEC"}, "RAM"),
    ],
)
def test_a_model_that_does_not_fit_is_refused_and_nothing_is_written(nnrig, tmp_path, sizes, message):
    board = changed("nrf52840-dk", tmp_path, sizes)
    (tmp_path / "model.tflite").write_bytes(generated("ad01").tflite())
    result = nnrig("export", "model.tflite", "--mlperf", "--board", board, "-o", "image")
    assert result.returncode == 1 and message in result.stderr and not (tmp_path / "image").exists()


def ends(shape, dtype, classes):
    b = Builder()
    b.inputs.append(Tensor("in", shape, dtype, () if dtype == "float32" else 0.05))
    b.dense(b.reshape(b.layer("QUANTIZE", b.inputs[:1], shape, 0.1, 0), 1, int(np.prod(shape))), classes)
    return b


@pytest.mark.parametrize(
    ("builder", "message"),
    [
        (small_cnn(), r"1x9x7x3 int8 to 1x5 int8, which suits no benchmark.*490 to 12 \(kws01\)"),
        (ends((1, 3, 32, 32), "int8", 10), "interleaved RGB"),
        (ends((1, 490), "float32", 12), "its input is float32. Give a model that takes int8"),
    ],
)
def test_a_model_that_the_runner_cannot_feed_is_refused(builder, message):
    with pytest.raises(UnsupportedError, match=message):
        benchmark_for(builder.model().graph)


def test_only_scores_that_the_runner_would_misread_get_a_softmax(nnrig, tmp_path):
    b = Builder()
    scores = b.softmax(b.dense(b.input(1, 490), 12))
    b.layer("DEQUANTIZE", [b.reshape(scores, 12)], (12,), (), 0, dtype="float32")
    for model in b.model(), generated("ic01").model(), onnx_models.model_of(onnx_models.small_cnn().proto()):
        assert not may_score_below_zero(model.graph)
    (tmp_path / "logits.tflite").write_bytes(ends((1, 490), "int8", 12).tflite())
    result = nnrig("export", "logits.tflite", "--mlperf", "--board", "nrf52840-dk", "-o", "image")
    assert (result.returncode, result.stderr) == (0, "")
    assert "#define MLPERF_SOFTMAX true\n" in (tmp_path / "image/mlperf/settings.h").read_text()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("export", "m.tflite", "-o", "image", "--mlperf"), "needs --board"),
        (("export", "m.tflite", "-o", "image", "--board", "nrf52840-dk"), "belong to --mlperf"),
        (("export", "m.tflite", "-o", "image", "--mlperf", "-b", "nrf52840-dk", "--cpu", "cortex-m4"), "Drop --cpu"),
        (("export", "m.nnm", "-o", "image", "--mlperf", "-b", "nrf52840-dk"), "not a .nnm"),
        (("flash", "-b", "nrf52840-dk", "--elf", "m.nnm"), "not the ELF file"),
    ],
)
def test_mistakes_are_bad_usage(nnrig, tmp_path, arguments, message):
    (tmp_path / "m.nnm").write_bytes(generated("ad01").model().compile("cortex-m4").file.blob)
    result = nnrig(*arguments)
    assert result.returncode == 2 and message in result.stderr


def test_other_firmware_is_not_taken_for_an_image():
    with scripted_port(lambda sent: b"m-ready\r\n") as url, closing(Port(url)) as port:  # noqa: SIM117
        with pytest.raises(TargetError, match=r"No MLPerf image answered .* at 115200 baud"):
            greet(port, 0.2)


def sluggish_port(monkeypatch, answer):
    """Each read takes 1.5 s of a made-up clock, and gives at most one reply, from the third read on."""
    clock, unread = SimpleNamespace(now=0), [b"", b""]
    monkeypatch.setattr("nnrig.link.mlperf.time", SimpleNamespace(monotonic=lambda: clock.now))

    def write(sent):
        for command in sent.decode().split("%")[:-1]:
            unread.extend([f"{answer(command)}\r\n{READY}".encode(), b""])

    def read():
        clock.now += 1.5
        return unread.pop(0) if unread else b""

    return SimpleNamespace(url="port", baud=9600, write=write, read=read, unread=unread)


def test_the_greeting_of_a_slow_board_leaves_no_reply_for_the_runner(monkeypatch):
    description = "nnrig on mine at 8 Hz, build 0a"
    port = sluggish_port(monkeypatch, lambda word: description if word == "help" else f"e-[Unknown command: {word}]")
    assert greet(port, 600).build_id == "0a" and not any(port.unread)


def test_the_greeting_tells_why_an_image_does_not_start(monkeypatch):
    port = sluggish_port(monkeypatch, lambda word: "e-[The model did not load: export it and flash it again]")
    with pytest.raises(TargetError, match="It says: The model did not load"):
        greet(port, 10)
