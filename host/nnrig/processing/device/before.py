"""The layers of pre-processing steps.

Each step is first applied to a blank item on the host. That checks it, and shows the sizes and places that it chose.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from nnrig.errors import InputError
from nnrig.graph import Tensor
from nnrig.ops.processing.normalize import NormalizeOptions
from nnrig.ops.processing.resize import PictureResizeOptions
from nnrig.processing.device.chain import FLOAT, Chain, kind
from nnrig.processing.item import Item
from nnrig.processing.step import Preprocess
from nnrig.processing.steps.channels import Channels, Layout, Reinterpret
from nnrig.processing.steps.filters import Biquad, Fir
from nnrig.processing.steps.geometry import Crop, Letterbox, Region, Resize
from nnrig.processing.steps.normalize import Normalize
from nnrig.processing.steps.series import Transpose
from nnrig.processing.steps.spectra import LogMel, Mfcc, Spectrum

_BYTES = np.arange(256, dtype=np.uint8)
_MOVING = (Channels, Layout, Transpose)


@dataclass(frozen=True)
class Trial:
    """What a step made of a blank item."""

    before: Item
    after: Item
    quantized: Tensor | None
    """The model's input, if it is quantised and later steps only move values."""


def quantized_early(later: Sequence[Preprocess], wanted: Tensor) -> Tensor | None:
    quantization = wanted.quantization
    is_simple = quantization and not quantization.per_channel and wanted.dtype.itemsize <= 2
    return wanted if is_simple and all(type(step) in _MOVING for step in later) else None


def _geometry(chain: Chain, step: Resize | Letterbox | Crop | Region, pixels: Tensor, trial: Trial) -> Tensor:
    """Each of these scales the picture, and then takes a window that may stick out."""
    matrix = np.linalg.solve(trial.before.to_original, trial.after.to_original)
    pitches, wanted = matrix.diagonal()[1::-1], np.array(trial.after.values.shape[:2])
    size, start = np.rint(pixels.shape[:2] / pitches).astype(int), np.rint(matrix[1::-1, 2] / pitches).astype(int)
    if tuple(size) != pixels.shape[:2]:
        assert isinstance(step, Resize | Letterbox)
        options = PictureResizeOptions(int(size[0]), int(size[1]), step.method, step.antialias)
        pixels = chain.add("RESIZE_PICTURE", pixels, options=options)
    low, high = np.clip(start, 0, size - 1), np.clip(start + wanted, 1, size)
    pixels = chain.part(pixels, [*low, 0], [*(high - low), pixels.shape[2]])
    if (high - low == wanted).all():
        return pixels
    assert not isinstance(step, Resize)
    paddings = [*zip(low - start, start + wanted - high, strict=True), (0, 0)]
    return chain.add("PADV2", pixels, chain.constant(paddings, np.int32), chain.constant(step.fill, like=pixels))


def _channels(chain: Chain, step: Channels, pixels: Tensor, trial: Trial) -> Tensor:
    axis = str(trial.before.layout).index("c")
    if step.order == "bgr":
        return chain.add("REVERSE_V2", pixels, chain.constant([axis], np.int32))
    return pixels if step.order == "rgb" else chain.gather(pixels, ["rgb".index(each) for each in step.order], axis)


def _transpose(chain: Chain, step: Layout | Transpose, values: Tensor, trial: Trial) -> Tensor:
    axes = step.axes if isinstance(step, Transpose) else [str(trial.before.layout).index(each) for each in step.order]
    return values if list(axes) == sorted(axes) else chain.add("TRANSPOSE", values, chain.constant(axes, np.int32))


def _reinterpret(chain: Chain, step: Reinterpret, values: Tensor, trial: Trial) -> Tensor:
    if trial.before.values.dtype == trial.after.values.dtype:
        return values
    if "f" in (trial.before.values.dtype.kind, trial.after.values.dtype.kind):
        raise InputError("on the device, 'reinterpret' is for integers. Use 'normalize'.")
    return chain.add("CAST", values, to=kind(trial.after.values.dtype))


def _normalize(chain: Chain, step: Normalize, values: Tensor, trial: Trial) -> Tensor:
    values = chain.real(values) if values.quantization else values
    to = kind(trial.after.values.dtype)
    if trial.quantized and values.dtype != to.dtype:
        to = trial.quantized  # so that no picture of floats ever exists
    return chain.add(
        "NORMALIZE", values, *map(chain.constant, step.operands(trial.before)), options=step.options, to=to
    )


def _spectra(chain: Chain, step: Spectrum, samples: Tensor, trial: Trial) -> Tensor:
    return chain.add("SPECTROGRAM", samples, options=step.options(trial.before), to=FLOAT)


def _filter(chain: Chain, step: Fir | Biquad, samples: Tensor, trial: Trial) -> Tensor:
    return chain.add(step.name.upper(), chain.real(samples), options=step.options(trial.before))


LAYERS: dict[type[Preprocess], Callable[[Chain, Any, Tensor, Trial], Tensor]] = {
    **dict.fromkeys((Resize, Letterbox, Crop, Region), _geometry),
    Channels: _channels,
    **dict.fromkeys((Layout, Transpose), _transpose),
    Reinterpret: _reinterpret,
    Normalize: _normalize,
    **dict.fromkeys((Spectrum, LogMel, Mfcc), _spectra),
    **dict.fromkeys((Fir, Biquad), _filter),
}
"""By exact type: a class that a user derives from one of these may compute anything."""


def feed(chain: Chain, values: Tensor, wanted: Tensor) -> None:
    """Ends the chain in the model's input, by the rules with which the host fits an item to it."""
    if values.quantization and values.quantization is not wanted.quantization:
        values = chain.real(values)
    if values.dtype == np.uint8 and wanted.dtype == np.int8:
        values = chain.add("LOOKUP", values, options=(_BYTES ^ 0x80).view(np.int8), to=wanted)
    elif values.dtype != wanted.dtype and values.dtype.kind != "f" and quantized_early((), wanted):
        values = chain.add("NORMALIZE", values, *map(chain.constant, (0, 1)), options=NormalizeOptions(), to=wanted)
    elif values.dtype != wanted.dtype:
        values = chain.real(values)
        values = chain.add("QUANTIZE", values, to=wanted) if wanted.quantization else values
    chain.rename(chain.add("RESHAPE", values, to=replace(wanted, dtype=values.dtype)), wanted)
