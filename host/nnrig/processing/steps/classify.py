"""The step `classify`, and what turns a model's numbers into scores."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Annotated, ClassVar, Literal

import numpy as np
from pydantic import Field

from nnrig.errors import InputError
from nnrig.graph import Array, Graph, Tensor
from nnrig.ops.processing.top_k import top_k
from nnrig.processing.answer import Answer, Finding
from nnrig.processing.predicted_class import PredictedClass
from nnrig.processing.step import ModelInfo, Postprocess

Activation = Literal["none", "softmax", "sigmoid"]
KEEPING_VALUES = ("RESHAPE", "SQUEEZE", "EXPAND_DIMS", "QUANTIZE", "DEQUANTIZE", "SLICE", "STRIDED_SLICE", "GATHER")
_SUMS = ("FULLY_CONNECTED", "CONV_2D", "BATCH_MATMUL", "ADD")
_ROUNDING = 0.01


@np.errstate(all="ignore")
def activated(values: Array, activation: Activation) -> Array:
    """Classes lie along the last axis."""
    values = values.astype(np.float32)
    if activation == "softmax":
        powers = np.exp(values - values.max(axis=-1, keepdims=True))
        return np.asarray(powers / powers.sum(axis=-1, keepdims=True))
    return 1 / (1 + np.exp(-values)) if activation == "sigmoid" else values


def is_scores(tensor: Tensor) -> bool:
    return sum(size > 1 for size in tensor.shape) <= 1 and bool(tensor.quantization or tensor.dtype.kind == "f")


def scores_index(outputs: Sequence[Tensor]) -> int:
    """The first output, unless that is the predicted class, as from scikit-learn."""
    return int(len(outputs) > 1 and outputs[0].dtype == np.int64 and outputs[0].volume == 1)


def are_probabilities(lowest: float, highest: float) -> bool:
    return lowest >= -_ROUNDING and highest <= 1 + _ROUNDING


def check_finite(values: Array, answer: Answer, model: ModelInfo) -> None:
    if not np.isfinite(values).all():
        raise InputError(f"{model.name} gives NaN or infinity for {answer.item.name}. Check the app's 'normalize'.")


class Classify(Postprocess):
    """A single score is the probability of class 1, after the activation."""

    name: ClassVar[str] = "classify"
    output: int | str = 0
    activation: Activation = "none"
    top_k: Annotated[int, Field(ge=1)] = 5
    min_score: float | None = None

    def check(self, model: ModelInfo) -> None:
        if not is_scores(tensor := model.outputs[model.output_index(self.output)]):
            raise InputError(f"'{tensor.name}' is {tensor.describe()}, not a score for each class. Set 'output'.")
        if tensor.volume == 1 and self.activation == "softmax":
            raise InputError(f"'{tensor.name}' is a single score, whose softmax is always 1. Use \"sigmoid\".")

    def check_source(self, graph: Graph, model: ModelInfo) -> None:
        """One value of a logit can pass for a probability, so the layer that makes it has to tell."""
        tensor = model.outputs[model.output_index(self.output)]
        if tensor.volume > 1 or "activation" in self.model_fields_set:
            return
        makers = {output.name: node for node in graph.nodes for output in node.outputs}
        node = makers.get(tensor.name)
        while node and node.operator in KEEPING_VALUES:
            node = makers.get(node.given_inputs[0].name)
        if node and node.operator in _SUMS:
            raise InputError(
                f"The single score of {model.name} comes from {node.operator}, with no sigmoid after it. "
                'Set activation = "sigmoid" if it is a logit, or "none" if it is a probability.'
            )

    def class_count(self, model: ModelInfo) -> int:
        return max(model.outputs[model.output_index(self.output)].volume, 2)

    def scores(self, values: Array) -> Array:
        scores = activated(values.ravel(), self.activation)
        return np.concatenate([1 - scores, scores]) if len(scores) == 1 else scores

    def merits(self, values: Array) -> Array:
        """What ranks the classes. An activation keeps their order, but its rounding can make them equal."""
        return values.ravel() if values.size > 1 else self.scores(values)

    def picker(self, model: ModelInfo) -> PredictedClass | None:
        """The model's own choice comes first, whatever these scores say."""
        return (
            PredictedClass(model.class_values) if model.class_values and model.output_index(self.output) == 1 else None
        )

    def apply(self, answer: Answer, model: ModelInfo) -> Answer:
        scores = self.scores(values := answer.values[model.output_index(self.output)])
        check_finite(scores, answer, model)
        _, classes = top_k(self.merits(values), self.top_k)
        if (picker := self.picker(model)) and (own := picker.index_of(answer.outputs[0])) is not None:
            classes = np.array([own, *classes[classes != own]][: self.top_k])
        return replace(answer, findings=self.findings(scores[classes], classes, model))

    def findings(self, scores: Array, classes: Array, model: ModelInfo) -> tuple[Finding, ...]:
        output = model.outputs[model.output_index(self.output)]
        if output.volume == 1 and not are_probabilities(scores.min(), scores.max()):
            raise InputError(
                f"The single score of {model.name} lies outside 0 to 1, so it is no probability. "
                "If it is a logit, set activation = \"sigmoid\" in the step 'classify'."
            )
        pairs = zip(scores.tolist(), classes.tolist(), strict=True)
        passing = ((score, index) for score, index in pairs if self.min_score is None or score >= self.min_score)
        return tuple(Finding(model.label(index), index, score) for score, index in passing)
