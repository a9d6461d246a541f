import json
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest

from support.bench.fake_board import GEOMETRIES, FakeBoard
from support.bench.lines import scripted_port

EXAMPLES = Path(__file__).parents[2] / "examples"
MODEL, VECTORS = EXAMPLES / "shapes.tflite", EXAMPLES / "shapes.npz"


@pytest.fixture
def fake():
    with closing(FakeBoard(GEOMETRIES["nrf52840-dk"], ram_size=200_000)) as board:
        yield board


def report(result):
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout)


def test_push_models_and_erase(nnrig, fake):
    target = ("--target", f"serial:{fake.port}")
    assert report(nnrig("push", MODEL, *target, "--ram", "--json"))["place"] == "ram"
    assert fake.flash_operations() == 0
    first = report(nnrig("push", MODEL, *target, "--json"))
    assert first["sent"] == first["size"]
    assert "Sent 0 of" in nnrig("push", MODEL, *target).stdout
    assert "boots" in nnrig("models", *target).stdout

    refused = nnrig("qualify", *target)
    assert refused.returncode == 2 and "--erase" in refused.stderr
    assert report(nnrig("models", *target, "--erase", "0", "--json"))["models"] == []


def test_qualify_says_no_to_a_board_with_a_flaw(nnrig, fake):
    checks = ("qualify", "--target", f"serial:{fake.port}", "--check", "bytes", "--check", "baud", "--check", "noise")
    assert report(nnrig(*checks, "--json"))["passed"]
    fake.order("slow")
    result = nnrig(*checks)
    assert result.returncode == 1 and "FAIL  baud" in result.stdout and "passed 2 of 3" in result.stdout


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        (("push", MODEL, "--target", "native"), 2, "needs a board"),
        (("push", MODEL, "--target", "serial:no-such-port"), 3, "There is no port"),
        (("push", MODEL, "--target", "renode:pico"), 2, "There is no board 'pico'"),
        (("qualify", "--target", "renode:nrf52840-dk", "--check", "smoke"), 2, "There is no check"),
        (("flash", "--board", "nrf52840-dk", "--sim", "--probe", "1"), 2, "Choose one"),
        (("flash", "--board", "nucleo-h743zi", "--probe", "0000NOSUCHPROBE"), 3, "found no debug probe"),
    ],
)
def test_mistakes_get_a_message_and_their_exit_status(nnrig, arguments, status, message):
    result = nnrig(*arguments)
    assert result.returncode == status and message in result.stderr


def test_a_silent_board_is_the_targets_failure(nnrig):
    with scripted_port(lambda sent: b"") as port:
        result = nnrig("push", MODEL, "--target", f"serial:{port}")
    assert result.returncode == 3 and "nothing answered" in result.stderr


@pytest.mark.long
@pytest.mark.renode
def test_a_simulated_board_stays_up_and_keeps_its_flash(nnrig, tmp_path, own_simulated_boards):
    flash = ("flash", "--board", "nucleo-h743zi", "--sim", "--json")

    def running():
        boards = report(nnrig("boards", "--json"))["boards"]
        return [f"serial:{b['simulated_port']}" for b in boards if b["simulated_port"]]

    target = report(nnrig(*flash))["target"]
    assert running() == [target]
    assert report(nnrig("push", MODEL, "--target", target, "--json"))["sent"] > 0
    assert report(nnrig(*flash))["target"] == target
    assert report(nnrig("push", MODEL, "--target", target, "--json"))["sent"] == 0
    result = nnrig("run", MODEL, "--target", target, "--input", VECTORS, "--output", "out.npz", "--json")
    assert "instructions" in json.dumps(report(result))
    assert np.array_equal(np.load(tmp_path / "out.npz")["output_0"], np.load(VECTORS)["output_0"])
    nnrig("boards", "--stop")
    assert running() == []
    assert "There is no port" in nnrig("models", "--target", target).stderr
