"""Turns each TFLite operator's options into those of the operator of the same name."""

from collections.abc import Callable
from dataclasses import fields
from functools import cache, partial
from typing import Any

import tflite

from nnrig.errors import UnsupportedError
from nnrig.frontends.tflite.custom import user_options
from nnrig.frontends.tflite.fields import Fields
from nnrig.ops.convolution import ConvOptions, DenseOptions
from nnrig.ops.movement.gather import GatherOptions
from nnrig.ops.pool import PoolOptions
from nnrig.ops.registry import OPERATORS
from nnrig.ops.softmax import SoftmaxOptions
from nnrig.ops.window import Padding

_EMPTY_TABLE = (b"\4\0\4\0\4\0\0\0", 4)
"""A flatbuffer table with no fields, and where it starts: each field then reads as its default."""


@cache
def _names(enum: type) -> dict[int, str]:
    return {value: name for name, value in vars(enum).items() if not name.startswith("_")}


def enum_name(enum: type, value: int) -> str:
    return _names(enum).get(value, f"number {value}")


def builtin_name(code: Any) -> str:
    """The package's `BuiltinCode` ignores a small code in the newer field, where TFLite Micro's tools write it."""
    return enum_name(tflite.BuiltinOperator, max(Fields.of(code).number(3, "Int32"), code.DeprecatedBuiltinCode()))


def _activation(table: Any) -> str:
    return enum_name(tflite.ActivationFunctionType, table.FusedActivationFunction())


def _padding(table: Any) -> Padding:
    return "SAME" if table.Padding() == tflite.Padding.SAME else "VALID"


def _bias_type(table: Any) -> str:
    return enum_name(tflite.TensorType, table.QuantizedBiasType()) if hasattr(table, "QuantizedBiasType") else ""


def _convolution(table: Any) -> ConvOptions:
    dilation = (table.DilationHFactor(), table.DilationWFactor())
    return ConvOptions(
        (table.StrideH(), table.StrideW()), dilation, _padding(table), _activation(table), _bias_type(table)
    )


def _transposed(table: Any) -> ConvOptions:
    return ConvOptions((table.StrideH(), table.StrideW()), (1, 1), _padding(table), _activation(table))


def _dense(table: Any) -> DenseOptions:
    if table.WeightsFormat():
        raise UnsupportedError("A FULLY_CONNECTED layer has shuffled weights. Export it in the default format.")
    return DenseOptions(_activation(table), _bias_type(table), uint8_rounds_once=True)


def _pool(table: Any) -> PoolOptions:
    filter = (table.FilterHeight(), table.FilterWidth())
    return PoolOptions(filter, (table.StrideH(), table.StrideW()), _padding(table), _activation(table))


_READERS: dict[str, tuple[str, Callable[[Any], object]]] = {
    "AVERAGE_POOL_2D": ("Pool2DOptions", _pool),
    "CONV_2D": ("Conv2DOptions", _convolution),
    "DEPTHWISE_CONV_2D": ("DepthwiseConv2DOptions", _convolution),
    "FULLY_CONNECTED": ("FullyConnectedOptions", _dense),
    "GATHER": ("GatherOptions", lambda table: GatherOptions(table.Axis(), table.BatchDims(), from_end=False)),
    "GATHER_ND": ("GatherNdOptions", lambda table: GatherOptions(from_end=False)),
    "L2_POOL_2D": ("Pool2DOptions", _pool),
    "TRANSPOSE_CONV": ("TransposeConvOptions", _transposed),
    "MAX_POOL_2D": ("Pool2DOptions", _pool),
    "SOFTMAX": ("SoftmaxOptions", lambda table: SoftmaxOptions(table.Beta())),
}
"""For options that cannot be read field by field, as an Operator's `tflite` declares."""

_NAMED_FIELDS: dict[str, Callable[[Any], object]] = {
    "activation": _activation,
    "mode": lambda table: enum_name(tflite.MirrorPadMode, table.Mode()),
}


def _by_field(options: type, table: Any) -> object:
    values = {}
    for field in fields(options):
        if field.name in _NAMED_FIELDS:
            values[field.name] = _NAMED_FIELDS[field.name](table)
        elif read := getattr(table, field.name.title().replace("_", ""), None):
            values[field.name] = read()
    return options(**values)


def read_options(name: str, operator: Any) -> object:
    if name in _READERS:
        table_name, convert = _READERS[name]
    elif name in OPERATORS and (declared := OPERATORS[name].tflite):
        table_name, convert = declared.table, partial(_by_field, declared.options)
    elif name in OPERATORS and OPERATORS[name].by_user:
        return user_options(operator)
    else:
        return None
    return convert(options_table(table_name, operator))


def options_table(table_name: str, operator: Any) -> Any:
    stored = operator.BuiltinOptions()
    present = stored and operator.BuiltinOptionsType() == getattr(tflite.BuiltinOptions, table_name)
    table = getattr(tflite, table_name)()
    table.Init(*((stored.Bytes, stored.Pos) if present else _EMPTY_TABLE))
    return table
