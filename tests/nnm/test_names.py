"""A file stores short forms of long names, and all who know the whole names still find their layers."""

import numpy as np
import pytest

from nnrig import rt
from nnrig.compiler import CompileOptions
from nnrig.frontends import parse_model
from nnrig.nnm.names import with_whole_names
from nnrig.nnm.reader import parse
from nnrig.quantizer.tflite.writer import Operator, Tensor, write_model
from nnrig.targets import Model
from support.generated.onnx_models import assert_verifies


def chain(count, **options):
    """Its names differ only at their ends, which no label shows."""
    names = [f"model/block/Abs;{'fused/é;' * 30}{at}" for at in range(count + 1)]
    tensors = [Tensor(name, (1, 4), "float32") for name in names]
    operators = [Operator(("NEG", "SQUARE")[at % 2], [tensors[at]], [tensors[at + 1]]) for at in range(count)]
    data = write_model(tensors[:1], operators, tensors[-1:])
    return Model(parse_model(data, "chain.tflite"), CompileOptions(**options)), names


def names_of(file):
    return [layer.tensor.name for layer in file.layers]


@pytest.mark.parametrize(("count", "goal", "are_short"), [(5, "speed", False), (5, "flash", True), (30, "speed", True)])
def test_inner_names_are_shortened_where_that_pays(count, goal, are_short):
    model, names = chain(count, optimize=goal)
    stored = names_of(parse(model.compile("cortex-m4").file.blob))

    assert (stored[0], stored[-1]) == (names[0], names[-1]) and len(set(stored)) == len(names)
    assert all(len(name) < 20 for name in stored[1:-1]) if are_short else stored == names


def test_a_kept_tensor_keeps_its_name():
    _, names = chain(30)
    model, _ = chain(30, keep_tensors=(names[7],))

    assert names_of(parse(model.compile("cortex-m4").file.blob))[7] == names[7]


def test_the_runtime_finds_each_layer_by_its_whole_name():
    model, names = chain(30)
    loaded = rt.Model(model.compile("host").file.blob)

    assert [loaded.layer(name).index for name in names] == list(range(len(names)))


def test_checks_and_messages_give_the_whole_names(targets):
    model, names = chain(30)
    compiled = model.compile("cortex-m4")
    stored = parse(compiled.file.blob)

    assert [each.layer.name for each in assert_verifies(model, targets("native"), [np.ones((1, 4), "f4")])] == names[1:]
    assert names_of(with_whole_names(stored, names)) == names
    assert "~" not in compiled.in_source_terms(message := f"It stopped in {stored.layer_name(7)}.") and "~" in message
