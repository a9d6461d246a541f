import contextlib
from dataclasses import replace

import numpy as np
import pytest
import tflite
from hypothesis import given, settings
from hypothesis import strategies as st

from nnrig.checks.verify import verify
from nnrig.compiler import compile_graph
from nnrig.errors import InputError, UnsupportedError
from nnrig.frontends import parse_model
from nnrig.ops import reference
from nnrig.ops.registry import OPERATORS
from nnrig.quantizer.tflite.writer import Operator, Tensor, constant
from nnrig.targets import Model
from support.generated.builder import Builder, small_cnn
from support.generated.families import FAMILIES, make_case
from support.generated.tflite_micro_answer import tflite_micro_outputs


def test_all_unsupported_operators_come_in_one_message():
    b = Builder()
    x = b.input(1, 4)
    for name in ("RFFT2D", "MyOwnOp", "SKIP_GRAM"):
        x = b.layer(name, [x], x.shape, 1.0, 0)

    with pytest.raises(UnsupportedError, match=r"(?s)RFFT2D.*'rfft2d0'.*CUSTOM:MyOwnOp.*SKIP_GRAM"):
        b.model()


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "is empty"),
        (b"version https://git-lfs.github.com/spec/v1\n", "git lfs pull"),
        (b"\x10\0\0\0RTM2" + bytes(40), r"\.rtm file"),
        (b"\x89HDF\r\n\x1a\n", "Convert it"),
        (b"<!DOCTYPE html>", "starts with b'<!DOCTYP'"),
    ],
)
def test_a_foreign_file_is_named_for_what_it_is(content, message):
    with pytest.raises(InputError, match=message):
        parse_model(content, "m.tflite")


def test_a_model_cut_short_anywhere_is_refused():
    whole = small_cnn().tflite()
    for length in range(8, len(whole) - 16, 61):
        with pytest.raises(InputError, match="cut short"):
            parse_model(whole[:length], "m.tflite")


@pytest.mark.slow
@given(st.integers(0, 2**32))
def test_a_damaged_model_compiles_or_is_refused_with_a_message(seed):
    rng, whole = np.random.default_rng(seed), np.frombuffer(small_cnn().tflite(), np.uint8)
    for _ in range(4):
        damaged = whole.copy()
        damaged[rng.integers(len(whole), size=3)] = rng.choice([0, 1, 2, 127, 128, 255, rng.integers(256)], 3)
        with contextlib.suppress(InputError, UnsupportedError):
            assert compile_graph(parse_model(damaged.tobytes(), "m.tflite")).file.outputs


def test_a_declared_shape_that_contradicts_the_operator_is_refused():
    b = Builder()
    output = b.conv(b.input(1, 5, 5, 2), 3)
    b.operators[0] = replace(b.operators[0], outputs=[replace(output, shape=(1, 9, 5, 3))])

    with pytest.raises(InputError, match="declared as 1x9x5x3 where its inputs give 1x5x5x3"):
        b.model()


def test_layers_out_of_order_are_refused():
    b = small_cnn()
    b.operators.reverse()

    with pytest.raises(InputError, match="used before it is computed"):
        b.model()


def test_tensors_with_the_same_name_are_told_apart():
    b = Builder()
    output = b.softmax(b.input(1, 4))
    b.operators[0] = replace(b.operators[0], outputs=[replace(output, name="in0")])

    graph = b.model().graph

    assert graph.inputs[0].name != graph.outputs[0].name


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", sorted(FAMILIES))
@settings(max_examples=settings().max_examples // 60)
@given(seed=st.integers(0, 2**32))
def test_a_damaged_layer_is_refused_or_runs_as_its_reference_does(targets, name, seed):
    rng, types = np.random.default_rng([seed, *name.encode()]), OPERATORS[name].types
    whole = np.frombuffer(make_case(name, types[rng.integers(len(types))], rng).tflite(), np.uint8)
    for _ in range(8):
        damaged = whole.copy()
        damaged[rng.choice(np.flatnonzero(whole < 64), 2)] = rng.choice([0, 1, 2, 3, 4, 7, 9, 128, 255], 2)
        try:
            model = Model(parse_model(damaged.tobytes(), "m.tflite"))
        except (InputError, UnsupportedError):
            continue
        if sum(tensor.size for tensor in model.graph.flowing) < 100_000:
            result = verify(model, targets("sanitized"))
            assert not result.first_difference, result.summary()


def test_tensors_that_cannot_be_read_are_listed_with_the_other_obstacles():
    b = Builder()
    x = b.input(1, 4)
    words = Tensor("words", (1,), "string", data=np.frombuffer(b"not a number", np.uint8))
    b.layer("GATHER", [words, x], (1, 4), 1.0, 0)
    b.layer("CONCATENATION", [x, constant("nothing", np.zeros((1, 0), np.int8))], (1, 4), 1.0, 0)
    b.layer("WHILE", [b.reshape(x, *[1] * 6, 4)], (1, 4), 1.0, 0)

    with pytest.raises(
        UnsupportedError, match=r"(?s)GATHER on tensors that are not.*CONCATENATION on empty.*RESHAPE.*6 dim.*unrolled"
    ):
        b.model()


def test_an_empty_shape_makes_a_scalar():
    b = Builder()
    b.reshape(b.input(1, 1))

    assert reference.run(b.model().graph, [np.int8([[7]])]) == [7]


def test_int4_weights_are_read_as_tflite_micro_reads_them():
    b = Builder()
    b.dense(b.input(1, 9), 5, per_channel=False)
    x, weights, bias = b.operators[0].inputs
    packed = replace(weights, dtype="int4", scales=16 * weights.scales, data=b.values((5, 9)) >> 4)
    b.operators[0] = replace(b.operators[0], inputs=[x, packed, replace(bias, scales=16 * bias.scales)])
    inputs = b.sample()

    np.testing.assert_equal(reference.run(b.model().graph, inputs), tflite_micro_outputs(b.tflite(), inputs))


def test_a_small_file_that_shares_its_tables_cannot_describe_a_vast_model():
    b = Builder()
    x = b.input(1, 4)
    b.layer("CONCATENATION", [x] * 5000, (5000, 4), x.scales, x.zero_point)
    b.operators += [b.operators[0], *[Operator("RELU", [x], [x])] * 500]
    data = bytearray(b.tflite())
    subgraph = tflite.Model.GetRootAs(data).Subgraphs(0)
    start = subgraph._tab.Vector(subgraph._tab.Offset(10))
    entries = np.frombuffer(data, "<u4", len(b.operators), start)
    entries[:] = entries[0] - 4 * np.arange(len(entries))

    with pytest.raises(InputError, match="over and over"):
        parse_model(bytes(data), "m.tflite")


@pytest.mark.parametrize("shape", [(2**31 - 1,) * 4, (1, -5), (65536, 65536, 0)])
def test_a_size_that_overflows_is_refused(shape):
    b = Builder()
    b.layer("RELU", [b.input(*shape)], shape, 1.0, 0)

    with pytest.raises(UnsupportedError, match="268,435,456 bytes"):
        b.model()
