"""Which operators are read, and what to do about the others."""

from collections.abc import Sequence

from nnrig.frontends.onnx import control_flow, folding
from nnrig.frontends.onnx.groups import Value, is_constant
from nnrig.frontends.onnx.layer import Layer, ObstacleError
from nnrig.frontends.onnx.qoperators import QLINEAR, spelt_out
from nnrig.frontends.onnx.translators import TRANSLATORS
from nnrig.frontends.onnx.translators.sequences import TensorSequence
from nnrig.graph import Tensor
from nnrig.ops.operator import require

_WITHOUT_TRANSLATOR = (*control_flow.OPERATORS, "Constant", "Shape", "Size", "QuantizeLinear", "DequantizeLinear")
SUPPORTED = frozenset((*TRANSLATORS, *_WITHOUT_TRANSLATOR, *QLINEAR))
"""On any values, where those of `folding.FOLDED` may need constants."""
_ADVICE = {
    "Scan": f"{control_flow.NO_LOOPS} For nearest neighbours, use the Euclidean metric.",
}
_EXTRACTOR = "ai.onnx.ml.ArrayFeatureExtractor"
_ON_SEQUENCES = ("ConcatFromSequence", "SequenceAt", "SequenceErase", "SequenceInsert", "SequenceLength")
_OTHER_ADVICE = "Build it from the operators in docs/onnx.md."


def check_operator(layer: Layer, operands: Sequence[Value | None], blocked: bool) -> None:
    """`blocked` says that an operand is unknown, since it comes from a layer that cannot run."""
    for at, each in enumerate(operands):
        if isinstance(each, TensorSequence):
            if layer.operator in SUPPORTED:
                takes_it = layer.operator in ("Identity", "Loop") or (layer.operator in _ON_SEQUENCES and not at)
                require(takes_it, "it is given a sequence")
        elif isinstance(each, Tensor) and each.dtype.kind in "OUc":
            picks_a_name = (layer.operator, at, each.dtype.kind) == (_EXTRACTOR, 0, "O") and is_constant(each)
            if not picks_a_name:
                raise ObstacleError("on strings or complex numbers", "Give the model real numbers instead.")
    if layer.operator in QLINEAR:
        spelt_out(layer)  # Says why it was not spelt out.
    if layer.operator in SUPPORTED:
        return
    if layer.operator not in folding.FOLDED:
        raise ObstacleError("", _ADVICE.get(layer.operator, _OTHER_ADVICE))
    if not blocked and not all(is_constant(each) for each in operands if each):
        raise ObstacleError("on values that depend on the input", _OTHER_ADVICE)
