"""Cases that other runtimes have got wrong, and ones that random layers rarely reach."""

import numpy as np
import pytest

from nnrig.nnm.reader import kernel_name
from support.generated.builder import Builder
from support.generated.tflite_micro_answer import tflite_micro_outputs


def pointwise(channels):
    return lambda b: b.conv(b.input(1, 5, 3, channels), 7, (1, 1))


def broadcast_add(first, second):
    return lambda b: b.add(b.input(1, 8, 8, first), b.input(1, 8, 8, second))


def longest_dense_sums(b):
    def edit(weights, biases):
        weights[:] = np.array([127, -127, -127, 127])[:, None]

    b.dense(b.input(1, 2000, zero_point=0), 4, edit=edit)


def tiny_scale_with_a_large_bias(b):
    """Its one step in output lies within the range of its sums."""
    x = b.input(1, 4, 4, 8, zero_point=0)
    output = b.conv(x, 2, (1, 1), zero_point=-128)
    _, weights, bias = b.operators[0].inputs
    weights.scales[:] = 2.0**-26 * output.scales / x.scales
    bias.scales[:] = weights.scales * x.scales
    bias.data[:] = [5 << 25, 1 << 27]


CASES = {
    **{f"1x1 on {channels} channels": (pointwise(channels), "conv_panel_s8") for channels in (1, 3, 5, 7)},
    "grouped": (lambda b: b.conv(b.input(1, 6, 6, 16), 6, groups=2), "conv_panel_s8"),
    "narrow plus wide": (broadcast_add(1, 4), "add_s8"),
    "wide plus narrow": (broadcast_add(4, 1), "add_s8"),
    "longest dense sums": (longest_dense_sums, "dense_s8"),
    "tiny scale with a large bias": (tiny_scale_with_a_large_bias, "conv_panel_s8"),
}


@pytest.mark.parametrize("case", CASES)
@pytest.mark.parametrize("target", ["sanitized", pytest.param("renode:nucleo-f429zi", marks=pytest.mark.renode)])
def test_a_known_case_equals_tflite_micro(targets, target, case):
    builder, (make, kernel) = Builder(), CASES[case]
    make(builder)
    session = targets(target).load(builder.model())

    assert kernel in map(kernel_name, session.compiled.file.kernels)
    for inputs in (builder.sample(), [np.full_like(values, -128) for values in builder.sample()]):
        np.testing.assert_equal(session.run(inputs).outputs, tflite_micro_outputs(builder.tflite(), inputs))
