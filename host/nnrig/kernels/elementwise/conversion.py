"""quantize, dequantize and cast; and from one scale to another, a table or piecewise."""

import numpy as np

from nnrig.graph import Node, Tensor
from nnrig.kernels.elementwise.lookup import lookup_step, table_record
from nnrig.kernels.fields import factor_fields
from nnrig.kernels.movement.copying import copy_cycles, copy_step, temporary
from nnrig.kernels.overlaps import in_place
from nnrig.kernels.record import Kernel, per_output
from nnrig.kernels.step import Alias, Lowered, Overlap, Step, params
from nnrig.nnm.format import datatype_number
from nnrig.ops.axes import around
from nnrig.ops.elementwise.conversion import QuantizeOptions, requantized
from nnrig.ops.elementwise.quantized import quantized_alike
from nnrig.ops.movement.rearranging import VIEWS


def piecewise_step(source: Tensor, output: Tensor, below: float, above: float, low: int, high: int) -> Step:
    """Multiplies values below and above the zero point by a factor each, and clamps."""
    block = params(
        "NNPiecewise",
        count=output.volume,
        input_type=datatype_number(source.dtype),
        output_type=datatype_number(output.dtype),
        input_zero=source.zero_point,
        below=factor_fields(abs(below)),
        negate_below=below < 0,
        above=factor_fields(abs(above)),
        negate_above=above < 0,
        output={"zero": output.zero_point, "low": low, "high": high},
    )
    return Step("piecewise", block, (source, output), in_place(output, source))


def requantize_step(source: Tensor, output: Tensor) -> Step:
    if source.dtype.itemsize == output.dtype.itemsize == 1:
        return lookup_step(source, output, lambda values: requantized(values, source, output))
    factor, limits = source.scale / output.scale, np.iinfo(output.dtype)
    return piecewise_step(source, output, factor, factor, limits.min, limits.max)


def _affine_step(kernel: str, source: Tensor, output: Tensor, ties_to_even: bool = False) -> Step:
    quantized = output if kernel == "quantize" else source
    quantization = quantized.quantization
    assert quantization
    shape, axis = (quantized.shape, quantization.axis) if quantization.per_channel else ((1, quantized.volume), 0)
    block = params(
        "NNQuantize",
        type=datatype_number(quantized.dtype),
        ties_to_even=ties_to_even,
        **around(shape, axis),
    )
    channels = np.stack([quantization.scales.astype("<f4").view("<i4"), quantization.zero_points.astype("<i4")], 1)
    overlap = Overlap(source, output, lead=max(output.size - source.size, 0))
    return Step(kernel, block, (source, channels.tobytes(), output), (overlap,))


def _lower_quantize(node: Node) -> Lowered:
    return [_affine_step("quantize", node.input(), node.output, (node.options or QuantizeOptions()).ties_to_even)]


def _lower_requantize(node: Node) -> Lowered:
    source, output = node.input(), node.output
    if source.dtype == output.dtype != np.int32 and quantized_alike(source, output):
        return Alias(source)
    return [requantize_step(source, output)]


def _lower_dequantize(node: Node) -> Lowered:
    return [_affine_step("dequantize", node.input(), node.output)]


def _transposed_first(first: Node, *rest: Node) -> Lowered:
    """DEQUANTIZE, perhaps a RESHAPE, and TRANSPOSE. Moving the integers keeps the floats from existing twice."""
    source, last = first.input(), rest[-1]
    [view], moved = VIEWS[last.operator](last), temporary(source, last.output.shape)
    step = copy_step(source, moved, lambda values: view(values.reshape(last.input().shape)))
    return [step, _affine_step("dequantize", moved, last.output)]


def _has_one_scale(first: Node, *rest: Node) -> bool:
    quantization = first.input().quantization
    return not _reads_floats(first) and quantization is not None and not quantization.per_channel


def _transposed_cycles(*nodes: Node) -> float:
    return copy_cycles(_transposed_first(*nodes)) + _dequantize_cycles(nodes[0])


def _quantize_cycles(node: Node) -> float:
    return node.output.volume * {"int8": 10.5, "uint8": 12.5, "int16": 40}.get(node.output.dtype.name, 80)


def _dequantize_cycles(node: Node) -> float:
    return node.output.volume * (22 if node.input().dtype == np.int32 else 8)


def _lower_cast(node: Node) -> Lowered:
    source, output = node.input(), node.output
    if source.dtype == output.dtype:
        return Alias(source)
    types = {"input_type": datatype_number(source.dtype), "output_type": datatype_number(output.dtype)}
    block = params("NNCast", count=output.volume, **types)
    return [Step("cast", block, (source, output), in_place(output, source))]


def _reads_floats(node: Node) -> bool:
    return node.input().dtype.kind == "f"


def _is_between_bytes(node: Node) -> bool:
    return node.input().dtype.itemsize == node.output.dtype.itemsize == 1


KERNELS = (
    Kernel("quantize", ("QUANTIZE",), _lower_quantize, _quantize_cycles, 1650, takes=_reads_floats),
    table_record(("QUANTIZE",), _lower_requantize, takes=_is_between_bytes),
    Kernel(
        "piecewise",
        ("QUANTIZE",),
        _lower_requantize,
        per_output(65),
        600,
        takes=lambda node: not (_reads_floats(node) or _is_between_bytes(node)),
    ),
    Kernel(
        "dequantize", ("DEQUANTIZE",), _lower_dequantize, _dequantize_cycles, 1200, takes=lambda n: not _reads_floats(n)
    ),
    *(
        Kernel(
            "dequantize",
            ("DEQUANTIZE",),
            _transposed_first,
            _transposed_cycles,
            1200,
            takes=_has_one_scale,
            then=then,
            form="after the move",
        )
        for then in ([("TRANSPOSE",)], [("RESHAPE",), ("TRANSPOSE",)])
    ),
    Kernel(
        "cast",
        ("CAST", "DEQUANTIZE"),
        _lower_cast,
        per_output(69),
        1400,
        takes=lambda node: node.operator == "CAST" or _reads_floats(node),
    ),
)
