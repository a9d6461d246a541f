"""Layers that PyTorch's QAT gives no QuantizeLinear, since `convert()` runs them on their input's scale."""

from collections.abc import Mapping, Sequence

from nnrig.frontends.onnx.groups import Value, Values, is_constant
from nnrig.frontends.onnx.layer import Layer, ObstacleError
from nnrig.frontends.onnx.quantization import Dequantized, signed
from nnrig.frontends.onnx.scope import Scope
from nnrig.frontends.onnx.translators import PICKING, translate
from nnrig.graph import Origin

_UNOBSERVED = ("AveragePool", "Clip", "GlobalAveragePool", "ReduceMean", "Relu")
_WEIGHING = ("Conv", "ConvTranspose", "Gemm", "MatMul")
_FARTHEST = 6


def run_unobserved(
    scope: Scope, layer: Layer, operands: Sequence[Value | None], readers: Mapping[str, Sequence[Layer | None]]
) -> Sequence[Layer]:
    """Runs such a layer in integers, if it lies between integer layers. Returns it if so."""
    first = operands[0] if operands and layer.operator in _UNOBSERVED and len(layer.outputs) == 1 else None
    if not isinstance(first, Dequantized) or is_constant(first) or not first.is_per_tensor:
        return ()
    if not _feeds_integers(layer, readers, scope.values, _FARTHEST):
        return ()
    builder, others = scope.reading.builder, list(map(scope.operand, operands[1:]))
    origin = scope.origin(layer, layer.outputs)
    builder.begin(Origin(origin.operator, (builder.unique(f"{origin.outputs[0]}/integers"),)))
    try:
        builder.target = source = signed(builder, first.integers(builder))
        [result] = builder.finish(translate(builder, layer, [source, *others]))
    except ObstacleError:
        builder.roll_back()
        return ()
    assert result and result.quantization
    scope.values[layer.outputs[0]] = Dequantized(result, result.quantization, origin)
    return [layer]


def _feeds_integers(layer: Layer, readers: Mapping[str, Sequence[Layer | None]], values: Values, reach: int) -> bool:
    """Whether its result is the input of a layer with quantised weights, and never an output of the model."""

    def weighs(reader: Layer) -> bool:
        if reader.operator in _WEIGHING:
            return len(reader.inputs) > 1 and isinstance(values.get(reader.inputs[1]), Dequantized)
        passes_on = reader.operator in (*PICKING, *_UNOBSERVED) and len(readers[reader.outputs[0]]) <= _FARTHEST
        return passes_on and reach > 0 and _feeds_integers(reader, readers, values, reach - 1)

    found = readers[layer.outputs[0]]
    return None not in found and any(weighs(each) for each in found if each and each.outputs)
