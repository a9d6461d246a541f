"""Steps that change how values are stored."""

from dataclasses import replace
from typing import ClassVar, Literal

import numpy as np

from nnrig.errors import InputError
from nnrig.processing.item import Item
from nnrig.processing.step import ModelInfo, Preprocess


class Channels(Preprocess):
    name: ClassVar[str] = "channels"
    order: Literal["rgb", "rbg", "grb", "gbr", "brg", "bgr"]

    def apply(self, item: Item, model: ModelInfo) -> Item:
        if not item.layout or item.values.shape[axis := item.layout.index("c")] != 3:
            raise InputError("The step 'channels' needs a picture with three. Remove it, or set color = \"rgb\".")
        return replace(item, values=np.take(item.values, ["rgb".index(letter) for letter in self.order], axis))


class Layout(Preprocess):
    name: ClassVar[str] = "layout"
    order: Literal["hwc", "chw"]

    def apply(self, item: Item, model: ModelInfo) -> Item:
        if not item.layout:
            raise InputError("The step 'layout' needs a picture. Remove it.")
        axes = [item.layout.index(letter) for letter in self.order]
        return replace(item, values=item.values.transpose(axes), layout=self.order)


class Reinterpret(Preprocess):
    """The same bits, as the model's input type: the byte 200 becomes the int8 -56."""

    name: ClassVar[str] = "reinterpret"

    def apply(self, item: Item, model: ModelInfo) -> Item:
        given, wanted = item.values.dtype, model.input.dtype
        if given.itemsize != wanted.itemsize:
            raise InputError(f"The step 'reinterpret' cannot read {given.name} as {wanted.name}. Use 'normalize'.")
        return replace(item, values=item.values.view(wanted))
