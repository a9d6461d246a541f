"""What the server says of a model and of a run. `description.py` has the schemas."""

import base64
import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from starlette.responses import Response

from nnrig.client.protocol import MODEL
from nnrig.device import TimeUnit
from nnrig.graph import Array, Tensor
from nnrig.processing.answer import Answer
from nnrig.processing.steps.classify import scores_index
from nnrig.processing.tensor_bytes import dequantized
from nnrig.reports import finite
from nnrig.server.served import Served, Timings

JSON, TEXT, BYTES = "application/json", "text/plain", "application/octet-stream"


@dataclass(frozen=True)
class Result:
    """Times are means over a request's runs."""

    time: int
    time_unit: TimeUnit
    timings: Timings
    outputs: Sequence[tuple[Tensor, Array]]
    """Those that were asked for."""
    scores: Array | None
    """Of one sample, if no output was asked for and the one with the scores has a value for each class."""
    predicted: int | None
    """The index of the class that the model picked itself, beside those scores."""
    answers: Sequence[Answer]
    """The app's, for a posted file."""
    layer_times: Mapping[str, int] | None
    warnings: Sequence[str]


def json_reply(content: dict[str, Any], status: int = 200, headers: Mapping[str, str] | None = None) -> Response:
    return Response(json.dumps(finite(content), allow_nan=False) + "\n", status, headers, JSON)


def model_reply(served: Served, time_unit: TimeUnit) -> Response:
    file = served.file
    unlisted = dict(served.layer_times)  # A tensor in two layouts has two rows; the first gets the time of both.
    layers = [
        {
            "name": layer.tensor.name,
            "type": layer.operator,
            "inputs": [file.layers[at].tensor.name for at in layer.inputs],
            "shape": served.tensors[layer.tensor.name].shape,
            "datatype": served.tensors[layer.tensor.name].dtype.name.upper(),
            **dict.fromkeys(("timing", "avg_timing"), unlisted.pop(layer.tensor.name, 0)),
            "process_unit": "CPU",
        }
        for layer in file.layers
        if layer.operator not in ("INPUT", "STATE", "CONSTANT")
    ]
    content = {
        "name": file.name,
        "id": served.id,
        "model_size": len(file.blob),
        "ktensor_arena_size": file.arena_size,
        "timing": sum(served.layer_times.values()) if served.time is None else served.time,
        "time_unit": time_unit,
        "timings": vars(served.timings),
        "inputs": [_end(at, tensor) for at, tensor in enumerate(served.inputs)],
        "outputs": [_end(at, tensor) for at, tensor in enumerate(served.outputs)],
        "shape_profiles": [[tensor.shape for tensor in inputs] for inputs in file.profile_inputs],
        "labels": file.extras.labels,
        "layer_count": len(layers),
        "layers": layers,
    }
    return json_reply(content, headers={MODEL: served.id})


def _end(index: int, tensor: Tensor) -> dict[str, object]:
    scale, zero_point = (tensor.scale, tensor.zero_point) if tensor.quantization else (0, 0)
    quantization = {"scale": scale, "zero_points": zero_point}
    return {
        "idx": index,
        "name": tensor.name,
        "data_type": tensor.dtype.name.upper(),
        "shape": tensor.shape,
    } | quantization


def run_reply(served: Served, result: Result, kind: str) -> Response:
    times = {f"Nnrig-{name.title()}-Ns": str(time) for name, time in vars(result.timings).items()}
    headers = {MODEL: served.id, "Nnrig-Timing": str(result.time), "Nnrig-Time-Unit": result.time_unit, **times}
    label = _finding(result.answers) if result.scores is None else _label(served, result.scores, result.predicted)
    if kind == BYTES:
        return Response(b"".join(values.tobytes() for _, values in result.outputs), 200, headers, BYTES)
    if kind == TEXT:
        lines = [_words(values) for _, values in result.outputs]
        lines += [each.label or ("" if each.embedding is None else _words(each.embedding)) for each in result.answers]
        lines += [] if result.scores is None else [str(label.get("label_name") or label["label"])]
        return Response("".join(f"{line}\n" for line in lines), 200, headers, TEXT)
    content: dict[str, object] = {"model": served.file.name, "model_id": served.id}
    content |= {"timing": result.time, "time_unit": result.time_unit, **vars(result.timings), **label}
    optional = {
        "outputs": [_output(served, *each) for each in result.outputs],
        "answers": [each.details() for each in result.answers],
        "layer_timings": result.layer_times,
        "warnings": result.warnings,
    }
    return json_reply(content | {name: value for name, value in optional.items() if value}, headers=headers)


def _output(served: Served, tensor: Tensor, values: Array) -> dict[str, object]:
    names = [each.name for each in served.outputs]
    return {
        **({"idx": names.index(tensor.name)} if tensor.name in names else {}),
        "name": tensor.name,
        "datatype": values.dtype.name.upper(),
        "shape": values.shape,
        "data": base64.b64encode(values.tobytes()).decode(),
    }


def _label(served: Served, scores: Array, predicted: int | None) -> dict[str, Any]:
    real, labels = dequantized(scores, served.outputs[scores_index(served.outputs)]), served.file.extras.labels
    score = float(real.flat[best := int(np.argmax(real)) if predicted is None else predicted])
    return {"label": best, "softmax": score} | ({"label_name": labels[best]} if best < len(labels) else {})


def _finding(answers: Sequence[Answer]) -> dict[str, Any]:
    """The best of a single answer's, under the names that other ModelRunners use."""
    if len(answers) != 1 or not answers[0].findings:
        return {}
    best = answers[0].findings[0]
    said = {"label": best.index, "softmax": best.score, "label_name": best.label}
    return {name: value for name, value in said.items() if value is not None}


def _words(values: Array) -> str:
    return " ".join(map(str, values.flat))
