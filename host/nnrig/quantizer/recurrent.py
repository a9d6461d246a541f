"""Rounds the weights of an LSTM or a GRU, in either format."""

import numpy as np

from nnrig.graph import Array
from nnrig.ops.recurrent.quantized import SUM_BITS, lifted_scale
from nnrig.quantizer.network import Form, RoundedWeights, Weights
from nnrig.quantizer.weights import round_weights


def fixed_point(bits: int) -> Form:
    return Form("int16", 2.0**-bits)


def lifted(source: Form) -> Form:
    """The sequence, as the weights see it."""
    return Form("int16", lifted_scale(np.dtype(source.dtype), source.scale))


def round_rows(rows: Array, bias: Array, multiplied: Form) -> RoundedWeights:
    return round_weights(Weights("", rows, 0, bias), multiplied, fixed_point(SUM_BITS), np.int32)
