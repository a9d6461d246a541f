"""What the server says of a model and of a run. `description.py` has the schemas."""

import base64
import json
import math
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
from starlette.responses import Response

from nnrig.client.protocol import MODEL
from nnrig.device import TimeUnit
from nnrig.graph import Array, Tensor
from nnrig.processing.tensor_bytes import dequantized
from nnrig.server.served import Served, Timings

JSON, TEXT, BYTES = "application/json", "text/plain", "application/octet-stream"


@dataclass(frozen=True)
class Answer:
    """Times are means over a request's runs."""

    time: int
    time_unit: TimeUnit
    timings: Timings
    outputs: Sequence[tuple[Tensor, Array]]
    """Those that were asked for."""
    scores: Array | None
    """The first output of one sample, if none was asked for and it has a value for each class."""
    layer_times: Mapping[str, int] | None
    warnings: Sequence[str]


def json_reply(content: object, status: int = 200, headers: Mapping[str, str] | None = None) -> Response:
    return Response(json.dumps(content, allow_nan=False) + "\n", status, headers, JSON)


def model_reply(served: Served, time_unit: TimeUnit) -> Response:
    file = served.file
    layers = [
        {
            "name": layer.tensor.name,
            "type": layer.operator,
            "inputs": [file.layers[at].tensor.name for at in layer.inputs],
            "shape": served.tensors[layer.tensor.name].shape,
            "datatype": served.tensors[layer.tensor.name].dtype.name.upper(),
            "timing": served.layer_times.get(layer.tensor.name, 0),
            "avg_timing": served.layer_times.get(layer.tensor.name, 0),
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
        "timings": asdict(served.timings),
        "inputs": [_end(at, tensor) for at, tensor in enumerate(served.inputs)],
        "outputs": [_end(at, tensor) for at, tensor in enumerate(served.outputs)],
        "labels": file.extras.labels,
        "layer_count": len(layers),
        "layers": layers,
    }
    return json_reply(content, headers={MODEL: served.id})


def _end(index: int, tensor: Tensor) -> dict[str, object]:
    scale, zero_point = (tensor.scale, tensor.zero_point) if tensor.quantization else (0, 0)
    quantization = {"scale": _finite(scale), "zero_points": zero_point}
    return {
        "idx": index,
        "name": tensor.name,
        "data_type": tensor.dtype.name.upper(),
        "shape": tensor.shape,
    } | quantization


def run_reply(served: Served, answer: Answer, kind: str) -> Response:
    times = {f"Nnrig-{name.title()}-Ns": str(time) for name, time in asdict(answer.timings).items()}
    headers = {MODEL: served.id, "Nnrig-Timing": str(answer.time), "Nnrig-Time-Unit": answer.time_unit, **times}
    label = {} if answer.scores is None else _label(served, answer.scores)
    if kind == BYTES:
        return Response(b"".join(values.tobytes() for _, values in answer.outputs), 200, headers, BYTES)
    if kind == TEXT:
        lines = [" ".join(map(str, values.flat)) for _, values in answer.outputs]
        lines += [str(label.get("label_name") or label["label"])] if label else []
        return Response("".join(f"{line}\n" for line in lines), 200, headers, TEXT)
    content: dict[str, object] = {"model": served.file.name, "model_id": served.id}
    content |= {"timing": answer.time, "time_unit": answer.time_unit, **asdict(answer.timings), **label}
    optional = {
        "outputs": [_output(served, *each) for each in answer.outputs],
        "layer_timings": answer.layer_times,
        "warnings": answer.warnings,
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


def _label(served: Served, scores: Array) -> dict[str, Any]:
    real, labels = dequantized(scores, served.outputs[0]), served.file.extras.labels
    score = float(real.flat[best := int(np.argmax(real))])
    return {"label": best, "softmax": _finite(score)} | ({"label_name": labels[best]} if best < len(labels) else {})


def _finite(value: float) -> float | None:
    """JSON has no NaN."""
    return value if math.isfinite(value) else None
