"""Random layers with weights or a window, in every type, agree with TFLite's interpreters on every target."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from support.campaign import CAMPAIGN
from support.generated import stateful_layers, typed_layers

FAMILIES = typed_layers.FAMILIES | stateful_layers.FAMILIES

families = pytest.mark.parametrize("family", FAMILIES)
goals = st.sampled_from(["speed", "speed", "ram", "flash"])


def assert_equals_the_interpreter(builder, optimize, *targets):
    """Over several runs, so that state carries over."""
    samples = [builder.sample() for _ in range(3)]
    expected, model = builder.answers(samples), builder.model(optimize=optimize)
    for target in targets:
        session = target.load(model)
        for inputs, outputs in zip(samples, expected, strict=True):
            for ours, theirs in zip(session.run(inputs).outputs, outputs, strict=True):
                tolerance = 1e-5 * max(np.abs(theirs).max(), 1) if theirs.dtype.kind == "f" else 0
                np.testing.assert_allclose(ours, theirs, rtol=0, atol=tolerance, err_msg=target.name, strict=True)


@pytest.mark.slow
@families
@settings(max_examples=settings.default.max_examples // 3)
@given(data=st.data(), optimize=goals)
def test_the_reference_and_the_portable_kernels_equal_the_interpreter(targets, family, data, optimize):
    on = map(targets, ("reference", "sanitized", "native"))
    assert_equals_the_interpreter(data.draw(FAMILIES[family]), optimize, *on)


@pytest.mark.long
@pytest.mark.renode
@families
@settings(max_examples=settings.default.max_examples // (12 if CAMPAIGN else 20))
@given(data=st.data(), optimize=goals)
def test_the_cortex_m_kernels_equal_the_interpreter(targets, family, data, optimize):
    assert_equals_the_interpreter(data.draw(FAMILIES[family]), optimize, targets("renode:nucleo-h743zi"))
