"""The int8 kernels of transformers. test_under_qemu.py runs the same families on the DSP code."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from nnrig.compiler import CompileOptions
from nnrig.graph import Graph, Node, Quantization, Tensor
from nnrig.ops import reference
from nnrig.ops.normalization import LayerNormOptions
from nnrig.ops.registry import obstacles_of
from nnrig.targets import Model
from support.generated import attention
from support.generated.attention import kernels_of
from support.generated.builder import Builder
from support.generated.onnx_models import OnnxBuilder, assert_verifies, model_of, onnxruntime_outputs
from support.generated.tflite_micro_answer import tflite_micro_outputs

few = settings(max_examples=settings().max_examples // 3)


@pytest.mark.parametrize("family", attention.FAMILIES)
@few
@given(data=st.data())
def test_the_kernels_equal_tflite_micro_and_stay_in_their_buffers(targets, family, data):
    builder = data.draw(attention.FAMILIES[family])
    model, inputs = builder.model(), builder.sample()

    [ours], [theirs] = targets("native").load(model).run(inputs).outputs, tflite_micro_outputs(builder.tflite(), inputs)

    np.testing.assert_array_equal(ours, theirs, strict=True)
    assert_verifies(model, targets("sanitized"), inputs)


@pytest.mark.parametrize(("make", "kernel"), attention.KERNELS.items(), ids=lambda each: getattr(each, "__name__", ""))
def test_each_family_reaches_its_kernel(make, kernel):
    builders = [Builder(seed) for seed in range(4)]
    for builder in builders:
        make(builder)

    assert sum(kernel in kernels_of(builder.model()) for builder in builders) > 1


@pytest.mark.parametrize("seed", range(6))
def test_no_head_is_copied(seed):
    attention.heads(builder := Builder(seed))

    assert [name[:3] for name in kernels_of(builder.model())] == ["mat", "sof", "mat"]


def test_a_kept_head_still_exists(targets):
    attention.heads(builder := Builder(1))
    kept = [node.output.name for node in builder.model().graph.nodes if node.operator in ("TRANSPOSE", "BATCH_MATMUL")]

    layers = assert_verifies(builder.model(keep_tensors=tuple(kept)), targets("native"), builder.sample())

    assert {layer.status for layer in layers if layer.name in kept} == {"equal"}


def test_the_largest_sums_do_not_overflow(targets):
    b = Builder()
    b.inputs = [replace(b.input(*shape), zero_point=127) for shape in ((2, 8192), (8192, 4))]
    attention.matmul(b, *b.inputs)
    b.operators[0].outputs[0] = replace(
        b.operators[0].outputs[0], scales=b.inputs[0].scales * b.inputs[1].scales * 2.0**22, zero_point=-100
    )
    inputs = [np.full(each.shape, -128, np.int8) for each in b.inputs]

    [ours] = targets("native").load(b.model()).run(inputs).outputs

    assert kernels_of(b.model()) != ["matmul_wide"]
    np.testing.assert_array_equal(ours, round(8192 * 255**2 / 2**22) - 100)


def _int8(name, shape, scale, zero_point):
    return Tensor(name, shape, np.dtype(np.int8), Quantization(np.float32([scale]), np.int64([zero_point])))


def _norm(shape, scale, zero_point, gain, bias, **options):
    constants = [Tensor(name, each.shape, each.dtype, data=each) for name, each in {"gain": gain, "bias": bias}.items()]
    x, y = _int8("x", shape, scale, zero_point), _int8("y", shape, 1 / 32, -5)
    return Node("LAYER_NORMALIZATION", (x, *constants), (y,), LayerNormOptions(**options))


@few
@given(
    seed=st.integers(0, 2**32),
    depth=st.one_of(st.integers(1, 70), st.sampled_from([768, 1 << 14])),
    centred=st.booleans(),
    epsilon=st.sampled_from([1e-12, 1e-5, 0.1]),
)
def test_an_int8_norm_is_the_rounded_real_one(targets, seed, depth, centred, epsilon):
    rng = np.random.default_rng(seed)
    scale, zero_point = np.float32(2 ** rng.uniform(-12, 2)), int(rng.integers(-128, 128))
    gain, bias = rng.normal(size=(2, depth)).astype(np.float32)
    lone = np.where(np.arange(depth), -128, 127)
    rows = np.int8([rng.integers(-128, 128, depth), rng.integers(125, 127, depth), np.full(depth, zero_point), lone])
    node = _norm(rows.shape, scale, zero_point, gain, bias, epsilon=epsilon, centred=centred)
    model = Model(Graph("norm", node.inputs[:1], node.outputs, (node,)), CompileOptions())
    x = (rows - float(zero_point)) * scale
    x -= x.mean(1, keepdims=True) * centred
    real = x / np.sqrt(np.square(x).mean(1, keepdims=True) + epsilon) * gain + bias

    [ours] = reference.run(model.graph, [rows])

    np.testing.assert_allclose(ours, np.clip(32 * real - 5, -128, 127), rtol=0, atol=0.53)
    assert_verifies(model, targets("sanitized"), [rows])


@pytest.mark.parametrize(
    ("shape", "gain", "options", "reason"),
    [
        ((2, 1 << 15), np.ones(1), {}, "rows of at most 16,384"),
        ((4, 3), np.ones(1), {"axis": 0, "apart": (1,)}, "do not lie in rows"),
        ((4, 3), np.ones((4, 1)), {}, "not one constant row"),
        ((4, 3), np.full(3, 200), {}, "too fine"),
        ((4, 3), np.full(3, np.nan), {}, "too fine"),
        ((4, 3), np.ones(3), {"epsilon": -1}, "negative epsilon"),
        ((4, 3), np.ones(3), {"epsilon": 1e30}, "dwarfs"),
    ],
)
def test_an_int8_norm_is_refused_where_its_arithmetic_would_not_hold(shape, gain, options, reason):
    [(what, _)] = obstacles_of(_norm(shape, 0.1, 0, np.float32(gain), np.float32([0]), **options))

    assert reason in what


@pytest.mark.parametrize("size", [1, 3, 64, 67, 200])
@pytest.mark.parametrize("condition", [(5, 1), (2, 1, 1), (1,)])
def test_a_select_copies_whole_runs(targets, size, condition):
    b = OnnxBuilder()
    b.Where(b.Greater(b.input(*condition), 0.0), b.input(2, 1, size), b.input(2, 5, size))
    inputs = [b.rng.normal(size=shape).astype(np.float32) for shape in (condition, (2, 1, size), (2, 5, size))]

    outputs = targets("sanitized").load(model_of(b.proto())).run(inputs).outputs

    np.testing.assert_array_equal(outputs, onnxruntime_outputs(b.proto(), inputs))
