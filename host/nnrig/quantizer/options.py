"""The quantiser's options, checked in one place for the command line and for Python."""

from dataclasses import dataclass
from typing import Literal, get_args

from nnrig.errors import InputError
from nnrig.quantizer.ranges import Method

Scheme = Literal["int8", "16x8"]
WeightType = Literal["int8", "int4"]
Ends = Literal["integer", "float"]
DEFAULT_PERCENTILE = 99.99
DEFAULT_MAX_ERROR = 20.0


@dataclass(frozen=True)
class QuantizeOptions:
    scheme: Scheme
    ranges: Method
    percentile: float | None
    bias_correction: bool
    keep_float: tuple[str, ...]
    keep_int16: tuple[str, ...]
    io: Ends | None
    max_error: float
    """In percent."""
    weights: WeightType = "int8"
    keep_int8: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        for name, kind in (("scheme", Scheme), ("ranges", Method), ("io", Ends), ("weights", WeightType)):
            if (value := getattr(self, name)) not in get_args(kind) and (name, value) != ("io", None):
                raise InputError(f"The option {name} cannot be {value!r}. Use {' or '.join(get_args(kind))}.")
        if self.percentile is not None and self.ranges != "percentile":
            raise InputError(f"A percentile has no effect on {self.ranges} ranges. Add --ranges percentile.")
        if self.percentile is not None and not 50 < self.percentile <= 100:
            raise InputError(f"The percentile is {self.percentile:g}. Give one over 50 and up to 100, such as 99.99.")
        if self.keep_int8 and self.weights != "int4":
            raise InputError("--keep-int8 has no effect, since all weights get 8 bits. Add --weights int4.")
        if not self.max_error > 0:
            raise InputError(f"The largest error cannot be {self.max_error:g}%. Give one over 0, such as 20.")
