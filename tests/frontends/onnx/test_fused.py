"""Attention and RotaryEmbedding give onnxruntime's answers, also once they are quantised."""

import numpy as np
import onnx
import pytest

from nnrig import quantize
from nnrig.checks.verify import verify
from nnrig.checks.verify.answers import find_answers
from nnrig.errors import InputError
from nnrig.frontends import parse_model
from nnrig.ops import reference
from nnrig.targets import Model
from support.generated.onnx_models import OnnxBuilder, assert_runs_as_in_onnxruntime, model_of, onnxruntime_outputs
from support.quantizing.errors import one_by_one

ANGLES = np.arange(12)[:, None] * 0.5 ** np.arange(4)


def block(length=6, **attributes):
    """Four heads of queries share two of keys."""
    b = OnnxBuilder(opset=23)
    x = b.input(1, length, 16)
    q, k, v = (b.MatMul(x, b.random(16, width)) for width in (32, 16, 16))
    positions = b.Unsqueeze(b.Range(0, b.Squeeze(b.Shape(x, start=1, end=2)), 1), [0])
    q, k = (b.RotaryEmbedding(a, np.cos(ANGLES), np.sin(ANGLES), positions, num_heads=n) for a, n in ((q, 4), (k, 2)))
    b.MatMul(b.Attention(q, k, v, q_num_heads=4, kv_num_heads=2, **attributes), b.random(32, 8))
    return b.proto()


def test_shared_keys_are_not_repeated_and_a_causal_mask_needs_no_guard(targets):
    operators = assert_runs_as_in_onnxruntime(block(is_causal=1), targets("native"))
    assert not {"TILE", "SELECT_V2"} & set(operators)


def test_onnxruntime_may_round_a_fused_layer_in_its_own_way(targets, tmp_path):
    onnx.save(block(), path := tmp_path / "block.onnx")
    model = Model.read(path)
    assert verify(model, targets("native"), against=find_answers("onnxruntime", path, model.graph, None)).passed


def test_a_query_that_a_constant_mask_leaves_no_key_gives_zeros(targets):
    b = OnnxBuilder(opset=24)
    x = b.input(1, 1, 2, 4)
    b.Attention(x, x, x, [[False, True], [True, True]], is_causal=1)
    [y] = targets("native").load(model_of(b.proto())).run([np.ones((1, 1, 2, 4), np.float32)]).outputs
    assert y[0, 0].tolist() == [[0] * 4, [1] * 4]


@pytest.mark.parametrize(("opset", "expected"), [(23, 2), (24, 1)])
@pytest.mark.parametrize("mask", [np.ones((2, 1), bool), np.zeros((2, 1), np.float32)])
def test_a_mask_of_one_column_is_broadcast_in_opset_23_and_padded_later(targets, mask, opset, expected):
    b = OnnxBuilder(opset=opset)
    x = b.input(1, 1, 2, 1)
    b.Attention(x, np.zeros((1, 1, 2, 1)), x, mask)
    [y] = targets("native").load(model_of(b.proto())).run([np.float32([[[[1], [3]]]])]).outputs
    np.testing.assert_allclose(y, expected, rtol=1e-6)


@pytest.mark.parametrize(("heads", "said"), [((3, 2), "16 features do not make 3"), ((2, 4), "cannot share 4")])
def test_heads_that_do_not_divide_are_refused(heads, said):
    b = OnnxBuilder(opset=23)
    x = b.input(1, 5, 16)
    b.Attention(x, x, x, q_num_heads=heads[0], kv_num_heads=heads[1])
    with pytest.raises(InputError, match=f"is a Attention, but .*{said}"):
        model_of(b.proto(infer=False))


@pytest.mark.slow
@pytest.mark.parametrize("length", [6, "length"])
def test_a_quantised_block_multiplies_integers_and_keeps_an_open_length_open(tmp_path, length):
    source, rng = block(length, is_causal=1), np.random.default_rng(0)
    onnx.save(source, tmp_path / "float.onnx")
    samples = [rng.uniform(-0.5, 0.5, (32, 1, 6, 16)).astype(np.float32)]
    data = quantize(
        tmp_path / "float.onnx", samples, tmp_path / "integer.onnx", input_shape="1x6x16"
    ).output.read_bytes()
    graph = parse_model(data, "integer.onnx", None, [("x0", (1, 6, 16))])
    assert [node.input().dtype.kind for node in graph.nodes if node.operator == "BATCH_MATMUL"] == ["i", "i"]
    [x] = next(iter(one_by_one(samples)))
    [expected] = onnxruntime_outputs(source, [x])
    np.testing.assert_allclose(reference.run(graph, [x])[0], expected, atol=0.1 * np.abs(expected).max())
    if length == "length":
        [shorter] = onnxruntime_outputs(onnx.load_from_string(data), [x[:, :4]])
        np.testing.assert_allclose(shorter, expected[:, :4], atol=0.1 * np.abs(expected).max())
