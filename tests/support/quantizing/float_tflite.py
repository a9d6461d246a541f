"""Small float TFLite models: one for each operator that has an integer form."""

import numpy as np
import tflite

from nnrig.quantizer.tflite.writer import Operator, Tensor, constant
from support.generated.typed import TypedBuilder

IMAGE = (1, 4, 6, 4)


class FloatBuilder(TypedBuilder):
    def __init__(self, kind="float32"):
        super().__init__(kind)

    def op(self, name, inputs, shape=IMAGE, table="", count=1, dtype="float32", **options):
        """An operand that is no tensor is a constant: int32 if whole."""
        operands = [each if each is None or isinstance(each, Tensor) else self.known(each) for each in inputs]
        outputs = [Tensor(self.name(), shape, dtype) for _ in range(count)]
        version = 2 if name == "BROADCAST_TO" else 1
        self.operators.append(Operator(name, operands, outputs, table, options, version=version))
        return outputs[0] if outputs else None

    def known(self, values):
        array = np.asarray(values)
        return constant(self.name(), array.astype({"f": np.float32, "i": np.int32, "b": bool}[array.dtype.kind]))

    def samples(self, count=24, seed=1):
        rng = np.random.default_rng(seed)
        return [rng.uniform(-2, 2, (count, *tensor.shape)).astype(np.float32) for tensor in self.inputs]

    def lstm(self, x, units=6, activation="TANH"):
        hidden, cell = (self.variable((1, units), "float32") for _ in range(2))
        weights = [self.weights((units, source.shape[-1]), 0.4) for source in (x, hidden) for _ in range(4)]
        inputs = [x, *weights, *[None] * 3, *(self.values(units) for _ in range(4)), None, None, hidden, cell]
        options = {"FusedActivationFunction": getattr(tflite.ActivationFunctionType, activation), "CellClip": 10}
        name, table = "UNIDIRECTIONAL_SEQUENCE_LSTM", "UnidirectionalSequenceLSTMOptions"
        return self.op(name, [*inputs, *[None] * 4], (*x.shape[:2], units), table, **options)


def _other(b):
    return b.op("MUL", [b.input(*IMAGE), [0.7]], IMAGE, "MulOptions")


def _plain(name, table="", **options):
    return lambda b, x: b.op(name, [x], IMAGE, table, **options)


def _binary(name, table=""):
    return lambda b, x: b.op(name, [b.op(name, [x, _other(b)], IMAGE, table), b.values(4)], IMAGE, table)


def _reducing(name):
    return lambda b, x: b.op(name, [x, [1, 2]], (1, 1, 1, 4), "ReducerOptions", KeepDims=True)


def _arg(name, table):
    return lambda b, x: b.op(name, [x, 3], IMAGE[:3], table, dtype="int32", OutputType=2)


_PADS, _PADDED = [[0, 0], [1, 1], [0, 2], [0, 0]], (1, 6, 8, 4)
_CLAMPS_AND_CURVES = "ABS ELU HARD_SWISH LOGISTIC LOG_SOFTMAX RELU RELU6 RELU_0_TO_1 RELU_N1_TO_1 TANH"

LAYERS = {
    **{name: _plain(name) for name in _CLAMPS_AND_CURVES.split()},
    **{name: _binary(name, f"{name.title()}Options") for name in ("ADD", "SUB", "MUL")},
    **{name: _binary(name) for name in ("MAXIMUM", "MINIMUM", "SQUARED_DIFFERENCE")},
    **{name: _reducing(name) for name in ("MEAN", "SUM", "REDUCE_MAX", "REDUCE_MIN")},
    "ARG_MAX": _arg("ARG_MAX", "ArgMaxOptions"),
    "ARG_MIN": _arg("ARG_MIN", "ArgMinOptions"),
    "AVERAGE_POOL_2D": lambda b, x: b.pool(x, "AVERAGE_POOL_2D"),
    "BATCH_MATMUL": lambda b, x: b.op("BATCH_MATMUL", [x, b.values((4, 3))], (1, 4, 6, 3), "BatchMatMulOptions"),
    "BATCH_TO_SPACE_ND": lambda b, x: b.op("BATCH_TO_SPACE_ND", [b.reshape(x, 4, 2, 3, 4), [2, 2], [[0, 0]] * 2]),
    "BROADCAST_TO": lambda b, x: b.op("BROADCAST_TO", [x, [2, 4, 6, 4]], (2, 4, 6, 4)),
    "CONCATENATION": lambda b, x: b.op(
        "CONCATENATION", [x, b.op("LOGISTIC", [x]), b.values(IMAGE)], (1, 4, 6, 12), "ConcatenationOptions", Axis=3
    ),
    "CONV_2D": lambda b, x: b.conv(x, 5, activation="RELU6"),
    "DEPTHWISE_CONV_2D": lambda b, x: b.depthwise(x, multiplier=2, dilation=(2, 1)),
    "DEPTH_TO_SPACE": lambda b, x: b.op("DEPTH_TO_SPACE", [x], (1, 8, 12, 1), "DepthToSpaceOptions", BlockSize=2),
    "EXPAND_DIMS": lambda b, x: b.op("EXPAND_DIMS", [x, 0], (1, *IMAGE)),
    "FULLY_CONNECTED": lambda b, x: b.dense(x, 5, keep_dims=True),
    "DYNAMIC_UPDATE_SLICE": lambda b, x: b.op(
        "DYNAMIC_UPDATE_SLICE", [x, b.values((1, 2, 2, 4)), [0, 1, 2, 0]], x.shape
    ),
    "GATHER_ND": lambda b, x: b.op("GATHER_ND", [x, [[0, 3], [0, 1]]], (2, 6, 4)),
    "GATHER": lambda b, x: b.op("GATHER", [x, [3, 0]], (1, 2, 6, 4), "GatherOptions", Axis=1),
    "GELU": _plain("GELU", "GeluOptions"),
    "L2_NORMALIZATION": _plain("L2_NORMALIZATION", "L2NormOptions"),
    "LEAKY_RELU": _plain("LEAKY_RELU", "LeakyReluOptions", Alpha=0.2),
    "MAX_POOL_2D": lambda b, x: b.pool(x),
    "MIRROR_PAD": lambda b, x: b.op("MIRROR_PAD", [x, _PADS], _PADDED, "MirrorPadOptions"),
    "PACK": lambda b, x: b.op("PACK", [x, _other(b)], (2, *IMAGE), "PackOptions", ValuesCount=2),
    "PAD": lambda b, x: b.op("PAD", [x, _PADS], _PADDED),
    "PADV2": lambda b, x: b.op("PADV2", [x, _PADS, [5.0]], _PADDED),
    "PRELU": lambda b, x: b.op("PRELU", [x, b.values((1, 1, 4))]),
    "RESHAPE": lambda b, x: b.reshape(x, 8, 12),
    "RESIZE_BILINEAR": lambda b, x: b.op("RESIZE_BILINEAR", [x, [8, 9]], (1, 8, 9, 4), "ResizeBilinearOptions"),
    "RESIZE_NEAREST_NEIGHBOR": lambda b, x: b.op(
        "RESIZE_NEAREST_NEIGHBOR", [x, [8, 9]], (1, 8, 9, 4), "ResizeNearestNeighborOptions"
    ),
    "REVERSE_V2": lambda b, x: b.op("REVERSE_V2", [x, [1]]),
    "RSQRT": lambda b, x: b.op("RSQRT", [b.op("ADD", [x, [5.0]], IMAGE, "AddOptions")]),
    "SELECT_V2": lambda b, x: b.op("SELECT_V2", [b.values(IMAGE) > 0, x, _other(b)]),
    "SLICE": lambda b, x: b.op("SLICE", [x, [0, 1, 1, 0], [1, 2, 3, 4]], (1, 2, 3, 4)),
    "SOFTMAX": _plain("SOFTMAX", "SoftmaxOptions", Beta=1.0),
    "SPACE_TO_BATCH_ND": lambda b, x: b.op("SPACE_TO_BATCH_ND", [x, [2, 2], [[0, 0]] * 2], (4, 2, 3, 4)),
    "SPACE_TO_DEPTH": lambda b, x: b.op("SPACE_TO_DEPTH", [x], (1, 2, 3, 16), "SpaceToDepthOptions", BlockSize=2),
    "SPLIT": lambda b, x: b.op("SPLIT", [1, x], (1, 2, 6, 4), "SplitOptions", 2, NumSplits=2),
    "SPLIT_V": lambda b, x: b.op("SPLIT_V", [x, [2, 2], 1], (1, 2, 6, 4), "SplitVOptions", 2, NumSplits=2),
    "SQUEEZE": lambda b, x: b.op("SQUEEZE", [x], IMAGE[1:], "SqueezeOptions", SqueezeDims=np.int32([0])),
    "STRIDED_SLICE": lambda b, x: b.op(
        "STRIDED_SLICE", [x, [0] * 4, IMAGE, [1, 2, 2, 1]], (1, 2, 3, 4), "StridedSliceOptions"
    ),
    "TILE": lambda b, x: b.op("TILE", [x, [1, 2, 1, 1]], (1, 8, 6, 4)),
    "TRANSPOSE": lambda b, x: b.op("TRANSPOSE", [x, [0, 2, 1, 3]], (1, 6, 4, 4)),
    "TRANSPOSE_CONV": lambda b, x: b.transposed(x, 3, (3, 3), (2, 2), "SAME", (1, 1)),
    "UNIDIRECTIONAL_SEQUENCE_LSTM": lambda b, x: b.lstm(b.reshape(x, 1, 8, 12)),
    "UNPACK": lambda b, x: b.op("UNPACK", [x], (1, 6, 4), "UnpackOptions", 4, Num=4, Axis=1),
}
NOT_IN_TFLITE_MICRO = {"GELU", "RELU_0_TO_1", "RELU_N1_TO_1", "TILE"}
"""Not in float either."""


def one_layer(name):
    """After a layer that computes, since a model that only moves values stays float."""
    b = FloatBuilder()
    LAYERS[name](b, b.op("LEAKY_RELU", [b.input(*IMAGE)], IMAGE, "LeakyReluOptions", Alpha=0.9))
    return b


def classifier(kind="float32"):
    b = FloatBuilder(kind)
    x = b.conv(b.input(*IMAGE), 8, activation="RELU")
    x = b.op("RELU", [b.op("ADD", [x, b.depthwise(x)], x.shape, "AddOptions")], x.shape)
    b.op("SOFTMAX", [b.dense(b.reshape(b.pool(x), 1, 48), 5)], (1, 5), "SoftmaxOptions", Beta=1.0)
    return b
