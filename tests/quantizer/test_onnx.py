"""QDQ files, judged by onnx's checker and by onnxruntime."""

import numpy as np
import onnx
import onnxruntime
import pytest
from onnx import helper

from nnrig import InputError, quantize
from nnrig.quantizer.onnx.network import RULES
from nnrig.quantizer.onnx.norms import NORMS
from support.generated.normalizations import PoolingBuilder, keras
from support.generated.onnx_models import (
    OnnxBuilder,
    assert_verifies,
    model_of,
    onnxruntime_outputs,
    small_cnn,
    subgraph,
)
from support.quantizing.errors import one_by_one, relative_error, types_of

IMAGE = (1, 4, 6, 4)


def samples_for(proto, count=8, **options):
    rng = np.random.default_rng(1)
    return [rng.uniform(-2, 2, (count, *x.shape)).astype(np.float32) for x in model_of(proto, **options).inputs]


def checked(quantized, proto, most=0.03, samples=None, **options):
    """The quantised model, which is sound and near the float one with onnxruntime's optimiser off; and the report."""
    samples = samples or samples_for(proto, 3)
    data, report = quantized(proto.SerializeToString(), samples, **options)
    result = onnx.load_from_string(data)
    onnx.checker.check_model(result, full_check=True)
    onnxruntime.InferenceSession(data)
    found, expected = ([onnxruntime_outputs(each, x)[0] for x in one_by_one(samples)] for each in (result, proto))
    assert relative_error(found, expected) < most and report.outputs[0].relative_error < most
    return result, report


def float_work(proto):
    """The compiled layers that give floats."""
    layers = model_of(proto).compile("cortex-m4").file.layers
    return [layer.operator for layer in layers if layer.kernels and layer.tensor.dtype == np.float32]


def _plain(name, *operands, **attributes):
    return lambda b, x: getattr(b, name)(x, *operands, **attributes)


_ALONE = "Abs Celu Dropout Elu Erf Exp Flatten Gelu GlobalAveragePool GlobalMaxPool HardSigmoid HardSwish Identity"
_ALONE += " LeakyRelu Mish Neg Selu Sigmoid Softplus Softsign Squeeze Swish Tanh Transpose"
LAYERS = {
    **{name: _plain(name) for name in _ALONE.split()},
    **{name: _plain(name, np.linspace(1, 2, 4)) for name in ("Add", "Sub", "Mul", "PRelu")},
    **{name: _plain(name, [2]) for name in ("ReduceMax", "ReduceMean", "ReduceMin", "Unsqueeze")},
    **{name: _plain(name, kernel_shape=[2, 2]) for name in ("AveragePool", "MaxPool")},
    **{name: _plain(name, blocksize=2) for name in ("DepthToSpace", "SpaceToDepth")},
    "Clip": lambda b, x: b.Clip(b.Neg(x), -0.5, 1.5),
    "Concat": lambda b, x: b.Concat(x, b.Softmax(x), b.random(*IMAGE), axis=1),
    "Conv": lambda b, x: b.Conv(x, b.random(6, 2, 3, 3), group=2),
    "ConvTranspose": lambda b, x: b.ConvTranspose(
        b.ConvTranspose(x, b.random(4, 6, 2, 2)), b.random(6, 2, 2, 2), group=2
    ),
    "Expand": _plain("Expand", [2, 4, 6, 4]),
    "Gather": _plain("Gather", [3, 0], axis=1),
    "GatherElements": _plain("GatherElements", np.arange(96).reshape(IMAGE) % 3, axis=1),
    "GatherND": _plain("GatherND", [[0, 3], [0, 1]]),
    "Gemm": lambda b, x: b.Gemm(b.Flatten(x), b.random(96, 5), b.random(1, 5), alpha=0.5, beta=2.0),
    "MatMul": lambda b, x: b.MatMul(b.Add(b.random(6), b.MatMul(x, b.random(4, 6))), x),
    "Pad": _plain("Pad", [0, 0, 1, 0, 0, 0, 1, 2], 5.0),
    "Relu": lambda b, x: b.Relu(b.Neg(x)),
    "Reshape": _plain("Reshape", [8, -1]),
    "Resize": _plain("Resize", "", [1.0, 1, 2, 2], mode="linear"),
    "ScatterElements": lambda b, x: b.ScatterElements(x, 3 - np.indices(IMAGE)[3], b.Neg(x), axis=3),
    "ScatterND": lambda b, x: b.ScatterND(x, [[0, 2]], b.ReduceMax(x, [1], keepdims=0)),
    "Slice": _plain("Slice", [1], [3], [2]),
    "Softmax": _plain("Softmax", axis=1),
    "Split": lambda b, x: b.Split(x, axis=1, num_outputs=2, outputs=2),
    "TensorScatter": lambda b, x: b.TensorScatter(x, b.ReduceMax(x, [2]), [3]),
    "Tile": _plain("Tile", [1, 2, 1, 1]),
    "Where": lambda b, x: b.Where(b.random(6, 4) > 0, x, b.Neg(x)),
}


def test_every_operator_with_an_integer_form_has_a_case():
    assert {*LAYERS, *NORMS, "IsNaN"} == set(RULES), "test_transformers.py has the last two"


@pytest.mark.parametrize("scheme", ["int8", "16x8"])
@pytest.mark.parametrize("name", LAYERS)
def test_an_operator_runs_in_onnxruntime_near_its_float_self_and_in_nnrig_on_integers(quantized, name, scheme):
    b = OnnxBuilder(opset=24 if name in ("Swish", "TensorScatter") else 20)
    LAYERS[name](b, b.Mul(b.input(*IMAGE), 1.5))
    result, report = checked(quantized, b.proto(), 0.03 if scheme == "int8" else 0.015, scheme=scheme)

    assert types_of(report)[-1] == (name, "int8" if scheme == "int8" else "int16")
    if scheme == "int8":
        # The compiler may crop an input first, and restore an output's layout last.
        work = float_work(result)
        work = work[1:] if name == "Slice" and work[0] == "STRIDED_SLICE" else work
        assert work[0] == "DEQUANTIZE" and set(work) <= {"DEQUANTIZE", "TRANSPOSE"}
        assert work.count("DEQUANTIZE") == len(result.graph.output)


def test_a_pytorch_cnn_keeps_its_names_and_its_open_batch(quantized):
    proto = small_cnn().proto()
    result, _ = checked(quantized, proto)

    assert (result.graph.input, result.graph.output) == (proto.graph.input, proto.graph.output)
    assert float_work(result) == ["DEQUANTIZE"]
    [samples] = samples_for(proto, 3)
    batches = (onnxruntime_outputs(each, [samples[:, 0]])[0] for each in (result, proto))
    assert relative_error(*batches) < 0.03


@pytest.mark.parametrize("opset", [7, 9, 11, 13])
def test_an_old_export_has_its_batch_norms_and_constants_folded(quantized, opset):
    b = OnnxBuilder(opset=opset)
    x = b.batch_norm(b.input(*IMAGE), 4)
    x = b.Relu(b.Div(b.batch_norm(b.Conv(x, b.Transpose(b.random(3, 3, 4, 5))), 5), np.full((5, 1, 1), 3.0)))
    x = b.Sub(b.random(6), b.MatMul(b.Flatten(x), b.random(40, 6)))
    b.Softmax(b.batch_norm(b.Tanh(x), 6))
    proto = b.proto()
    proto.ir_version = 3
    proto.graph.input.extend(helper.make_tensor_value_info(c.name, c.data_type, c.dims) for c in b.constants)
    result, report = checked(quantized, proto)

    assert [name for name, _ in types_of(report)] == [
        "Conv",
        "Conv",
        "Flatten",
        "Gemm",
        "Tanh",
        "Mul",
        "Add",
        "Softmax",
    ]
    assert float_work(result) == ["DEQUANTIZE"] and len(result.graph.input) == 1


def test_integer_ends_leave_no_float_work(quantized):
    proto = small_cnn().proto()
    [samples] = samples_for(proto)
    data, report = quantized(proto.SerializeToString(), samples, io="integer")

    result, [given], [scores] = onnx.load_from_string(data), report.inputs, report.outputs
    onnx.checker.check_model(result, full_check=True)
    steps = np.clip(np.rint(samples[:, 0] / given.scale) + given.zero_point, -128, 127).astype(np.int8)
    found = (onnxruntime_outputs(result, [steps])[0].astype(int) - scores.zero_point) * scores.scale
    assert relative_error(found, onnxruntime_outputs(proto, [samples[:, 0]])[0]) < 0.03
    assert not float_work(result)


def test_functions_are_written_out_and_branches_read_the_rounded_tensors(quantized):
    b = OnnxBuilder()
    body = [helper.make_node("Add", ["a", "a"], ["twice"])]
    b.functions.append(helper.make_function("mine", "Twice", ["a"], ["twice"], body, [helper.make_opsetid("", 17)]))
    x = b.Twice(b.conv(b.input(*IMAGE), 4, 4, 1, 1), domain="mine")
    branches = {
        f"{side}_branch": subgraph([helper.make_node(operator, [x], [side])], [], [side])
        for side, operator in (("then", "Abs"), ("else", "Neg"))
    }
    b.conv(b.If(np.array(True), **branches), 4, 2, 1, 1)
    _, report = checked(quantized, b.proto())

    assert types_of(report) == [("Conv", "int8"), ("Add", "int8"), ("If", "float32"), ("Conv", "int8")]


def test_a_layer_that_meets_infinity_stays_float(quantized):
    b = OnnxBuilder()
    b.Exp(b.Add(b.MatMul(b.input(1, 4, 4), b.random(4, 4)), np.triu(np.full((4, 4), -np.inf), 1)))
    _, report = checked(quantized, b.proto())

    assert [layer.reason for layer in report.layers[1:]] == ["", "it meets NaN or infinity", "it meets NaN or infinity"]


def test_an_embedding_of_whole_numbers_gets_an_int8_table(quantized):
    b = OnnxBuilder()
    b.MatMul(b.Gather(b.random(50, 8), b.input(1, 5, dtype=np.int64)), b.random(8, 3))
    result, _ = checked(quantized, b.proto(), samples=[b.rng.integers(50, size=(8, 1, 5))])

    assert float_work(result) == ["DEQUANTIZE"]


def test_kept_layers_are_found_by_a_name_that_was_folded_into_them(quantized):
    b = OnnxBuilder()
    first = b.conv(b.input(*IMAGE), 4, 4, 1, 1)
    b.conv(b.conv(b.Relu(b.batch_norm(first, 4)), 4, 4, 1, 1), 4, 4, 1, 1)
    result, report = checked(quantized, b.proto(), keep_float=first, keep_int16="conv4")

    assert [kind for _, kind in types_of(report)] == ["float32", "int8", "int16"]
    assert float_work(result).count("CONV_2D") == 1


@pytest.mark.parametrize("scheme", ["int8", "16x8"])
def test_tiny_weights_beside_a_large_bias_fit_int32(quantized, scheme):
    b = OnnxBuilder()
    b.Conv(b.input(*IMAGE), b.random(2, 4, 1, 1) * np.float32([1e-7, 1]).reshape(2, 1, 1, 1), [5.0, 0.0])
    result, _ = checked(quantized, b.proto(), 0.01, scheme=scheme)

    assert "CONV_2D" not in float_work(result)


def test_external_data_moves_into_the_one_file_and_is_never_overwritten(tmp_path):
    proto, source = small_cnn().proto(), tmp_path / "model.onnx"
    [samples] = samples_for(proto)
    [expected] = onnxruntime_outputs(proto, [samples[0]])
    onnx.save(proto, source, save_as_external_data=True, location="weights.bin", size_threshold=64)
    quantize(source, samples, tmp_path / "elsewhere/int8.onnx")

    [found] = onnxruntime_outputs(onnx.load(tmp_path / "elsewhere/int8.onnx"), [samples[0]])
    assert relative_error(found, expected) < 0.03
    with pytest.raises(InputError, match="would overwrite an input"):
        quantize(source, samples, tmp_path / "weights.bin")


def test_a_dynamic_length_is_calibrated_at_one_size_and_runs_at_another(quantized):
    b = OnnxBuilder()
    x = b.conv(b.input(1, 2, "length"), 2, 4, 3)
    b.Reshape(x, b.Concat(b.Slice(b.Shape(x), [2], [3]), [4], axis=0))
    samples = b.rng.uniform(-1, 1, (8, 1, 2, 30)).astype(np.float32)
    result, _ = checked(quantized, b.proto(), samples=[samples], input_shape="1x2x30")

    assert relative_error(*(onnxruntime_outputs(each, [samples[0, ..., :9]])[0] for each in (result, b.proto()))) < 0.03


@pytest.mark.parametrize("builder", [OnnxBuilder, PoolingBuilder])
def test_the_means_in_keras_layer_normalization_run_in_integers_and_verify(quantized, targets, builder):
    b = builder()
    keras(b, b.MatMul(b.input(1, 10, 6), b.random(6, 16)), [2], b.random(16), b.random(16))

    result, _ = checked(quantized, b.proto(), most=0.05)

    assert not {"MEAN", "AVERAGE_POOL_2D"} & set(float_work(result))
    assert_verifies(model_of(result), targets("native"))


@pytest.mark.parametrize("builder", [OnnxBuilder, PoolingBuilder])
def test_only_a_mean_of_centred_values_and_its_square_have_no_share_of_error(quantized, builder):
    b = builder()
    keras(b, b.MatMul(b.input(1, 10, 6), b.random(6, 16)), [2], b.random(16), b.random(16))
    drift, square = b.nodes[3].name, b.nodes[6].name

    _, report = checked(quantized, b.proto(), most=0.05)

    assert [x.name for x in report.layers if None in (x.added_error, x.total_error)] == [drift, square]
    assert drift not in report.summary() and not report.notes
