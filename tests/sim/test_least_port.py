"""examples/stm32l552: a Cortex-M33 with no store and no watchdog. It also runs a custom operator that crashes."""

import re
import shutil
from pathlib import Path

import numpy as np
import pytest
from onnx import TensorProto, helper

from nnrig import BoardResetError, InputError, Rig, UnsupportedError
from nnrig.boards.board import find_board
from nnrig.boards.firmware import build_firmware
from nnrig.checks.qualify.probe_models import Accumulator
from nnrig.checks.qualify.suite import qualify
from nnrig.link.injector import FaultInjector
from nnrig.ops.custom import SOURCES, TWINS
from nnrig.ops.registry import OPERATORS
from nnrig.rt import register_operator
from nnrig.sim.renode import start_renode
from simulate import link
from support.generated.onnx_models import OnnxBuilder

pytestmark = pytest.mark.renode
EXAMPLES = Path(__file__).parents[2] / "examples"
PORT = EXAMPLES / "stm32l552"
OPERATOR = """
#include <nnrig.h>
__attribute__((noinline)) static int large_frame(int at) { volatile int words[3000]; words[at] = at; return words[at]; }
NNError nn_user_operators(NNContext *context, const char *name, size_t index) {
    const uint32_t *inputs;
    nn_model_layer_inputs(nn_context_model(context), index, &inputs);
    NNTensor *output = nn_context_tensor_index(context, index);
    NNError error = nn_tensor_copy(output, nn_context_tensor_index(context, inputs[0]));
    int order = (int)*(const float *)nn_tensor_mapro(output);
    nn_tensor_unmap(output);
    if (order == 101) __builtin_trap();
    return name && order == 102 ? (NNError)large_frame(order) : error;
}
"""


@pytest.fixture(scope="module")
def rig(tmp_path_factory):
    (source := tmp_path_factory.mktemp("operator") / "brittle.c").write_text(OPERATOR)
    register_operator("Brittle", lambda layer, x: x, source)
    with Rig(f"renode:{PORT}") as opened:
        yield opened
    del SOURCES["Brittle"], TWINS["Brittle"], OPERATORS["CUSTOM:Brittle"]


@pytest.mark.long
def test_it_qualifies_without_the_checks_of_what_it_lacks(rig):
    results = list(qualify(rig.target.device))

    assert [each for each in results if not each.passed] == []
    assert [each.name for each in results if "not tried" in each.detail] == ["flash", "store", "watchdog"]
    assert (rig.target.device.info.cpu, rig.target.time_unit) == ("cortex-m33", "instructions")


def test_a_model_verifies(rig):
    assert rig.load(EXAMPLES / "shapes.tflite").verify(samples=1).passed


def test_what_needs_a_store_or_a_watchdog_is_refused(rig):
    agent = rig.target.device
    assert agent.store.models() == agent.store.erase() == []
    with pytest.raises(UnsupportedError, match=r"has no store to keep .* Push with --ram"):
        agent.push(Accumulator().compile())
    with pytest.raises(UnsupportedError, match="has no store to run it from"):
        agent.load(Accumulator(ballast=200_000).compile())
    with pytest.raises(UnsupportedError, match="has no watchdog"):
        FaultInjector(agent).crash("deaf hang", 0)


@pytest.mark.parametrize(("order", "kind", "place"), [(101, "hard fault", "nn_user"), (102, "stack overflow", "large")])
def test_a_crash_in_a_custom_operator_has_the_number_that_verify_gives_its_layer(rig, tmp_path, order, kind, place):
    b = OnnxBuilder()
    copied = b.Brittle(b.MaxPool(b.Add(b.input(1, 2, 2, 2), [0.0]), kernel_shape=[1, 1]), domain="my")
    proto = b.proto(b.Neg(copied))
    proto.graph.value_info.append(helper.make_tensor_value_info(copied, TensorProto.FLOAT, [1, 2, 2, 2]))
    (tmp_path / "m.onnx").write_bytes(proto.SerializeToString())
    model = rig.load(tmp_path / "m.onnx")
    [row] = (each for each in model.verify(np.zeros((1, 2, 2, 2), np.float32)).layers if each.name == copied)

    with pytest.raises(BoardResetError) as crash:
        model.verify(np.full((1, 2, 2, 2), order, np.float32))

    assert row.index == 2 != crash.value.fault.layer
    assert re.search(rf"after a {kind}.* in layer 2 '{copied}' \(Brittle\), in {place}\w+\(\) at ", str(crash.value))


def without_counter(platform):
    return re.sub(r"dwt: .*\n.*\n", "", platform)


def test_a_platform_with_no_cycle_counter_is_told_which_line_to_add(rig, tmp_path):
    platform = shutil.copytree(PORT, tmp_path / "mine") / "platform.repl"
    platform.write_text(without_counter(platform.read_text()))

    with (
        pytest.raises(InputError, match=r"has no cycle counter.* `dwt: Miscellaneous\.DWT @ sysbus 0xE0001000`"),
        start_renode(find_board(str(platform.parent)), build_firmware(find_board(str(PORT)))),
    ):
        pass


def test_simulate_names_the_cycle_counter_that_a_platform_lacks(nnrig, tmp_path):
    (tmp_path / "timed.c").write_text("int main(void) { return *(volatile int *)0xE0001004; }")
    (tmp_path / "bare.repl").write_text(without_counter((PORT / "platform.repl").read_text()))
    elf = link(tmp_path / "timed.elf", [tmp_path / "timed.c"], flash=0x08000000)

    result = nnrig("simulate", elf, "--platform", "bare.repl", "--for", 0.01)

    assert "main() at timed.c:1 uses the cycle counter, which bare.repl lacks" in " ".join(result.stdout.split())
