"""What a server turns away."""

import os
import subprocess
import sys
from pathlib import Path

import onnx
import pytest
from hypothesis import given
from hypothesis import strategies as st
from starlette.datastructures import Headers
from urllib3 import encode_multipart_formdata

from nnrig import InputError
from nnrig.checks.qualify.probe_models import Accumulator
from nnrig.rt import ModelClient
from nnrig.server.bodies import MULTIPART, Part, split
from nnrig.server.guard import Guard
from nnrig.server.limits import RefusalError
from nnrig.server.listening import listen_on_port
from support.campaign import CAMPAIGN
from support.generated import onnx_models
from support.generated.builder import Builder, small_cnn

TOKEN = "0123456789abcdef"


@pytest.mark.slow
def test_a_request_needs_the_token_the_servers_own_name_and_no_foreign_origin(serve, tmp_path, monkeypatch):
    (tmp_path / "token").write_text(f"{TOKEN}\r\n", encoding="utf-16")
    server = serve("cnn.tflite", "--token-file", "token", "--allow-host", "Board.example")
    bearer = {"Authorization": f"Bearer {TOKEN}"}

    for headers, status in [
        ({}, 401),
        ({"Authorization": f"Bearer {TOKEN}0"}, 401),
        ({"Authorization": b"Bearer \xe9"}, 401),
        (bearer, 200),
        (bearer | {"Host": "board.example:1"}, 200),
        (bearer | {"Host": "other.example"}, 403),
        (bearer | {"Origin": "http://other.example"}, 403),
        (bearer | {"Origin": "null"}, 403),
        (bearer | {"Sec-Fetch-Site": "cross-site"}, 403),
    ]:
        reply = server.http.post("/v1", headers=headers)
        assert reply.status_code == status and "access-control-allow-origin" not in reply.headers, headers
    assert {server.http.get(path).status_code for path in ("/", "/v1/openapi.json", "/absent", "/v1/lease")} == {401}

    with ModelClient(server.url) as client, pytest.raises(InputError, match="Put the server's in NNRIG_TOKEN"):
        client.run()
    monkeypatch.setenv("NNRIG_TOKEN", TOKEN)
    with ModelClient(server.url) as client:
        assert client.get_model_name() == "cnn.tflite"


@pytest.mark.parametrize(
    ("host", "on_loopback", "in_public"),
    [
        *((host, True, True) for host in ("localhost:1", "LOCALHOST.", "127.0.0.2:80", "[::1]:1")),
        *((host, False, True) for host in ("192.0.2.1:1", "[2001:db8::1]")),
        *(
            (host, False, False)
            for host in ("localhost.example", "127.0.0.1.example", "a@localhost", "localhost/a", "[")
        ),
    ],
)
def test_only_names_that_a_page_cannot_rebind_are_the_servers_own(host, on_loopback, in_public):
    def passes(guard):
        try:
            guard.check(Headers({"host": host}))
        except RefusalError:
            return False
        return True

    assert (passes(Guard()), passes(Guard(is_public=True))) == (on_loopback, in_public)


def test_no_address_but_loopback_is_opened_without_a_token(monkeypatch):
    monkeypatch.setattr("socket.create_server", lambda *arguments, **more: pytest.fail("it was opened"))
    for host in ("0.0.0.0", "::", "192.0.2.1", "0"):
        with pytest.raises(InputError, match="needs a token"), listen_on_port(host, 0, has_token=False):
            pass


def test_a_server_that_cannot_start_says_why(serve, nnrig, tmp_path):
    (tmp_path / "starlette.py").write_text("raise ModuleNotFoundError(name='starlette')")
    without = os.pathsep.join([str(tmp_path), str(Path(__file__).parents[2] / "host")])
    for arguments, environment, message in [
        (["--port", "0", "--target", "reference"], {}, "cannot be served. Serve native"),
        (["--port", "0"], {"NNRIG_TOKEN": "short"}, "A token has 16 to"),
        (["--port", "0"], {"PYTHONPATH": without}, "pip install 'nnrig[serve]'"),
        (["--port", serve().http.base_url.port], {}, "Change --host or --port"),
        (["--socket", "cnn.tflite"], {}, "Choose another --socket"),
    ]:
        result = nnrig("serve", *arguments, **environment)
        assert result.returncode == 2 and message in result.stderr, result.stderr
    assert (tmp_path / "cnn.tflite").read_bytes() == small_cnn().tflite()


@pytest.mark.slow
def test_a_failed_upload_leaves_the_old_model_and_reads_no_file_of_the_servers(serve, tmp_path):
    server = serve("cnn.tflite")
    before = server.http.post("/v1?output=add3").json()
    onnx.save(
        onnx_models.small_cnn().proto(), tmp_path / "m.onnx", save_as_external_data=True, location="w", size_threshold=0
    )
    b = Builder()
    b.layer("HASHTABLE_SIZE", [b.input(1, 4)], (1, 4), 1.0, 0)

    for content, query, status, message in [
        (b"", "", 400, "is empty"),
        (small_cnn(1).tflite()[:500], "", 400, "damaged"),
        (Accumulator().compile()[:-8], "", 400, "damaged"),
        (Accumulator(arena_size=1 << 30).compile(), "", 422, "a server allows"),
        (b.tflite(), "", 422, "HASHTABLE_SIZE"),
        (small_cnn(1).tflite(), "slide=1", 422, "reads padding"),
        (small_cnn(1).tflite(), "ram_budget=10", 422, "RAM"),
        (small_cnn(1).tflite(), "optimise=ram", 400, "no parameter 'optimise'"),
        ((tmp_path / "m.onnx").read_bytes(), f"name={tmp_path}/m.onnx", 400, "'w', which did not come with it"),
    ]:
        reply = server.http.put(f"/v1?{query}", content=content)
        assert reply.status_code == status and message in reply.json()["error"], reply.text
        after = server.http.post("/v1?output=add3").json()
        assert (after["outputs"], after["model_id"]) == (before["outputs"], before["model_id"])


@pytest.mark.slow
def test_bodies_runs_and_replies_are_bounded(serve):
    http = serve("cnn.tflite", "--max-body", "10K", "--max-silence", "600").http
    block = {"block_content": ("m", bytes(http.get("/v1").json()["model_limits"]["block_size"]))}
    samples = {"Content-Type": "application/octet-stream; shape=50x9x7x3"}

    assert http.put("/v1", content=bytes(10240)).status_code == 400
    assert http.put("/v1", content=bytes(10241)).status_code == 413
    assert http.put("/v1", content=(bytes(1000) for _ in range(5000))).status_code == 413
    assert http.put("/v1", data={"block_count": 9}).is_success and http.put("/v1", files=block).is_success
    assert http.put("/v1", files=block).status_code == 413
    assert http.post("/v1?run=200&output=output", content=bytes(50 * 189), headers=samples).is_success
    assert http.post("/v1?run=201", content=bytes(50 * 189), headers=samples).status_code == 413
    assert http.post("/v1?output=add3", content=bytes(50 * 189), headers=samples).status_code == 413
    assert http.post("/v1?run=0").status_code == http.post("/v1", content=bytes(188)).status_code == 400
    assert http.post("/v1", json=[1]).status_code == 415
    assert http.post("/v1", content=bytes(189), headers={"Content-Encoding": "gzip"}).status_code == 415


@given(st.dictionaries(st.text("ab/;:= é", min_size=1).map(str.strip), st.binary(), min_size=1), st.integers(5, 99))
def test_parts_come_back_as_sent_and_a_body_that_is_cut_short_is_refused(parts, cut):
    body, _ = encode_multipart_formdata(parts, boundary := "0123456789abcdef" * 2)

    assert {part.name: part.data for part in split(Part(body, MULTIPART, {"boundary": boundary}))} == parts
    with pytest.raises(InputError, match="cut short"):
        split(Part(body[: max(len(body) - cut, 1)], MULTIPART, {"boundary": boundary}))


@pytest.mark.slow
@pytest.mark.parametrize("leased", [False, True])
def test_schemathesis_finds_no_server_error_and_no_reply_that_the_description_lacks(serve, tmp_path, leased):
    server = serve("cnn.tflite", "--max-wait", "0", "--max-silence", "600")
    # A lease that Schemathesis took, or a file that it failed to load, would turn all later requests away.
    chosen = ["--exclude-operation-id", "take_lease"]
    if leased:
        lease = server.http.post("/v1/lease").json()["lease"]
        loaded = server.http.put("/v1/device/model", content=Accumulator().compile(), headers={"Nnrig-Lease": lease})
        assert loaded.is_success
        chosen = ["--include-name-regex", "/device/(?!model)|POST /v1/lease", "-H", f"Nnrig-Lease:{lease}"]
    checks = "not_a_server_error,status_code_conformance,content_type_conformance,response_schema_conformance"
    examples = "500" if CAMPAIGN else "15"
    command = [
        Path(sys.executable).with_name("schemathesis"),
        "run",
        f"{server.url}/v1/openapi.json",
        "--url",
        server.url,
    ]
    command += ["--checks", f"{checks},unsupported_method", "--seed", "1", "--max-examples", examples, *chosen]
    command += ["--request-timeout", "300", "--suppress-health-check", "too_slow"]

    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)
    assert result.returncode == 0, result.stdout + result.stderr
    assert server.http.post("/v1", headers={"Nnrig-Lease": lease} if leased else {}).is_success
