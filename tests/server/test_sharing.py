"""Several clients, one device."""

import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, chdir, closing

import numpy as np
import psutil
import pytest

from nnrig import TargetError
from nnrig.client.connection import Connection
from nnrig.rt import ModelClient
from support.generated import onnx_models
from support.generated.builder import Builder, small_cnn
from support.generated.stateful_layers import plain_lstm
from support.serving import expected_layers, until


def connected(server, sent):
    connection = socket.create_connection(("127.0.0.1", server.http.base_url.port), timeout=120)
    connection.sendall(sent)
    return connection


def head(request, size, *headers):
    return "\r\n".join([f"{request} HTTP/1.1", "Host: localhost", f"Content-Length: {size}", *headers, "", ""]).encode()


@pytest.mark.slow
def test_sixteen_clients_get_their_own_2000_answers_with_memory_flat(serve, tmp_path):
    b = Builder()
    output = b.conv(b.input(1, 32, 32, 8), 8, (1, 1))
    (tmp_path / "m.tflite").write_bytes(b.tflite())
    server, samples = serve("m.tflite"), [b.sample() for _ in range(2000)]
    model = b.model()
    expected = [expected_layers(model, sample)[output.name] for sample in samples]
    assert len({each.tobytes() for each in expected}) == 2000

    def ask(indices):
        with ModelClient(server.url) as client:
            return [
                np.array_equal(client.run({"in0": samples[at][0]}, ["output"])["output"], expected[at])
                for at in indices
            ]

    with ThreadPoolExecutor(16) as pool:
        right = sum(map(sum, pool.map(ask, np.split(np.arange(400), 16))))
        warm = server.memory()
        right += sum(map(sum, pool.map(ask, np.split(np.arange(400, 2000), 16))))

    assert right == 2000
    assert server.memory() - warm < 2 << 20  # keeping each request's input would take 13 MB


@pytest.mark.slow
def test_nobody_unknowingly_runs_a_model_that_another_uploaded(serve, tmp_path):
    server, gate = serve("--target", "gated:gate", "--max-wait", "600"), tmp_path / "gate"
    with ModelClient(server.url, tmp_path / "cnn.tflite") as mine, ModelClient(server.url) as guest:
        assert guest.get_model_name() == "cnn.tflite"
        gate.touch()
        with ThreadPoolExecutor(3) as pool:
            before = pool.submit(server.http.post, "/v1")
            server.await_queue(busy=True)
            upload = pool.submit(server.http.put, "/v1?name=other", content=small_cnn(1).tflite())
            server.await_queue(waiting=1)
            behind = pool.submit(server.http.post, "/v1")
            server.await_queue(waiting=2)
            gate.unlink()
        assert before.result().json()["model"] == "cnn.tflite" and upload.result().is_success
        assert behind.result().status_code == 409
        for call in (mine.run, mine.run, mine.get_layers, guest.run):
            with pytest.raises(TargetError, match="has been replaced by other"):
                call()

        with connected(server, head("POST /v1", 189, "Expect: 100-continue")) as slow:
            assert slow.recv(100).startswith(b"HTTP/1.1 100")
            mine.upload_model()
            slow.sendall(bytes(189))
            assert slow.recv(100).startswith(b"HTTP/1.1 409")
        assert guest.run(outputs=["output"])

        gate.touch()
        with connected(server, head("PUT /v1", len(other := small_cnn(1).tflite())) + other):
            server.await_queue(busy=True)
        server.settle()
        gate.unlink()
        assert guest.run(outputs=["output"])


@pytest.mark.slow
def test_state_is_reset_between_requests_and_lasts_under_a_lease(serve):
    server, b = serve("lstm.tflite", "--max-wait", "0"), plain_lstm()
    first, second = b.sample(), b.sample()
    name = b.operators[-1].outputs[0].name
    fresh, carried = (expected_layers(b.model(), *each)[name] for each in ([second], [first, second]))
    assert not np.array_equal(fresh, carried)

    def run(client, sample):
        return client.run({"input": sample[0]}, ["output"])["output"]

    with ModelClient(server.url) as mine, closing(Connection(server.url)) as other:
        run(mine, first)
        np.testing.assert_equal(run(mine, second), fresh)
        np.testing.assert_equal(run(mine, [np.stack([first[0], second[0]])])[1], carried)
        for _ in range(2):
            with mine.lease():
                run(mine, first)
                with pytest.raises(TargetError, match="leased to another client"):
                    other.request("POST", "", timeout=100, wait=0.2)
                np.testing.assert_equal(run(mine, second), carried)
        np.testing.assert_equal(run(mine, second), fresh)


HOLDER = """
import sys, threading, nnrig
wait = threading.Event.wait
def say_and_wait_for_a_line(event, seconds=None):
    if threading.current_thread().name != "nnrig lease":
        return wait(event, seconds)
    print(seconds, flush=True)
    return not sys.stdin.readline()
threading.Event.wait = say_and_wait_for_a_line
rig = nnrig.Rig(sys.argv[1])
rig.target
threading.Event().wait()
"""


@pytest.mark.slow
def test_a_lease_lasts_while_its_client_lives_and_runs_out_when_it_dies(serve):
    server = serve("cnn.tflite", "--target", "hurried:clock", "--max-silence", "3600")
    with subprocess.Popen([sys.executable, "-c", HOLDER, server.url], stdin=-1, stdout=-1, bufsize=0) as holder:
        try:
            passed = 0
            while (pause := float(holder.stdout.readline())) and passed <= 3600:
                server.pass_time(pause)
                passed += pause
                holder.stdin.write(b"\n")
        finally:
            holder.kill()
    assert server.http.get("/v1").json()["queue"]["leased"]
    server.pass_time(3600)
    assert not server.http.get("/v1").json()["queue"]["leased"]

    lease = {"Nnrig-Lease": server.http.post("/v1/lease").json()["lease"]}
    assert server.http.get("/v1/device/arena?offset=0&size=4", headers=lease).status_code == 409
    assert server.http.post("/v1", headers={"Nnrig-Lease": "0" * 32}).status_code == 410
    assert server.http.delete("/v1/lease", headers=lease).is_success
    assert server.http.post("/v1", headers=lease).status_code == 410
    assert server.http.post("/v1").is_success


@pytest.mark.slow
def test_the_queue_is_bounded_and_a_client_that_hangs_up_leaves_it(serve, tmp_path):
    server, gate = serve("cnn.tflite", "--target", "gated:gate", "--max-queue", "2"), tmp_path / "gate"
    (tmp_path / "gate.runs").unlink()
    gate.touch()
    with (
        ThreadPoolExecutor(1) as pool,
        connected(server, b"POST /v1?run=10000 HTTP/1.1\r\nHost: localhost\r\n\r\n") as long,
    ):
        server.await_queue(busy=True)
        with connected(server, b"POST /v1/lease HTTP/1.1\r\nHost: localhost\r\n\r\n"):
            patient = pool.submit(server.http.post, "/v1")
            server.await_queue(waiting=2)
            refused = server.http.post("/v1")
            assert (refused.status_code, refused.headers["retry-after"]) == (429, "1")
            assert server.http.get("/v1/model").is_success
            long.close()
        server.await_queue(waiting=1)
        gate.unlink()

    assert patient.result().is_success and (tmp_path / "gate.runs").read_text().count("\n") <= 2
    assert server.http.get("/v1").json()["queue"] == {"busy": False, "leased": False, "waiting": 0, "limit": 2}


@pytest.mark.slow
def test_slow_clients_hold_up_nobody_and_are_dropped(serve):
    server = serve("cnn.tflite", "--target", "hurried:clock", "--max-silence", "600", "--max-wait", "0")
    unfinished = head("POST /v1", 189) + b"abc"
    samples = "Content-Type: application/octet-stream; shape=100x9x7x3"
    connected(server, unfinished).close()
    with connected(server, b"") as mute, connected(server, b"GET /v") as halting, connected(server, unfinished) as slow:
        assert server.http.post("/v1").is_success
        with connected(server, head("POST /v1?" + "output=in0&" * 1000, 18900, samples) + bytes(18900)) as deaf:
            assert deaf.recv(12) == b"HTTP/1.1 200"  # of 25 MB
            ours, process = deaf.getsockname(), psutil.Process(server.process.pid)
            until(lambda: server.pass_time(600) or ours not in [each.raddr for each in process.net_connections()])
        assert slow.recv(100).startswith(b"HTTP/1.1 408") and mute.recv(1) == halting.recv(1) == b""


@pytest.mark.slow
def test_a_silent_client_of_a_unix_socket_is_dropped_too(serve, tmp_path):
    serve("cnn.tflite", "--socket", "s", "--max-silence", "1")

    with socket.socket(socket.AF_UNIX) as halting, chdir(tmp_path):
        halting.settimeout(120)
        halting.connect("s")
        halting.sendall(b"GET /v")
        assert halting.recv(1) == b""


@pytest.mark.slow
def test_bodies_and_connections_are_bounded_and_a_leases_holder_still_gets_in(serve):
    server = serve("cnn.tflite", "--max-body", "10K", "--max-silence", "600", "--max-wait", "600")
    lease = {"Nnrig-Lease": server.http.post("/v1/lease").json()["lease"]}
    with ExitStack() as stack:
        for _ in range(4):
            stack.enter_context(connected(server, head("POST /v1", 10240) + bytes(10240)))
        server.await_queue(waiting=4)
        assert server.http.post("/v1", content=bytes(189)).status_code == 429
        assert server.http.post("/v1", content=bytes(189), headers=lease).is_success
        assert server.http.delete("/v1/lease", headers=lease).is_success
        server.await_queue(busy=False)
        assert server.http.post("/v1", content=bytes(189)).is_success

        def status():
            return stack.enter_context(connected(server, head("GET /v1", 0))).recv(12)[9:]

        assert [status() for _ in range(508)] == [b"200"] * 507 + [b"503"]  # five are open already
    until(lambda: server.http.get("/v1").is_success)


@pytest.mark.slow
def test_others_use_a_board_while_the_compiler_works(serve, tmp_path):
    proto, gate, waiting = onnx_models.small_cnn().proto(), tmp_path / "gate", tmp_path / "gate.waiting"
    server = serve("cnn.tflite", "--target", "compiling:gate", "--max-wait", "0")

    def slowly(request, *arguments, **more):
        gate.touch()
        with ThreadPoolExecutor(1) as pool:
            compiling = pool.submit(request, *arguments, **more)
            until(waiting.exists)
            run, upload = server.http.post("/v1"), server.http.put("/v1", content=small_cnn().tflite())
            gate.unlink()
        waiting.unlink()
        assert run.is_success and compiling.result().is_success
        assert upload.status_code == 429 and "compiler" in upload.json()["error"]
        return run.json()["model"]

    assert slowly(server.http.put, "/v1?name=new", content=proto.SerializeToString()) == "cnn.tflite"
    assert slowly(server.http.post, "/v1", params={"output": proto.graph.node[0].output[0]}) == "new"
