import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from nnrig.checks.verify import verify
from nnrig.compiler.passes.dead_channels import remove_dead_channels
from nnrig.samples.arrays import as_samples
from support.generated.builder import Builder
from support.generated.layers import activations, builders


def zeroed(axis, channels):
    def edit(weights, biases):
        np.moveaxis(weights, axis, 0)[list(channels)] = 0

    return edit


def widths(model, kept=()):
    return [node.output.shape[-1] for node in remove_dead_channels(model.graph, frozenset(kept)).nodes]


def block(padding):
    b = Builder()
    x = b.conv(b.input(1, 7, 7, 3), 8, edit=zeroed(0, [1, 5]))
    b.conv(b.depthwise(x, padding=padding), 4, (1, 1), edit=zeroed(3, [2]))
    return b.model()


def test_constant_and_unread_channels_go_through_a_depthwise_layer():
    assert widths(block("VALID")) == [5, 5, 4]


def test_a_constant_channel_stays_where_padding_makes_its_border_differ():
    assert widths(block("SAME")) == [7, 7, 4]


def test_a_kept_tensor_keeps_its_channels():
    assert widths(block("VALID"), kept=["depthwise_conv_2d1"]) == [8, 8, 4]


@pytest.mark.slow
@given(builders, st.data())
def test_removing_channels_changes_no_value(targets, b, data):
    x = b.input(1, 12, 12, 6)
    for _ in range(data.draw(st.integers(2, 5))):
        edit = zeroed(data.draw(st.sampled_from([0, 3])), data.draw(st.sets(st.integers(0, 5))))
        how = {"padding": data.draw(st.sampled_from(["SAME", "VALID"])), "activation": data.draw(activations)}
        if data.draw(st.integers(0, 2)):
            x = b.conv(x, 6, data.draw(st.sampled_from([(1, 1), (3, 3)])), edit=edit, **how)
        else:
            x = b.depthwise(x, edit=zeroed(3, data.draw(st.sets(st.integers(0, 5)))), **how)
    b.dense(x, 3)
    model = b.model()

    result = verify(model, targets("native"), as_samples(b.sample(), model.inputs))

    assert not result.first_difference, result.summary()
