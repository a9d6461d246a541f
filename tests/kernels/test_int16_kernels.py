"""The fast kernels for int16 are exact where their short cuts are most at risk."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from nnrig.compiler.candidates import group_of
from nnrig.cpus import DEFAULT_CPU
from support.generated import typed_layers
from support.generated.onnx_models import OnnxBuilder, assert_verifies, model_of
from support.generated.typed import TypedBuilder
from support.qemu import MACHINES
from support.selection import preferring

TARGETS = ("sanitized", *MACHINES)
few = settings(max_examples=settings.default.max_examples // 6)


def candidates(model):
    return group_of(model.graph.nodes[-1:], DEFAULT_CPU).candidates


def assert_exact(targets, model, kernel, inputs):
    with preferring(next(each.kernel for each in candidates(model) if each.kernel.name == kernel)):
        for name in TARGETS:
            assert_verifies(model, targets(name), inputs)


@pytest.mark.slow
@few
@given(typed_layers.builders("16x8") | typed_layers.builders("16x8-int32"), st.data())
def test_a_convolution_is_exact_at_any_scale(targets, b, data):
    how = data.draw(typed_layers.convolution_options)
    x = data.draw(typed_layers.images(b, data.draw(typed_layers.channel_counts) % 16 + 1, how))
    y = b.conv(x, 7, **how)
    scales = b.operators[-1].inputs[1].scales
    scales[...] = 2 ** b.rng.uniform(-30, 3, scales.shape) * y.scales / x.scales

    assert_exact(targets, b.model(), "conv_s16", b.sample())


@pytest.mark.slow
@pytest.mark.parametrize(("depth", "kernel"), [(511, "conv_s16"), (512, "conv_wide")])
def test_the_largest_sums_do_not_overflow(targets, depth, kernel):
    b = TypedBuilder("16x8")
    b.dense(b.input(6, depth), 4)
    b.operators[-1].inputs[1].data[...] = -128
    b.operators[-1].inputs[1].scales[...] /= 4096

    assert min(candidates(b.model()), key=lambda each: each.cycles).kernel.name == kernel
    assert_exact(targets, b.model(), kernel, [np.full((6, depth), -32768, np.int16)])


@pytest.mark.slow
@few
@given(st.integers(0, 2**32), st.sampled_from([2**-9, 0.1, 3e-5, 7.7]))
def test_floats_at_the_edges_between_steps_round_as_a_division_does(targets, seed, scale):
    b = OnnxBuilder(seed, opset=21)
    b.QuantizeLinear(b.input(2005), scale, np.int16(0))
    edges = np.float32((b.rng.integers(-32770, 32770, 2000) + 0.5) * scale)
    near = (edges.view(np.int32) + b.rng.integers(-12, 13, 2000, np.int32)).view(np.float32)
    values = np.concatenate([np.float32([np.nan, np.inf, -np.inf, 0, 3e38]), near])

    assert_exact(targets, model_of(b.proto()), "quantize_s16", [values])


@pytest.mark.slow
@pytest.mark.parametrize("operator", ["ADD", "SUB", "MUL"])
@few
@given(typed_layers.builders("16x8"), st.sampled_from([1, 1, 0.5, 3.3, 1e-6, 1e5]), typed_layers.activations)
def test_arithmetic_is_exact_at_any_ratio_of_scales(targets, operator, b, ratio, activation):
    first = b.input(5, 37)
    second = b.input(*[(5, 37), (37,), (5, 1)][b.rng.integers(3)], scale=float(np.float32(first.scales * ratio)))
    natural = first.scales * second.scales * 2**14 if operator == "MUL" else max(first.scales, second.scales)
    scale, table = float(np.float32(natural * 2 ** b.rng.uniform(-3, 9))), f"{operator.title()}Options"
    b.layer(operator, [first, second], first.shape, scale, 0, table, FusedActivationFunction=activation)

    assert_exact(targets, b.model(), "arithmetic_s16", b.sample())
