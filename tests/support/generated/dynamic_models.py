"""ONNX models as onnxruntime's `quantize_dynamic` and `MatMulNBitsQuantizer` write them."""

import tempfile
from pathlib import Path

import numpy as np
import onnx
from onnxruntime import quantization

from support.generated.onnx_models import OnnxBuilder

MICROSOFT = {"domain": "com.microsoft"}


def quantized_dynamically(proto, weights="QInt8", **how):
    with tempfile.TemporaryDirectory() as folder:
        source, result = Path(folder, "float.onnx"), Path(folder, "quantized.onnx")
        onnx.save(proto, source)
        quantization.quantize_dynamic(source, result, weight_type=quantization.QuantType[weights], **how)
        return onnx.load(result)


def any_bytes(b, dtype, *shape):
    return b.rng.integers(0, 256, shape).astype(dtype)


def integer_products(seed):
    """A convolution of floats that are quantised as it runs, beside a matrix product of int8."""
    b = OnnxBuilder(seed)
    groups, depth, channels, height, width = b.rng.integers((1, 1, 1, 3, 3), (3, 7, 7, 8, 8)).tolist()
    values, scale, zero = b.DynamicQuantizeLinear(b.input(1, groups * depth, height, width), outputs=3)
    weights = any_bytes(b, np.uint8, groups * channels, depth, 3, 2)
    sums = b.ConvInteger(values, weights, zero, any_bytes(b, np.uint8), group=groups, pads=[1, 0, 1, 1])
    scaled = b.Mul(b.Cast(sums, to=onnx.TensorProto.FLOAT), scale)
    rows = b.input(b.rng.choice([1, height]).item(), 5 * depth, dtype=np.int8)
    product = b.MatMulInteger(rows, any_bytes(b, np.int8, 5 * depth, channels), any_bytes(b, np.int8))
    return b.proto(scaled, product)


def packed(values, bits):
    """Along the last axis, from each byte's lowest bits up."""
    planes = values[..., None] >> np.arange(bits) & 1
    return np.packbits(planes.reshape(*values.shape[:-1], -1), -1, bitorder="little")


def matmul_nbits(b, x, depth, outputs, block=32, bits=4, zeros=None, bias=False):
    """`zeros` may be "packed" or "float"."""
    blocks = -(-depth // block)
    weights = packed(b.rng.integers(0, 2**bits, (outputs, blocks, block)), bits)
    points = b.rng.integers(0, 2**bits, (outputs, blocks))
    points = {None: "", "packed": packed(points, bits), "float": points + b.random(outputs, blocks)}[zeros]
    rest = (points, "", b.random(outputs)) if bias else (points,)
    sizes = {"K": depth, "N": outputs, "bits": bits, "block_size": block}
    return b.MatMulNBits(x, weights, b.random(outputs, blocks) / 8, *rest, **sizes, **MICROSOFT)
