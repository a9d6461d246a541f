"""Dilated convolutions as TensorFlow's converter writes them, with the batch left open."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from nnrig.checks.verify import verify
from nnrig.errors import InputError
from nnrig.frontends import parse_model
from nnrig.nnm.reader import kernel_name
from nnrig.quantizer.tflite.writer import Operator
from nnrig.samples.arrays import as_samples
from nnrig.targets import Model
from support.generated.converter import Converter
from support.generated.litert_answer import litert_runs


def assert_runs_as(targets, model, inputs, expected):
    [actual] = targets("native").load(model).run(inputs).outputs
    result = verify(model, targets("sanitized"), as_samples(inputs, model.inputs))
    tolerance = 1e-5 * np.abs(expected).max() * (expected.dtype.kind == "f")
    np.testing.assert_allclose(actual, expected, 0, tolerance, strict=True)
    assert not result.first_difference, result.summary()


def copies(model):
    return sum(
        kernel_name(kernel) == "copy" for layer in model.compile("cortex-m4").file.layers for kernel in layer.kernels
    )


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["float32", "int8"])
@settings(max_examples=settings().max_examples // 5)
@given(st.integers(1, 20), st.integers(1, 4), st.integers(1, 5), st.integers(1, 3))
def test_causal_dilated_conv1d_layers_become_bare_convolutions(targets, kind, length, taps, dilation, batch):
    b = Converter(kind, length)
    b.causal_conv1d(b.causal_conv1d(b.input(batch, length, 3), 4, taps, dilation), 2, taps, 2 * dilation)
    inputs = b.sample()
    [[expected]] = litert_runs(b.tflite(), [inputs])

    shapes = (("", (batch, length, 3)),) * (batch > 1)
    model = Model(parse_model(b.with_open_batch(), "conv1d.tflite", input_shapes=shapes))

    assert_runs_as(targets, model, inputs, expected)
    assert copies(model) == 0


@pytest.mark.parametrize(("crop", "stride", "merges"), [(1, 1, True), (3, 1, False), (1, 2, False)])
def test_blocks_around_a_2d_convolution_go_only_if_they_are_its_dilation(targets, crop, stride, merges):
    b = Converter("int8")
    x = b.moved("SPACE_TO_BATCH_ND", b.input(1, 9, 8, 4), [[2, 3], [[2, 3], [3, 4]]], (6, 7, 5, 4))
    x = b.depthwise(x, padding="VALID", stride=(stride, 1))
    b.moved("BATCH_TO_SPACE_ND", x, [[2, 3], [[crop, 0], [0, 1]]], (1, 2 * x.shape[1] - crop, 8, 4))
    inputs = b.sample()
    [[expected]] = litert_runs(b.tflite(), [inputs])

    model = Model(parse_model(b.with_open_batch(), "atrous.tflite"))

    assert_runs_as(targets, model, inputs, expected)
    assert (copies(model) == 0) == merges


def test_only_open_sizes_can_be_set_and_one_left_open_is_pointed_out():
    b = Converter("float32")
    x = b.inputs[0] = replace(b.input(1, 1, 3), open_axes=(0, 1))
    b.operators.append(Operator("TANH", [x], [replace(x, name="y")]))

    assert parse_model(b.tflite(), "m", input_shapes=(("in0", (2, 5, 3)),)).outputs[0].shape == (2, 5, 3)
    with pytest.raises(InputError, match="has the shape NxNx3, and --input-shape sets only open sizes"):
        parse_model(b.tflite(), "m", input_shapes=(("in0", (2, 5, 4)),))
    with pytest.warns(UserWarning, match="NxNx3, and gets 1x1x3"):
        parse_model(b.tflite(), "m")
