"""softmax_f32, softmax_s16, softmax_s8, softmax_many_s8 and log_softmax_s8."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from nnrig.graph import Array, Node, Tensor
from nnrig.kernels.elementwise.lookup import lookup_step
from nnrig.kernels.fields import factor_fields
from nnrig.kernels.overlaps import in_place
from nnrig.kernels.record import Kernel, is_float, per_output
from nnrig.kernels.step import Buffer, Lowered, Scratch, Step, constant, params
from nnrig.ops.softmax import beta_of, distance_scale, exponentials_of, radius_of, tables_s16, unscale_of

_MANY = 256
"""Values. For fewer, the time that softmax_many_s8 saves is not worth its code."""


def _step(
    kernel: str, struct: str, logits: Tensor, tables: Sequence[Array], output: Tensor, *scratch: Scratch, **fields: Any
) -> Step:
    block = params(struct, rows=logits.volume // logits.shape[-1], depth=logits.shape[-1], **fields)
    buffers: tuple[Buffer, ...] = (logits, *(table.tobytes() for table in tables), *scratch, output)
    return Step(kernel, block, buffers, in_place(output, logits))


def _lower_f32(node: Node) -> Lowered:
    log = node.operator == "LOG_SOFTMAX"
    return [_step("softmax_f32", "NNSoftmaxF32", node.input(), (), node.output, beta=beta_of(node), log=log)]


def _lower_s16(node: Node) -> Lowered:
    factor = factor_fields(distance_scale(node))
    return [_step("softmax_s16", "NNSoftmaxS16", node.input(), tables_s16(), node.output, factor=factor)]


def _on_bytes(kernel: str, struct: str, node: Node, *scratch: Scratch, **fields: Any) -> Lowered:
    logits, output, table = node.input(), node.output, exponentials_of(node, np.arange(256)).astype("<i4")
    if logits.dtype == np.int8:
        return [_step(kernel, struct, logits, [table], output, *scratch, **fields)]

    def flip_step(source: Tensor) -> Step:
        """Between uint8 and int8: only distances matter."""
        return lookup_step(source, output, lambda values: values ^ 0x80)

    return [flip_step(logits), _step(kernel, struct, output, [table], output, *scratch, **fields), flip_step(output)]


def _lower_s8(node: Node) -> Lowered:
    return _on_bytes("softmax_s8", "NNSoftmaxS8", node, wide_output=node.output.dtype == np.int16)


def _lower_many(node: Node) -> Lowered:
    return _on_bytes("softmax_many_s8", "NNSoftmaxManyS8", node, Scratch(4 * 256))


def _has_many_bytes(node: Node) -> bool:
    is_bytes = _reads_bytes(node) and node.output.dtype.itemsize == 1
    return is_bytes and node.output.volume >= _MANY and node.output.shape[-1] <= constant("NN_SOFTMAX_MANY_DEPTH")


def _s8_cycles(node: Node) -> float:
    return node.output.volume * (80 + 130 / node.output.shape[-1])


def _many_cycles(node: Node) -> float:
    depth = node.output.shape[-1]
    return 1400 + node.output.volume * (18 + (100 + 28 * (depth % 4)) / depth)


def _lower_log_s8(node: Node) -> Lowered:
    factors = {"scale": factor_fields(distance_scale(node)), "unscale": factor_fields(unscale_of(node))}
    return _on_bytes("log_softmax_s8", "NNLogSoftmaxS8", node, radius=radius_of(node), **factors)


def _reads_bytes(node: Node) -> bool:
    return node.input().dtype.itemsize == 1


KERNELS = (
    Kernel("softmax_f32", ("SOFTMAX", "LOG_SOFTMAX"), _lower_f32, per_output(180), 2100, takes=is_float),
    Kernel("softmax_s16", ("SOFTMAX",), _lower_s16, per_output(100), 800, takes=lambda n: n.input().dtype == np.int16),
    Kernel("softmax_s8", ("SOFTMAX",), _lower_s8, _s8_cycles, 600, takes=_reads_bytes),
    Kernel("softmax_many_s8", ("SOFTMAX",), _lower_many, _many_cycles, 1200, takes=_has_many_bytes),
    Kernel("log_softmax_s8", ("LOG_SOFTMAX",), _lower_log_s8, per_output(230), 1650, takes=_reads_bytes),
)
