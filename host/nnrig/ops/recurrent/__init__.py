"""Layers that carry a state along a sequence. Each takes its state as inputs, and gives the new one as outputs."""

from nnrig.ops.recurrent import gru, lstm, quantized, svdf
from nnrig.ops.recurrent.gru import GruOptions
from nnrig.ops.recurrent.lstm_definition import LstmOptions, lstm_inputs

OPERATORS = (lstm.OPERATOR, gru.OPERATOR, svdf.OPERATOR, *quantized.OPERATORS)

__all__ = ["OPERATORS", "GruOptions", "LstmOptions", "lstm_inputs"]
