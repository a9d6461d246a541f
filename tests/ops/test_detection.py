"""The detection post-process agrees with LiteRT, and refuses options that make no sense."""

from dataclasses import replace

import numpy as np
import pytest
from flatbuffers import flexbuffers
from hypothesis import find, given, settings
from hypothesis import strategies as st

from nnrig.errors import InputError
from support.generated.stateful_layers import DETECTIONS


def stored_options(builder):
    return flexbuffers.Loads(builder.operators[-1].custom_options)


def assert_detects_as_litert(builder, *targets):
    inputs, options = builder.sample(), stored_options(builder)
    [[*expected, count]] = builder.answers([inputs])
    # LiteRT leaves the places that it has no result for as they were.
    each, places = options["max_classes_per_detection"], np.arange(expected[1].size)
    filled = (places < count[0] * each) & (places % each < options["num_classes"])
    for target in targets:
        *outputs, our_count = target.load(builder.model()).run(inputs).outputs
        assert our_count == count
        for ours, theirs in zip(outputs, expected, strict=True):
            np.testing.assert_allclose(ours[0, filled], theirs[0, filled], atol=1e-5, strict=True)
            assert not ours[0, ~filled].any()


@pytest.mark.slow
@pytest.mark.parametrize("kind", DETECTIONS)
@given(data=st.data())
def test_the_same_boxes_survive_as_in_litert(targets, kind, data):
    assert_detects_as_litert(data.draw(DETECTIONS[kind]), *map(targets, ("reference", "sanitized", "native")))


@pytest.mark.renode
@settings(max_examples=8)
@given(st.one_of(*DETECTIONS.values()))
def test_the_same_boxes_survive_on_a_board(targets, builder):
    assert_detects_as_litert(builder, targets("renode:nucleo-h743zi"))


@pytest.mark.slow
@pytest.mark.parametrize(
    "change",
    [{"num_classes": 99}, {"max_detections": -1}, {"nms_iou_threshold": 0.0}, {"h_scale": "five"}, b"", b"\xff" * 9],
)
def test_senseless_options_are_refused(change):
    b = find(DETECTIONS["float32"], lambda builder: True)
    stored = change if isinstance(change, bytes) else bytes(flexbuffers.Dumps(stored_options(b) | change))
    b.operators[-1] = replace(b.operators[-1], custom_options=stored)
    with pytest.raises(InputError, match="is a DETECTION_POSTPROCESS, but"):
        b.model()
