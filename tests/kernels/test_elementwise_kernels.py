"""The fast kernels without weights are chosen where they should be, and are exact where a short form could fail."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from nnrig.compiler import CompileOptions
from nnrig.graph import Graph, Node, Quantization, Tensor
from nnrig.nnm.reader import kernel_name
from nnrig.ops import reference
from nnrig.ops.elementwise.conversion import QuantizeOptions
from nnrig.targets import Model
from support.generated.builder import Builder
from support.generated.elementwise_layers import FAMILIES, KERNELS, MAKERS
from support.generated.tflite_micro_answer import tflite_micro_outputs


def assert_equals_tflite_micro(target, builder, inputs, kernel):
    session = target.load(builder.model())

    assert kernel in map(kernel_name, session.compiled.file.kernels)
    np.testing.assert_equal(session.run(inputs).outputs, tflite_micro_outputs(builder.tflite(), inputs))


@pytest.mark.parametrize("family", FAMILIES)
@settings(max_examples=settings().max_examples // 4)
@given(data=st.data())
def test_a_random_layer_gets_its_fast_kernel_and_equals_tflite_micro(targets, family, data):
    builder = data.draw(FAMILIES[family])
    assert_equals_tflite_micro(targets("sanitized"), builder, builder.sample(), KERNELS[MAKERS[family]])


@pytest.mark.parametrize(
    ("operator", "scales", "kernel"),
    [
        ("ADD", (0.0394, 0.1042, 0.0509), "blend_s8"),
        ("SUB", (0.0394, 0.1042, 0.0509), "blend_s8"),
        ("ADD", (0.05, 0.05, 0.1), "blend_s8"),
        ("SUB", (0.125, 0.03125, 0.25), "blend_s8"),
        ("ADD", (0.5, 0.01, 0.02), "add_s8"),
        ("MUL", (0.05, 2**-8, 0.05), "multiply_s8"),
    ],
)
def test_every_pair_of_bytes_gives_what_tflite_micro_does_even_at_ties(targets, operator, scales, kernel):
    b, pairs = Builder(), list(np.mgrid[-128:128, -128:128].astype(np.int8))
    b.layer(operator, [b.input(256, 256, scale=scale) for scale in scales[:2]], (256, 256), scales[2], 9)

    assert_equals_tflite_micro(targets("sanitized"), b, pairs, kernel)


@pytest.mark.parametrize("depth", [256, 512, 1001, 4095])
def test_softmax_is_exact_where_a_long_rows_sum_is_just_short_of_its_length(targets, depth):
    """TFLite Micro stops at sums above 512."""
    b, logits = Builder(), np.zeros((3, depth), np.int8)
    b.softmax(b.input(*logits.shape, scale=2**-19))
    logits[:, 0] = 0, -1, -2
    model = b.model()

    np.testing.assert_equal(
        targets("sanitized").load(model).run([logits]).outputs, reference.run(model.graph, [logits])
    )


@pytest.mark.parametrize("target", ["sanitized", pytest.param("mps2-an386", marks=pytest.mark.slow)])
@pytest.mark.parametrize("dtype", ["int8", "uint8", "int16"])
@settings(max_examples=settings().max_examples // 10)
@given(seed=st.integers(0, 2**32), octave=st.integers(-12, 3) | st.sampled_from([-120, 110]), to_even=st.booleans())
def test_quantising_equals_division_beside_every_edge_and_beyond_the_range(
    targets, target, dtype, seed, octave, to_even
):
    rng, limits = np.random.default_rng(seed), np.iinfo(dtype)
    scale, zero = np.float32(rng.choice([1, rng.uniform(1, 2)]) * 2.0**octave), rng.integers(limits.min, limits.max)
    edges = ((rng.integers(limits.min - 2, limits.max + 2, 150) + 0.5 - zero) * scale).astype(np.float32)
    beside = (edges.view(np.int32) + rng.integers(-3, 4, edges.shape, np.int32)).view(np.float32)
    odd = np.array([np.nan, -np.nan, np.inf, -np.inf, 3e38, -3e38, 0.0, -0.0, 1e-42], np.float32)
    # Each lies among plain values, so that it alone decides how its block is done.
    values = (rng.integers(-300, 300, (len(edges) + len(odd), 41)) * scale).astype(np.float32)
    values[:, -1] = np.concatenate([beside, odd])
    source = Tensor("x", values.shape, values.dtype)
    output = Tensor("y", values.shape, np.dtype(dtype), Quantization(np.array([scale]), np.array([zero])))
    graph = Graph("quantize", (source,), (output,), (Node("QUANTIZE", (source,), (output,), QuantizeOptions(to_even)),))
    with np.errstate(all="ignore"):
        steps = (values / scale).astype(np.float64)
    steps = np.rint(steps) if to_even else np.trunc(steps + np.copysign(0.5, steps))
    expected = np.clip(np.nan_to_num(steps, nan=-1e9) + zero, limits.min, limits.max)

    [got] = targets(target).load(Model(graph, CompileOptions())).run([values]).outputs

    np.testing.assert_array_equal(got, expected)


def test_a_transposed_float_output_is_not_held_twice():
    b = Builder(3)
    MAKERS["dequantize-and-transpose"](b)
    model = b.model(optimize="ram")

    assert model.compile("cortex-m4").file.arena_size <= model.graph.outputs[0].size + 4
