"""Generated layers of realistic sizes, which between them call every assembly function."""

from nnrig.ops.recurrent.quantized import GRU, QuantizedRecurrenceOptions
from support.generated.attention import matmul
from support.generated.builder import Builder, small_cnn
from support.generated.integer_recurrences import Recurrence
from support.generated.nibble_layers import with_nibbles
from support.generated.stateful_layers import plain_lstm
from support.generated.typed import TypedBuilder

MLPERF_TINY = ("kws", "resnet", "vww", "wakeword", "anomaly")


def _relu(b):
    """As converters quantise it: in int8, saturation alone does the clamping."""
    return {"activation": "RELU"} | ({} if isinstance(b, TypedBuilder) else {"zero_point": -128})


def _conv(shape, *arguments, **how):
    return lambda b: b.conv(b.input(1, *shape), *arguments, **_relu(b), **how)


def _signed_conv(shape, *arguments):
    return lambda b: b.conv(b.input(1, *shape), *arguments)


def _depthwise(shape, *arguments, **how):
    return lambda b: b.depthwise(b.input(1, *shape), *arguments, **_relu(b), **how)


def _residual_block(b):
    x = _conv((12, 12, 3), 16)(b)
    b.add(x, b.conv(b.conv(x, 16, **_relu(b)), 16), "RELU")


_LAYERS = {
    "first layer": _conv((32, 32, 3), 8, stride=(2, 2)),
    "first layer of one channel": _conv((25, 10, 1), 32, (10, 4), stride=(2, 2)),
    "conv 3x3": _conv((12, 12, 16), 16),
    "conv 1x1": _conv((12, 12, 32), 32, (1, 1)),
    **{
        f"conv 1x1 of {depth}{kind}": make((12, 12, depth), 24, (1, 1))
        for depth in (8, 16)
        for kind, make in (("", _conv), (", signed", _signed_conv))
    },
    "conv 1x1, signed": _signed_conv((8, 8, 48), 8, (1, 1)),
    "conv 1-D": _conv((40, 1, 24), 24, (5, 1), padding="VALID"),
    "conv in groups": _conv((8, 8, 16), 16, groups=2),
    "depthwise 3x3": _depthwise((16, 16, 16)),
    "depthwise 3x3 by 2": _depthwise((16, 16, 16), stride=(2, 2)),
    "depthwise 3x3 of 6x6": _depthwise((6, 6, 32)),
    "depthwise 3x3, signed": lambda b: b.depthwise(b.input(1, 6, 6, 16)),
    "depthwise 3x3 by 2, signed": lambda b: b.depthwise(b.input(1, 12, 12, 8), stride=(2, 2)),
    "depthwise 5x5 by 2": _depthwise((12, 12, 8), (5, 5), stride=(2, 2)),
    "depthwise 1-D by 2": _depthwise((60, 1, 16), (9, 1), stride=(2, 1)),
    "depthwise 1-D, dilated": _depthwise((64, 1, 16), (3, 1), dilation=(8, 1)),
    "depthwise 5x5": _depthwise((12, 12, 8), (5, 5)),
    "depthwise 1-D": _depthwise((30, 1, 32), (10, 1), padding="VALID"),
    "depthwise times 8": _depthwise((25, 20, 1), (10, 8), 8, stride=(2, 2)),
    "dense": lambda b: b.dense(b.input(1, 256), 64),
    "dense of many rows": lambda b: b.dense(b.input(16, 64), 32),
    "add": lambda b: b.add(b.input(1, 16, 16, 16), b.input(1, 16, 16, 16)),
    "residual block": _residual_block,
    "max pool": lambda b: b.pool(b.input(1, 16, 16, 16)),
    "average pool": lambda b: b.pool(b.input(1, 8, 8, 64), "AVERAGE_POOL_2D", (8, 8), (8, 8)),
    "queries times keys": lambda b: matmul(b, b.input(4, 24, 16), b.input(4, 24, 16), adj_y=True),
    "one row times values": lambda b: matmul(b, b.input(4, 1, 64), b.input(4, 64, 16)),
    "softmax": lambda b: b.softmax(b.input(1, 100)),
}
_IN_OTHER_TYPES = {
    f"{name} in {kind}": (name, kind)
    for name in ("conv 3x3", "depthwise 3x3", "dense")
    for kind in ("float32", "hybrid", "uint8", "16x8")
}
_IN_4_BITS = {
    f"{name} in 4 bits": name for name in ("conv 3x3", "conv 1x1", "dense", "dense in hybrid", "dense in 16x8")
}
GENERATED = (*_LAYERS, *_IN_OTHER_TYPES, *_IN_4_BITS, "lstm", "integer gru", "small cnn")


def generated(name):
    if name in _IN_4_BITS:
        return with_nibbles(generated(_IN_4_BITS[name]))
    if name == "lstm":
        return plain_lstm()
    if name == "integer gru":
        return Recurrence(0, GRU, "i1", QuantizedRecurrenceOptions(), sizes=(8, 1, 32, 32))
    if name == "small cnn":
        return small_cnn()
    layer, kind = _IN_OTHER_TYPES.get(name, (name, None))
    builder = TypedBuilder(kind) if kind else Builder()
    _LAYERS[layer](builder)
    return builder
