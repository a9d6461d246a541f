"""Models that come in blocks, from clients that the server can or cannot tell apart."""

from contextlib import suppress
from itertools import pairwise

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from urllib3 import encode_multipart_formdata

from nnrig.compiler import CompileOptions
from nnrig.rt import ModelClient
from nnrig.server.bodies import MULTIPART, Part
from nnrig.server.limits import Limits, RefusalError
from nnrig.server.uploads import Sender, Upload, Uploads
from support.generated import onnx_models
from support.generated.builder import small_cnn

MODELS = [
    small_cnn(0).tflite(),
    small_cnn(1).tflite(),
    onnx_models.small_cnn().proto().SerializeToString(),
    small_cnn(2).model().compile("host").file.blob,
]


@pytest.mark.slow
def test_blocks_of_two_uploads_never_mix_and_a_refused_last_one_can_be_sent_again(serve):
    server, models = serve("--target", "hurried:clock", "--max-wait", "0", "--max-silence", "600"), MODELS[:2]

    def put(sender=None, **parts):
        headers = {"Nnrig-Upload": sender} if sender else {}
        return server.http.put("/v1", files={name: ("m", data) for name, data in parts.items()}, headers=headers)

    ids = [put(block_content=model).json()["model_id"] for model in models]
    for sender, model in zip("ab", models, strict=True):
        assert put(sender, block_count=b"2", block_content=model[:999]).json()["blocks_left"] == 1
    assert [
        put(sender, block_content=m[999:]).json()["model_id"] for sender, m in zip("ab", models, strict=True)
    ] == ids

    assert put(block_count=b"2", block_content=models[0][:999]).is_success
    assert put(block_count=b"2").status_code == put(block_content=models[1][999:]).status_code == 409
    assert server.http.get("/v1/model").json()["id"] == ids[1]
    assert put(block_content=models[0]).json()["model_id"] == ids[0]
    assert "after 600 s without a block" in put(block_count=b"2").json()["error"]
    assert "in the same request" in put(block_count=b"1", labels=b"a").json()["error"]
    server.pass_time(600)

    assert put(block_count=b"2", labels=b"1 a\n2 b\n3 c\n4 d\n5 e").is_success
    assert put(block_content=models[0][:999]).is_success
    with ModelClient(server.url) as holder, holder.lease():
        assert put(block_content=models[0][999:]).status_code == 429
    assert put(block_content=models[0][999:]).json()["blocks_left"] == 0
    assert server.http.get("/v1/model").json()["labels"] == list("abcde")


def taking(uploads, **parts):
    body = Part(encode_multipart_formdata(parts, "0f" * 16)[0], MULTIPART, {"boundary": "0f" * 16})
    return uploads.taking(Sender("one address", None), body, "", CompileOptions())


def requests_for(model, count):
    """With a count of 0, the model is not announced."""
    cuts = [len(model) * at // (count or 1) for at in range((count or 1) + 1)]
    blocks = [{"block_content": model[start:end]} for start, end in pairwise(cuts)]
    return [{"block_count": str(count)}] * bool(count) + blocks


@settings(max_examples=200)
@given(st.permutations(MODELS), st.lists(st.integers(0, 3), min_size=1, max_size=3), st.data())
def test_clients_at_one_address_get_their_own_model_or_a_refusal_in_any_order(models, counts, data):
    uploads = Uploads(Limits(1 << 20, 0, 0, 600))
    unsent = [requests_for(model, count) for model, count in zip(models, counts, strict=False)]
    for client in data.draw(st.permutations([at for at, requests in enumerate(unsent) for _ in requests])):
        try:
            with taking(uploads, **unsent[client].pop(0)) as taken:  # as scripts do, each goes on after a refusal
                arrived = taken.model.data if isinstance(taken, Upload) else taken
                assert arrived == (len(unsent[client]) or models[client])
        except RefusalError as refusal:
            assert refusal.status == 409 and len(counts) > 1 and max(counts) > 1


def test_a_last_block_that_may_come_again_never_ends_anothers_upload():
    uploads, mine, theirs = Uploads(Limits(1 << 20, 0, 0, 600)), requests_for(MODELS[0], 2), requests_for(MODELS[1], 2)

    def send(*requests):
        for request in requests:
            with taking(uploads, **request):
                pass

    send(*mine[:2])
    with suppress(RefusalError), taking(uploads, **mine[2]):
        send(*theirs[:2])
        raise RefusalError(429, "The device is busy.")
    with pytest.raises(RefusalError, match="overlapped"):
        send(mine[2])
