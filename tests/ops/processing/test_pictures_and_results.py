"""Resizing, top-k and suppression in numpy, against Pillow and plain Python."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from scipy import ndimage

from nnrig.ops.processing.nms import NmsOptions, nms
from nnrig.ops.processing.resize import PictureResizeOptions, resize_picture
from nnrig.ops.processing.top_k import top_k

seeds = st.integers(0, 2**32)
FILTERS = {
    "nearest": Image.Resampling.NEAREST,
    "bilinear": Image.Resampling.BILINEAR,
    "bicubic": Image.Resampling.BICUBIC,
    "area": Image.Resampling.BOX,
    "lanczos": Image.Resampling.LANCZOS,
}


@pytest.mark.parametrize("method", FILTERS)
@given(seed=seeds)
def test_a_resized_picture_equals_pillows_byte_for_byte(method, seed):
    rng = np.random.default_rng(seed)
    *before, height, width = rng.integers(1, 60, 4).tolist()
    pixels = rng.integers(0, 256, (*before, 3), np.uint8)

    ours = resize_picture(PictureResizeOptions(height, width, method), pixels)

    # Given both sizes at once, newer Pillows go down first where that is quicker.
    picture, resample = Image.fromarray(pixels), FILTERS[method]
    across = picture.resize((width, before[0]), resample)
    np.testing.assert_array_equal(ours, across.resize((width, height), resample), strict=True)
    if method in ("nearest", "bilinear", "area"):
        assert np.abs(ours - np.array(picture.resize((width, height), resample), int)).max() <= 1


@given(seed=seeds)
def test_bilinear_without_antialiasing_is_within_a_step_of_scipys(seed):
    rng = np.random.default_rng(seed)
    *before, height, width = rng.integers(1, 60, 4).tolist()
    pixels = rng.integers(0, 256, (*before, 1), np.uint8)
    zoom = (height / before[0], width / before[1], 1)

    ours = resize_picture(PictureResizeOptions(height, width, antialias=False), pixels)

    assert np.abs(ours - ndimage.zoom(pixels, zoom, int, order=1, mode="nearest", grid_mode=True)).max() <= 1


def test_top_k_takes_the_earlier_of_equal_values_and_nan_last():
    values, indices = top_k(np.array([np.nan, 1, 3, -np.inf, 3], np.float32), 5)

    np.testing.assert_array_equal(values, [3, 3, 1, -np.inf, np.nan])
    assert indices.tolist() == [2, 4, 1, 3, 0]


def covered_share(first, second):
    cells = [{(y, x) for y in range(box[0], box[2]) for x in range(box[1], box[3])} for box in (first, second)]
    return len(cells[0] & cells[1]) / max(len(cells[0] | cells[1]), 1)


@given(seed=seeds, by_class=st.booleans())
def test_suppression_keeps_what_counting_cells_keeps(seed, by_class):
    rng = np.random.default_rng(seed)
    low, scores = rng.integers(0, 6, (20, 2)), rng.integers(0, 16, (20, 3)) / 16
    corners = np.hstack([low, low + rng.integers(0, 7, (20, 2))])
    pairs = [(box, label) for box in range(20) for label in (range(3) if by_class else [scores[box].argmax()])]
    kept = []
    for box, label in sorted((pair for pair in pairs if scores[pair] >= 0.5), key=lambda pair: -scores[pair]):
        rivals = [other for other, theirs in kept if theirs == label or not by_class]
        if all(covered_share(corners[box], corners[other]) <= 0.25 for other in rivals):
            kept.append((box, label))

    assert list(zip(*nms(NmsOptions(12, 0.5, 0.25, by_class), corners, scores), strict=True)) == kept[:12]
