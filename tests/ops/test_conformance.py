"""Every operator without weights, in every type that the registry claims for it."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from nnrig.checks.verify import verify
from nnrig.ops import reference
from nnrig.ops.registry import OPERATORS
from nnrig.samples.arrays import as_samples
from support.campaign import CAMPAIGN
from support.generated.families import CLAIMS, FAMILIES, make_case
from support.generated.families.answers import answer

BOARD_STRIDE = 2 if CAMPAIGN else 23
"""QEMU runs every claim on both CPUs, several times as fast as Renode."""


def assert_verifies(case, model, target):
    result = verify(model, target, as_samples(case.sample(), model.inputs))
    assert not result.first_difference, result.summary()
    if any(layer.status != "equal" for layer in result.layers):
        # The compiler folded it, so its output lies in the file.
        outputs = target.load(model).run(case.sample()).outputs
        np.testing.assert_equal(outputs, reference.run(model.graph, case.sample()))


@pytest.mark.slow
@pytest.mark.parametrize("name", sorted(FAMILIES))
@settings(max_examples=settings().max_examples // 10)
@given(seed=st.integers(0, 2**32))
def test_the_reference_gives_the_independent_answer_and_the_kernels_equal_it(targets, name, seed):
    for dtype in OPERATORS[name].types:
        case = make_case(name, dtype, [seed, *name.encode(), *dtype.encode()])
        model, (expected, steps) = case.model(), answer(case)

        for ours, theirs in zip(reference.run(model.graph, case.sample()), expected, strict=True):
            assert ours.dtype == theirs.dtype
            tolerance = 1e-5 * np.abs(theirs).max() if ours.dtype.kind == "f" else steps
            np.testing.assert_allclose(ours.ravel() * 1.0, theirs.ravel() * 1.0, 0, tolerance, err_msg=dtype)
        assert_verifies(case, model, targets("sanitized"))
        assert_verifies(case, model, targets("native"))


@pytest.mark.parametrize(
    ("target", "share"),
    [
        pytest.param("renode:nucleo-f429zi", slice(0, None, BOARD_STRIDE), marks=pytest.mark.renode),
        pytest.param("renode:nucleo-h743zi", slice(1, None, BOARD_STRIDE), marks=pytest.mark.renode),
        pytest.param("mps2-an386", slice(None), marks=pytest.mark.slow),
        pytest.param("mps2-an500", slice(None), marks=pytest.mark.slow),
    ],
)
def test_the_kernels_equal_the_reference_on_a_cortex_m(targets, target, share):
    for name, dtype in CLAIMS[share]:
        case = make_case(name, dtype, list(f"{target} {name} {dtype}".encode()))
        assert_verifies(case, case.model(), targets(target))
