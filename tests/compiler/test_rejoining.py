"""Slices that a concatenation joins again, and functions of an enlarged image."""

import pytest

from nnrig.checks.verify import verify
from nnrig.compiler.passes import run_passes
from support.generated.sequences import Sequence


def checked_nodes(targets, b):
    result = verify(b.model(), targets("native"))
    assert result.passed, result.summary()
    return run_passes(b.model().graph, frozenset()).nodes


@pytest.mark.parametrize("rescaled", ["", "all", "first"])
@pytest.mark.parametrize(
    ("spans", "rejoins"),
    [([(0, 3), (3, 8)], True), ([(3, 8), (0, 3)], False), ([(0, 3), (3, 7)], False), ([(0, 4), (3, 7)], False)],
)
def test_slices_are_rejoined_only_if_they_make_up_their_tensor(targets, spans, rejoins, rescaled):
    b = Sequence("int8", 0)
    x = b.input(1, 3, 2, 8)
    pieces, scale = [b.crop(x, 3, *span) for span in spans], x.scales * (2 if rescaled else 1)
    other = b.input(1, 3, 2, 2, scale=scale, zero_point=x.zero_point)
    for at in {"": (), "first": (0,), "all": (0, 1)}[rescaled]:
        pieces[at] = b.layer("QUANTIZE", [pieces[at]], pieces[at].shape, scale, x.zero_point)
    shape = (1, 3, 2, 4 + sum(piece.shape[3] for piece in pieces))
    b.layer("CONCATENATION", [other, *pieces, other], shape, scale, x.zero_point, "ConcatenationOptions", Axis=3)

    assert len(checked_nodes(targets, b)[-1].inputs) == (3 if rejoins and rescaled != "first" else 4)


@pytest.mark.parametrize(("size", "computed"), [((8, 6), (4, 3)), ((7, 4), (4, 3)), ((2, 12), (2, 12))])
def test_a_change_of_scale_runs_before_a_resize_that_repeats_every_pixel(targets, size, computed):
    b = Sequence("int8", 0)
    x = b.input(1, 4, 3, 2)
    y = b.moved("RESIZE_NEAREST_NEIGHBOR", x, [size], (1, *size, 2), "ResizeNearestNeighborOptions")
    b.layer("QUANTIZE", [y], y.shape, x.scales * 2, 3)

    [rescaling] = [node for node in checked_nodes(targets, b) if node.operator == "QUANTIZE"]
    assert rescaling.output.shape[1:3] == computed
