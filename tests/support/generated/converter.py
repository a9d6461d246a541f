"""Builds dilated convolutions and open batches as TensorFlow's converter writes them."""

from dataclasses import replace

import numpy as np

from nnrig.quantizer.tflite.writer import Operator, Tensor, constant
from support.generated.typed import TypedBuilder


class Converter(TypedBuilder):
    def integers(self, values):
        return constant(self.name(), np.int32(values))

    def moved(self, name, x, operands, shape, table="", **options):
        operands = [each if isinstance(each, Tensor) else self.integers(each) for each in operands]
        return self.layer(name, [x, *operands], shape, x.scales, x.zero_point, table, **options)

    def on_shapes(self, name, inputs, shape, table, **options):
        self.operators.append(Operator(name, inputs, [Tensor(self.name(), shape, "int32")], table, options))
        return self.operators[-1].outputs[0]

    def reshaped_by_its_batch(self, x, *sizes):
        shape = self.on_shapes("SHAPE", [x], (len(x.shape),), "ShapeOptions", OutType=2)
        ends = [self.integers([each]) for each in (0, 1, 1)]
        batch = self.on_shapes("STRIDED_SLICE", [shape, *ends], (), "StridedSliceOptions", ShrinkAxisMask=1)
        count = len(sizes) + 1
        asked = self.on_shapes("PACK", [batch, *map(self.integers, sizes)], (count,), "PackOptions", ValuesCount=count)
        return self.moved("RESHAPE", x, [asked], (x.shape[0], *sizes))

    def causal_conv1d(self, x, channels, taps, dilation):
        (batch, length, depth), history = x.shape, dilation * (taps - 1)
        x = self.moved("PAD", x, [[[0, 0], [history, 0], [0, 0]]], (batch, length + history, depth))
        spare, rows = -length % dilation, -(-(length + history) // dilation)
        x = self.moved("SPACE_TO_BATCH_ND", x, [[dilation], [[0, spare]]], (batch * dilation, rows, depth))
        x = self.moved("EXPAND_DIMS", x, [-3], (batch * dilation, 1, rows, depth))
        x = self.conv(x, channels, (1, taps), padding="VALID")
        x = self.reshaped_by_its_batch(x, *x.shape[2:])
        return self.moved("BATCH_TO_SPACE_ND", x, [[dilation], [[0, spare]]], (batch, length, channels))

    def with_open_batch(self):
        flowing = [*self.inputs, *(each.outputs[0] for each in self.operators)]
        opened = {tensor: replace(tensor, open_axes=(0,)) for tensor in flowing if tensor.dtype == self.dtype}
        self.inputs = [opened[tensor] for tensor in self.inputs]
        self.operators = [
            replace(
                each, inputs=[opened.get(t, t) for t in each.inputs], outputs=[opened.get(t, t) for t in each.outputs]
            )
            for each in self.operators
        ]
        return self.tflite()
