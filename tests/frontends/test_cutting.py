"""`--end-at`, and the refusals that advise it."""

import json
import shlex
from contextlib import suppress

import numpy as np
import onnx
import pytest
from hypothesis import given
from hypothesis import strategies as st

import nnrig as api
from nnrig import rt
from nnrig.checks.verify import verify
from nnrig.checks.verify.answers import find_answers
from nnrig.compiler import CompileOptions
from nnrig.errors import InputError, NnrigError
from nnrig.ops import reference
from nnrig.ops.registry import ObstaclesError
from nnrig.samples.arrays import as_samples
from nnrig.targets import Model
from support.generated import builder, onnx_models
from support.generated.onnx_models import OnnxBuilder, sample_for

FILES = {
    "m.tflite": lambda: builder.small_cnn().tflite(),
    "m.onnx": lambda: onnx_models.small_cnn().proto().SerializeToString(),
}


def read(data, *ends):
    return Model.parse(data, "model", None, CompileOptions(ends=ends))


def advised_ends(data):
    with pytest.raises(ObstaclesError) as raised:
        read(data)
    assert ("--end-at" in str(raised.value)) == bool(raised.value.ends)
    return raised.value.ends


@pytest.mark.parametrize("name", FILES)
def test_a_model_ends_at_any_tensors_with_the_values_that_they_had(name):
    whole = read(data := FILES[name]())
    inputs = sample_for(whole)
    values = {tensor.name: array for tensor, array in reference.trace(whole.graph, inputs)}
    names = [tensor.name for node in whole.graph.nodes for tensor in node.source_outputs]
    for ends in [*zip(names), (names[3], names[0])]:
        graph = read(data, *ends).graph
        assert tuple(tensor.name for tensor in graph.outputs) == ends
        assert graph.nodes[-1].output in graph.outputs
        np.testing.assert_equal(reference.run(graph, inputs), [values[end] for end in ends])


@pytest.mark.parametrize(("name", "interpreter"), [("m.tflite", "litert-reference"), ("m.onnx", "onnxruntime")])
def test_an_interpreter_gets_the_same_shorter_model(targets, tmp_path, name, interpreter):
    (path := tmp_path / name).write_bytes(FILES[name]())
    end = [each.name for node in Model.read(path).graph.nodes for each in node.source_outputs][2]
    model = Model.read(path, CompileOptions(ends=(end,)))
    samples = as_samples(sample_for(model), model.inputs)

    result = verify(model, targets("native"), samples, against=find_answers(interpreter, path, model.graph, samples))

    assert result.passed, result.summary()
    assert rt.Model(path, end_at=end).size < rt.Model(path).size


def with_unknown_tail():
    b = OnnxBuilder()
    hidden = b.Relu(b.Gemm(b.input(1, 8), b.random(8, 8)))
    side = b.Neg(hidden)
    b.Add(b.Unknown(hidden, b.Shape(side), b.input(1, 3), domain="own"), b.Exp(side))
    return b.proto(infer=False).SerializeToString()


def test_the_advice_names_each_computed_tensor_that_the_lost_layers_read():
    assert advised_ends(data := with_unknown_tail()) == ["relu1", "exp5"]
    assert [tensor.name for tensor in read(data, "relu1", "exp5").inputs] == ["x0"]


def test_no_cut_is_advised_for_a_first_layer_or_for_one_that_makes_weights():
    first, weights = OnnxBuilder(), OnnxBuilder()
    first.Relu(first.Unknown(first.Reshape(first.input(1, 4), [4]), domain="own"))
    weights.MatMul(weights.Relu(weights.input(1, 4)), weights.Unknown(weights.random(4, 4), domain="own"))
    for b in (first, weights):
        assert advised_ends(b.proto(infer=False).SerializeToString()) == []


@pytest.mark.parametrize(
    ("end", "said"),
    [
        ("rleu1", "no tensor named 'rleu1'.*such as 'relu1'"),
        ("x0", "is an input"),
        ("", "no tensor named ''"),
    ],
)
def test_a_wrong_name_gets_the_nearest(end, said):
    with pytest.raises(InputError, match=said):
        read(with_unknown_tail(), end)


@pytest.mark.slow
def test_the_flags_that_check_prints_make_a_tflite_model_run(nnrig, tmp_path):
    b = builder.Builder()
    x = b.dense(b.input(1, 4), 3)
    b.softmax(b.layer("MyOwnOp", [x], x.shape, 1.0, 0))
    (tmp_path / "m.tflite").write_bytes(b.tflite())

    flags = shlex.split(nnrig("check", "m.tflite").stdout.partition("before that, give")[2])

    assert flags == ["--end-at", x.name]
    assert json.loads(nnrig("check", "m.tflite", "--json").stdout)["end_at"] == [x.name]
    assert nnrig("check", "m.tflite", *flags).returncode == 0


def test_quantize_writes_the_shorter_model(tmp_path):
    (tmp_path / "m.onnx").write_bytes(with_unknown_tail())
    samples = np.random.default_rng(0).normal(size=(32, 1, 8)).astype(np.float32)

    api.quantize(tmp_path / "m.onnx", samples, tmp_path / "q.onnx", end_at="relu1")

    onnx.checker.check_model(tmp_path / "q.onnx")
    graph = Model.read(tmp_path / "q.onnx").graph
    assert [tensor.name for tensor in graph.outputs] == ["relu1"]
    assert [node.output.dtype for node in graph.nodes if node.operator == "FULLY_CONNECTED"] == [np.int8]


@pytest.mark.parametrize("name", FILES)
@given(st.integers(0, 2**32))
def test_a_damaged_file_is_cut_or_refused(name, seed):
    rng, data = np.random.default_rng(seed), np.frombuffer(FILES[name](), np.uint8).copy()
    end = read(data.tobytes()).graph.nodes[-1].name
    data[rng.integers(len(data), size=4)] = rng.integers(256, size=4)
    with suppress(NnrigError):
        read(data.tobytes(), end)
