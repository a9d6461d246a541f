"""Trains the demo's CNN in numpy, quantises it to int8 and writes shapes.tflite beside this file."""

from pathlib import Path
from typing import Any

import numpy as np
import tflite
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from nnrig.quantizer.tflite.writer import Operator, Tensor, constant, write_model
from shapes import LABELS, SIZE, draw

Array = NDArray[Any]
WEIGHT_SHAPES = ((8, 4, 4, 1), (16, 3, 3, 8), (len(LABELS), 16))
STEPS, BATCH, LEARNING_RATE = 1500, 32, 0.005


def patches(images: Array, size: int) -> Array:
    """What a filter at stride 2 sees, as [picture, y, x, filter y, filter x, channel]."""
    return np.moveaxis(sliding_window_view(images, (size, size), (1, 2))[:, ::2, ::2], 3, 5)


def forward(p: list[Array], pictures: Array) -> list[Array]:
    edges = np.maximum(np.tensordot(patches(pictures, 4), p[0].transpose(1, 2, 3, 0), 3) + p[1], 0)
    corners = np.maximum(np.tensordot(patches(edges, 3), p[2].transpose(1, 2, 3, 0), 3) + p[3], 0)
    pooled = corners.max(axis=(1, 2))
    return [edges, corners, pooled, pooled @ p[4].T + p[5]]


def gradients(p: list[Array], pictures: Array, labels: Array) -> list[Array]:
    edges, corners, pooled, logits = forward(p, pictures)
    powers = np.exp(logits - logits.max(axis=1, keepdims=True))
    d_logits = (powers / powers.sum(axis=1, keepdims=True) - np.eye(len(LABELS))[labels]) / len(labels)
    d_corners = (d_logits @ p[4])[:, None, None] * (corners == pooled[:, None, None]) * (corners > 0)
    d_edges = np.zeros_like(edges)
    for y, x in np.ndindex(3, 3):
        d_edges[:, y : y + 9 : 2, x : x + 9 : 2] += d_corners @ p[2][:, y, x]
    layers = [(d_edges * (edges > 0), patches(pictures, 4)), (d_corners, patches(edges, 3)), (d_logits, pooled)]
    result = []
    for d_output, seen in layers:
        positions = tuple(range(d_output.ndim - 1))
        result += [np.tensordot(d_output, seen, (positions, positions)), d_output.sum(axis=positions)]
    return result


def train(rng: np.random.Generator) -> list[Array]:
    """Adam, on fresh pictures at every step."""
    p = [a for s in WEIGHT_SHAPES for a in (rng.normal(0, np.sqrt(2 / np.prod(s[1:])), s), np.zeros(s[0]))]
    means, squares = [np.zeros_like(a) for a in p], [np.zeros_like(a) for a in p]
    for step in range(STEPS):
        labels = rng.integers(len(LABELS), size=BATCH)
        for i, gradient in enumerate(gradients(p, draw(labels, rng), labels)):
            means[i] += 0.1 * (gradient - means[i])
            squares[i] += 0.01 * (gradient**2 - squares[i])
            p[i] -= LEARNING_RATE * (1 - step / STEPS) * means[i] / (np.sqrt(squares[i]) + 1e-8)
    return p


def calibrated(name: str, values: Array) -> Tensor:
    low = min(values.min(), 0)
    scale = (values.max() - low) / 255
    return Tensor(name, (1, *values.shape[1:]), "int8", scale, round(-128 - low / scale))


def operands(name: str, source: Tensor, weights: Array, bias: Array) -> list[Tensor]:
    scales = np.abs(weights).reshape(len(weights), -1).max(axis=1) / 127
    bias_scales = scales * source.scales
    return [
        source,
        constant(f"{name}/weights", np.round(weights.T / scales).T.astype(np.int8), scales),
        constant(f"{name}/bias", np.round(bias / bias_scales).astype(np.int32), bias_scales),
    ]


def quantise(p: list[Array], pictures: Array) -> bytes:
    values = forward(p, pictures)
    picture = Tensor("picture", (1, SIZE, SIZE, 1), "int8", 1 / 255, -128)
    edges, corners, logits = (
        calibrated("edges", values[0]),
        calibrated("corners", values[1]),
        calibrated("logits", values[3]),
    )
    pooled = Tensor("pooled", (1, 1, 1, 16), "int8", corners.scales, corners.zero_point)
    features = Tensor("features", (1, 16), "int8", corners.scales, corners.zero_point)
    scores = Tensor("scores", logits.shape, "int8", 1 / 256, -128)
    window = {"Padding": tflite.Padding.VALID, "StrideH": 2, "StrideW": 2}
    conv = window | {"FusedActivationFunction": tflite.ActivationFunctionType.RELU}
    operators = [
        Operator("CONV_2D", operands("edges", picture, *p[0:2]), [edges], "Conv2DOptions", conv),
        Operator("CONV_2D", operands("corners", edges, *p[2:4]), [corners], "Conv2DOptions", conv),
        Operator("MAX_POOL_2D", [corners], [pooled], "Pool2DOptions", window | {"FilterHeight": 5, "FilterWidth": 5}),
        Operator("RESHAPE", [pooled, constant("features/shape", np.array([1, 16], np.int32))], [features]),
        Operator("FULLY_CONNECTED", operands("logits", features, *p[4:6]), [logits], "FullyConnectedOptions"),
        Operator("SOFTMAX", [logits], [scores], "SoftmaxOptions", {"Beta": 1.0}),
    ]
    return write_model([picture], operators, [scores])


def main() -> None:
    rng = np.random.default_rng(0)
    parameters = train(rng)
    labels = rng.integers(len(LABELS), size=1000)
    pictures = draw(labels, rng)
    print(f"Float accuracy on 1,000 new pictures: {np.mean(forward(parameters, pictures)[-1].argmax(1) == labels):.1%}")
    Path(__file__).with_name("shapes.tflite").write_bytes(quantise(parameters, pictures))


if __name__ == "__main__":
    main()
