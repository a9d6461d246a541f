"""Trains a float CNN on scikit-learn's digits. Writes digits.tflite, calibration.npz and test.npz to a folder."""

import sys
from pathlib import Path
from typing import Any

import numpy as np
import tflite
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray
from sklearn.datasets import load_digits

from nnrig.quantizer.tflite.writer import Operator, Tensor, constant, write_model

Array = NDArray[Any]
WEIGHT_SHAPES = ((8, 3, 3, 1), (16, 3, 3, 8), (10, 4 * 4 * 16))
STEPS, BATCH, LEARNING_RATE = 600, 32, 0.05
TRAINING, CALIBRATION = 1200, 200


def patches(images: Array) -> Array:
    """As [picture, y, x, filter y, filter x, channel]."""
    return np.moveaxis(sliding_window_view(images, (3, 3), (1, 2)), 3, 5)


def forward(p: list[Array], pictures: Array) -> list[Array]:
    strokes = np.maximum(np.tensordot(patches(pictures), p[0].transpose(1, 2, 3, 0), 3) + p[1], 0)
    parts = np.maximum(np.tensordot(patches(strokes), p[2].transpose(1, 2, 3, 0), 3) + p[3], 0)
    return [strokes, parts, parts.reshape(len(parts), -1) @ p[4].T + p[5]]


def gradients(p: list[Array], pictures: Array, labels: Array) -> list[Array]:
    strokes, parts, logits = forward(p, pictures)
    powers = np.exp(logits - logits.max(axis=1, keepdims=True))
    d_logits = (powers / powers.sum(axis=1, keepdims=True) - np.eye(10)[labels]) / len(labels)
    d_parts, d_strokes = (d_logits @ p[4]).reshape(parts.shape) * (parts > 0), np.zeros_like(strokes)
    for y, x in np.ndindex(3, 3):
        d_strokes[:, y : y + 4, x : x + 4] += d_parts @ p[2][:, y, x]
    seen = (patches(pictures), patches(strokes), parts.reshape(len(parts), -1))
    result = []
    for d_output, inputs in zip((d_strokes * (strokes > 0), d_parts, d_logits), seen, strict=True):
        positions = tuple(range(d_output.ndim - 1))
        result += [np.tensordot(d_output, inputs, (positions, positions)), d_output.sum(axis=positions)]
    return result


def train(pictures: Array, labels: Array, rng: np.random.Generator) -> list[Array]:
    """With momentum."""
    p = [a for s in WEIGHT_SHAPES for a in (rng.normal(0, np.sqrt(2 / np.prod(s[1:])), s), np.zeros(s[0]))]
    speeds = [np.zeros_like(a) for a in p]
    for step in range(STEPS):
        batch = rng.integers(len(labels), size=BATCH)
        for i, gradient in enumerate(gradients(p, pictures[batch], labels[batch])):
            speeds[i] = 0.9 * speeds[i] + gradient
            p[i] -= LEARNING_RATE * (1 - step / STEPS) * speeds[i]
    return p


def as_tflite(p: list[Array]) -> bytes:
    shapes = {"picture": (8, 8, 1), "strokes": (6, 6, 8), "parts": (4, 4, 16), "logits": (10,), "scores": (10,)}
    picture, strokes, parts, logits, scores = (Tensor(name, (1, *shape), "float32") for name, shape in shapes.items())
    c = [constant(f"parameter{at}", values.astype(np.float32)) for at, values in enumerate(p)]
    conv = {"Padding": tflite.Padding.VALID, "StrideH": 1, "StrideW": 1}
    conv["FusedActivationFunction"] = tflite.ActivationFunctionType.RELU
    operators = [
        Operator("CONV_2D", [picture, *c[0:2]], [strokes], "Conv2DOptions", conv),
        Operator("CONV_2D", [strokes, *c[2:4]], [parts], "Conv2DOptions", conv),
        Operator("FULLY_CONNECTED", [parts, *c[4:6]], [logits], "FullyConnectedOptions"),
        Operator("SOFTMAX", [logits], [scores], "SoftmaxOptions", {"Beta": 1.0}),
    ]
    return write_model([picture], operators, [scores])


def main(folder: Path) -> None:
    rng, digits = np.random.default_rng(0), load_digits()
    order = rng.permutation(len(digits.target))
    pictures, labels = (digits.images[order, ..., None] / 16).astype(np.float32), digits.target[order]
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "digits.tflite").write_bytes(as_tflite(train(pictures[:TRAINING], labels[:TRAINING], rng)))
    np.savez(folder / "calibration.npz", input_0=pictures[:CALIBRATION])
    np.savez(folder / "test.npz", input_0=pictures[TRAINING:], labels=labels[TRAINING:])


if __name__ == "__main__":
    main(Path(sys.argv[1]))
