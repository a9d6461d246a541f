import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from support.generated.retyped import FAMILIES


@pytest.mark.slow
@pytest.mark.parametrize("family", FAMILIES)
@settings(max_examples=settings().max_examples // 4)
@given(data=st.data())
def test_the_same_real_values_in_another_type_give_the_same_answer(targets, family, data):
    layer = data.draw(FAMILIES[family])
    inputs = layer.original.sample()
    for target in map(targets, ("reference", "sanitized", "native")):
        expected = target.load(layer.original.model()).run(inputs).outputs
        actual = target.load(layer.model()).run(list(map(layer.shifted, inputs))).outputs
        np.testing.assert_equal(actual, list(map(layer.shifted, expected)))
