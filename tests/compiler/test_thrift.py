"""A small model with 4-bit weights gives up large kernels, as long as it stays nearly as fast."""

import pytest

from nnrig.nnm.reader import kernel_name
from support.generated.onnx_models import OnnxBuilder, assert_verifies, model_of, quantized

pytestmark = pytest.mark.slow


def network(weights, depthwise_side=4, **options):
    """The depthwise layer's share of the cycles grows with its side."""
    b = OnnxBuilder(opset=21)
    x = b.conv(b.input(1, 32, depthwise_side + 2, depthwise_side + 2), 32, 32, 3, 3, group=32)
    x = b.conv(x, 32, 64, 2, 2, strides=[depthwise_side // 4 + 1] * 2)
    b.conv(b.conv(x, 64, 128, 1, 1), 128, 128, 1, 1)
    return model_of(quantized(b.proto(), "QDQ", "QInt8", weights, per_channel=True), **options)


def kernels(model):
    return set(map(kernel_name, model.compile("cortex-m4").file.kernels))


def test_a_large_kernel_goes_if_the_weights_have_4_bits(targets):
    model = network("QInt4")
    assert {"depthwise_small_s8", "conv_panel_s4"} <= kernels(model) and "depthwise_plane_s8" not in kernels(model)
    assert_verifies(model, targets("sanitized"))


@pytest.mark.parametrize(
    ("weights", "options"), [("QInt8", {}), ("QInt4", {"depthwise_side": 24}), ("QInt4", {"flash_budget": 1 << 20})]
)
def test_it_stays_with_8_bits_or_much_work_or_enough_flash(weights, options):
    assert "depthwise_plane_s8" in kernels(network(weights, **options))
