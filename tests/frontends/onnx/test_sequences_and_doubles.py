"""Sequences of a constant length, and float64, which both end as ordinary float32 tensors."""

import numpy as np
import pytest
from onnx import TensorProto, helper, numpy_helper

import nnrig
from nnrig.errors import InputError, UnsupportedError
from nnrig.ops import reference
from support.generated.onnx_models import OnnxBuilder, assert_runs_as_in_onnxruntime, model_of, subgraph


@pytest.mark.parametrize(("sizes", "keepdims"), [((), 0), ((), 1), ((2,), 1), (([1, 3, 1],), 1)])
def test_split_to_sequence_in_each_form(targets, sizes, keepdims):
    b = OnnxBuilder()
    parts = b.SplitToSequence(b.input(2, 5, 3), *sizes, axis=-2, keepdims=keepdims)
    count = b.Cast(b.SequenceLength(parts), to=TensorProto.FLOAT)
    b.Mul(b.Sub(b.SequenceAt(parts, 1), b.SequenceAt(parts, -1)), count)
    assert_runs_as_in_onnxruntime(b.proto(), targets("native"))


@pytest.mark.parametrize(("axis", "new_axis"), [(1, 0), (-1, 1), (0, 1)])
def test_a_sequence_is_built_changed_and_joined(targets, axis, new_axis):
    b = OnnxBuilder()
    x = b.input(2, 3)
    items = b.SequenceInsert(b.SequenceConstruct(x, b.Relu(x), b.random(2, 3)), b.Neg(x), -1)
    items = b.SequenceErase(b.SequenceInsert(b.Identity(b.SequenceErase(items, 1)), b.Abs(x)), -4)
    b.ConcatFromSequence(items, axis=axis, new_axis=new_axis)
    assert_runs_as_in_onnxruntime(b.proto(), targets("native"))


def test_a_loop_collects_a_sequence():
    b = OnnxBuilder()
    x = b.input(3, 2)
    steps = [
        helper.make_node("Gather", [x, "turn"], ["row"]),
        helper.make_node("SequenceInsert", ["rows", "row", b.constant(0)], ["more"]),
    ]
    rows = b.Loop(3, "", b.SequenceEmpty(), body=subgraph(steps, ["turn", "going", "rows"], ["going", "more"]))
    b.ConcatFromSequence(rows, axis=0, new_axis=1)
    values = b.random(3, 2)
    np.testing.assert_array_equal(reference.run(model_of(b.proto(infer=False)).graph, [values])[0], values[::-1])


@pytest.mark.parametrize(
    ("finish", "error", "said"),
    [
        (lambda b, parts: b.SequenceAt(parts, b.input(dtype=np.int64)), UnsupportedError, "position computed from"),
        (lambda b, parts: b.SequenceAt(parts, 4), InputError, "outside its 4 tensors"),
        (lambda b, parts: b.Relu(parts), InputError, "is given a sequence"),
        (lambda b, parts: None, UnsupportedError, "a sequence, which is no tensor"),
    ],
)
def test_what_a_sequence_cannot_do_is_refused(finish, error, said):
    b = OnnxBuilder()
    finish(b, b.SplitToSequence(b.input(4, 2)))
    with pytest.raises(error, match=said):
        model_of(b.proto(infer=False))


def double(b, values):
    b.constants.append(numpy_helper.from_array(np.float64(values), f"d{len(b.constants)}"))
    return b.constants[-1].name


def test_float64_inside_runs_as_float32_and_its_constants_are_computed_in_full(targets):
    b = OnnxBuilder()
    small = b.Sub(double(b, [1e9 + 0.25, 1e9 + 3, 1e9]), double(b, 1e9))
    y = b.MatMul(b.Add(b.Cast(b.input(2, 3), to=TensorProto.DOUBLE), small), double(b, b.random(3, 4)))
    b.Cast(b.Tanh(y), to=TensorProto.FLOAT)
    assert_runs_as_in_onnxruntime(b.proto(), targets("native"))


def test_quantize_asks_for_float32_inputs(tmp_path):
    b = OnnxBuilder()
    b.MatMul(b.input(1, 3, dtype=np.float64), double(b, b.random(3, 4)))
    (tmp_path / "m.onnx").write_bytes(b.proto().SerializeToString())
    with pytest.raises(UnsupportedError, match="Export it for float32 inputs"):
        nnrig.quantize(tmp_path / "m.onnx", b.random(8, 3), tmp_path / "q.onnx")


def test_float64_ends_become_float32_and_constants_out_of_its_range_stay_finite():
    b = OnnxBuilder()
    b.Log(b.Max(b.Add(b.input(2, dtype=np.float64), double(b, [0, -1e300])), double(b, 1e-300)))
    graph = model_of(b.proto()).graph
    assert [tensor.dtype for tensor in (*graph.inputs, *graph.outputs)] == [np.float32] * 2
    assert np.isfinite(reference.run(graph, [np.zeros(2, np.float32)])).all()
