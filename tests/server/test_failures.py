"""The device fails, or the server is stopped."""

import signal
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress

import numpy as np
import psutil
import pytest

from nnrig import Rig, TargetError, UnsupportedError
from nnrig.rt import ModelClient
from support.bench.fake_board import FakeBoard
from support.generated.builder import Builder, small_cnn
from support.serving import expected_layers, until


def assert_answers(client):
    [values] = small_cnn().sample()
    expected = expected_layers(small_cnn().model(), [values])["softmax8"]
    np.testing.assert_equal(client.run({"in0": values}, ["output"])["output"], expected)


def long_run(server, pool, sign):
    sign.unlink(missing_ok=True)
    running = pool.submit(server.http.post, "/v1?run=10000")
    until(sign.exists)  # a failure before the first input is written would be mended unseen
    return running


@pytest.mark.renode
def test_a_killed_simulator_fails_one_request_and_a_stopped_server_leaves_none(serve, tmp_path):
    server, sign = serve("cnn.tflite", "--target", "slow:running"), tmp_path / "running"
    with ThreadPoolExecutor(1) as pool, ModelClient(server.url) as client:
        running = long_run(server, pool, sign)
        for simulator in server.simulators():
            with suppress(psutil.NoSuchProcess):
                simulator.kill()
        assert running.result().status_code == 502
        assert "the simulated board still runs" in running.result().json()["error"]
        assert_answers(client)

        running, simulators = long_run(server, pool, sign), server.simulators()
        server.process.terminate()
        assert server.process.wait(60) == 128 + signal.SIGTERM
        assert running.result().status_code == 503
        assert simulators and not any(psutil.pid_exists(each.pid) for each in simulators)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["SIGINT", "SIGTERM"])
def test_a_server_stopped_as_soon_as_it_gives_its_address_ends_quietly(serve, tmp_path, name):
    server = serve("--socket", "s", "--target", f"stopped:{name}")
    assert server.process.wait(60) == 128 + signal.Signals[name]
    assert server.log.read_text() == "" and not (tmp_path / "s").exists()


@pytest.mark.renode
def test_a_crash_is_named_by_its_layer_and_a_reset_in_a_run_is_mended(serve, tmp_path):
    server, order = serve("cnn.tflite", "--target", "crashing:order"), tmp_path / "order"
    with ModelClient(server.url) as client:
        order.write_text("reset,4")
        assert_answers(client)
        order.write_text("hard fault,4")
        with pytest.raises(TargetError, match=r"hard fault .* in layer 3 'add3' \(ADD\)"):
            client.run()
        assert_answers(client)

    with Rig(server.url) as rig:
        model = rig.load(tmp_path / "cnn.tflite")
        order.write_text("hard fault,4")
        with pytest.raises(TargetError, match=r"hard fault .* in layer 3 'add3' \(ADD\)"):
            model.verify(samples=1)
        assert "Last fault: a hard fault" in rig.log()
        assert model.verify(samples=1).comparison.memory.stack_used
        profile = model.profile()
        assert (profile.time_unit, profile.cpu) == ("instructions", "cortex-m4") and profile.estimate


@pytest.mark.slow
def test_a_board_that_restarts_gets_its_model_back_and_only_a_lease_is_told(serve):
    b = Builder()
    b.conv(b.input(1, 200, 200, 1), 1)
    with closing(FakeBoard()) as board:
        server = serve("cnn.tflite", "--target", f"serial:{board.port}")
        with ModelClient(server.url) as client:
            board.reset()
            assert_answers(client)
            with pytest.raises(UnsupportedError, match="bytes of RAM"):
                client.load_model(b.tflite(), callback=None)
            with client.lease():
                assert_answers(client)
                board.reset()
                with pytest.raises(TargetError, match="Its inputs and state are lost"):
                    client.run()
                assert_answers(client)
                with pytest.raises(UnsupportedError, match="The old model goes on, from a fresh state"):
                    client.load_model(b.tflite(), callback=None)
        server.process.terminate()
        server.process.wait()
