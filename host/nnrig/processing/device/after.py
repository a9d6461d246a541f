"""The layers of post-processing steps, and how their outputs become findings."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from nnrig.errors import InputError
from nnrig.graph import Array, Tensor
from nnrig.inputs.pictures import picture_form
from nnrig.ops.movement.joining import ConcatenationOptions
from nnrig.ops.processing.nms import OUTPUT_TYPES
from nnrig.ops.softmax import SoftmaxOptions
from nnrig.processing.answer import Answer
from nnrig.processing.device.chain import Chain, kind
from nnrig.processing.step import ModelInfo, Postprocess
from nnrig.processing.steps.classify import Activation, Classify, check_finite
from nnrig.processing.steps.detect import LARGEST_EXPONENT, Ssd, found_object

Results = Mapping[str, Array]


def _activated(chain: Chain, values: Tensor, activation: Activation) -> Tensor:
    values = chain.real(values)
    if activation == "softmax":
        return chain.add("SOFTMAX", values, options=SoftmaxOptions())
    return chain.add("LOGISTIC", values) if activation == "sigmoid" else values


def _classify(chain: Chain, step: Classify, model: ModelInfo) -> dict[str, Tensor]:
    if step.picker(model):
        raise InputError(f"{model.name} picks its class itself, in output 0. Set results = false in [device].")
    output, activation = model.outputs[model.output_index(step.output)], step.activation
    values = chain.reshape(output, output.volume)
    if output.volume == 1:
        score = _activated(chain, values, activation)
        rest = chain.arithmetic("SUB", chain.constant([1]), score)
        values, activation = chain.add("CONCATENATION", rest, score, options=ConcatenationOptions()), "none"
    # Ranked before the activation, whose rounding could make scores equal.
    count = chain.constant(min(step.top_k, values.volume), np.int32)
    best, classes = chain.add_many("TOPK_V2", [values, count], [values, kind(np.int32)], None)
    if activation == "softmax":
        return {"classes": classes, "scores": chain.gather(_activated(chain, values, activation), classes)}
    return {"classes": classes, "scores": _activated(chain, best, activation)}


def _read_classes(step: Classify, answer: Answer, results: Results, model: ModelInfo) -> Answer:
    check_finite(answer.values[model.output_index(step.output)], answer, model)
    return replace(answer, findings=step.findings(results["scores"], results["classes"], model))


def _pairs(chain: Chain, step: Ssd, rows: Tensor, first: int, count: int, model: ModelInfo) -> Tensor:
    """[row, pair, x and y], from column `first` on."""
    pairs = chain.reshape(chain.part(rows, [0, first], [rows.shape[0], 2 * count]), rows.shape[0], count, 2)
    pairs = chain.real(chain.add("REVERSE_V2", pairs, chain.constant([2], np.int32)) if step.order == "yx" else pairs)
    form = picture_form(model.input)
    return chain.arithmetic("DIV", pairs, [form.width, form.height]) if step.pixels else pairs


def _placed(chain: Chain, step: Ssd, offsets: Tensor, centres: Tensor, sizes: Tensor) -> Tensor:
    scaled = chain.arithmetic("MUL", chain.arithmetic("MUL", offsets, step.factors[0]), sizes)
    return chain.arithmetic("ADD", scaled, centres)


def _corners(chain: Chain, step: Ssd, rows: Tensor, anchors: list[Tensor], model: ModelInfo) -> Tensor:
    if step.encoding == "corners":
        return _pairs(chain, step, rows, 0, 2, model)
    centres, sizes = (_pairs(chain, step, rows, first, 1, model) for first in (0, 2))
    if anchors:
        centres, sizes = _placed(chain, step, centres, *anchors), chain.arithmetic("MUL", sizes, step.factors[1])
        if step.encoding == "offsets":
            sizes = chain.add("EXP", chain.arithmetic("MINIMUM", sizes, LARGEST_EXPONENT))
        sizes = chain.arithmetic("MUL", sizes, anchors[1])
    return chain.arithmetic("ADD", chain.arithmetic("MUL", sizes, [[-0.5], [0.5]]), centres)


def _ssd(chain: Chain, step: Ssd, model: ModelInfo) -> dict[str, Tensor]:
    classes, first = step.class_count(model), step.first_class(model)
    boxes, scores, *points = (model.outputs[at] for at in step.output_indices(model) if at is not None)
    count = scores.volume // classes
    boxes, scores, *points = (chain.reshape(each, count, each.volume // count) for each in (boxes, scores, *points))
    halves = np.split(step.anchors_for(model)[:, None], 2, axis=2) if step.has_anchors else []
    anchors = list(map(chain.constant, halves))
    corners = chain.reshape(_corners(chain, step, boxes, anchors, model), count, 4)
    scores = chain.part(_activated(chain, scores, step.activation), [0, first], [count, classes - first])
    corners, labels, scores, kept, found = chain.add_many(
        "NMS", [corners, scores], list(map(kind, OUTPUT_TYPES)), step.nms_options
    )
    labels = chain.arithmetic("ADD", labels, first) if first else labels
    results = {"count": found, "classes": labels, "scores": scores, "boxes": corners}
    if not step.landmarks:
        return results
    rows = chain.gather(points[0] if points else boxes, kept)
    landmarks = _pairs(chain, step, rows, 0 if points else 4, step.landmarks, model)
    if anchors:
        landmarks = _placed(chain, step, landmarks, *(chain.gather(each, kept) for each in anchors))
    return results | {"landmarks": landmarks}


def _read_objects(step: Ssd, answer: Answer, results: Results, model: ModelInfo) -> Answer:
    for at in step.output_indices(model):
        if at is not None:
            check_finite(answer.values[at], answer, model)
    classes, scores, points = results["classes"].tolist(), results["scores"].tolist(), results.get("landmarks")
    findings = (
        found_object(answer.item, model, classes[at], scores[at], corners, None if points is None else points[at])
        for at, corners in enumerate(results["boxes"][: results["count"][0]])
    )
    return replace(answer, findings=tuple(findings))


@dataclass(frozen=True)
class OnDevice:
    layers: Callable[[Chain, Any, ModelInfo], dict[str, Tensor]]
    read: Callable[[Any, Answer, Results, ModelInfo], Answer]


RESULTS: dict[type[Postprocess], OnDevice] = {
    Classify: OnDevice(_classify, _read_classes),
    Ssd: OnDevice(_ssd, _read_objects),
}
