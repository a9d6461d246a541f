"""4-bit weights take half a byte each, and every kernel that takes them gives the reference's values."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from ml_dtypes import int4, uint4

from nnrig.compiler.candidates import group_of
from nnrig.cpus import DEFAULT_CPU
from nnrig.graph import Tensor
from nnrig.kernels.matrix_s4 import block_matrix
from nnrig.quantizer.tflite import writer
from nnrig.targets import Model
from support.generated import nibble_layers
from support.generated.builder import Builder
from support.generated.dynamic_models import matmul_nbits
from support.generated.litert_answer import litert_runs
from support.generated.onnx_models import OnnxBuilder, assert_verifies, model_of, quantized
from support.qemu import MACHINES
from support.selection import preferring


@pytest.mark.slow
@pytest.mark.parametrize("family", nibble_layers.FAMILIES)
@settings(max_examples=settings.default.max_examples // 10)
@given(data=st.data(), options=st.sampled_from([{"optimize": "flash"}, {"ram_budget": 1 << 20}]))
def test_each_candidate_equals_the_reference(targets, family, data, options):
    builder = data.draw(nibble_layers.FAMILIES[family])
    inputs, candidates = builder.sample(), group_of(builder.model().graph.nodes, DEFAULT_CPU).candidates

    for kernel in {each.kernel: 0 for each in candidates if each.kernel.name.endswith(("_s4", "_s16"))}:
        for name in ("sanitized", *MACHINES):
            with preferring(kernel):
                assert_verifies(builder.model(**options), targets(name), inputs)


def bits_per_weight(model: Model, weights):
    """With all else that the file holds."""
    return 8 * len(model.compile("cortex-m4").file.blob) / weights


@pytest.mark.parametrize("goal", ["speed", "ram", "flash"])
@pytest.mark.parametrize(("activations", "weights"), [("QInt8", "QInt4"), ("QUInt8", "QUInt4"), ("QInt16", "QInt4")])
def test_onnxruntimes_4_bit_layers_stay_in_4_bits(goal, activations, weights):
    b = OnnxBuilder(opset=21)
    x = b.conv(b.conv(b.input(1, 64, 6, 6), 64, 64, 3, 3), 64, 64, 2, 2)
    b.Gemm(b.Flatten(x), b.random(576, 64))
    symmetric = {"ActivationSymmetric": activations == "QInt16"}
    proto = quantized(b.proto(), "QDQ", activations, weights, per_channel=True, extra_options=symmetric)

    assert bits_per_weight(model_of(proto, optimize=goal), 64 * 64 * (9 + 4 + 9)) < 4.8


@pytest.mark.parametrize("rows", [1, 12])
@pytest.mark.parametrize("source", ["MatMulNBits", "blocks", "channels", "after a flatten"])
def test_a_float_layers_4_bit_weights_stay_in_4_bits(targets, source, rows):
    b = OnnxBuilder(opset=21)
    x = b.Flatten(b.conv(b.input(rows, 1, 4, 11), 1, 6, 1, 1)) if source == "after a flatten" else b.input(rows, 264)
    steps = b.rng.integers(0, 16, (264, 100))
    if source == "blocks":
        zeros = b.rng.integers(0, 16, (9, 100)).astype(uint4)
        y = b.MatMul(x, b.DequantizeLinear(steps.astype(uint4), b.random(9, 100), zeros, axis=0, block_size=32))
    elif source == "channels":
        y = b.MatMul(x, b.DequantizeLinear((steps - 8).astype(int4), np.abs(b.random(100)), axis=1))
    else:
        y = matmul_nbits(b, x, 264, 100, zeros="packed")
    b.Add(b.Mul(y, b.random(100)), b.random(100))
    model = model_of(b.proto())

    assert bits_per_weight(model, steps.size) < 6.1
    assert_verifies(model, targets("sanitized"))


@pytest.mark.parametrize("block", [0, 32, None])
def test_an_embedding_stays_in_4_bits(targets, block):
    """With a scale for each row, for each block, or for all."""
    b = OnnxBuilder(opset=21)
    scales = np.abs(b.random(*{0: [256], 32: [256, 3], None: []}[block]))
    how = {"axis": 1, "block_size": block} if block else {"axis": 0}
    table = b.DequantizeLinear(b.rng.integers(-8, 8, (256, 96)).astype(int4), scales, **how)
    b.Gather(table, b.input(7, dtype=np.int64))
    model = model_of(b.proto())

    assert bits_per_weight(model, 256 * 96) < 5.5
    assert_verifies(model, targets("sanitized"))


@pytest.mark.parametrize(("dtype", "bits"), [("int4", 4), ("int8", 8)])
def test_tflites_embedding_with_float_outputs_gives_what_litert_gives(targets, dtype, bits):
    b = Builder()
    steps, scales = b.values((256, 96)) >> 8 - bits, np.float32(b.rng.uniform(0.01, 1, 256))
    b.inputs.append(writer.Tensor("indices", (7,), "int32"))
    table = writer.Tensor("table", steps.shape, dtype, scales, data=steps)
    b.layer("EMBEDDING_LOOKUP", [*b.inputs, table], (7, 96), (), 0, dtype="float32")
    inputs = [np.int32([0, 255, 3, 77, 78, 3, 130])]

    [[expected]] = litert_runs(b.tflite(), [inputs])
    np.testing.assert_allclose(targets("sanitized").load(b.model()).run(inputs).outputs[0], expected, 2**-23)
    assert_verifies(b.model(), targets("sanitized"), inputs)
    assert bits == 8 or bits_per_weight(b.model(), steps.size) < 4.7


@settings(max_examples=settings.default.max_examples // 3)
@given(st.integers(0, 2**32), st.sampled_from([16, 32, 64, 100]), st.sampled_from([1 + 2**-17, np.nan, np.inf, 40]))
def test_blocks_are_found_only_where_nothing_is_lost(seed, block, spoiler):
    def found(values):
        return block_matrix(Tensor("weights", values.shape, values.dtype, data=values))

    rng = np.random.default_rng(seed)
    weights = nibble_layers.in_blocks(rng, (9, 100), block)
    matrix = found(weights)
    assert matrix.steps.shape == (9, -(-100 // block), block)
    np.testing.assert_allclose((matrix.steps * matrix.scales[..., None]).reshape(9, -1)[:, :100], weights, 2**-21)

    column = weights[rng.integers(9)]
    column[np.abs(column[:8]).argmax()] *= np.float32(spoiler)
    assert found(weights) is None
