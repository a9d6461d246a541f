"""Every int8 kernel that takes a random layer gives the reference's values, whether or not it would be chosen."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from nnrig.compiler.candidates import group_of
from nnrig.cpus import DEFAULT_CPU
from nnrig.ops import reference
from support.generated import layers
from support.generated.builder import Builder
from support.qemu import MACHINES
from support.selection import preferring

FAMILIES = ("conv", "depthwise", "depthwise-3x3", "depthwise-1d", "three-taps", "pointwise", "large-scales")


def candidates(builder):
    return group_of(builder.model().graph.nodes, DEFAULT_CPU).candidates


def fastest(builder):
    return min(candidates(builder), key=lambda each: each.cycles)


@pytest.mark.slow
@pytest.mark.parametrize("family", FAMILIES)
@settings(max_examples=settings.default.max_examples // 10)
@given(data=st.data(), ram_budget=st.sampled_from([None, 1 << 20]))
def test_each_candidate_equals_the_reference(targets, family, data, ram_budget):
    """With no budget it gets the least scratch, and with one the most."""
    builder = data.draw(layers.FAMILIES[family])
    options, inputs = {"ram_budget": ram_budget} if ram_budget else {"optimize": "flash"}, builder.sample()
    [wanted] = reference.run(builder.model().graph, inputs)

    for kernel in {each.kernel: 0 for each in candidates(builder) if not each.kernel.name.endswith("_wide")}:
        for name in ("sanitized", *MACHINES):
            with preferring(kernel):
                [actual] = targets(name).load(builder.model(**options)).run(inputs).outputs
            np.testing.assert_array_equal(actual, wanted, f"{kernel.label} on {name}", strict=True)


@given(layers.large_scales(most=0.99))
def test_a_scale_below_1_keeps_a_layer_on_the_fast_kernels(builder):
    assert fastest(builder).kernel.name in ("conv_panel_s8", "winograd_s8", "depthwise_plane_s8")


@pytest.mark.parametrize("scale", [1, 3.3, 60])
def test_a_depthwise_layer_stays_on_its_fast_kernel_at_any_likely_scale(scale):
    b = Builder()
    y = b.depthwise(x := b.input(1, 12, 12, 8))
    b.operators[-1].inputs[1].scales[3] = scale * y.scales / x.scales

    assert fastest(b).kernel.name == "depthwise_plane_s8"


@pytest.mark.parametrize("gap", [2, 5, 16, 64])
def test_dilation_costs_a_depthwise_layer_less_than_twice_the_time(gap):
    def cycles(gap):
        b = Builder()
        b.depthwise(b.input(1, 1024, 1, 32), (3, 1), dilation=(gap, 1))
        return fastest(b).cycles

    assert cycles(gap) < 2 * cycles(1)
