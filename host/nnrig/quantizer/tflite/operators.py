"""The operators that have an integer form in both LiteRT and TFLite Micro, and what TFLite's specification asks."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field

from nnrig.quantizer.network import PROBABILITIES, UNBOUNDED, Form, Precision, Range, Rule

LSTM = "UNIDIRECTIONAL_SEQUENCE_LSTM"


@dataclass(frozen=True)
class IntegerForm:
    rule: Rule
    int8: int
    """The operator's version on this type."""
    int16: int | None = None
    fixed: Mapping[Precision, Form] = field(default_factory=dict)
    bounds: Range = UNBOUNDED


_SIGNED_UNIT: Mapping[Precision, Form] = {"int8": Form("int8", 2**-7), "int16": Form("int16", 2**-15)}

INTEGER_FORMS = {
    "CONV_2D": IntegerForm(Rule.WEIGHS, 3, 4),
    "DEPTHWISE_CONV_2D": IntegerForm(Rule.WEIGHS, 3, 5),
    "FULLY_CONNECTED": IntegerForm(Rule.WEIGHS, 4, 7),
    "TRANSPOSE_CONV": IntegerForm(Rule.WEIGHS, 3, 3),
    "BATCH_MATMUL": IntegerForm(Rule.WEIGHS, 2, 3),
    # Its output is its hidden state too, which no reader's range may clip.
    LSTM: IntegerForm(Rule.WEIGHS, 1, None, _SIGNED_UNIT),
    "ADD": IntegerForm(Rule.COMPUTES, 2, 3),
    "SUB": IntegerForm(Rule.COMPUTES, 2, 5),
    "MUL": IntegerForm(Rule.COMPUTES, 2, 4),
    "SQUARED_DIFFERENCE": IntegerForm(Rule.COMPUTES, 2),
    "PRELU": IntegerForm(Rule.COMPUTES, 1),
    "MEAN": IntegerForm(Rule.COMPUTES, 2, 3),
    "SUM": IntegerForm(Rule.COMPUTES, 2, 2),
    "ABS": IntegerForm(Rule.COMPUTES, 2, 3),
    "RSQRT": IntegerForm(Rule.COMPUTES, 2, 3),
    "ELU": IntegerForm(Rule.COMPUTES, 1, bounds=(-8, math.inf)),
    "GELU": IntegerForm(Rule.COMPUTES, 2, bounds=(-5, math.inf)),
    "HARD_SWISH": IntegerForm(Rule.COMPUTES, 1, bounds=(-3, math.inf)),
    "LEAKY_RELU": IntegerForm(Rule.COMPUTES, 1, 2),
    "RELU": IntegerForm(Rule.COMPUTES, 2, 3, bounds=(0, math.inf)),
    "RELU_N1_TO_1": IntegerForm(Rule.COMPUTES, 1, bounds=(-1, 1)),
    "RELU_0_TO_1": IntegerForm(Rule.COMPUTES, 1, bounds=(0, 1)),
    "LOGISTIC": IntegerForm(Rule.COMPUTES, 2, 3, PROBABILITIES, (-10, 10)),
    "TANH": IntegerForm(Rule.COMPUTES, 2, 3, _SIGNED_UNIT, (-5, 5)),
    "SOFTMAX": IntegerForm(Rule.COMPUTES, 2, 3, PROBABILITIES),
    "LOG_SOFTMAX": IntegerForm(Rule.COMPUTES, 2, None, {"int8": Form("int8", 2**-4, 127)}),
    "L2_NORMALIZATION": IntegerForm(Rule.COMPUTES, 2, None, _SIGNED_UNIT),
    # TFLite Micro ignores the scale of this one's output.
    "RELU6": IntegerForm(Rule.KEEPS_SCALE, 2, 3, bounds=(0, 6)),
    "AVERAGE_POOL_2D": IntegerForm(Rule.KEEPS_SCALE, 2, 3),
    "RESIZE_BILINEAR": IntegerForm(Rule.KEEPS_SCALE, 2),
    "DYNAMIC_UPDATE_SLICE": IntegerForm(Rule.KEEPS_SCALE, 1),
    "READ_VARIABLE": IntegerForm(Rule.KEEPS_SCALE, 1, 1),
    "ASSIGN_VARIABLE": IntegerForm(Rule.KEEPS_SCALE, 1, 1),
    "ARG_MAX": IntegerForm(Rule.MOVES, 2),
    "ARG_MIN": IntegerForm(Rule.MOVES, 2),
    "BATCH_TO_SPACE_ND": IntegerForm(Rule.MOVES, 2),
    "BROADCAST_TO": IntegerForm(Rule.MOVES, 3, 3),
    "CONCATENATION": IntegerForm(Rule.MOVES, 2, 3),
    "DEPTH_TO_SPACE": IntegerForm(Rule.MOVES, 2),
    "EXPAND_DIMS": IntegerForm(Rule.MOVES, 1, 1),
    "GATHER": IntegerForm(Rule.MOVES, 2),
    "GATHER_ND": IntegerForm(Rule.MOVES, 1),
    "MAXIMUM": IntegerForm(Rule.MOVES, 2, 4),
    "MAX_POOL_2D": IntegerForm(Rule.MOVES, 2, 3),
    "MINIMUM": IntegerForm(Rule.MOVES, 2, 4),
    "MIRROR_PAD": IntegerForm(Rule.MOVES, 2),
    "PACK": IntegerForm(Rule.MOVES, 2, 3),
    "PAD": IntegerForm(Rule.MOVES, 2, 3),
    "PADV2": IntegerForm(Rule.MOVES, 2, 3),
    "REDUCE_MAX": IntegerForm(Rule.MOVES, 2),
    "REDUCE_MIN": IntegerForm(Rule.MOVES, 2),
    "RESHAPE": IntegerForm(Rule.MOVES, 1, 1),
    "RESIZE_NEAREST_NEIGHBOR": IntegerForm(Rule.MOVES, 2, 4),
    "REVERSE_V2": IntegerForm(Rule.MOVES, 3, 1),
    "SELECT_V2": IntegerForm(Rule.MOVES, 1, 1),
    "SLICE": IntegerForm(Rule.MOVES, 2, 4),
    "SPACE_TO_BATCH_ND": IntegerForm(Rule.MOVES, 2),
    "SPACE_TO_DEPTH": IntegerForm(Rule.MOVES, 2),
    "SPLIT": IntegerForm(Rule.MOVES, 2, 4),
    "SPLIT_V": IntegerForm(Rule.MOVES, 2, 1),
    "SQUEEZE": IntegerForm(Rule.MOVES, 1, 1),
    "STRIDED_SLICE": IntegerForm(Rule.MOVES, 2, 1),
    "TILE": IntegerForm(Rule.MOVES, 3),
    "TRANSPOSE": IntegerForm(Rule.MOVES, 2, 5),
    "UNPACK": IntegerForm(Rule.MOVES, 2, 4),
}
