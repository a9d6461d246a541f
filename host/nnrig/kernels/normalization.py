"""normalize_* for L2, and standardize_* for LayerNorm. BatchNorm that no pass has folded is arithmetic."""

from dataclasses import replace
from functools import partial

from nnrig.graph import Node
from nnrig.kernels.elementwise.arithmetic import arithmetic_step, clip_steps, operand
from nnrig.kernels.overlaps import in_place
from nnrig.kernels.record import Kernel, is_float, is_integer, per_output
from nnrig.kernels.step import Lowered, Scratch, Step, params
from nnrig.nnm.format import datatype_number
from nnrig.ops.activation import real_range
from nnrig.ops.elementwise.quantized import is_quantized
from nnrig.ops.normalization import LEAST_NORM, batch_norm_line, fixed_form, group_sizes, layer_axes, row_depth


def _lower_l2(kernel: str, node: Node) -> Lowered:
    source, output = node.input(), node.output
    block = params(
        "NNNormalize",
        rows=output.volume // output.shape[-1],
        depth=output.shape[-1],
        type=datatype_number(output.dtype),
        input_zero=source.zero_point if is_quantized(source) else 0,
        epsilon=LEAST_NORM,
    )
    return [Step(kernel, block, (source, output), in_place(output, source))]


def _lower_layer(node: Node) -> Lowered:
    source, output, activation = node.input(), node.output, node.options.activation
    sizes = group_sizes(source.shape, layer_axes(node))
    assert sizes
    block = params(
        "NNStandardizeF32",
        epsilon=node.options.epsilon,
        rounded_mean=node.options.rounded_mean,
        **sizes,
    )
    steps = [Step("standardize_f32", block, (source, output), in_place(output, source))]
    scale, bias = node.optional_input(1), node.optional_input(2)
    if scale:
        steps.append(arithmetic_step("MUL", output, scale, output, "NONE" if bias else activation))
    if bias:
        steps.append(arithmetic_step("ADD", output, bias, output, activation))
    return steps if scale or bias else steps + clip_steps(output, output, *real_range(activation))


def _lower_layer_s8(node: Node) -> Lowered:
    source, output, (epsilon, channels) = node.input(), node.output, fixed_form(node)
    block = params(
        "NNStandardizeS8",
        rows=source.volume // len(channels),
        depth=len(channels),
        centred=node.options.centred,
        zero=source.zero_point,
        epsilon=divmod(epsilon, 2**32)[::-1],
    )
    table = channels.astype("<i4").tobytes()
    return [Step("standardize_s8", block, (source, table, Scratch(len(table)), output), in_place(output, source))]


def _layer_s8_cycles(node: Node) -> float:
    return node.output.volume * (12 + 200 / row_depth(node))


def _lower_batch(node: Node) -> Lowered:
    output, (gain, offset) = node.output, batch_norm_line(node)
    return [
        arithmetic_step("MUL", node.input(), operand(output, gain), output),
        arithmetic_step("ADD", output, replace(operand(output, offset), name=f"{output.name}/bias"), output),
    ]


_L2 = ("L2_NORMALIZATION",)
KERNELS = (
    Kernel("normalize_f32", _L2, partial(_lower_l2, "normalize_f32"), per_output(66), 700, takes=is_float),
    Kernel(
        "normalize_quantized", _L2, partial(_lower_l2, "normalize_quantized"), per_output(180), 900, takes=is_integer
    ),
    Kernel("standardize_f32", ("LAYER_NORMALIZATION",), _lower_layer, per_output(66), 1550, takes=is_float),
    Kernel("standardize_s8", ("LAYER_NORMALIZATION",), _lower_layer_s8, _layer_s8_cycles, 1000, takes=is_integer),
    Kernel("arithmetic_f32", ("BATCH_NORMALIZATION",), _lower_batch, per_output(30), 1500),
)
