"""The step `normalize`."""

from dataclasses import replace
from typing import Annotated, Any, ClassVar

import numpy as np
from pydantic import Field, PlainValidator

from nnrig.errors import InputError
from nnrig.graph import Array, describe_shape
from nnrig.ops.processing.normalize import TYPES, NormalizeOptions, normalize
from nnrig.processing.item import Item
from nnrig.processing.step import ModelInfo, Preprocess


def _numbers(given: Any) -> Array:
    try:
        values = np.array(given)
    except ValueError:
        values = np.array([])
    if values.dtype.kind not in "iuf" or not values.size or not (np.abs(values) <= np.finfo(np.float32).max).all():
        raise ValueError("should be a number, a list of numbers, or equally long lists of them")
    return values.astype(np.float32)


_Numbers = Annotated[Any, PlainValidator(_numbers)]


class Normalize(Preprocess):
    name: ClassVar[str] = "normalize"
    base: _Numbers = 0
    scale: _Numbers = 1
    global_scale: float = 1
    shift: float = 0
    scale_is_stddev: bool = False
    epsilon: Annotated[float, Field(ge=0)] = 0
    keep_type: bool = False
    """Rounds and saturates to the values' own type. Otherwise they become floats."""

    def check(self, model: ModelInfo) -> None:
        if self.scale_is_stddev and not self.epsilon and not np.all(self.scale):
            raise InputError("A standard deviation is 0. Mend 'scale', or set 'epsilon'.")

    @property
    def options(self) -> NormalizeOptions:
        return NormalizeOptions(self.global_scale, self.shift, self.epsilon, self.scale_is_stddev)

    def operands(self, item: Item) -> tuple[Array, Array]:
        """The base and the scale. A flat list has a value for each channel of a picture, in either layout."""

        def fitted(key: str) -> Array:
            given, shape = np.asarray(getattr(self, key), np.float32), item.values.shape
            values = given.reshape(-1, 1, 1) if given.ndim == 1 and item.layout == "chw" else given
            while values.ndim > len(shape) and len(values) == 1:
                values = values[0]
            if values.ndim > len(shape) or any(
                a not in (1, b) for a, b in zip(values.shape[::-1], shape[::-1], strict=False)
            ):
                raise InputError(
                    f"The step 'normalize' has a {key} of {describe_shape(given.shape)} for {describe_shape(shape)} "
                    "values. Give one number, or one for each channel."
                )
            return values

        return fitted("base"), fitted("scale")

    def apply(self, item: Item, model: ModelInfo) -> Item:
        dtype = item.values.dtype if self.keep_type and item.values.dtype.name in TYPES else np.float32
        return replace(item, values=normalize(self.options, item.values, *self.operands(item), dtype))
