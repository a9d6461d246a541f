"""stft: the apps' FFT on as long a part of each frame as a power of two divides."""

import math

import numpy as np

from nnrig.graph import Node
from nnrig.kernels.record import Kernel
from nnrig.kernels.step import Lowered, Scratch, Step, params
from nnrig.ops.processing.fourier import is_fast, twiddles


def _split(length: int) -> tuple[int, int]:
    """How many parts a frame has, and their length."""
    part = length & -length
    return (length // part, part) if is_fast(part) else (length, 1)


def _lower(node: Node) -> Lowered:
    signal, window = node.input(), node.input(1).values
    (signals, samples), (parts, part_length) = signal.shape, _split(len(window))
    block = params(
        "NNStft",
        signals=signals,
        samples=samples,
        frames=node.output.shape[1],
        frame_step=min(node.options.frame_step, samples),
        parts=parts,
        part_length=part_length,
    )
    turns = np.ascontiguousarray(twiddles(len(window)).T).tobytes() if parts > 1 else b""
    scratch = Scratch(4 * part_length + 8 * parts * (part_length // 2 + 1) * (parts > 1))
    tables = (window.tobytes(), twiddles(part_length)[0].tobytes(), turns)
    return [Step("stft", block, (signal, *tables, node.output, scratch))]


def _cycles(node: Node) -> float:
    length = node.input(1).volume
    parts, part_length = _split(length)
    joining = 40 + 3.5 * parts if parts > 1 else 0
    return math.prod(node.output.shape[:2]) * length * (35 + 7 * math.log2(part_length) + joining)


KERNELS = (Kernel("stft", ("STFT",), _lower, _cycles, 2000),)
