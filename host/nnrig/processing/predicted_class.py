"""Reads the class that a model picks itself, as scikit-learn's classifiers do.

It need not be the one with the highest score: skl2onnx gives a two-class SVC's scores with the opposite sign.
"""

from dataclasses import dataclass

import numpy as np

from nnrig.graph import Array
from nnrig.nnm.reader import Layer, ModelFile


@dataclass(frozen=True)
class PredictedClass:
    values: tuple[int, ...]
    """What the output holds for each class: its index, or its own number."""

    def index_of(self, value: Array) -> int | None:
        return self.values.index(number) if (number := value.item()) in self.values else None


def predicted_class(file: ModelFile, output: int) -> PredictedClass | None:
    """None unless the output is a choice among classes. The layers tell, since a name can look like a number."""
    if file.outputs[output].tensor.dtype != np.int64:
        return None
    layer, table = _maker(file, file.outputs[output]), None
    if layer.operator == "GATHER" and len(layer.inputs) == 2:
        if (table := file.layers[layer.inputs[0]].tensor.data) is None:
            return None
        layer = _maker(file, file.layers[layer.inputs[1]])
    if layer.operator not in ("ARG_MAX", "ARG_MIN", "GREATER") or not layer.inputs:
        return None
    count = 2 if layer.operator == "GREATER" else file.layers[layer.inputs[0]].tensor.volume // layer.tensor.volume
    values = tuple(range(count) if table is None else table.ravel().tolist())
    return PredictedClass(values) if len(set(values)) == len(values) == count else None


def class_beside_scores(file: ModelFile, scores: int) -> PredictedClass | None:
    """That of output 0, if it is one choice among as many classes as these scores have."""
    predicted = predicted_class(file, 0) if file.outputs[0].tensor.volume == 1 else None
    return predicted if predicted and len(predicted.values) == max(file.outputs[scores].tensor.volume, 2) else None


def _maker(file: ModelFile, layer: Layer) -> Layer:
    for _ in file.layers:
        if layer.operator not in ("RESHAPE", "CAST") or not layer.inputs:
            break
        layer = file.layers[layer.inputs[0]]
    return layer
