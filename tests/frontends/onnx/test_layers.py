"""Float models give onnxruntime's answers, and a plain CNN keeps no transposes."""

import json
import re

import numpy as np
import onnx
import pytest
from hypothesis import given
from hypothesis import strategies as st
from onnx import TensorProto, helper

from nnrig.checks.verify import verify
from nnrig.checks.verify.answers import find_answers
from nnrig.compiler import CompileOptions
from nnrig.errors import UnsupportedError
from nnrig.ops import reference
from nnrig.ops.custom import custom_operator
from nnrig.ops.registry import OPERATORS
from nnrig.rt.library import runtime
from nnrig.samples.arrays import as_samples
from nnrig.targets import Model
from support.generated.onnx_models import (
    OnnxBuilder,
    assert_runs_as_in_onnxruntime,
    assert_verifies,
    model_of,
    onnxruntime_outputs,
    sample_for,
    small_cnn,
    subgraph,
)


@pytest.fixture
def run(targets):
    return lambda b, *outputs, **options: assert_runs_as_in_onnxruntime(b.proto(*outputs), targets("native"), **options)


def test_a_cnn_is_transposed_only_at_its_input(run):
    operators = run(small_cnn())
    assert operators[0] == "TRANSPOSE"
    assert not {"TRANSPOSE", "RELU", "RELU6"} & set(operators[1:])


def test_flatten_after_a_convolution_on_an_image_that_is_not_square_reorders_the_weights(run):
    b = OnnxBuilder()
    b.Gemm(b.Flatten(b.conv(b.input(2, 1, 5, 9), 1, 4, 2, 3)), b.random(6, 4 * 4 * 7), transB=1)
    assert run(b) == ["CONV_2D", "FULLY_CONNECTED"]


@pytest.mark.parametrize(
    ("channels", "between"),
    [
        (8, lambda b, x: b.Concat(x, b.Relu(x), axis=1)),
        (4, lambda b, x: b.Softmax(x, axis=1)),
        (4, lambda b, x: b.Resize(x, "", [1.0, 1.0, 2.0, 2.0])),
        (4, lambda b, x: b.Resize(x, "", "", [1, 4, 7, 9], mode="linear")),
        (6, lambda b, x: b.Pad(x, [0, 1, 2, 0, 0, 1, 0, 3], 0.5)),
        (4, lambda b, x: b.Pad(x, [0, 0, 2, 1, 0, 0, 0, 3], mode="reflect")),
        (1, lambda b, x: b.ReduceMean(x, axes=[1])),
        (2, lambda b, x: b.Concat(b.ReduceMax(x, axes=[1]), b.ReduceMean(x, axes=[1]), axis=1)),
        (4, lambda b, x: b.Mul(x, b.ReduceMean(x, axes=[2, 3]))),
        (4, lambda b, x: b.PRelu(x, b.random(4, 1, 1))),
        (2, lambda b, x: b.Mul(*b.Split(x, axis=1, outputs=2))),
        (2, lambda b, x: b.Slice(x, [3], [0], [1], [-2])),
        (3, lambda b, x: b.Gather(x, [3, 0, 1], axis=1)),
        (1, lambda b, x: b.DepthToSpace(x, blocksize=2, mode="CRD")),
        (4, lambda b, x: b.batch_norm(b.Tanh(x), 4)),
    ],
)
def test_no_transpose_is_left_between_two_convolutions(run, channels, between):
    b = OnnxBuilder()
    b.conv(between(b, b.conv(b.input(1, 1, 6, 8), 1, 4, 2, 2)), channels, 1, 2, 2)
    assert "TRANSPOSE" not in run(b)


def test_an_input_that_is_already_channels_last_stays_so(run):
    b = OnnxBuilder()
    y = b.conv(b.Transpose(b.input(1, 6, 7, 3), perm=[0, 3, 1, 2]), 3, 4, 3, 3)
    b.Transpose(b.Relu(y), perm=[0, 2, 3, 1])
    assert run(b) == ["CONV_2D"]
    assert model_of(b.proto()).inputs[0].shape == (1, 6, 7, 3)


@pytest.mark.parametrize("spatial", [(9,), (5, 7)])
def test_pad_batch_norm_and_relu_become_part_of_their_convolution(run, spatial):
    b, count = OnnxBuilder(), len(spatial)
    x = b.conv(b.input(1, 1, *spatial), 1, 4, *[1] * count)
    x = b.Pad(x, [0, 0, *[2] * count, 0, 0, *[1] * count])
    x = b.Relu(b.batch_norm(b.conv(x, 4, 4, *[3] * count, group=4, strides=[2] * count, pads=[1] * 2 * count), 4))
    b.Flatten(b.GlobalMaxPool(x))
    assert run(b) == ["CONV_2D", "DEPTHWISE_CONV_2D", "MAX_POOL_2D"]


def test_arithmetic_with_a_constant_for_each_channel_becomes_part_of_a_dense_layer(run):
    b = OnnxBuilder()
    x = b.Add(b.random(5), b.MatMul(b.input(2, 3, 4), b.random(4, 5)))
    b.Clip(b.Div(b.Sub(b.random(1, 5), b.Mul(x, 3.0)), b.random(5)), 0.0, 6.0)
    assert run(b) == ["FULLY_CONNECTED"]


def test_a_layer_with_two_readers_is_not_merged_with_either(run):
    b = OnnxBuilder()
    x = b.MatMul(b.input(2, 4), b.random(4, 5))
    b.Sub(b.Relu(x), b.Mul(x, 2.0))
    assert run(b) == ["FULLY_CONNECTED", "RELU", "MUL", "SUB"]


def test_verify_names_the_source_layers_and_says_which_are_fused(targets):
    b = OnnxBuilder()
    b.Sigmoid(b.Relu(b.batch_norm(b.conv(b.input(1, 2, 4, 5), 2, 3, 2, 2), 3)))
    layers = assert_verifies(model_of(b.proto()), targets("native"))
    assert [(layer.name, layer.operator, layer.status) for layer in layers[-3:]] == [
        ("batchnormalization1", "BatchNormalization", "fused"),
        ("relu2", "Relu", "equal"),
        ("sigmoid3", "Sigmoid", "equal"),
    ]
    assert {layer.name for layer in layers} == {node.name for node in b.nodes}


@pytest.mark.slow
def test_every_layer_is_listed_in_the_file_and_any_can_be_kept(run):
    b = small_cnn()
    b.batch_norm(b.MatMul(b.nodes[-1].name, b.random(5, 3)), 3)
    names = [node.name for node in b.nodes]
    listed = {layer.tensor.name: layer for layer in model_of(b.proto()).compile("host").file.layers}
    assert set(names) <= set(listed)
    assert listed[names[0]].offset is None
    for name in names:
        model = model_of(b.proto(), keep_tensors=(name,))
        file = model.compile("host").file
        found = file.layers[runtime()[1].nn_model_layer_lookup(file.blob, name.encode())]
        [source] = (tensor for tensor in model.graph.flowing if tensor.name == name)
        assert (found.offset is not None, found.tensor.shape) == (True, source.shape)
        run(b, keep_tensors=(name,))


def test_shape_arithmetic_folds_away(run):
    b = OnnxBuilder()
    x = b.input("batch", 3, 4, 5)
    shape = b.Shape(x)
    batch, nothing = b.Unsqueeze(b.Gather(shape, b.Constant(value_int=0)), [0]), b.Slice(shape, [1], [1])
    rest = b.Cast(b.Floor(b.Div(b.Cast(b.Size(x), to=TensorProto.FLOAT), [2.0])), to=TensorProto.INT64)
    y = b.Reshape(x, b.Concat(batch, nothing, [2], rest, axis=0))
    b.Add(y, b.ConstantOfShape(b.Shape(y), value=helper.make_tensor("", TensorProto.FLOAT, [1], [2])))
    assert run(b) == ["ADD"]


def branch(operator, x):
    return subgraph([helper.make_node(operator, [x], ["inner"])], [], ["inner"])


@pytest.mark.parametrize(("width", "taken"), [(3, "TANH"), (4, "EXP")])
def test_an_if_on_a_shape_becomes_one_branch(run, width, taken):
    b = OnnxBuilder()
    x = b.Neg(b.input(1, width))
    b.If(b.Equal(b.Gather(b.Shape(x), 1), 3), then_branch=branch("Tanh", x), else_branch=branch("Exp", x))
    assert run(b) == ["NEG", taken]


def test_a_loop_that_counts_its_turns_is_unrolled(run):
    """As Keras exports a recurrent layer."""
    b, node = OnnxBuilder(), helper.make_node
    x, weights, one = b.input(4, 1, 3), b.constant(b.random(3, 3)), b.constant(1)
    step = [node("Gather", [x, "turn"], ["now"]), node("MatMul", ["old", weights], ["recalled"])]
    step += [node("Add", ["now", "recalled"], ["sum"]), node("Tanh", ["sum"], ["new"]), node("Neg", ["new"], ["out"])]
    step += [node("Add", ["turn", one], ["next"]), node("Less", ["next", b.constant(4)], ["more"])]
    body = subgraph(step, ["turn", "going", "old"], ["more", "new", "out"])
    for value, kind in zip(body.input, (TensorProto.INT64, TensorProto.BOOL), strict=False):
        value.CopyFrom(helper.make_tensor_value_info(value.name, kind, []))
    b.Loop((1 << 63) - 1, True, b.input(1, 3), body=body, outputs=2)
    assert run(b).count("TANH") == 4


def test_a_function_is_written_out_at_each_call(run):
    b = OnnxBuilder()
    leaky = helper.make_node("LeakyRelu", ["a"], ["b"])
    leaky.attribute.append(helper.make_attribute_ref("alpha", 1, ref_attr_name="slope"))
    body = [leaky, helper.make_node("Clip", ["b", "low"], ["c"])]
    b.functions = [
        helper.make_function("my", "Block", ["a", "low"], ["c"], body, [helper.make_opsetid("", 17)], ["slope"])
    ]
    b.Block(b.Block(b.input(2, 9), -0.3, slope=0.5, domain="my"), slope=2.0, domain="my")
    assert run(b).count("LEAKY_RELU") == 2


def test_layers_may_come_in_any_order_and_unused_ones_need_not_be_supported(run):
    b = OnnxBuilder()
    x = b.input(3, 3)
    y = b.Exp(b.Neg(x))
    b.Det(x)
    proto = b.proto(y)
    proto.graph.node.reverse()
    assert [node.operator for node in model_of(proto).graph.nodes] == ["NEG", "EXP"]


def test_outputs_keep_their_order_even_if_they_are_constants_or_inputs(run):
    b = OnnxBuilder()
    x = b.input(1, 2, 3, 4)
    y = b.conv(x, 2, 3, 1, 1)
    run(b, b.Relu(y), b.Shape(y), x, y, b.Identity(y))


@pytest.mark.parametrize("opset", [9, 10, 11, 12, 13])
def test_older_opsets_keep_their_meanings(run, opset):
    b = OnnxBuilder(opset=opset)
    x = b.Softmax(b.input(1, 3, 4, 6))
    if opset < 11:
        x = b.Clip(b.Pad(x, pads=[0, 0, 1, 0, 0, 0, 0, 2], value=0.5), min=0.01, max=0.3)
    scales = [1.0, 1.0, 2.0, 1.5]
    x = b.Upsample(x, scales, mode="linear") if opset == 9 else b.Resize(x, *[np.zeros(0)] * (opset > 10), scales)
    x = b.Slice(x, starts=[1], ends=[-1], axes=[3]) if opset == 9 else b.Slice(x, [1], [-1], [3])
    b.Squeeze(x, axes=[0]) if opset < 13 else b.Squeeze(x, [0])
    run(b)


@pytest.mark.parametrize(("operator", "gates", "states"), [("LSTM", 4, 2), ("GRU", 3, 1), ("RNN", 1, 1)])
@pytest.mark.parametrize("direction", ["forward", "reverse", "bidirectional"])
def test_recurrent_layers_take_and_give_their_states(run, operator, gates, states, direction):
    b, count = OnnxBuilder(), 1 + (direction == "bidirectional")
    weights = (b.random(count, gates * 6, 3), b.random(count, gates * 6, 6), b.random(count, gates * 12))
    own = {"LSTM": {"clip": 0.5}, "GRU": {"linear_before_reset": 1}, "RNN": {"activations": ["Relu"] * count}}
    inputs = (b.input(5, 2, 3), *weights, "", *(b.input(count, 2, 6) for _ in range(states)))
    peepholes = [b.random(count, 18)] * (operator == "LSTM")
    getattr(b, operator)(*inputs, *peepholes, hidden_size=6, direction=direction, outputs=1 + states, **own[operator])
    run(b)


def test_onnxruntime_carries_a_tied_state_from_sample_to_sample(targets, tmp_path):
    b = OnnxBuilder()
    total = b.Add(b.input(1, 3), b.input(1, 3))
    onnx.save(b.proto(b.Tanh(total), total), path := tmp_path / "model.onnx")
    model = Model.read(path, CompileOptions(tie_states=((total, "x1"),)))
    samples = as_samples([b.random(4, 1, 3)], model.inputs)
    result = verify(model, targets("native"), against=find_answers("onnxruntime", path, model.graph, samples))
    assert result.passed and result.agreement.outputs[0].compared == 12


def test_casts_between_the_types_that_kernels_have(run):
    b = OnnxBuilder()
    x = b.Mul(b.Abs(b.input(40)), 20.0)
    kinds = (TensorProto.INT8, TensorProto.UINT8, TensorProto.INT16, TensorProto.INT32, TensorProto.INT64)
    run(b, *(b.CastLike(b.Cast(x, to=kind), x) for kind in (*kinds, TensorProto.BOOL)))


@pytest.mark.parametrize("keep", [0, 1])
def test_log_sum_exp_does_not_overflow(run, keep):
    b = OnnxBuilder()
    b.ReduceLogSumExp(b.Add(b.input(2, 3, 4), 100.0), axes=[0, 2], keepdims=keep)
    run(b)


def test_an_operator_of_the_users_gets_its_attributes(monkeypatch):
    twin = custom_operator("Scale", lambda node, x: x * node.options.values["by"])
    monkeypatch.setitem(OPERATORS, twin.name, twin)
    b = OnnxBuilder()
    scaled = b.Scale(b.input(2), by=3.0, domain="my")
    proto = b.proto(b.Neg(scaled))
    proto.graph.value_info.append(helper.make_tensor_value_info(scaled, TensorProto.FLOAT, [2]))
    assert reference.run(model_of(proto).graph, [np.float32([1, 2])])[0].tolist() == [-3, -6]


@st.composite
def shuffles(draw):
    """Transposes and reshapes among the layers that the layout pass moves, with branches that meet again."""
    b = OnnxBuilder(draw(st.integers(0, 99)))
    shape = draw(st.lists(st.sampled_from([1, 2, 3, 4, 6]), min_size=1, max_size=4))
    tensors = [(b.input(*shape), np.zeros(shape))]
    for _ in range(draw(st.integers(2, 10))):
        x, like = draw(st.sampled_from([tensors[-1]] * 3 + tensors))
        axis = draw(st.integers(0, like.ndim - 1))
        kind = draw(st.sampled_from("TTTRRRuacbspjrmg"))
        if kind == "T":
            order = draw(st.permutations(range(like.ndim)))
            x, like = b.Transpose(x, perm=order), like.transpose(order)
        elif kind == "R":
            left, shape = like.size, []
            for _ in range(draw(st.integers(0, 4))):
                shape.append(draw(st.sampled_from([size for size in range(1, 13) if left % size == 0])))
                left //= shape[-1]
            x, like = b.Reshape(x, [*shape, left]), like.reshape(*shape, left)
        elif kind == "u":
            x = b.Sin(x)
        elif kind == "a":
            fitting = [
                y
                for y, z in tensors
                if z.ndim <= like.ndim
                and all(m in (1, n) for m, n in zip(z.shape[::-1], like.shape[::-1], strict=False))
            ]
            x = b.Sub(*draw(st.permutations([x, draw(st.sampled_from(fitting))])))
        elif kind == "c":
            x = b.Mul(x, b.random(*(draw(st.sampled_from([1, size])) for size in like.shape[axis:])))
        elif kind == "b" and like.ndim > 1:
            x = b.batch_norm(x, like.shape[1])
        elif kind == "s" and like.shape[axis] > 1:
            x, like = b.Slice(x, [1], [99999], [axis], [2]), like.take(range(1, like.shape[axis], 2), axis)
        elif kind == "p":
            widths = [(int(at == axis), 0) for at in range(like.ndim)]
            x, like = b.Pad(x, np.array(widths).T.ravel()), np.pad(like, widths)
        elif kind == "j" and like.size < 500:
            other = draw(st.sampled_from([y for y, z in tensors if z.shape == like.shape]))
            x, like = b.Concat(x, other, axis=axis), np.concatenate([like, like], axis)
        elif kind == "r":
            keep = like.ndim == 1 or draw(st.booleans())
            x, like = b.ReduceMax(x, axes=[axis], keepdims=keep), like.max(axis, keepdims=keep)
        elif kind == "m":
            x, like = b.MatMul(x, b.random(like.shape[-1], 3)), like @ np.zeros((like.shape[-1], 3))
        else:
            x, like = b.Gather(x, [-1, 0], axis=axis), like.take([-1, 0], axis)
        tensors.append((x, like))
    names = [name for name, _ in tensors[1:]]
    return b.proto(*{draw(st.sampled_from(names)): None, names[-1]: None})


@pytest.mark.slow
@given(proto=shuffles())
def test_any_mix_of_transposes_and_reshapes_keeps_the_elements_in_order(targets, proto):
    assert_runs_as_in_onnxruntime(proto, targets("native"))


@pytest.mark.parametrize("rule", ["SAME_UPPER", "SAME_LOWER"])
@pytest.mark.parametrize(("kernel", "strides"), [([1], [2]), ([2], [5]), ([3, 1], [2, 3])])
def test_a_transposed_convolution_that_same_padding_leaves_ambiguous_is_refused_with_a_way_out(
    targets, rule, kernel, strides
):
    def proto(**padding):
        b = OnnxBuilder()
        b.ConvTranspose(b.input(1, 2, *[3] * len(kernel)), b.random(2, 2, *kernel), strides=strides, **padding)
        return b.proto()

    with pytest.raises(UnsupportedError, match="kernel smaller than its stride") as refusal:
        model_of(proto(auto_pad=rule))

    advice = {key: json.loads(value) for key, value in re.findall(r"(\w+)=(\[.*?\])", str(refusal.value))}
    padded, full = proto(pads=advice["pads"]), proto(**advice)
    inputs = sample_for(model_of(full))
    assert np.array_equal(onnxruntime_outputs(padded, inputs), onnxruntime_outputs(proto(auto_pad=rule), inputs))
    assert model_of(full).graph.outputs[0].shape[2:] == tuple(3 * stride for stride in strides)
    assert_runs_as_in_onnxruntime(full, targets("native"))
