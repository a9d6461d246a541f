"""The model's own input and outputs, which a compiled app's steps refer to. The file shows those of the whole graph."""

import json
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from nnrig.errors import InputError
from nnrig.graph import Quantization, Tensor, size_limits
from nnrig.nnm.extras import APP_RESOURCE, Resource
from nnrig.processing.step import ModelInfo

_NAME = f"{APP_RESOURCE}/"
"""The resources of the app's files have their names after this."""
_VERSION = 1


def signature_resource(model: ModelInfo) -> Resource:
    given = model.input
    entry: dict[str, Any] = {"name": given.name, "shape": given.shape, "type": given.dtype.name}
    entry |= {"scale": given.scale, "zero_point": given.zero_point} if given.quantization else {}
    content = {"version": _VERSION, "input": entry, "outputs": len(model.outputs)}
    return Resource(_NAME, json.dumps(content).encode(), "application/json")


def own_ends(
    name: str, resources: Iterable[Resource], outputs: Sequence[Tensor]
) -> tuple[Sequence[Tensor], Sequence[Tensor]]:
    """The model's own outputs are the first of the graph's."""
    try:
        content = json.loads({each.name: each.data for each in resources}[_NAME])
        if content["version"] != _VERSION:
            raise InputError(f"The app in {name} is from a newer nnrig. Upgrade nnrig, or compile the app again.")
        entry, quantization = content["input"], None
        if "scale" in entry:
            quantization = Quantization(np.array([entry["scale"]], np.float32), np.array([int(entry["zero_point"])]))
        given = Tensor(str(entry["name"]), tuple(map(int, entry["shape"])), np.dtype(entry["type"]), quantization)
        if size_limits(given) or not outputs[: content["outputs"]]:
            raise ValueError("no sound tensors")
        return [given], outputs[: content["outputs"]]
    except (ValueError, LookupError, TypeError, OverflowError, RecursionError) as error:
        raise InputError(f"The app in {name} is damaged. Compile it again.") from error
