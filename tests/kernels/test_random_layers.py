"""Random layers agree between TFLite Micro, the reference, the portable kernels and the DSP kernels."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from nnrig.checks.verify import verify
from nnrig.ops import reference
from nnrig.samples.arrays import as_samples
from support.campaign import CAMPAIGN
from support.generated.layers import FAMILIES, goals
from support.generated.tflite_micro_answer import tflite_micro_outputs

families = pytest.mark.parametrize("family", FAMILIES)


def assert_verifies(builder, optimize, *targets):
    model = builder.model(optimize=optimize)
    samples = as_samples(builder.sample(), model.inputs)
    for target in targets:
        result = verify(model, target, samples)
        assert not result.first_difference, result.summary()
        assert result.layers[-1].status == "equal"


@families
@given(data=st.data())
def test_the_reference_equals_tflite_micro(family, data):
    builder = data.draw(FAMILIES[family])
    inputs = builder.sample()
    [ours], [theirs] = reference.run(builder.model().graph, inputs), tflite_micro_outputs(builder.tflite(), inputs)
    np.testing.assert_array_equal(ours, theirs, strict=True)


@pytest.mark.slow
@families
@given(data=st.data(), optimize=goals)
def test_the_portable_kernels_equal_the_reference_and_stay_in_their_buffers(targets, family, data, optimize):
    assert_verifies(data.draw(FAMILIES[family]), optimize, targets("sanitized"), targets("native"))


@pytest.mark.renode
@pytest.mark.parametrize("board", ["nucleo-f429zi", "nucleo-h743zi"][: 2 if CAMPAIGN else 1])
@families
@settings(max_examples=settings.default.max_examples // (1 if CAMPAIGN else 10))
@given(data=st.data(), optimize=goals)
def test_the_dsp_kernels_equal_the_reference(targets, board, family, data, optimize):
    """test_under_qemu.py tries more of these layers, on both CPUs."""
    assert_verifies(data.draw(FAMILIES[family]), optimize, targets(f"renode:{board}"))
