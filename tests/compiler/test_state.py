"""State lasts between runs, however a model reads and assigns it, and a reset brings back the first values."""

import json

import numpy as np
import pytest
import robot.running
from hypothesis import given
from hypothesis import strategies as st

from nnrig.checks.verify import verify
from nnrig.compiler import CompileOptions
from nnrig.errors import InputError
from nnrig.frontends import parse_model
from nnrig.ops import reference
from nnrig.quantizer.tflite.writer import Operator, Tensor, write_model
from nnrig.samples.arrays import as_samples
from nnrig.samples.streaming import run_samples
from nnrig.targets import Model
from support.generated.builder import Builder
from support.generated.tflite_micro_answer import tflite_micro_runs

SHAPE = (1, 3, 3, 5)


class Stateful(Builder):
    """Has resource variables, which a CALL_ONCE initialises."""

    def __init__(self, seed, variables):
        super().__init__(seed)
        self.setup, self.handles = [], []
        self.operators.append(Operator("CALL_ONCE", [], [], "CallOnceOptions", {"InitSubgraphIndex": 1}))
        for index in range(variables):
            self.handles.append(self._handle(self.operators, index))
            first = Tensor(f"first{index}", SHAPE, "int8", 0.1, 3, data=self.values(SHAPE))
            self.setup.append(Operator("ASSIGN_VARIABLE", [self._handle(self.setup, index), first], []))

    def _handle(self, operators, index):
        handle, names = Tensor(f"handle{index}", (), "resource"), {"Container": "", "SharedName": f"v{index}"}
        operators.append(Operator("VAR_HANDLE", [], [handle], "VarHandleOptions", names))
        return handle

    def read(self, index):
        return self.layer("READ_VARIABLE", [self.handles[index]], SHAPE, self.scale(), self.zero_point())

    def assign(self, index, value):
        self.operators.append(Operator("ASSIGN_VARIABLE", [self.handles[index], value], []))

    def tflite(self, *outputs):
        return write_model(self.inputs, self.operators, outputs or self.outputs, self.setup)


@st.composite
def stateful_models(draw):
    """Reads and assignments in any order: swaps, shift registers, and outputs that are old values."""
    b = Stateful(draw(st.integers(0, 2**32)), 3)
    variables, tensors = st.integers(0, 2), [b.input(*SHAPE), b.read(0)]
    for kind in draw(st.lists(st.sampled_from(["read", "assign"] * 2 + ["add", "conv", "reshape"]), min_size=6)):
        x, y = draw(st.sampled_from(tensors[::-1])), draw(st.sampled_from(tensors))
        if kind == "assign":
            b.assign(draw(variables), x)
        else:
            layers = {
                "read": (b.read, draw(variables)),
                "add": (b.add, x, y),
                "conv": (b.conv, x, SHAPE[3]),
                "reshape": (b.reshape, x, *SHAPE),
            }
            layer, *arguments = layers[kind]
            tensors.append(layer(*arguments))
    b.outputs = list(dict.fromkeys([tensors[-1], *draw(st.lists(st.sampled_from(tensors[1:]), max_size=2))]))
    return b


def accumulator():
    b = Stateful(1, 1)
    b.outputs = [b.add(b.input(*SHAPE), b.read(0))]
    b.assign(0, b.outputs[0])
    return b


def assert_runs_resets_and_runs_again(builder, target):
    samples = [builder.sample() for _ in range(4)]
    expected = tflite_micro_runs(builder.tflite(), samples, len(builder.outputs))
    session = target.load(builder.model())
    for _ in range(2):
        np.testing.assert_equal([session.run(sample).outputs for sample in samples], expected)
        session.reset()


@pytest.mark.slow
@given(stateful_models())
def test_variables_behave_as_in_tflite_micro_and_again_after_a_reset(targets, builder):
    for name in ("reference", "native", "sanitized"):
        assert_runs_resets_and_runs_again(builder, targets(name))


@pytest.mark.slow
@given(stateful_models())
def test_verify_carries_state_from_sample_to_sample(targets, builder):
    model = builder.model()
    result = verify(model, targets("sanitized"))
    assert not result.first_difference, result.summary()


@pytest.mark.renode
def test_a_board_keeps_state_and_resets_it(targets):
    assert_runs_resets_and_runs_again(accumulator(), targets("renode:nucleo-f429zi"))


ROBOT_SUITE = """
*** Settings ***
Library    nnrig.robot.Nnrig

*** Test Cases ***
A Reset Brings Back The First Answer
    Open Target    native
    Load Model    ${MODEL}
    Run Model    ${FIRST}
    ${second}=    Run Model    ${FIRST}
    Reset State
    ${again}=    Run Model    ${FIRST}
    Should Be True    $again[0].tolist() == ${EXPECTED} != $second[0].tolist()
"""


def test_robot_framework_resets_state(tmp_path):
    b, model, first = accumulator(), tmp_path / "m.tflite", tmp_path / "first.npz"
    [x] = b.sample()
    [[y]] = tflite_micro_runs(b.tflite(), [[x]])
    model.write_bytes(b.tflite())
    np.savez(first, input_0=x)
    variables = [f"MODEL:{model}", f"FIRST:{first}", f"EXPECTED:{y.tolist()}"]

    result = robot.running.TestSuite.from_string(ROBOT_SUITE).run(output=None, variable=variables)

    assert result.suite.tests[0].passed, result.suite.tests[0].message


def test_eight_samples_in_one_call_equal_eight_calls(targets):
    b = accumulator()
    model, inputs = b.model(), b.values((8, *SHAPE))
    session = targets("native").load(model)

    [together] = run_samples(session, as_samples([inputs], model.inputs)).outputs
    session.reset()

    np.testing.assert_equal([session.run([x]).outputs[0] for x in inputs], list(together))


def test_a_new_value_is_computed_straight_into_its_state():
    state, after = (
        layer for layer in accumulator().model().compile("host").file.layers if layer.operator in ("STATE", "ADD")
    )
    assert state.offset == after.offset and len(after.kernels) == 1


def test_an_initial_value_of_another_size_is_refused():
    b = accumulator()
    handle, _ = b.setup[1].inputs
    b.setup[1] = Operator("ASSIGN_VARIABLE", [handle, b.constant(7)], [])
    with pytest.raises(InputError, match="'v0' starts with another size"):
        parse_model(b.tflite(), "model")


def with_explicit_state():
    b = Builder(2)
    x, old = b.input(*SHAPE), b.input(*SHAPE)
    y = b.add(x, old)
    new = b.layer("ADD", [y, x], SHAPE, old.scales, old.zero_point, "AddOptions")
    return b, b.tflite(y, new), new, old


@pytest.mark.parametrize("target", ["reference", "native"])
def test_a_tied_output_feeds_its_input(nnrig, tmp_path, target):
    b, model, new, old = with_explicit_state()
    inputs, state, expected = b.values((8, *SHAPE)), np.full(SHAPE, old.zero_point, np.int8), []
    for x in inputs:
        [[y, state]] = tflite_micro_runs(model, [[x, state]], 2)
        expected.append(y)
    (tmp_path / "m.tflite").write_bytes(model)
    np.save(tmp_path / "x.npy", inputs)
    result = nnrig("run", "m.tflite", "-t", target, "-i", "x.npy", "--tie-state", f"{new.name}={old.name}", "--json")
    assert json.loads(result.stdout)["outputs"] == {"output_0": np.array(expected).tolist()}


@pytest.mark.parametrize(
    ("ties", "message"),
    [
        ([("nothing", "in1")], "no output 'nothing'.*'add0', 'add1'"),
        ([("add1", "in9")], "no input 'in9'"),
        ([("add0", "in1")], "scale .* they differ"),
        ([("add1", "in1"), ("add0", "in1")], "no input 'in1' left"),
    ],
)
def test_a_tie_that_cannot_be_made_is_explained(ties, message):
    model = Model(parse_model(with_explicit_state()[1], "model"), CompileOptions(tie_states=tuple(ties)))
    with pytest.raises(InputError, match=message):
        model.compile("host")


def test_a_variable_that_is_read_before_end_at_is_still_assigned_after_it():
    b = Stateful(0, 2)
    total = b.add(b.input(*SHAPE), b.read(0))
    b.assign(0, b.add(total, total))
    b.assign(1, total)
    whole = parse_model(data := b.tflite(total, b.add(total, b.read(1))), "m")
    short, memories = Model.parse(data, "m", None, CompileOptions(ends=(total.name,))).graph, ({}, {})

    assert (len(whole.states), len(short.states)) == (2, 1)
    for inputs in (b.sample() for _ in range(3)):
        ours, theirs = (
            reference.run(graph, inputs, memory)[0] for graph, memory in zip((short, whole), memories, strict=True)
        )
        np.testing.assert_array_equal(ours, theirs)
