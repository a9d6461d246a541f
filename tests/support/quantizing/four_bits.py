"""The figures for `--weights int4`, beside onnxruntime's quantiser with int4 weights."""

import sys

import numpy as np
import onnx
from sklearn.datasets import load_digits
from sklearn.neural_network import MLPClassifier

import train_digits
from nnrig import quantize
from support.generated.onnx_models import OnnxBuilder
from support.quantizing.inputs import yamnet_inputs
from support.quantizing.rival import outputs_of, quantize_with_onnxruntime, rms_errors

MOST_LOST = 0.01


def _cnn(pictures, labels):
    p = [
        np.float32(each) for each in train_digits.train(pictures.reshape(-1, 8, 8, 1), labels, np.random.default_rng(0))
    ]
    b = OnnxBuilder()
    x = b.Reshape(b.input(1, 64), [1, 1, 8, 8])
    for weights, bias in (p[0:2], p[2:4]):
        x = b.Relu(b.Conv(x, weights.transpose(0, 3, 1, 2), bias))
    b.Gemm(b.Flatten(b.Transpose(x, perm=[0, 2, 3, 1])), p[4], p[5], transB=1)
    return b.proto()


def _mlp(pictures, labels):
    trained, b = MLPClassifier((96, 64), max_iter=400, random_state=0).fit(pictures, labels), OnnxBuilder()
    x = b.input(1, 64)
    for at, (weights, bias) in enumerate(zip(trained.coefs_, trained.intercepts_, strict=True)):
        x = b.Gemm(b.Relu(x) if at else x, weights, bias)
    return b.proto()


def _contest(name, source, calibration, others, folder):
    """The first outputs of the float model, of onnxruntime's and of nnrig's."""
    ours, theirs = folder / "ours.onnx", folder / "theirs.onnx"
    report = quantize(source, calibration, ours, weights="int4")
    quantize_with_onnxruntime(source, calibration, theirs, "QInt4")
    found = [outputs_of(each, others)[0] for each in (source, theirs, ours)]
    rival, own = rms_errors(found[1:], found[:1] * 2)
    print(f"{name}, int4: RMS error {rival:.5f} by onnxruntime, {own:.5f} by nnrig. {report.notes[0]}", flush=True)
    if own > rival:
        sys.exit("That is more than onnxruntime's quantiser errs by.")
    return found


def print_figures(corpus, folder):
    digits, split = load_digits(), train_digits.TRAINING
    order = np.random.default_rng(0).permutation(len(digits.target))
    pictures, labels = np.float32(digits.data[order] / 16), digits.target[order]
    for name, trained in (("digits CNN", _cnn), ("digits MLP", _mlp)):
        onnx.save(trained(pictures[:split], labels[:split]), source := folder / "float.onnx")
        found = _contest(name, source, pictures[: train_digits.CALIBRATION], pictures[split:], folder)
        before, rival, own = (np.mean(each.argmax(axis=1) == labels[split:]) for each in found)
        print(f"{name}, int4: accuracy {before:.2%} in float, {rival:.2%} by onnxruntime, {own:.2%} by nnrig")
        if before - own > MOST_LOST:
            sys.exit("That loses more than a point.")
    sounds = (yamnet_inputs(corpus.parent / "samples", 64, seed) for seed in (0, 1))
    _contest("onnx-yamnet", corpus / "onnx-yamnet/model.onnx", *sounds, folder)
