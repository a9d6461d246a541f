"""The command that `verify` prints for a failing custom operator works as it stands."""

import json
import shlex
from dataclasses import replace

import pytest
from onnx import TensorProto, helper

from nnrig.checks.verify.verification import Verification
from support.generated.onnx_models import OnnxBuilder

COPYING = """
#include <nnrig.h>
NNError nn_user_operators(NNContext *context, const char *name, size_t index) {
    const uint32_t *inputs;
    nn_model_layer_inputs(nn_context_model(context), index, &inputs);
    NNTensor *output = nn_context_tensor_index(context, index);
    return (void)name, nn_tensor_copy(output, nn_context_tensor_index(context, *inputs));
}
"""
REGISTERING = 'import nnrig.rt\nnnrig.rt.register_operator("{}", lambda layer, x: x + 1, "next.c")\n'


@pytest.mark.slow
def test_the_replay_names_the_file_that_registers_the_operator(nnrig, tmp_path):
    b = OnnxBuilder()
    following = b.Next(b.Relu(b.input(1, 4)), domain="my")
    proto = b.proto(b.Neg(following))
    proto.graph.value_info.append(helper.make_tensor_value_info(following, TensorProto.FLOAT, [1, 4]))
    (tmp_path / "m.onnx").write_bytes(proto.SerializeToString())
    (tmp_path / "next.c").write_text(COPYING)
    (tmp_path / "my ops.py").write_text(REGISTERING.format("Next"))
    (tmp_path / "unused.py").write_text(REGISTERING.format("Unused"))

    first = json.loads(nnrig("verify", "m.onnx", "--custom", "my ops.py", "--custom", "unused.py", "--json").stdout)
    replayed = nnrig(*shlex.split(first["replay"])[1:], "--json")

    assert first["replay"].endswith("--target native --custom 'my ops.py'")
    assert replayed.returncode == 1 and json.loads(replayed.stdout)["first_difference"] == following


def test_an_operator_that_was_registered_from_python_leaves_a_place_for_its_file(tmp_path):
    result = Verification("m", "native", "nanoseconds", 1, None, reproducer=tmp_path)

    assert replace(result, custom={"Next": None}).replay_command.endswith("--custom FILE.py")
