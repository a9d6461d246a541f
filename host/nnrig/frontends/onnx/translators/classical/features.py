"""What prepares features or picks results: scalers, imputers, encoders, and ZipMap."""

from typing import Any

import numpy as np
from onnx import AttributeProto

from nnrig.frontends.onnx.builder import Builder, element_type
from nnrig.frontends.onnx.layer import Layer, ObstacleError
from nnrig.frontends.onnx.translators.classical import scores
from nnrig.frontends.onnx.translators.classical.scores import FLOAT, arithmetic, compared, where
from nnrig.frontends.onnx.translators.elementwise import cast
from nnrig.frontends.onnx.translators.movement import concatenate, sliced
from nnrig.frontends.onnx.translators.operands import Translators
from nnrig.frontends.onnx.translators.reductions import reduced
from nnrig.graph import Array, Tensor
from nnrig.ops.movement.gather import GatherOptions
from nnrig.ops.operator import require

_NO_STRINGS = "Turn such features into numbers before the model."
_DEFAULTS = {
    # By the kind of a LabelEncoder's values.
    "i": ("default_int64", AttributeProto.INT, -1),
    "f": ("default_float", AttributeProto.FLOAT, -0.0),
    "O": ("default_string", AttributeProto.STRING, "_Unused"),
}


def _by_feature(values: Any, x: Tensor, what: str) -> Any:
    require(x.shape and len(values) in (1, x.shape[-1]), f"its {what} do not suit its features")
    return values


def _scaler(b: Builder, layer: Layer, x: Tensor) -> Tensor:
    y = cast(b, x, FLOAT)
    for operator, name in (("SUB", "offset"), ("MUL", "scale")):
        if values := layer.reals(name, ()):
            y = arithmetic(b, operator, y, _by_feature(values, x, f"{name}s"))
    return y


def _normalizer(b: Builder, layer: Layer, x: Tensor) -> Tensor:
    rows, norm = scores.rows_of(b, x), layer.text("norm", "MAX")
    require(norm in ("MAX", "L1", "L2"), f"its norm is '{norm}'")
    if norm == "L1":
        size = b.compute("MAXIMUM", reduced(b, "SUM", b.compute("ABS", rows), [1]), b.constant(np.finfo(FLOAT).tiny))
    else:
        size = (
            reduced(b, "REDUCE_MAX", rows, [1]) if norm == "MAX" else reduced(b, "SUM", b.compute("SQUARE", rows), [1])
        )
        size = where(b, compared(b, "EQUAL", size, 0), 1, size if norm == "MAX" else b.compute("SQRT", size))
    return b.reshape(arithmetic(b, "DIV", rows, size), x.shape)


def _is_nan(b: Builder, x: Tensor) -> Tensor:
    return b.convert("NOT_EQUAL", element_type(bool), x, x)


def _imputer(b: Builder, layer: Layer, x: Tensor) -> Tensor:
    is_real = x.dtype.kind == "f"
    values = layer.reals("imputed_value_floats") if is_real else layer.integers("imputed_value_int64s")
    missing = layer.real("replaced_value_float", 0) if is_real else layer.integer("replaced_value_int64", 0)
    wide = x if is_real else cast(b, x, scores.INDEX)
    is_missing = _is_nan(b, x) if np.isnan(missing) else compared(b, "EQUAL", wide, missing)
    return cast(b, where(b, is_missing, _by_feature(values, x, "values"), wide), x.dtype)


def _binarizer(b: Builder, layer: Layer, x: Tensor) -> Tensor:
    return cast(b, compared(b, "GREATER", cast(b, x, FLOAT), layer.real("threshold", 0)), x.dtype)


def _extractor(b: Builder, layer: Layer, x: Tensor, indices: Tensor) -> Tensor:
    require(x.shape and indices.dtype.kind == "i", "it has no list to pick from, or no integers to pick by")
    axis, shape = len(x.shape) - 1, (*(x.shape[:-1] or (1,)), indices.volume)
    if x.data is not None and (x.dtype.kind == "O" or (x.dtype.kind == "i" and _is_best_class(b, indices, x))):
        x = b.constant(b.classes.values_for(x.data))
    if indices.data is None:
        return b.reshape(b.move("GATHER", x, indices, options=GatherOptions(axis)), shape)
    cells = indices.data.ravel()
    require(cells.size and ((cells >= 0) & (cells < x.shape[axis])).all(), "an index lies outside its features")
    if (np.diff(cells) == 1).all():
        return b.reshape(sliced(b, x, {axis: range(cells[0], cells[-1] + 1)}), shape)
    return b.reshape(b.move("GATHER", x, b.indices(cells), options=GatherOptions(axis)), shape)


def _is_best_class(b: Builder, indices: Tensor, table: Tensor) -> bool:
    """Whether the table has an entry for each score that an ArgMax chose from."""
    maker = b.source_of(indices)
    return bool(maker and maker.operator == "ARG_MAX" and table.shape == maker.input().shape[-1:])


def _column(b: Builder, layer: Layer, role: str) -> Array:
    """A LabelEncoder's keys or values."""
    if f"{role}_tensor" in layer.attributes:
        return b.storage.read(layer.attribute(f"{role}_tensor", AttributeProto.TENSOR)).ravel()
    lists = (
        np.array(layer.integers(f"{role}_int64s", ()), np.int64),
        np.array(layer.reals(f"{role}_floats", ()), FLOAT),
        np.array(layer.texts(f"{role}_strings", ()), object),
    )
    found = [each for each in lists if each.size]
    require(len(found) == 1, f"it has {len(found)} lists of {role}")
    return found[0]


def _default(b: Builder, layer: Layer, values: Array) -> Array:
    if "default_tensor" in layer.attributes:
        default = b.storage.read(layer.attribute("default_tensor", AttributeProto.TENSOR)).ravel()
        require((default.size, default.dtype) == (1, values.dtype), "its default is unlike its values")
        return default
    return np.array([layer.attribute(*_DEFAULTS[values.dtype.kind])]).astype(values.dtype)


def _label_encoder(b: Builder, layer: Layer, x: Tensor) -> Tensor:
    if "classes_strings" in layer.attributes or (keys := _column(b, layer, "keys")).dtype.kind == "O":
        raise ObstacleError("with strings as keys", _NO_STRINGS)
    values = _column(b, layer, "values")
    are_sound = len(keys) == len(values) > 0 and keys.dtype.kind == x.dtype.kind and values.dtype.kind in _DEFAULTS
    require(are_sound, "its keys do not suit its values or its input")
    table = np.concatenate([values, _default(b, layer, values)])
    if table.dtype.kind in "Of":
        table = b.classes.indices_of(table) if table.dtype.kind == "O" else table.astype(FLOAT)
    column = b.reshape(x, (*x.shape, 1))
    misses = compared(b, "NOT_EQUAL", column, keys)
    if np.isnan(keys).any():
        is_number = b.convert("EQUAL", misses, column, column)
        misses = b.compute("LOGICAL_AND", misses, b.compute("LOGICAL_OR", is_number, b.constant(~np.isnan(keys))))
    places = where(b, misses, len(keys), b.indices(range(len(keys))))
    place = reduced(b, "REDUCE_MIN", places, [len(x.shape)], keep_dims=False)
    return b.move("GATHER", b.constant(table), place, options=GatherOptions())


def _one_hot(b: Builder, layer: Layer, x: Tensor) -> Tensor:
    """An unknown category gives zeros, also where onnxruntime would stop."""
    if "cats_strings" in layer.attributes:
        raise ObstacleError("with strings as categories", _NO_STRINGS)
    column = b.reshape(cast(b, x, scores.INDEX), (*x.shape, 1))
    return cast(b, compared(b, "EQUAL", column, layer.integers("cats_int64s")), FLOAT)


def _vectorizer(b: Builder, layer: Layer, *parts: Tensor) -> Tensor:
    rows = [scores.rows_of(b, part) for part in parts]
    if layer.integers("inputdimensions") != tuple(each.shape[1] for each in rows):
        raise ObstacleError("that pads or crops its inputs")
    return concatenate(b, rows, 1)


def _zip_map(b: Builder, layer: Layer, x: Tensor) -> Tensor:
    """skl2onnx names no classes for a classifier with several outputs."""
    if any(each.ints or each.strings for each in layer.attributes.values()):
        classes = scores.classes_of(b, layer)
        require(x.shape[-1:] == classes.shape, f"its scores do not suit {len(classes)} classes")
    return x


TRANSLATORS: Translators = {
    "ArrayFeatureExtractor": _extractor,
    "Binarizer": _binarizer,
    "FeatureVectorizer": _vectorizer,
    "Imputer": _imputer,
    "LabelEncoder": _label_encoder,
    "Normalizer": _normalizer,
    "OneHotEncoder": _one_hot,
    "Scaler": _scaler,
    "ZipMap": _zip_map,
}
