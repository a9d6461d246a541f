"""STFT: from [signal, sample] and a window, the complex spectra of the frames as [signal, frame, bin, 2]."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from nnrig.graph import Array, Node, Shape
from nnrig.ops.operator import Operator, require, require_rank
from nnrig.ops.processing.spectrogram import MAX_FFT_LENGTH


@dataclass(frozen=True)
class StftOptions:
    frame_step: int


def _shapes(node: Node) -> list[Shape]:
    require_rank(node.input(), 2, "signal")
    require_rank(node.input(1), 1, "window")
    (signals, samples), length, step = node.input().shape, node.input(1).volume, node.options.frame_step
    require(step > 0 and 0 < length <= samples, f"its frames of {length}, {step} apart, do not fit {samples} samples")
    return [(signals, 1 + (samples - length) // step, length // 2 + 1, 2)]


def _limits(node: Node) -> Iterator[str]:
    if node.input(1).volume > MAX_FFT_LENGTH:
        yield f"frames of over {MAX_FFT_LENGTH:,} samples"
    if node.input(1).dtype != np.float32 or node.output.dtype != np.float32:
        yield "a window or an output other than float32"


def windowed_frames(node: Node, signal: Array, window: Array) -> Array:
    frames = sliding_window_view(signal, len(window), 1)[:, :: node.options.frame_step]
    return np.asarray(frames * window.astype(np.float64))


@np.errstate(all="ignore")
def _reference(node: Node, signal: Array, window: Array) -> Array:
    spectra = np.fft.rfft(windowed_frames(node, signal, window))
    return np.stack([spectra.real, spectra.imag], -1).astype(np.float32)


OPERATORS = (
    Operator(
        "STFT",
        2,
        _shapes,
        _limits,
        _reference,
        types=("float32",),
        constant_inputs=(1,),
        notes=f"Frames of up to {MAX_FFT_LENGTH:,} samples. A power of two is fastest.",
        onnx=("STFT-17", "DFT-17"),
    ),
)
