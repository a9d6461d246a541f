"""A model with a custom operator that misbehaves on request."""

import numpy as np
from onnx import TensorProto, helper

from nnrig.rt import register_operator
from support.debugging import SPARE

DEEDS = {
    "nothing": "",
    "trap": "__builtin_trap()",
    "wild read": "y[0] = *(volatile float *)0x3F000000",
    "recursion": "deeper(1)",
    "hang": "hang()",
    "deaf hang": '__asm__ volatile("cpsid i"); hang()',
    "reset": "WORD(0xE000ED0C) = 0x05FA0004; hang()",
    "underrun": "((volatile char *)(x < y ? x : y))[-40] ^= 1",
    "wait for a feed": f"WORD({SPARE}) = 0; while (WORD({SPARE}) != 0xAAAA) continue",
}
SOURCE = """
#include <nnrig.h>
#define WORD(address) (*(volatile uint32_t *)(address))

__attribute__((noinline)) static void hang(void) { for (;;) __asm__ volatile("nop"); }

__attribute__((noipa)) static int deeper(int depth) {
    volatile int frame[16] = {depth};
    return depth ? deeper(depth + 1) + frame[0] : 0;
}

NNError nn_user_operators(NNContext *context, const char *opname, size_t index) {
    const uint32_t *inputs;
    nn_model_layer_inputs(nn_context_model(context), index, &inputs);
    NNTensor *input = nn_context_tensor_index(context, inputs[0]), *output = nn_context_tensor_index(context, index);
    const float *x = nn_tensor_mapro(input);
    float *y = nn_tensor_mapwo(output);
    for (int i = 0; i < 4; i++) y[i] = -x[i];
    switch ((int)x[0]) { CASES }
    nn_tensor_unmap(input);
    nn_tensor_unmap(output);
    return (void)opname, NN_SUCCESS;
}
"""


def asking_for(deed):
    return np.array([[list(DEEDS).index(deed), 1, 2, 3]], np.float32)


def write_fragile_model(folder):
    """Registers its operator too."""
    cases = " ".join(f"case {index}: {code}; break;" for index, code in enumerate(DEEDS.values()))
    (folder / "fragile.c").write_text(SOURCE.replace("CASES", cases))
    register_operator("Fragile", lambda layer, x: -x, source=folder / "fragile.c")
    x, y = (helper.make_tensor_value_info(name, TensorProto.FLOAT, [1, 4]) for name in ("x", "negated"))
    graph = helper.make_graph([helper.make_node("Fragile", ["x"], ["negated"], domain="test")], "m", [x], [y])
    opsets = [helper.make_opsetid("", 17), helper.make_opsetid("test", 1)]
    (folder / "m.onnx").write_bytes(helper.make_model(graph, opset_imports=opsets).SerializeToString())
    return folder / "m.onnx"
