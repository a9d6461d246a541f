"""A layer that is restricted to some of its outputs gives what the whole layer gives there."""

import itertools

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from nnrig.graph import Node, Tensor
from nnrig.ops import reference
from nnrig.ops.locality import reach, restricted
from nnrig.ops.pool import PoolOptions, pool_window
from nnrig.ops.registry import obstacles_of
from support.generated.builder import small_cnn
from support.generated.every_family import FAMILIES
from support.generated.families import CLAIMS, make_case

FLOAT = np.dtype(np.float32)
_FAMILIES = [family for family, _ in FAMILIES.values()]


def assert_parts_agree(node, values, rng):
    whole = reference.run_node(node, [tensor and values.get(tensor, tensor.data) for tensor in node.inputs])[0]
    for axis, size in enumerate(whole.shape):
        start, step, skipping = rng.integers((0, 1, 0), (size, 4, 2)).tolist()
        outputs = range(start, int(rng.integers(start, size)) + 1, step)
        if not (found := restricted(node, axis, outputs, bool(skipping))):
            continue
        smaller, taken = found
        operands = [tensor and tensor.data for tensor in smaller.inputs]
        for index, (tensor, each) in enumerate(zip(node.inputs, reach(node, axis), strict=True)):
            if tensor in values:
                operands[index] = np.take(values[tensor], taken[index], each.axis) if each else values[tensor]
        assert not obstacles_of(smaller)
        [actual], expected = reference.run_node(smaller, operands), np.take(whole, outputs, axis)
        # numpy adds floats in an order that depends on the shape.
        np.testing.assert_allclose(actual, expected, 1e-6 * (actual.dtype == FLOAT), strict=True)
        np.testing.assert_array_equal((smaller.output.view or np.asarray)(whole), expected, strict=True)


@pytest.mark.slow
@settings(max_examples=settings().max_examples * 2)
@given(st.one_of(_FAMILIES), st.integers(0, 2**32))
def test_parts_of_random_layers_equal_the_whole(case, seed):
    graph = case.model().graph
    values = dict(reference.trace(graph, case.sample()))
    for node in graph.nodes:
        assert_parts_agree(node, values, np.random.default_rng(seed))


@pytest.mark.slow
def test_parts_of_each_operator_in_each_type_equal_the_whole():
    for (operator, dtype), seed in itertools.product(CLAIMS, range(3)):
        case = make_case(operator, dtype, seed)
        graph = case.model().graph
        assert_parts_agree(graph.nodes[0], dict(reference.trace(graph, case.sample())), case.rng)


def _pairs(low, high):
    return st.tuples(st.integers(low, high), st.integers(low, high))


@given(
    st.builds(
        PoolOptions,
        _pairs(1, 4),
        _pairs(1, 3),
        st.just("SAME") | st.tuples(_pairs(0, 2), _pairs(0, 2)),
        dilation=_pairs(1, 2),
        ceil_mode=st.booleans(),
        count_include_pad=st.booleans(),
    ),
    _pairs(7, 12),
    st.integers(0, 2**32),
)
def test_parts_of_an_average_count_the_same_cells_at_the_edges(options, size, seed):
    image, rng = Tensor("image", (1, *size, 2), FLOAT), np.random.default_rng(seed)
    shape = pool_window(Node("AVERAGE_POOL_2D", (image,), (), options)).output_shape
    node = Node("AVERAGE_POOL_2D", (image,), (Tensor("mean", shape, FLOAT),), options)

    assert_parts_agree(node, {image: rng.random(image.shape, np.float32)}, rng)


def test_the_layers_of_a_cnn_are_local_along_its_rows_until_it_is_flattened():
    nodes = small_cnn().model().graph.nodes

    assert [bool(reach(node, 1)) for node in nodes] == [True] * 6 + [False] * 3
    assert restricted(nodes[0], 1, range(4, 6))[1] == (range(3, 7), None, None)
