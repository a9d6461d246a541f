import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import numpy as np
import pytest

import nnrig.rt as rt
from nnrig import InputError, TargetError
from nnrig.client.connection import full_uri
from nnrig.rt.modelclient import ModelClient
from support.generated import onnx_models
from support.generated.builder import small_cnn
from support.serving import RENODE, expected_layers

TARGETS = [("native", "nanoseconds"), pytest.param(RENODE, "instructions", marks=pytest.mark.renode)]


@pytest.mark.slow
@pytest.mark.parametrize(("target", "unit"), TARGETS)
def test_each_method_of_the_manual_works(serve, tmp_path, target, unit):
    server, b, said = serve("--target", target), small_cnn(), []
    samples = [b.sample() for _ in range(3)]
    expected = [expected_layers(b.model(), sample) for sample in samples]
    last = list(expected[0])[-1]

    client = rt.ModelClient(server.url, tmp_path / "cnn.tflite", callback=said.append, upload_here=False)
    with pytest.raises(TargetError, match="has no model"):
        client.get_model_name()
    client.upload_model()
    assert client.get_model_name() == "cnn.tflite" and len(said) == 2
    client.load_model(tmp_path / "other.tflite", callback=lambda text: client.stop_uploading())
    assert client.get_model_name() == "cnn.tflite"
    client.load_model(bytearray(b.tflite()), server.url.removeprefix("http://"), callback=None, labels=list("abcde"))
    assert client.uri == f"{server.url}/v1"
    assert (client.get_labels(), client.get_labels(3)) == (list("abcde"), "d")
    assert client.get_io_quantization() == {"in0": (b.inputs[0].scales, b.inputs[0].zero_point), last: (2**-8, -128)}

    assert client.run() is None
    found = client.run({"in0": samples[0][0]}, list(expected[0]), timeout=300, headers={"X-Mine": "1"})
    np.testing.assert_equal(found, expected[0])
    batch = np.concatenate([sample[0] for sample in samples])
    real = (batch.astype(np.float64) - b.inputs[0].zero_point) * b.inputs[0].scales
    found = client.run({"input": real}, ["output"], params={"run": 2, "profile": 1})
    np.testing.assert_equal(found, {"output": np.concatenate([each[last] for each in expected])})

    layers, times, by_type = client.get_layers(), client.get_layer_timing_info(), client.get_op_timing_info()
    described = {"inputs": ["conv_2d0", "conv_2d2"], "type": "ADD", "shape": [1, 9, 7, 8], "datatype": "INT8"}
    assert list(layers) == list(expected[0]) and (described | {"time_unit": unit}).items() <= layers["add3"].items()
    total = times["conv_2d0"] + times["conv_2d2"]
    assert total > 0 and by_type["CONV_2D"] == [total / 2, total, 2] and by_type["RESHAPE"] == [0, 0, 1]
    put_time, post_time, eval_time = client.get_timing_info()
    assert put_time > 0 and eval_time == pytest.approx(sum(times.values()), abs=len(times)) and client.time_unit == unit
    assert 0 < min(client.get_runner_timings().values()) <= sum(client.get_runner_timings().values()) < post_time
    assert (client.default_input_quant_scale, client.default_input_zero_point) == (2**-7, 128)
    assert (client.default_output_quant_scale, client.default_output_zero_point) == (2**-8, 0)
    client.close()


def test_layers_that_the_compiler_fuses_or_transposes_come_back_as_in_the_source(serve, nnrig, tmp_path):
    proto = onnx_models.small_cnn().proto()
    (tmp_path / "m.onnx").write_bytes(proto.SerializeToString())
    model = onnx_models.model_of(proto)
    sample, names = onnx_models.sample_for(model), [node.output[0] for node in proto.graph.node]
    expected = expected_layers(model, sample)

    with ModelClient(serve().url, tmp_path / "m.onnx", callback=None) as client:
        for wanted in ([names[0]], names, [names[-1]]):
            for name, values in client.run({"x0": sample[0]}, wanted).items():
                np.testing.assert_allclose(values, expected[name], atol=1e-5, strict=True)
        assert [client.get_layers()[name]["shape"] for name in names] == [list(expected[name].shape) for name in names]

        assert nnrig("compile", "m.onnx").returncode == 0
        client.load_model(tmp_path / "m.nnm", callback=None)
        with pytest.raises(InputError, match=f"'{names[0]}' never exists. Upload its source"):
            client.run({"x0": sample[0]}, [names[0]])
        with pytest.raises(InputError, match="already compiled"):
            client.load_model(tmp_path / "m.nnm", callback=None, optimize="ram")


@pytest.mark.slow
def test_wrong_inputs_are_named_and_never_cast(serve):
    [values] = small_cnn().sample()
    with ModelClient(serve("cnn.tflite").url) as client:
        for inputs, outputs, message in [
            ({"in0": values.transpose(0, 3, 1, 2)}, [], "reshape or transpose it"),
            ({"in0": values.view(np.uint8)}, [], "is int8, and its array is uint8"),
            ({'a"\r\nb': values}, [], "has no input 'a\"\r\nb'. It takes 'in0'"),
            ({"in0": values, "input_0": values}, [], "sent twice"),
            ({"in0": ["text"]}, [], "Give an array of numbers"),
            ({"in0": [[1], [1, 2]]}, [], "rows of different lengths"),
            (values, [], "Give a dict"),
            ({"in0": values}, ["ad3"], "no layer 'ad3'; the nearest is 'add3'"),
        ]:
            with pytest.raises(InputError, match=message):
                client.run(inputs, outputs)
        with pytest.warns(UserWarning, match="are clipped"):
            client.run({"in0": values * 1000.0})
        with pytest.raises(InputError, match="has 0 labels"):
            client.get_labels(0)


def test_the_command_uploads_lists_and_runs_over_a_socket(serve, nnrig, tmp_path):
    server, b = serve("--socket", "s"), small_cnn()
    [values] = b.sample()
    expected = expected_layers(b.model(), [values])
    np.save(tmp_path / "in.npy", values)
    assert (tmp_path / "s").stat().st_mode & 0o777 == 0o600

    listed = nnrig("client", "unix:s", "cnn.tflite", "--optimize", "ram", "--input-shape", "1x9x7x3").stdout
    assert "nanoseconds" in listed and "input 'in0': 1x9x7x3 int8" in listed
    with rt.ModelClient(server.url) as client:
        assert client.get_model()["ktensor_arena_size"] == b.model(optimize="ram").compile("host").file.arena_size
    ran = nnrig("client", "unix:s", "-i", "in.npy", "-o", "out.npz", "--layer", "add3", "--json")
    assert json.loads(ran.stdout)["model"] == "cnn.tflite"
    np.testing.assert_equal(
        dict(np.load(tmp_path / "out.npz")), {"output_0": expected["softmax8"], "add3": expected["add3"]}
    )

    taken = nnrig("serve", "--socket", "s")
    assert taken.returncode == 2 and "Choose another --socket" in taken.stderr
    server.process.kill()
    server.process.wait()
    gone = nnrig("client", "unix:s")
    assert gone.returncode == 3 and "Nothing answers" in gone.stderr
    again = serve("--socket", "s")
    again.process.terminate()
    again.process.wait()
    assert not (tmp_path / "s").exists()


@pytest.mark.parametrize(
    ("given", "whole"),
    [
        ("board.example:1/v1", "http://board.example:1/v1"),
        (" HTTP://board.example:1/ ", "http://board.example:1/v1"),
        ("https://board.example/serial/7", "https://board.example/serial/7/v1"),
        ("[::1]:1", "http://[::1]:1/v1"),
    ],
)
def test_an_address_is_completed(given, whole):
    assert full_uri(given) == whole


@pytest.mark.parametrize(
    "given", ["", "http://", "ftp://a", "a:b", "a:99999", "http://[", "a:1?run=1", "me:secret@a:1"]
)
def test_a_wrong_address_is_refused(given):
    with pytest.raises(InputError) as refusal:
        full_uri(given)
    assert "secret" not in str(refusal.value)


def test_another_makers_replies_are_understood():
    replies = [
        b'{"timing": 7, "outputs": [{"name": "y", "datatype": "INT8", "shape": [1, 2], "data": "/4A="}]}',
        b'{"error": "out of range"}',
        b'{"timing": 7}',
        b"<html>",
    ]

    class Terse(BaseHTTPRequestHandler):
        def do_POST(self):
            self.wfile.write(b"HTTP/1.0 200 OK\r\nContent-Type: text/html\r\n\r\n" + replies.pop(0))

    with HTTPServer(("127.0.0.1", 0), Terse) as mock, ModelClient(f"127.0.0.1:{mock.server_port}") as client:
        threading.Thread(target=mock.serve_forever, args=[0.01], daemon=True).start()
        assert client.run(outputs=["y"])["y"].tolist() == [[-1, -128]]
        for message in ("out of range", "did not send the outputs", "answered 200 with '<html>'"):
            with pytest.raises(TargetError, match=message):
                client.run(outputs=["y"])
        mock.shutdown()


@pytest.mark.slow
def test_the_layers_times_add_up_when_a_tensor_exists_in_two_layouts(serve, tmp_path):
    b = onnx_models.OnnxBuilder()
    b.conv(b.input(1, 3, 5, 7), 3, 4, 3, 3)
    (tmp_path / "conv.onnx").write_bytes(b.proto().SerializeToString())
    server = serve("conv.onnx")

    total = sum(server.http.post("/v1?run=1&profile=1").json()["layer_timings"].values())

    assert sum(layer["timing"] for layer in server.http.get("/v1/model").json()["layers"]) == total > 0


@pytest.mark.slow
@pytest.mark.parametrize("first", [0, 1])
def test_ends_with_keras_names_are_matched_as_a_set(serve, first):
    b = onnx_models.OnnxBuilder()
    x, y = b.input(1, 2), b.input(1, 2)
    results = b.Sub(x, y), b.Add(x, y)
    proto = b.proto(*results)
    names = dict(zip((x, y, *results), ("input_1", "input_2", "output_1", "output_2"), strict=True))
    for end in (*proto.graph.input, *proto.graph.output):
        end.name = names[end.name]
    for node in proto.graph.node:
        node.input[:], node.output[:] = map(names.get, list(node.input)), map(names.get, list(node.output))
    client = ModelClient(serve().url, proto.SerializeToString(), callback=None)

    inputs = {f"input_{at}": np.full((1, 2), value, np.float32) for at, value in enumerate((10, 1), first)}
    found = client.run(inputs, [f"output_{first}", f"output_{first + 1}"])

    assert [each.tolist() for each in found.values()] == [[[9, 9]], [[11, 11]]]
