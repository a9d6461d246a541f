"""The domain ai.onnx.ml, in which skl2onnx writes scikit-learn's models.

Where the standard leaves a case open, as it does the scores of two classes, these do as onnxruntime does.
"""

from nnrig.frontends.onnx.translators.classical import features, linear, neighbours, svm, trees
from nnrig.frontends.onnx.translators.operands import Translators

DOMAIN = "ai.onnx.ml"
TRANSLATORS: Translators = {
    f"{DOMAIN}.{name}": function
    for module in (features, linear, svm, trees)
    for name, function in module.TRANSLATORS.items()
} | neighbours.TRANSLATORS
