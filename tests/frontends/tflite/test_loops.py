"""Keras's recurrent layers give LiteRT's answers, and an LSTM or a GRU runs as one layer."""

import contextlib
from dataclasses import replace
from functools import partial

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from nnrig.compiler import CompileOptions, compile_graph
from nnrig.errors import InputError, UnsupportedError
from nnrig.frontends import parse_model
from nnrig.frontends.tflite import loops
from nnrig.targets import Model
from support.generated.keras_loops import Keras
from support.generated.litert_answer import litert_runs
from support.generated.onnx_models import assert_verifies, sample_for, working_operators

LSTM = "UNIDIRECTIONAL_SEQUENCE_LSTM"
KINDS = {"lstm": (2, LSTM), "gru": (1, "GRU")}


@pytest.fixture(scope="module")
def run(targets):
    def run(data, **options):
        model = Model(parse_model(data, "m.tflite"), CompileOptions(**options))
        inputs = sample_for(model)
        assert_verifies(model, targets("native"), inputs)
        [theirs] = litert_runs(data, [inputs], len(model.outputs))
        for ours, expected in zip(targets("native").load(model).run(inputs).outputs, theirs, strict=True):
            np.testing.assert_allclose(ours, expected, atol=1e-5, strict=True)
        return working_operators(model)

    return run


@pytest.mark.parametrize("kind", KINDS)
@settings(max_examples=8)
@given(
    steps=st.integers(2, 5), batch=st.integers(1, 3), units=st.integers(1, 5), start=st.sampled_from(["zero", "input"])
)
def test_a_loop_around_a_cell_runs_as_one_layer(run, kind, steps, batch, units, start):
    k, (count, operator) = Keras(steps, batch), KINDS[kind]
    assert run(k.tflite(*k.loop(getattr(k, kind), k.input, k.states(count, units, start)))) == [operator]


def test_stacked_loops_run_as_one_layer_each(run):
    k = Keras()
    sequence, *_ = k.loop(k.lstm, k.input, k.states(2, 3))
    _, last = k.loop(k.gru, sequence, k.states(1, 3))
    assert run(k.tflite(last)) == [LSTM, "GRU"]


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(("start", "how"), [("constant", {}), ("zero", {"first": 1}), ("zero", {"stride": 2})])
def test_a_loop_with_a_learnt_start_or_that_skips_rows_keeps_its_answer(run, kind, start, how):
    k, (count, operator) = Keras(6), KINDS[kind]
    operators = run(k.tflite(*k.loop(getattr(k, kind), k.input, k.states(count, 2, start), **how)))
    assert (operator in operators) == ("stride" not in how)


def test_other_cells_run_step_by_step_and_their_results_are_joined_once(run):
    k = Keras()
    sequence, _ = k.loop(k.simple, k.input, k.states(1, 2))
    operators = run(k.tflite(*k.loop(partial(k.gru, one=0.5), sequence, k.states(1, 2))))
    assert "GRU" not in operators
    assert operators.count("CONCATENATION") == 2


@pytest.mark.parametrize("kind", KINDS)
def test_weights_of_8_bits_stay_so_in_the_one_layer(targets, kind):
    def model(narrow):
        k = Keras(2, depth=32, narrow_weights=narrow)
        return Model(parse_model(k.tflite(*k.loop(getattr(k, kind), k.input, k.states(KINDS[kind][0], 32))), "m"))

    narrow, wide = model(True), model(False)
    assert_verifies(narrow, targets("native"))
    assert working_operators(narrow) == [KINDS[kind][1]]
    assert len(narrow.compile("host").file.blob) < len(wide.compile("host").file.blob) / 2


def test_a_loop_whose_end_depends_on_the_input_is_refused():
    k = Keras()
    k.inputs.append(k.tensor((), "int32"))
    with pytest.raises(UnsupportedError, match="operator WHILE"):
        parse_model(k.tflite(*k.loop(k.simple, k.input, k.states(1, 2), end=k.inputs[1])), "m.tflite")


def test_a_loop_without_an_end_is_refused(monkeypatch):
    monkeypatch.setattr(loops, "MAX_UNROLLED_OPERATORS", 200)
    k = Keras()
    with pytest.raises(UnsupportedError, match="unroll to over 200 operators"):
        parse_model(k.tflite(*k.loop(k.simple, k.input, k.states(1, 2), stride=0)), "m.tflite")


def test_a_body_that_does_not_suit_its_loop_is_refused():
    k = Keras()
    outputs = k.loop(k.simple, k.input, k.states(1, 2))
    k.parts[1] = replace(k.parts[1], outputs=k.parts[1].outputs[1:])
    with pytest.raises(InputError, match="does not suit its condition or its body"):
        parse_model(k.tflite(*outputs), "m.tflite")


@pytest.mark.filterwarnings("ignore")
def test_a_damaged_loop_compiles_or_is_refused_with_a_message(monkeypatch):
    monkeypatch.setattr(loops, "MAX_UNROLLED_OPERATORS", 200)
    k, rng = Keras(2), np.random.default_rng(0)
    whole = np.frombuffer(k.tflite(*k.loop(k.gru, k.input, k.states(1, 2))), np.uint8)
    for _ in range(settings().max_examples // 2):
        damaged = whole.copy()
        damaged[rng.choice(np.flatnonzero((whole > 0) & (whole < 8)), 2)] = rng.choice([0, 1, 2, 3, 4, 255], 2)
        with contextlib.suppress(InputError, UnsupportedError):
            assert compile_graph(parse_model(damaged.tobytes(), "m.tflite")).file.outputs


def test_a_step_that_two_others_continue_belongs_to_one_layer(run):
    k = Keras(2)

    def step(turn, *states):
        k.rng = np.random.default_rng(0)  # The same weights each time.
        row = k.apply("GATHER", k.input, k.constant(turn), like=k.tensor((1, 3)), table="GatherOptions")
        return k.lstm(row, *states)

    first = step(0, *k.states(2, 2, "input"))
    assert run(k.tflite(step(1, *first)[0], step(1, *first)[0])).count(LSTM) == 1
