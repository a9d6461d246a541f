"""Reads a float layer between DequantizeLinear and QuantizeLinear as one integer layer."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace

from nnrig.frontends.onnx.builder import Builder, Operand
from nnrig.frontends.onnx.layer import Layer, ObstacleError
from nnrig.frontends.onnx.lines import LINES, folded_into_scales, line_of, weight_axis
from nnrig.frontends.onnx.quantization import Dequantized, quantized_type, signed, signed_type, unsigned
from nnrig.frontends.onnx.signature import check_signature
from nnrig.frontends.onnx.translators import INTEGER, PICKING, translate
from nnrig.graph import Tensor, same_quantization
from nnrig.ops.lines import Line

Value = Tensor | Dequantized
Values = Mapping[str, Value | None]
"""None stands for what a layer that nnrig cannot run puts out."""
_FOLLOWERS = {"Relu", "Clip", *PICKING} - {"Concat"}
_MOST_FOLLOWERS = 4
_KEEPING_CHANNELS = ("Flatten", "Identity", "Reshape", "Squeeze", "Transpose", "Unsqueeze")
"""The builder follows the axis of a constant's scales through these."""
_ON_RAW_INTEGERS = ("Pad", "Resize", "Upsample")
"""Between QLinear operators these get the integers themselves, and the scale carries over."""


@dataclass(frozen=True)
class Group:
    layers: tuple[Layer, ...]
    """The main one, and any after it that only clamp or pick values: those give the same on rounded ones."""
    replaced: tuple[Layer, ...]
    """All the model's layers that it stands for. The last is the QuantizeLinear."""
    result: Tensor
    """The type of its output."""
    lines: tuple[Line, ...] = ()
    """What comes between the main one and the others, as a BatchNorm does in a model that was trained with QAT."""


def is_constant(value: Value | None) -> bool:
    return value is not None and (value.raw if isinstance(value, Dequantized) else value).data is not None


def find_group(layer: Layer, readers: Mapping[str, Sequence[Layer | None]], values: Values) -> Group | None:
    """Among `readers`, None stands for the graph's outputs."""
    if layer.operator not in INTEGER or len(layer.outputs) != 1:
        return None

    def follower(operators: Collection[str]) -> Layer | None:
        [name] = replaced[-1].outputs
        found = readers[name][0] if len(readers[name]) == 1 else None
        if found and found.operator in operators and len(found.outputs) == 1 and found.inputs.count(name) == 1:
            others = [each for each in found.inputs if each and each != name]
            if all(is_constant(values.get(each)) for each in others):
                return found
        return None

    layers, replaced = [layer], [layer]
    if layer.operator == "MatMul" and (add := follower(("Add",))):
        layers = [replace(layer, inputs=(*layer.inputs, *(name for name in add.inputs if name != layer.outputs[0])))]
        replaced.append(add)
    lines, weights = list[Line](), values.get(layer.inputs[1]) if len(layer.inputs) > 1 else None
    if (
        isinstance(weights, Dequantized)
        and is_constant(weights)
        and (axis := weight_axis(layer, weights.raw)) is not None
    ):
        while len(lines) < _MOST_FOLLOWERS and (after := follower(LINES)):
            floats = {
                n: each.values
                for n in after.inputs
                if isinstance(each := values.get(n), Tensor) and is_constant(each) and each.dtype.kind == "f"
            }
            shape = weights.raw.shape
            if not (line := line_of(after, replaced[-1].outputs[0], floats, len(shape), shape[axis])):
                break
            lines.append(line)
            replaced.append(after)
    while (
        len(layers) <= _MOST_FOLLOWERS
        and (after := follower(_FOLLOWERS))
        and after.inputs[0] == replaced[-1].outputs[0]
    ):
        layers.append(after)
        replaced.append(after)
    quantizers = readers[replaced[-1].outputs[0]]
    if not (result := common_type(quantizers, values)) or not quantizers[0]:
        return None
    return Group(tuple(layers), (*replaced, quantizers[0]), result, tuple(lines))


def common_type(readers: Sequence[Layer | None], values: Values) -> Tensor | None:
    """What they make of a tensor, if all are QuantizeLinear and make the same."""
    types = [_quantized_type(each, values) for each in readers]
    first = types[0] if types else None
    return first if first and all(each and same_quantization(each, first) for each in types) else None


def _quantized_type(layer: Layer | None, values: Values) -> Tensor | None:
    if not layer or layer.operator != "QuantizeLinear" or len(layer.outputs) != 1 or not layer.outputs[0]:
        return None
    operands = [values.get(name) for name in layer.inputs[1:] if name]
    constants = [each for each in operands if isinstance(each, Tensor) and each.data is not None]
    if len(constants) != len(operands) or len(constants) not in (1, 2):
        return None
    return quantized_type(layer, constants[0], *constants) if constants[0].volume == 1 else None


def translate_group(builder: Builder, group: Group, values: Values) -> Tensor:
    """Raises ObstacleError if no integer kernel suits."""
    main, *followers = group.layers
    builder.target = signed_type(group.result)
    operands = _integers(builder, [values[name] if name else None for name in main.inputs])
    for line in group.lines:
        source, weights, bias, *_ = *operands, None
        assert weights
        operands = [source, *folded_into_scales(builder, line, weight_axis(main, weights) or 0, weights, bias)]
    [result] = translate(builder, main, operands)
    for layer in followers:
        assert result
        check_signature(layer)
        constants = _integers(builder, [values[name] if name else None for name in layer.inputs[1:]])
        [result] = translate(builder, layer, [builder.requantize(result, builder.target), *constants])
    if not result or not result.quantization or result.quantization.per_channel:
        raise ObstacleError("without one scale for its result")
    return builder.requantize(builder.requantize(result, builder.target), group.result)


def picks_integers(layer: Layer, operands: Sequence[Value | None]) -> bool:
    """Whether the layer only picks values from a quantised tensor, which it can as well do with the integers."""
    first = operands[0] if operands else None
    if isinstance(first, Dequantized):
        return layer.operator in (PICKING if first.is_per_tensor else _KEEPING_CHANNELS)
    if not first or not (layer.operator in PICKING or layer.operator in _ON_RAW_INTEGERS):
        return False
    alike = layer.operator != "Concat" or all(isinstance(x, Tensor) and same_quantization(x, first) for x in operands)
    return alike and first.quantization is not None


def pick_integers(builder: Builder, layer: Layer, operands: Sequence[Value | None]) -> list[Operand]:
    """The results are integers, which have the first operand's type unless that was dequantised."""
    first = operands[0]
    if layer.operator == "Pad" and isinstance(first, Tensor):
        pads, fill, axes = (*operands[1:], None, None, None)[:3]
        fill = fill if isinstance(fill, Tensor) else builder.constant(0, first.dtype)
        operands = [first, pads, builder.relabel(fill, first.quantization), axes]
    integers = _integers(builder, operands)
    assert integers[0]
    if layer.operator == "Concat" and not all(each and same_quantization(each, integers[0]) for each in integers):
        raise ObstacleError("of tensors with different scales")
    results = translate(builder, layer, integers)
    was_unsigned = isinstance(first, Tensor) and first.dtype != integers[0].dtype
    return [unsigned(builder, each) if each and was_unsigned else each for each in results]


def _integers(builder: Builder, operands: Sequence[Value | None]) -> list[Operand]:
    tensors = (each.integers(builder) if isinstance(each, Dequantized) else each for each in operands)
    integers = [tensor and signed(builder, tensor) for tensor in tensors]
    if any(each and each.data is None and each.quantization and each.quantization.per_channel for each in integers):
        raise ObstacleError("with several scales for an activation")
    return integers
