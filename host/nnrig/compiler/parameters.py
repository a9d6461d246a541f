"""Each layer's options, in the forms that the C API's parameter queries know."""

from collections.abc import Sequence
from dataclasses import astuple, fields, is_dataclass

import numpy as np

from nnrig.graph import Graph
from nnrig.nnm.extras import PARAMETER_TYPES, Parameter, Parameters
from nnrig.nnm.writer import PlacedLayer
from nnrig.ops.custom import CustomOptions


def layer_parameters(graph: Graph, layers: Sequence[PlacedLayer], everything: bool) -> tuple[Parameters, ...]:
    """By layer. A custom operator's callback needs its own, so those are always there, as is a window's size."""
    options = {node.output: node.options for node in graph.nodes}
    found = []
    for layer in layers:
        own, given = options.get(layer.tensor), dict[str, object]()
        if isinstance(own, CustomOptions):
            given = {**own.values, "custom_options": own.data}
        elif graph.slide and layer.operator == "INPUT":
            given = {"slide": astuple(graph.slide)}
        elif everything and layer.operator == "CONSTANT":
            values = layer.tensor.values
            given = {"data": values if values.dtype.name in PARAMETER_TYPES else values.tobytes()}
        elif everything and is_dataclass(own):
            given = {field.name: getattr(own, field.name) for field in fields(own)}
            # A key has one type, also where a frontend wrote 0 for 0.0.
            given |= {field.name: float(getattr(own, field.name)) for field in fields(own) if field.type is float}
        found.append({key: value for key in given if (value := _parameter(given[key])) is not None})
    return tuple(found)


def _parameter(value: object) -> Parameter | None:
    if isinstance(value, bytes):
        return value or None
    if isinstance(value, str):
        return (value,) if value else None
    try:
        array = np.asarray(value)
    except ValueError:  # ragged
        return None
    if array.dtype.kind == "U":
        return tuple(map(str, array.flat))
    if not array.size or array.dtype.kind not in "biuf":
        return None
    if array.dtype.name in PARAMETER_TYPES:
        return array
    with np.errstate(over="ignore"):
        narrow = array.astype(np.float32 if array.dtype.kind == "f" else np.int32)
    return narrow if array.dtype.kind == "f" or np.array_equal(narrow, array) else None
