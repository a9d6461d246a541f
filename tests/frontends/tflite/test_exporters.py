"""What TensorFlow's converter writes for everyday Keras layers."""

import numpy as np
import pytest

from nnrig import Rig
from nnrig.errors import UnsupportedError
from nnrig.quantizer.tflite.writer import constant
from support.generated.converter import Converter
from support.generated.litert_answer import litert_runs
from support.generated.onnx_models import assert_verifies, working_operators


def test_bias_batch_norm_and_relu_become_part_of_a_dilated_1d_convolution(targets):
    b = Converter("float32")
    x = b.causal_conv1d(b.input(1, 8, 3), 4, 3, 2)
    for name, shape in (("ADD", (4,)), ("MUL", (1, 1, 4)), ("ADD", (4,))):
        x = b.layer(name, [x, constant(b.name(), b.values(shape))], x.shape, (), 0)
    b.layer("RELU", [x], x.shape, (), 0)
    assert working_operators(b.model()) == ["CONV_2D"]
    assert_verifies(b.model(), targets("native"))


def test_a_16_bit_state_that_was_calibrated_as_all_zeros_may_have_the_scale_0(targets):
    b = Converter("16x8")
    x = b.input(1, 4)
    kept = b.layer("MUL", [x, constant("state", np.zeros((1, 4), np.int16), 0.0)], x.shape, x.scales, 0, "MulOptions")
    b.layer("ADD", [x, kept], x.shape, 1.5 * x.scales, 0, "AddOptions", PotScaleInt16=False)
    inputs = b.sample()
    np.testing.assert_equal(targets("native").load(b.model()).run(inputs).outputs, litert_runs(b.tflite(), [inputs])[0])


def test_a_difference_from_litert_in_a_dynamic_range_layer_is_rounding(tmp_path):
    b = Converter("hybrid")
    b.dense(b.input(1, 16), 4, per_channel=False)
    (tmp_path / "m.tflite").write_bytes(b.tflite())
    model = Rig(reproducers=None).load(tmp_path / "m.tflite")
    assert "that is rounding" in model.verify(against="litert").summary()


def test_a_recurrent_layer_with_an_open_batch_is_refused_with_the_way_out():
    b = Converter("float32")
    b.layer("FlexTensorListReserve", [b.input(1, 4)], (1, 4), (), 0)
    with pytest.raises(UnsupportedError, match="batch_size=1"):
        b.model()
