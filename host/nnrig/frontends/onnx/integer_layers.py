"""The ways in which a layer can do without dequantising its operands. Each gives nothing if it does not apply."""

from collections.abc import Mapping, Sequence

from nnrig.frontends.onnx import groups, quantization
from nnrig.frontends.onnx.builder import Operand
from nnrig.frontends.onnx.groups import Value, is_constant
from nnrig.frontends.onnx.layer import Layer, ObstacleError
from nnrig.frontends.onnx.quantization import Dequantized
from nnrig.frontends.onnx.scope import Scope
from nnrig.frontends.onnx.translators import TRANSLATORS, translate
from nnrig.graph import Origin, Tensor
from nnrig.ops.operator import require


def run_group(
    scope: Scope, layer: Layer, operands: Sequence[Value | None], readers: Mapping[str, Sequence[Layer | None]]
) -> Sequence[Layer]:
    """Returns the layers that one integer layer now stands for; none if no such group starts here."""
    # A Where may choose between two constants, as when it makes a mask.
    live = [each for each in operands if each and (layer.operator == "Where" or not is_constant(each))]
    if layer.operator not in TRANSLATORS or not any(isinstance(each, Dequantized) for each in live):
        return ()
    builder = scope.reading.builder
    builder.begin(Origin(layer.operator, (layer.name,)))
    try:
        if not (group := groups.find_group(layer, readers, scope.values)):
            return ()
        *_, last, quantizer = group.replaced
        builder.begin(scope.origin(layer, quantizer.outputs))
        [result] = builder.finish([groups.translate_group(builder, group, scope.values)])
    except ObstacleError:
        builder.roll_back()
        return ()
    assert result and result.quantization
    scope.values[quantizer.outputs[0]] = result
    scope.values[last.outputs[0]] = Dequantized(result, result.quantization, scope.origin(last, last.outputs))
    return group.replaced


def kept_as_integers(
    scope: Scope, layer: Layer, operands: Sequence[Value | None], origin: Origin
) -> Sequence[Value | None]:
    """The results of a layer that needs no float values; nothing if it does."""
    builder, first = scope.reading.builder, operands[0] if operands else None
    if layer.operator in ("DequantizeLinear", "QuantizeLinear") and first:
        scale, *zero_point = (scope.tensor(each) for each in operands[1:] if each)
        if layer.operator == "DequantizeLinear":
            try:
                return [quantization.dequantized(layer, origin, scope.tensor(first), scale, *zero_point)]
            except ObstacleError:
                if not all(is_constant(each) for each in operands if each):
                    raise
        elif isinstance(first, Dequantized) and not is_constant(first) and first.is_per_tensor and scale.volume == 1:
            builder.begin(origin)
            return builder.finish([quantization.quantize(builder, layer, first.integers(builder), scale, *zero_point)])
    if not groups.picks_integers(layer, operands):
        return []
    builder.begin(origin)
    try:
        results = groups.pick_integers(builder, layer, operands)
        require(len(results) >= len(layer.outputs), "it has too many outputs")
    except ObstacleError:
        builder.roll_back()
        return []
    if isinstance(first, Tensor):
        return builder.finish(results[: len(layer.outputs)])
    return [
        Dequantized(each, each.quantization, Origin(origin.operator, (name,))) if each and each.quantization else each
        for name, each in zip(origin.outputs, results, strict=False)
    ]


def with_narrow_weights(
    scope: Scope, layer: Layer, operands: Sequence[Value | None], origin: Origin
) -> Sequence[Operand]:
    """A float layer can read 8-bit weights as they are, which takes a quarter of the flash."""
    weights = operands[1] if layer.operator in ("Conv", "MatMul", "Gemm") else None
    if not isinstance(weights, Dequantized) or not is_constant(weights):
        return []
    if is_constant(operands[0]) or layer.real("alpha", 1) != 1:
        return []
    builder, (x, *others) = scope.reading.builder, map(scope.operand, (operands[0], *operands[2:]))
    builder.begin(origin)
    try:
        return builder.finish(translate(builder, layer, [x, weights.integers(builder), *others]))
    except ObstacleError:
        builder.roll_back()
        return []
