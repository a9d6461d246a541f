"""The float convolutions take other paths for the middle of a wide row, and clamp on the bits of their results."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from nnrig.checks.verify import verify
from nnrig.samples.arrays import as_samples
from support.generated.layers import WINDOW, pairs
from support.generated.typed import TypedBuilder
from support.qemu import MACHINES

devices = pytest.mark.parametrize("device", ["sanitized", *(pytest.param(m, marks=pytest.mark.slow) for m in MACHINES)])


@st.composite
def wide_layers(draw):
    b = TypedBuilder("float32", draw(st.integers(0, 2**32)))
    how = draw(st.fixed_dictionaries({**WINDOW, "filter": pairs(3, 1, 2, 7), "dilation": pairs(1, 1, 2)}))
    reach = [
        (taps - 1) * gap if how["padding"] == "VALID" else 0
        for taps, gap in zip(how["filter"], how["dilation"], strict=True)
    ]
    batches, height, width, depth, channels = b.rng.integers((1, 1, 8, 3, 3), (3, 5, 40, 11, 11)).tolist()
    x = b.input(batches, reach[0] + height, reach[1] + width, depth)
    b.depthwise(x, **how) if draw(st.booleans()) else b.conv(x, channels, **how)
    return b


@devices
@settings(max_examples=settings.default.max_examples * 2 // 3)
@given(builder=wide_layers())
def test_wide_float_layers_equal_the_reference(targets, device, builder):
    model = builder.model()

    result = verify(model, targets(device), as_samples(builder.sample(), model.inputs))

    assert not result.first_difference, result.summary()


@devices
@pytest.mark.parametrize(("activation", "high"), [("RELU", np.inf), ("RELU6", 6)])
def test_a_relu_keeps_nans_and_clamps_the_floats_next_to_them(targets, device, activation, high):
    magnitudes = [0, 1, 0x40BFFFFF, 0x40C00000, 0x40C00001, 0x7F7FFFFF, 0x7F800000, 0x7F800001, 0x7FFFFFFF]
    values = np.array([sign | bits for sign in (0, 1 << 31) for bits in magnitudes], np.uint32).view(np.float32)
    builder = TypedBuilder("float32")
    builder.layer(activation, [builder.input(len(values))], values.shape, 1.0, 0)

    [found] = targets(device).load(builder.model()).run([values]).outputs

    np.testing.assert_array_equal(found, np.clip(values, 0, high))
