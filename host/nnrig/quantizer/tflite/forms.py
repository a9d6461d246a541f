"""Gives a tensor of a `.tflite` another form."""

from dataclasses import replace

from nnrig.quantizer.network import FLOAT, Form
from nnrig.quantizer.tflite.writer import Tensor


def in_form(tensor: Tensor, form: Form) -> Tensor:
    if form == FLOAT:
        return tensor
    data = None if tensor.data is None else form.stored(tensor.data)
    return replace(tensor, dtype=form.dtype, scales=form.scale, zero_point=form.zero_point, data=data)
