import contextlib
import json
import random
import subprocess
import sys
from itertools import pairwise

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper

from nnrig.errors import InputError, UnsupportedError
from nnrig.frontends import parse_model, read_model
from nnrig.frontends.input_shapes import parse_input_shapes
from nnrig.frontends.onnx.translators import TRANSLATORS
from nnrig.targets import Model
from support.generated.onnx_damage import damaged
from support.generated.onnx_models import OnnxBuilder, model_of, quantized, small_cnn, subgraph


def test_all_that_is_unsupported_comes_in_one_message():
    b = OnnxBuilder()
    x = b.LRN(b.conv(b.input(1, 2, 4, 4, 4), 2, 2, 1, 1, 1), size=3)
    x = b.Resize(x, "", [1.0, 1.0, 1.0, 2.0, 2.0], mode="cubic")
    b.Det(b.Relu(b.Secret(x, domain="acme")))
    with pytest.raises(UnsupportedError) as caught:
        model_of(b.proto())
    assert [line.strip().partition(". ")[0] for line in str(caught.value).splitlines()[1:]] == [
        "Conv with 3 spatial axes: 'conv0'",
        "operator LRN: 'lrn1'",
        "Resize in the mode cubic: 'resize2'",
        "operator acme.Secret: 'secret3'",
        "operator Det: 'det5'",
    ]


def test_loops_and_branches_that_do_not_fold_away_are_refused(monkeypatch):
    monkeypatch.setattr("nnrig.frontends.onnx.control_flow.MAX_UNROLLED_LAYERS", 100)
    b = OnnxBuilder()
    x = b.input(1)
    negative, branch = b.Less(x, 0.0), subgraph([helper.make_node("Neg", [x], ["y"])], [], ["y"])
    body = subgraph([], ["turn", "going", "y"], ["going", "y"])
    loops = b.Loop(1 << 60, True, x, body=body), b.Loop(3, negative, x, body=body)
    b.Sum(b.If(negative, then_branch=branch, else_branch=branch), *loops)
    with pytest.raises(UnsupportedError) as caught:
        model_of(b.proto())
    assert {each.what for each in caught.value.obstacles} == {
        "If whose condition depends on the input",
        "Loop whose end depends on the input",
        "Loop that unrolls to over 100 layers",
    }


@pytest.mark.parametrize(
    ("name", "message"), [("exp2", "form a cycle, through '"), ("nowhere", "nothing computes the tensor 'nowhere'")]
)
def test_a_cycle_or_a_loose_end_is_refused(name, message):
    b = OnnxBuilder()
    b.Abs(b.Exp(b.Neg(b.Add(b.input(2), "x0"))))
    proto = b.proto()
    proto.graph.node[0].input[1] = name
    with pytest.raises(InputError, match=message):
        model_of(proto)


@pytest.mark.parametrize(
    "layers",
    [
        lambda b: b.Relu(b.input(1 << 32, 1 << 32)),
        lambda b: b.Add(b.input(1), b.ConstantOfShape([1 << 62, 4])),
        lambda b: b.Add(b.input(1), b.Range(0.0, 1e15, 1.0)),
        lambda b: b.Add(b.input(1), b.Tile([1.0], [1 << 40])),
        lambda b: b.Add(b.input(1), b.Sum(*(b.ConstantOfShape([1 << 22]) for _ in range(200)))),
        lambda b: b.Expand(b.input(1), [1 << 20, 1 << 20]),
        lambda b: b.Pad(b.input(1), [0, 1 << 62]),
        lambda b: b.Resize(b.input(1, 1, 2, 2), "", [1.0, 1.0, 1e6, 1e6]),
        lambda b: b.MaxPool(b.input(1, 1, 4), kernel_shape=[2], pads=[0, 1 << 40], ceil_mode=1),
        lambda b: b.Reshape(b.input(4), [1 << 62, 4, 1 << 62]),
    ],
)
def test_a_size_that_overflows_is_refused(layers):
    b = OnnxBuilder()
    layers(b)
    with pytest.raises(
        (InputError, UnsupportedError), match=r"too large|may hold|32 bits|pads by over|turns 4 into|onnx refuses"
    ):
        model_of(b.proto())


@pytest.mark.parametrize(("last", "message"), [("F0", "calls itself"), ("Relu", "over 100,000 layers")])
def test_functions_that_never_end_are_refused(last, message):
    b, names = OnnxBuilder(), [*(f"F{level}" for level in range(30)), last]
    b.Relu(b.input(1))
    proto = b.proto()
    proto.graph.node[0].op_type = "F0"
    for name, callee in pairwise(names):
        calls = [helper.make_node(callee, ["a"], ["b"]), helper.make_node(callee, ["b"], ["c"])]
        proto.functions.append(helper.make_function("", name, ["a"], ["c"], calls, proto.opset_import))
    with pytest.raises((InputError, UnsupportedError), match=message):
        model_of(proto)


@pytest.fixture
def external(tmp_path):
    path = tmp_path / "folder" / "model.onnx"
    path.parent.mkdir()
    onnx.save(small_cnn().proto(), path, save_as_external_data=True, location="weights.bin", size_threshold=0)
    return path


def test_weights_may_lie_in_a_file_beside_the_model(external):
    whole = Model(parse_model(small_cnn().proto().SerializeToString(), external.name))
    assert Model.read(external).compile("host").file.blob == whole.compile("host").file.blob


@pytest.mark.parametrize(
    ("location", "message"),
    [
        ("other.bin", "missing from"),
        ("short.bin", "has 10 of at least"),
        ("../outside.bin", "outside the model's folder"),
        ("{folder}/outside.bin", "outside the model's folder"),
        ("link.bin", "outside the model's folder"),
        (".", "missing from"),
    ],
)
def test_external_data_that_is_missing_or_elsewhere_is_refused(external, tmp_path, location, message):
    (tmp_path / "outside.bin").write_bytes(external.with_name("weights.bin").read_bytes())
    external.with_name("link.bin").symlink_to(tmp_path / "outside.bin")
    external.with_name("short.bin").write_bytes(bytes(10))
    proto = onnx.load(external, load_external_data=False)
    for entry in (entry for each in proto.graph.initializer for entry in each.external_data if entry.key == "location"):
        entry.value = location.format(folder=tmp_path)
    external.write_bytes(proto.SerializeToString())
    with pytest.raises(InputError, match=message):
        read_model(external)


def test_a_branch_that_is_passed_to_itself_is_refused():
    b = OnnxBuilder()
    choose = helper.make_node("If", ["c0"], ["y"])
    for name in ("then_branch", "else_branch"):
        choose.attribute.append(helper.make_attribute_ref(name, onnx.AttributeProto.GRAPH, ref_attr_name="g"))
    b.functions = [helper.make_function("my", "F", ["c0"], ["y"], [choose], [helper.make_opsetid("", 17)], ["g"])]
    x = b.Relu(b.input(1))
    proto = b.proto()
    proto.graph.node[0].CopyFrom(
        helper.make_node("F", [b.constant(True)], [x], domain="my", g=subgraph([choose], [], ["y"]))
    )
    proto.graph.initializer.extend(b.constants)
    with pytest.raises(InputError, match="do not come to an end"):
        model_of(proto)


def test_a_model_cut_short_anywhere_is_refused():
    data = small_cnn().proto().SerializeToString()
    for size in range(0, len(data), 13):
        with pytest.raises(InputError):
            parse_model(data[:size], "cut.onnx")


@pytest.mark.parametrize("form", [None, "QDQ", "QOperator"])
def test_a_damaged_model_compiles_or_is_refused_with_a_message(form):
    proto = small_cnn().proto()
    proto = quantized(proto, form, "QUInt8") if form else proto
    proto.graph.ClearField("value_info")
    for seed in range(120):
        data = damaged(proto.SerializeToString(), random.Random(seed), sorted(TRANSLATORS))
        with contextlib.suppress(InputError, UnsupportedError):
            Model(parse_model(data, "damaged.onnx")).compile("cortex-m4")


def dynamic_model():
    b = OnnxBuilder()
    b.Add(b.input("n", "time", 3), b.Transpose(b.input("time", "n", 1), perm=[1, 0, 2]))
    b.inputs.append(helper.make_tensor_value_info("state:0", TensorProto.FLOAT, [2, "batch_size", None]))
    return b.proto()


def test_input_shape_fixes_dimensions_and_those_of_the_same_name(nnrig, tmp_path):
    onnx.save(dynamic_model(), tmp_path / "model.onnx")
    result = nnrig("inspect", "model.onnx", "--input-shape", "x0=2x7x3")
    assert result.returncode == 2
    assert "--input-shape 'state:0=2x1xN'" in result.stderr
    result = nnrig("inspect", "model.onnx", "--json", "--input-shape", "x0=2x7x3", "--input-shape", "state:0=2,1,5")
    assert [each["shape"] for each in json.loads(result.stdout)["inputs"]] == [[2, 7, 3], [7, 2, 1], [2, 1, 5]]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("x0=2x7x4", r"\[n, time, 3\], which \[2, 7, 4\] does not fit"),
        ("x0=2x7", "does not fit"),
        ("y=1", "no input 'y'.*'x0', 'x1'"),
        ("1x2x3", "has 3 inputs"),
        ("x0=1x0x3", "sizes from 1"),
        ("x0=-2x2x3", "sizes from 1"),
        ("x0", "NAME=1x3x96x96"),
    ],
)
def test_a_wrong_input_shape_is_refused(text, message):
    with pytest.raises(InputError, match=message):
        parse_model(dynamic_model().SerializeToString(), "model.onnx", input_shapes=parse_input_shapes(text))


@pytest.mark.parametrize("text", ["a:0=1x2x3", "a:0=1,2,3", "a:0:1X2X3", "a:0=[1, 2, 3]", "a:0=(1,2,3,)"])
def test_a_shape_may_be_written_as_other_tools_write_it(text):
    assert parse_input_shapes(text) == (("a:0", (1, 2, 3)),)


def test_an_input_of_a_type_that_no_kernel_takes_is_refused():
    b = OnnxBuilder()
    b.Relu(b.input(3, dtype=np.float16))
    with pytest.raises(UnsupportedError, match="float16"):
        model_of(b.proto())


def test_the_command_starts_without_loading_onnx():
    check = "import sys, nnrig.cli.run; sys.exit('onnx' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", check], check=False).returncode == 0
