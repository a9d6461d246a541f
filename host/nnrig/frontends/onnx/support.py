"""Which operators are read, and what to do about the others."""

from collections.abc import Sequence

from nnrig.frontends.onnx import control_flow, folding
from nnrig.frontends.onnx.groups import Value, is_constant
from nnrig.frontends.onnx.layer import Layer, ObstacleError
from nnrig.frontends.onnx.qoperators import QLINEAR, spelt_out
from nnrig.frontends.onnx.translators import TRANSLATORS
from nnrig.graph import Tensor

_WITHOUT_TRANSLATOR = (*control_flow.OPERATORS, "Constant", "Shape", "Size", "QuantizeLinear", "DequantizeLinear")
SUPPORTED = frozenset((*TRANSLATORS, *_WITHOUT_TRANSLATOR, *QLINEAR))
"""On any values, where those of `folding.FOLDED` may need constants."""
_ADVICE = {
    "Scan": control_flow.NO_LOOPS,
    **dict.fromkeys(("SequenceEmpty", "ConcatFromSequence"), "For PyTorch's EmbeddingBag, export with dynamo=False."),
    **dict.fromkeys(("STFT", "DFT"), "Compute the spectrum before the model, and give it as the input."),
}
_OTHER_ADVICE = "Cut the model before it, or build it from the operators in docs/onnx.md."


def check_operator(layer: Layer, operands: Sequence[Value | None], blocked: bool) -> None:
    """`blocked` says that an operand is unknown, since it comes from a layer that cannot run."""
    if any(isinstance(each, Tensor) and each.dtype.kind in "OUc" for each in operands):
        raise ObstacleError("on strings or complex numbers", _OTHER_ADVICE)
    if layer.operator in QLINEAR:
        spelt_out(layer)  # Says why it was not spelt out.
    if layer.operator in SUPPORTED:
        return
    if layer.operator not in folding.FOLDED:
        raise ObstacleError("", _ADVICE.get(layer.operator, _OTHER_ADVICE))
    if not blocked and not all(is_constant(each) for each in operands if each):
        raise ObstacleError("on values that depend on the input", _OTHER_ADVICE)
