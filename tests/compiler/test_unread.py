"""Only what is read is computed, and it is what the whole model computes there."""

import pytest
from hypothesis import given, settings

from nnrig.checks.verify import verify
from nnrig.compiler.passes import run_passes
from nnrig.ops.registry import OPERATORS, check_graph
from support.generated.faulty import faulty, flipping
from support.generated.onnx_models import model_of
from support.generated.sequences import Sequence, cropped_networks, keras_tcn, pytorch_tcn


def passed(model, *kept):
    graph = run_passes(model.graph, frozenset(kept))
    check_graph(graph)
    return graph


def positions(graph):
    """How many each convolution computes."""
    return [node.output.shape[1] * node.output.shape[2] for node in graph.nodes if node.operator == "CONV_2D"]


def macs(graph):
    return sum(OPERATORS[node.operator].macs(node) for node in graph.nodes)


@pytest.mark.slow
@settings(max_examples=settings().max_examples // 2)
@given(cropped_networks)
def test_cropped_networks_equal_the_reference_in_no_more_work(targets, b):
    model = b.model()
    result = verify(model, targets("native"))

    assert result.passed, result.summary()
    assert macs(passed(model)) <= macs(model.graph)


@pytest.mark.parametrize(("length", "expected"), [(40, [7, 3, 1]), (10, [5, 3, 1])])
@pytest.mark.parametrize("source", ["int8", "float32", "onnx"])
def test_a_causal_stack_read_at_its_last_step_computes_only_the_tree_below_that(targets, source, length, expected):
    model = model_of(pytorch_tcn(length)) if source == "onnx" else keras_tcn(source, length).model()
    result, graph = verify(model, targets("native")), passed(model)

    assert result.passed, result.summary()
    assert positions(graph) == expected
    assert not {"RELU", "PAD"} & {node.operator for node in graph.nodes}


def cropped_image():
    b = Sequence("int8", 0)
    inner = b.conv(b.input(1, 12, 12, 4), 4)
    b.relu(b.crop(b.crop(b.conv(inner, 4), 1, 0, 4), 2, 6, 9))
    return b.model(), inner.name


def test_a_crop_of_an_image_shrinks_the_layers_before_it_except_one_that_is_kept():
    model, inner = cropped_image()

    assert positions(passed(model)) == [5 * 5, 4 * 3]
    assert positions(passed(model, inner)) == [12 * 12, 4 * 3]


def test_verify_places_a_fault_in_a_cropped_layer_in_the_source_tensor():
    model, inner = cropped_image()
    result = verify(model, faulty(inner, flipping((0, 0, 0, 1))))

    assert result.first_difference.name == inner
    assert "at [0, 0, 5, 1]" in result.summary()


def test_a_small_crop_stays_behind_a_layer_whose_inputs_would_both_have_to_be_copied():
    b = Sequence("int8", 0)
    b.crop(b.add(b.input(1, 50, 1, 8), b.input(1, 50, 1, 8)), 1, 1, 50)

    assert [node.operator for node in passed(b.model()).nodes] == ["ADD", "STRIDED_SLICE"]
