"""Every builtin operator that TFLite Micro runs is read, and so are branches and ranges as converters write them."""

import re
from contextlib import suppress

import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema
from tflite_micro.python.tflite_micro import runtime

from nnrig.checks.verify import verify
from nnrig.errors import UnsupportedError
from nnrig.frontends import parse_model
from nnrig.ops.registry import OPERATORS
from nnrig.quantizer.tflite.writer import Document, Operator, Subgraph, Tensor, constant, serialize, write_model
from nnrig.targets import Model
from support.generated.editing import Edited, made
from support.generated.tflite_micro_answer import tflite_micro_runs

WRITTEN_OUT = {"CALL_ONCE", "IF", "VAR_HANDLE", "WHILE"}
"""The frontend leaves no layer of these. IF is tested here, and the others beside this file."""


def floats(name, shape=(2, 3)):
    return Tensor(name, shape, "float32")


def tflite_micros_builtins(capfd):
    """It looks up a model's operators in order, and says which is the first that it lacks."""
    x, y, z = map(floats, "xyz")
    edited = Edited(write_model([x], [Operator("ABS", [x], [y]), Operator("SKIP_GRAM", [y], [z])], [z]))
    handle = {"builtinOptionsType": schema.BuiltinOptions.VarHandleOptions, "builtinOptions": made("VarHandleOptions")}
    for name, code in vars(schema.BuiltinOperator).items():
        if name.isupper() and name not in ("CUSTOM", "SKIP_GRAM"):
            vars(edited.model.operatorCodes[0]).update(builtinCode=code, deprecatedBuiltinCode=min(code, 127))
            vars(edited.graph.operators[0]).update(handle if name == "VAR_HANDLE" else {"builtinOptionsType": 0})
            with suppress(RuntimeError):
                runtime.Interpreter.from_bytes(edited.tflite())
            if re.search(r"builtin opcode 'SKIP_GRAM'", "".join(capfd.readouterr())):
                yield name


@pytest.mark.slow
def test_every_builtin_operator_of_tflite_micro_is_run(capfd):
    theirs = set(tflite_micros_builtins(capfd))
    assert {"ADD_N", "CONV_2D", "ZEROS_LIKE"} < theirs
    assert theirs - OPERATORS.keys() == WRITTEN_OUT


def branching(condition=None, gathers=False):
    """Gives tanh(x) and x, or else -x and a constant."""
    x, flag, y, z = floats("x"), Tensor("flag", (1,), "bool"), floats("y"), floats("z")
    first, second = ([floats(f"{side}{at}") for at in range(3)] for side in ("then", "else"))
    then = [Operator("TANH", first[:1], first[1:2])]
    if gathers:
        rows = Tensor("rows", (2,), "int32")
        then = [
            Operator("ARG_MAX", [first[0], constant("axis", np.int32(1))], [rows]),
            Operator("GATHER", [first[0], rows], first[1:2]),
        ]
    otherwise = [
        Operator("NEG", second[:1], second[1:2]),
        Operator("ABS", [constant("ones", np.ones((2, 3), np.float32))], second[2:]),
    ]
    given = flag if condition is None else constant("fixed", np.array([condition]))
    choice = Operator("IF", [given, x], [y, z], "IfOptions", {"ThenSubgraphIndex": 1, "ElseSubgraphIndex": 2})
    branches = [Subgraph(first[:1], then, first[1::-1]), Subgraph(second[:1], otherwise, second[1:])]
    return serialize(Document([Subgraph([x, flag], [choice], [y, z]), *branches]))


@pytest.mark.parametrize("condition", [None, False, True])
def test_an_if_gives_tflite_micros_answers(targets, condition):
    data, x = branching(condition), np.linspace(-1, 1, 6, dtype=np.float32).reshape(2, 3)
    model, samples = Model(parse_model(data, "m.tflite")), [[x, np.array([flag])] for flag in (False, True)]
    ours = [targets("native").load(model).run(each).outputs for each in samples]
    np.testing.assert_allclose(ours, tflite_micro_runs(data, samples, 2), atol=1e-6)
    assert verify(model, targets("native")).passed


def test_an_if_is_refused_where_the_branch_that_is_not_taken_could_fail():
    with pytest.raises(UnsupportedError, match="operator IF"):
        parse_model(branching(gathers=True), "m.tflite")


def test_a_range_of_floats_follows_from_an_open_size(targets):
    x, y, steps = (Tensor(name, (1,), "float32", open_axes=(0,)) for name in ("x", "y", "steps"))
    shape, size, limit = Tensor("shape", (1,), "int32"), Tensor("size", (), "int32"), floats("limit", ())
    operators = [
        Operator("SHAPE", [x], [shape], "ShapeOptions", {"OutType": schema.TensorType.INT32}),
        Operator("SQUEEZE", [shape], [size], "SqueezeOptions"),
        Operator("CAST", [size], [limit]),
        Operator("RANGE", [constant("start", np.float32(0)), limit, constant("step", np.float32(1))], [steps]),
        Operator("ADD", [x, steps], [y], "AddOptions"),
    ]
    model = Model(parse_model(write_model([x], operators, [y]), "m.tflite", None, [("x", (70,))]))
    np.testing.assert_array_equal(
        targets("native").load(model).run([np.ones(70, np.float32)]).outputs[0], np.arange(1, 71)
    )
    assert verify(model, targets("native")).passed
