"""The faults, and the model that meets them. Each names the layer that first runs the changed code."""

import math
from dataclasses import dataclass

from support.generated.builder import Builder

FIRST, DEPTHWISE, POINTWISE, ADD = "conv_2d0", "depthwise_conv_2d1", "conv_2d2", "add3"
MAX_POOL, GENERAL, AVERAGE_POOL, DENSE, SOFTMAX = (
    "max_pool_2d4",
    "conv_2d5",
    "average_pool_2d6",
    "fully_connected8",
    "softmax9",
)
M4 = "renode:nucleo-f429zi"
KERNELS, RECORDS, ARENA = "firmware/runtime/kernels", "host/nnrig/kernels", "host/nnrig/compiler/arena.py"


def victim():
    """The shortcut is the first layer's output. The sum is an output too, so it must outlast the run."""
    b = Builder(7)
    shortcut = b.conv(b.input(1, 12, 10, 4, zero_point=-20), 18, activation="RELU", zero_point=-50)
    total = b.add(shortcut, b.conv(b.depthwise(shortcut), 18, (1, 1)))
    x = b.conv(b.pool(total, filter=(3, 3)), 6, groups=2)
    # One channel with a scale of over 1 sends the layer to the general kernel.
    pooled, weights, _ = b.operators[-1].inputs
    weights.scales[0] = 1.2 * x.scales / pooled.scales
    x = b.pool(x, "AVERAGE_POOL_2D")
    return b.tflite(b.softmax(b.dense(b.reshape(x, 1, math.prod(x.shape)), 10)), total)


@dataclass(frozen=True)
class Mutation:
    name: str
    file: str
    old: str
    """Must occur exactly once."""
    new: str
    layer: str
    cause: str = "kernel"
    """Any of these words. An overrun into the layer's own output cannot be told from a wrong kernel."""
    target: str = "native"
    says: str = ""
    in_ci: bool = False


def misplaced(name, statement, layer, **more):
    """Changes the finished plan: `at` maps names to offsets, and `scratch_of` gives a layer's entry in `fitted`."""
    old = "    ends = [offset + step.scratch_size"
    new = f"""
    at = {{tensor.name: block for tensor, block in blocks.items()}}
    made = {{b.name: step for step in reversed(steps) for b in step.buffers if isinstance(b, Tensor)}}
    if len(graph.nodes) > 1 and {layer!r} in at and {ADD!r} in at:
        {statement}
{old}"""
    return Mutation(name, ARENA, old, new, layer, "plan", **more)


def moved(tensor, onto, by=0):
    return f"offsets[at[{tensor!r}]] = offsets[at[{onto!r}]] + {by}"


def scratch_on(layer, tensor):
    return f"fitted[made[{layer!r}]] = (fitted[made[{layer!r}]][0], offsets[at[{tensor!r}]])"


MUTATIONS = [
    # Rounding
    Mutation(
        "average pool truncates",
        f"{KERNELS}/int8/cells_s8.h",
        "(sum + (sum > 0 ? count / 2 : -(count / 2))) / count",
        "sum / count",
        AVERAGE_POOL,
        says="1 step",
        in_ci=True,
    ),
    Mutation(
        "average pool rounds ties up",
        f"{KERNELS}/int8/cells_s8.h",
        "-(count / 2)",
        "-((count - 1) / 2)",
        AVERAGE_POOL,
        says="each 1 step too high",
    ),
    Mutation(
        "packed rescale rounds down",
        f"{RECORDS}/convolution/rescales.py",
        "rounding = (1 << (right - 1)) + (",
        "rounding = (",
        FIRST,
        says="each 1 step too low",
    ),
    Mutation(
        "softmax truncates",
        f"{KERNELS}/int8/softmax_s8.c",
        "nn_divide_rounding(share, shift)",
        "(int32_t)((int64_t)share >> shift)",
        SOFTMAX,
    ),
    Mutation(
        "general convolution loses low bits of its multiplier",
        f"{KERNELS}/int8/any_scale.c",
        "by->channels[c].multiplier,",
        "by->channels[c].multiplier & ~0x3FFFFF,",
        GENERAL,
    ),
    # Borders and remainders
    Mutation(
        "pool misses the last row and column",
        f"{KERNELS}/int8/pool_s8.c",
        "0, axis->input) - first",
        "0, axis->input - (first + 1 < axis->input)) - first",
        MAX_POOL,
        says="edge",
    ),
    Mutation(
        "first row is taken for padding",
        f"{KERNELS}/int8/lanes_s8_loops.h",
        "if (y >= 0 && y < w->y.input)",
        "if (y > 0 && y < w->y.input)",
        FIRST,
        says="top edge",
    ),
    Mutation(
        "one tap too few at the far border",
        f"{KERNELS}/window.c",
        "axis->filter, axis->input)",
        "axis->filter, axis->input - 1)",
        GENERAL,
        says="bottom and right",
    ),
    Mutation(
        "max pool starts its leftover channels at zero",
        f"{KERNELS}/int8/pool_s8.c",
        "int8_t largest = INT8_MIN;",
        "int8_t largest = 100;",
        MAX_POOL,
        says="only in channels 16 and 17 of 18",
    ),
    Mutation(
        "clamp stops early",
        f"{KERNELS}/int8/clamp_s8.c",
        "values + p.count;",
        "values + p.count - p.count / 16;",
        FIRST,
    ),
    Mutation(
        "panel pads with zero",
        f"{KERNELS}/int8/panel.c",
        "at[0] = at[TILE] = pair;",
        "at[0] = pair, at[TILE] = 0;",
        GENERAL,
        target=M4,
        says="only on the border",
    ),
    # Zero points
    Mutation(
        "add is one off its zero point",
        f"{RECORDS}/elementwise/blend.py",
        "offset=form[1]",
        "offset=(form[1] + 2**20) % 2**32",
        ADD,
        says="each 1 step too high, everywhere",
        in_ci=True,
    ),
    Mutation(
        "convolution pads with zero",
        f"{RECORDS}/convolution/lanes.py",
        "input_zero=layer.input.zero_point",
        "input_zero=0",
        FIRST,
        says="only on the border",
    ),
    Mutation(
        "depthwise pads with zero",
        f"{RECORDS}/convolution/depthwise_plane_s8.py",
        "input_zero=layer.input.zero_point",
        "input_zero=0",
        DEPTHWISE,
        target=M4,
        says="only on the border",
    ),
    Mutation(
        "general convolution negates its input zero point",
        f"{RECORDS}/convolution/small_s8.py",
        "channels.raw_biases",
        "2 * channels.biases - channels.raw_biases",
        GENERAL,
    ),
    # Packing, and the assembly that reads it
    Mutation(
        "lanes are packed in order",
        f"{RECORDS}/convolution/lanes.py",
        ".reshape(2, 2, 4).swapaxes(0, 1).ravel()",
        "",
        FIRST,
        says="only in channels 4, 5, 6",
    ),
    Mutation(
        "dense weights are packed in the wrong order",
        f"{RECORDS}/convolution/dense_s8.py",
        ".transpose(0, 2, 1, 4, 3)",
        ".transpose(0, 2, 1, 3, 4)",
        DENSE,
        target=M4,
    ),
    Mutation(
        "dense assembly takes the wrong bytes",
        f"{KERNELS}/arch/dsp/dense_s8.S",
        "r3, ror #8",
        "r3, ror #24",
        DENSE,
        target=M4,
        says="right on native",
    ),
    Mutation(
        "softmax table is one entry late",
        f"{RECORDS}/softmax.py",
        "exponentials_of(node, np.arange(256))",
        "exponentials_of(node, np.arange(256) * 9 // 8)",
        SOFTMAX,
    ),
    Mutation(
        "Winograd's assembly takes a point at 2 for the one at -2",
        f"{KERNELS}/arch/dsp/winograd_s8.S",
        "ssub16  r11, r11, r12",
        "sadd16  r11, r11, r12",
        FIRST,
        target=M4,
        says="right on native",
    ),
    # Writes outside a layer's buffers
    Mutation(
        "convolution writes past its scratch",
        f"{KERNELS}/int8/lanes_s8.c",
        "buffers[OUTPUT], buffers[SCRATCH]);",
        """buffers[OUTPUT], buffers[SCRATCH]);
        const NNWindow *w = params;
        int16_t *end = (int16_t *)buffers[SCRATCH] + nn_axis_span(&w->y) * nn_axis_span(&w->x) * w->input_channels;
        if (((const NNLanesS8 *)params)->depthwise) memset(end, 1, 2 * NN_LANES + 8);""",
        DEPTHWISE,
        "overrun or kernel",
        in_ci=True,
    ),
    Mutation(
        "panel starts before its scratch",
        f"{KERNELS}/int8/conv_small_s8.c",
        "weights = next;",
        "weights = next, memset(tile - 2, 1, 8);",
        GENERAL,
        "overrun or kernel",
        M4,
    ),
    Mutation(
        "softmax writes before its output",
        f"{KERNELS}/int8/softmax_s8.c",
        "const int32_t *table = buffers[TABLE];",
        "const int32_t *table = buffers[TABLE]; ((int8_t *)buffers[OUTPUT])[-1] ^= 1;",
        SOFTMAX,
        "overrun",
    ),
    Mutation(
        "add clears a row too many",
        f"{KERNELS}/int8/blend_s8.c",
        "uint32_t high_bytes = 0xFF00FF00;",
        "uint32_t high_bytes = 0xFF00FF00; memset(to + p.length, 0, 16);",
        ADD,
        "overrun",
    ),
    # The memory plan
    misplaced("output lies on the shortcut", moved(POINTWISE, FIRST), POINTWISE, says=f"spoilt '{FIRST}'", in_ci=True),
    misplaced("output clips the shortcut", moved(DEPTHWISE, FIRST, 2100), DEPTHWISE),
    misplaced("scratch lies on the shortcut", scratch_on(POINTWISE, FIRST), POINTWISE),
    misplaced("scratch lies on its own output", scratch_on(DEPTHWISE, DEPTHWISE), DEPTHWISE),
    misplaced("output overtakes its input", moved(GENERAL, MAX_POOL, 40), GENERAL),
    misplaced("late layer reuses a model output", moved(DENSE, ADD, 64), DENSE, says=f"spoilt '{ADD}'"),
    misplaced("scratch lies on the shortcut of a board", scratch_on(POINTWISE, FIRST), POINTWISE, target=M4),
]
