"""Reads an LSTM or a GRU whose sequence and weights are all dequantised as an integer layer.

Its biases and its states are float in the file.
"""

from collections.abc import Mapping, Sequence

from nnrig.frontends.onnx import groups
from nnrig.frontends.onnx.groups import Value, is_constant
from nnrig.frontends.onnx.layer import Layer, ObstacleError
from nnrig.frontends.onnx.quantization import Dequantized, signed, signed_type
from nnrig.frontends.onnx.scope import Scope
from nnrig.frontends.onnx.translators import translate
from nnrig.graph import Tensor
from nnrig.ops.operator import require


def run_recurrence(
    scope: Scope, layer: Layer, operands: Sequence[Value | None], readers: Mapping[str, Sequence[Layer | None]]
) -> Sequence[Layer]:
    """Returns the layers that one integer layer now stands for; none if this is no such layer."""
    dequantized = [each for each in operands[:3] if isinstance(each, Dequantized)]
    if layer.operator not in ("GRU", "LSTM") or len(dequantized) < 3 or not layer.outputs:
        return ()
    if is_constant(dequantized[0]) or not dequantized[0].is_per_tensor:
        return ()
    builder, others = scope.reading.builder, list(map(scope.operand, operands[3:]))
    sequence, *states = layer.outputs
    quantizers = readers[sequence] if sequence else []
    target = groups.common_type(quantizers, scope.values)
    if quantizers and not target:
        return ()
    quantizer = quantizers[0] if quantizers else None
    names = (quantizer.outputs[0] if quantizer else "", *states)
    builder.begin(scope.origin(layer, names))
    try:
        integers = [signed(builder, each.integers(builder)) for each in dequantized]
        builder.target = signed_type(target or integers[0])
        first, *last = translate(builder, layer, [*integers, *others])
        require(len(last) >= len(states), "it has too many outputs")
        assert first
        results = [builder.requantize(first, target) if target else None, *last]
        finished = builder.finish([each if name else None for name, each in zip(names, results, strict=False)])
    except ObstacleError:
        builder.roll_back()
        return ()
    scope.values.update((name, each) for name, each in zip(names, finished, strict=True) if name)
    if not quantizer:
        return [layer]
    rounded = finished[0]
    assert isinstance(rounded, Tensor) and rounded.quantization
    scope.values[sequence] = Dequantized(rounded, rounded.quantization, scope.origin(layer, [sequence]))
    return [layer, quantizer]
