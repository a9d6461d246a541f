"""Models from onnxruntime's quantiser run as integer layers, each within a step of onnxruntime's."""

from dataclasses import replace

import numpy as np
import onnx
import pytest

from nnrig.checks.verify import verify
from nnrig.checks.verify.answers import find_answers
from nnrig.nnm.format import kernel_numbers
from nnrig.ops.registry import OPERATORS
from nnrig.samples.arrays import as_samples
from nnrig.targets import Model
from support.generated.onnx_models import OnnxBuilder, model_of, quantized, sample_for, small_cnn, working_operators


@pytest.fixture
def run(targets, tmp_path):
    """Returns the model, once it equals the reference and each layer is within a step of onnxruntime's."""

    def checked(proto):
        onnx.save(proto, path := tmp_path / "model.onnx")
        model = Model.read(path)
        samples = as_samples(sample_for(model, seed=1), model.inputs)
        result = verify(
            model, targets("native"), samples, against=find_answers("onnxruntime", path, model.graph, samples)
        )
        assert not result.first_difference, result.summary()
        assert result.agreement.passed and result.agreement.judged, result.summary()
        return model

    return checked


def kernels(model):
    names = {number: name for name, number in kernel_numbers().items()}
    return [names[kernel] for layer in model.compile("cortex-m4").file.layers for kernel in layer.kernels]


@pytest.mark.parametrize("form", ["QDQ", "QOperator"])
@pytest.mark.parametrize("activations", ["QInt8", "QUInt8"])
@pytest.mark.parametrize("per_channel", [False, True])
def test_a_quantised_cnn_runs_on_the_int8_kernels(run, form, activations, per_channel):
    b = small_cnn()
    model = run(quantized(b.proto(b.nodes[-2].name), form, activations, per_channel=per_channel))
    assert {"conv_panel_s8", "depthwise_plane_s8", "dense_s8"} <= set(kernels(model))
    inner = working_operators(model)[2:-1]
    assert not {"DEQUANTIZE", "TRANSPOSE"} & set(inner)
    assert "flip_sign" not in kernels(model)
    assert inner.count("QUANTIZE") <= 2  # What a Concat's two inputs need.


@pytest.mark.parametrize("form", ["QDQ", "QOperator"])
def test_unsigned_weights_with_a_zero_point_stay_integers(run, form):
    model = run(quantized(small_cnn().proto(), form, "QUInt8", "QUInt8"))
    assert not any(node.input(1).dtype == np.float32 for node in model.graph.nodes if node.operator == "CONV_2D")


def test_16_bit_activations_run_with_8_bit_weights(run):
    b = small_cnn()
    b.opset = 21
    model = run(quantized(b.proto(), activations="QInt16", extra_options={"ActivationSymmetric": True}))
    assert {node.input().dtype.name for node in model.graph.nodes if node.operator == "CONV_2D"} == {"int16"}


@pytest.mark.parametrize(
    "layers",
    [
        lambda b, x: b.ConvTranspose(x, b.random(4, 3, 3, 2), b.random(3), strides=[2, 2], pads=[1, 0, 0, 1]),
        lambda b, x: b.Resize(x, "", [1.0, 1.0, 2.0, 3.0]),
        lambda b, x: b.Resize(x, "", [1.0, 1.0, 2.0, 3.0], mode="linear"),
        lambda b, x: b.Pad(x, [0, 0, 1, 2, 0, 0, 0, 1], 0.25),
        lambda b, x: b.AveragePool(x, kernel_shape=[2, 3], pads=[1, 1, 1, 1], count_include_pad=1),
        lambda b, x: b.MatMul(x, b.Transpose(x, perm=[0, 1, 3, 2])),
        lambda b, x: b.Softmax(x, axis=1),
        lambda b, x: b.Add(*b.Split(x, axis=1, outputs=2)),
        lambda b, x: b.Sub(x, b.Sigmoid(x)),
    ],
)
@pytest.mark.parametrize(("form", "activations"), [("QDQ", "QInt8"), ("QOperator", "QUInt8")])
def test_other_quantised_layers_agree(run, layers, form, activations):
    b = OnnxBuilder()
    layers(b, b.conv(b.input(1, 2, 5, 6), 2, 4, 1, 1))
    run(quantized(b.proto(), form, activations))


def fake_quantized(b, x, scale, zero_point=0, **axis):
    zero_point = np.full(np.shape(scale), zero_point, np.int8)
    return b.DequantizeLinear(b.QuantizeLinear(x, scale, zero_point, **axis), scale, zero_point, **axis)


@pytest.mark.parametrize("between", [False, True])
def test_a_relu_survives_zero_points_of_0(run, targets, between):
    """As after quantisation-aware training: the weights are floats that pass through Q and DQ, the bias stays float."""
    b = OnnxBuilder()
    weights = fake_quantized(b, b.random(4, 1, 3, 3), [0.01, 0.02, 0.01, 0.03], axis=0)
    y = b.Conv(fake_quantized(b, b.input(1, 1, 5, 6), 0.03), weights, b.random(4))
    fake_quantized(b, b.Flatten(b.Relu(fake_quantized(b, y, 0.03) if between else y)), 0.03)
    model = run(b.proto())
    assert working_operators(model) == ["QUANTIZE", "CONV_2D", "DEQUANTIZE"]
    [output] = targets("native").load(model).run(sample_for(model)).outputs
    assert output.min() == 0 < output.max()


def test_layers_without_q_and_dq_around_them_run_in_float(run):
    b = OnnxBuilder()
    x = fake_quantized(b, b.Tanh(b.MatMul(b.input(1, 6), b.random(6, 8))), 1 / 127)
    weights = b.Transpose(fake_quantized(b, b.random(5, 8), [0.01, 0.02, 0.01, 0.03, 0.02], axis=0))
    x = fake_quantized(b, b.Add(b.MatMul(x, weights), b.random(5)), 0.02, 7)
    b.MatMul(x, fake_quantized(b, b.random(5, 3), 0.01))
    dense = [node for node in run(b.proto()).graph.nodes if node.operator == "FULLY_CONNECTED"]
    types = [(node.input(0).dtype.name, node.input(1).dtype.name) for node in dense]
    assert types == [("float32", "float32"), ("int8", "int8"), ("float32", "int8")]


def test_rows_picked_from_a_table_keep_their_own_scales(run):
    b = OnnxBuilder()
    table = fake_quantized(b, b.random(4, 3), [0.01, 0.02, 0.05, 0.03], axis=0)
    b.Add(b.input(2, 3), b.Gather(table, [3, 1]))
    run(b.proto())


def test_float_arithmetic_on_one_quantised_tensor_becomes_a_table(run):
    b = OnnxBuilder()
    x = fake_quantized(b, b.input(1, 300), 0.02, -3)
    fake_quantized(b, b.Mul(b.Mul(x, 0.5), b.Add(b.Erf(b.Div(x, 2**0.5)), 1.0)), 0.01, -100)
    assert kernels(run(b.proto())) == ["quantize", "lookup", "dequantize"]


def test_integer_inputs_and_outputs_keep_their_type_and_get_their_scales(run):
    b = OnnxBuilder()
    x = b.DequantizeLinear(b.input(1, 1, 4, 5, dtype=np.uint8), 0.02, np.uint8(120))
    b.QuantizeLinear(b.Conv(x, fake_quantized(b, b.random(1, 1, 2, 2), 0.01)), 0.03, np.uint8(99))
    model = run(b.proto())
    ends = [(each.dtype.name, round(each.scale, 4), each.zero_point) for each in (*model.inputs, *model.outputs)]
    assert ends == [("uint8", 0.02, 120), ("uint8", 0.03, 99)]


@pytest.mark.parametrize("dtype", [np.int8, np.uint8])
def test_verify_lets_a_computed_float_on_the_edge_round_either_way_but_no_other(targets, monkeypatch, dtype):
    b = OnnxBuilder()
    y = b.QuantizeLinear(b.conv(b.input(1, 16, 40, 48), 16, 32, 3, 3), 0.004, dtype(100))
    fake_quantized(
        b, b.Conv(b.DequantizeLinear(y, 0.004, dtype(100)), fake_quantized(b, b.random(2, 32, 3, 3), 0.002)), 0.01
    )
    model = model_of(b.proto())
    result = verify(model, targets("native"))
    assert result.passed, result.summary()

    sound = OPERATORS["QUANTIZE"]

    def biased(node, values):
        return sound.reference(
            node,
            values + np.float32(0.001)
            if values.ndim == 4 and values.shape[1] == 32 and values.dtype.kind == "f"
            else values,
        )

    monkeypatch.setitem(OPERATORS, "QUANTIZE", replace(sound, reference=biased))
    assert verify(model, targets("native")).first_difference.name == y
