import pytest
from hypothesis import given
from hypothesis import strategies as st

from nnrig.wording import layer_label


@pytest.mark.parametrize(
    ("name", "label"),
    [
        ("pooled", "pooled"),
        ("/encoder/layers.0/Conv_output_0", "/encoder/layers.0/Conv_output_0"),
        ("functional_3/sequential_1/pool/MaxPool2d", "pool/MaxPool2d"),
        ("model/act/Relu;model/sum/add", "act/Relu"),
        ("model/act/Relu;model/other/depthwise;model/mine/Conv2D1", "mine/Conv2D1"),
        ("model/act/Relu;model/mine/depthwise;model/other/Conv2D;model/mine/BiasAdd", "mine/depthwise"),
        ("a_network_with_a_long_name/its_second_block/unit_7/Relu6", "its_second_block/unit_7/Relu6"),
    ],
)
def test_a_label_is_the_part_of_a_name_that_the_user_chose(name, label):
    assert layer_label(name) == label


@given(st.lists(st.sampled_from(["/", ";", "model/", "MatMul", "x", "y" * 30]), min_size=1).map("".join))
def test_any_name_has_a_short_label(name):
    assert 0 < len(layer_label(name)) <= 40
