"""Follows a model's inputs through a camera's frames.

Firmware scales with its own filter, from pixels of 16 bits, so pictures are compared blurred and on average.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import permutations

import numpy as np
from PIL import Image

from nnrig.checks.simulate.findings import Problem
from nnrig.checks.simulate.inputs.series import Match
from nnrig.checks.simulate.recordings import SCENE, Tape
from nnrig.errors import InputError
from nnrig.graph import Array, Tensor
from nnrig.inputs.pictures import picture_form
from nnrig.processing.app import App
from nnrig.processing.item import Item
from nnrig.processing.steps.image import ImageSource
from nnrig.processing.tensor_bytes import dequantized
from nnrig.samples.media import content_of
from nnrig.sim.events import FeedState, Lost

_OLDEST_SECONDS = 2
_BLOCKS = 12
"""Across a blurred picture."""
_TOLERANCES = 3
"""What a signal's largest error may be, a picture's mean error may be so many times."""


class PictureFollower:
    def __init__(self, app: App, tensor: Tensor, tape: Tape, tolerance: float) -> None:
        assert isinstance(app.source, ImageSource)
        if tape.recordings[0][1].kind is not ImageSource:
            raise InputError(f"the app does not read files like {tape.recordings[0][1].given.name}")
        self.tape, self._app, self._source, self._tensor = tape, app, app.source, tensor
        black, white = (self._made(np.full((*SCENE[::-1], 3), level, np.uint8))[1] for level in (0, 255))
        self._span = float(np.abs(self._blurred(white) - self._blurred(black)).mean()) or 1
        if any(step.name == "reinterpret" for step in app.preprocess):
            self._span = float(np.ptp(dequantized(np.arange(256).astype(tensor.dtype), tensor)))
        self._tolerance = _TOLERANCES * tolerance
        self._views: dict[tuple[int, int], list[tuple[Item, Array]]] = {}

    def is_full(self, state: FeedState) -> bool:
        return state.samples > 0

    def reach(self, state: FeedState) -> int:
        return max(int(_OLDEST_SECONDS * state.rate), 2)

    def match(self, given: Array, state: FeedState, goes_on: bool, losses: Sequence[Lost]) -> Match | None:
        frames = self._frames(state)
        self._views = {frame: self._views[frame] for frame in frames if frame in self._views}
        for frame in frames:
            if frame not in self._views:
                original = self._source.pixels(content_of(self.tape.at(frame[0])[1].pictures[frame[1]]))
                self._views[frame] = [self._made(original), *(self._made(each) for each in self._scenes(frame))]
            for item, expected in self._views[frame]:
                if self._distance(given, expected) <= self._tolerance:
                    return Match(frame[1], item)
        return None

    def explain(self, given: Array, state: FeedState, lost: int) -> Problem:
        guesses, plain = [], np.inf
        for frame in self._frames(state)[:3]:
            for scene in self._scenes(frame):
                expected = self._made(scene)[1]
                plain = min(plain, self._distance(given, expected))
                guesses += [(self._distance(given, self._made(x)[1]), problem) for x, problem in _mistakes(scene)]
                guesses += [(self._distance(given, x), problem) for x, problem in self._later_mistakes(given, expected)]
        distance, problem = min(guesses, key=lambda guess: guess[0])
        if distance <= max(self._tolerance, plain / 3):
            return problem
        return Problem(
            "input",
            f"it is {plain:.1%} off the nearest frame on average. Compare the firmware's cropping and scaling with the "
            "app's steps, or raise --input-tolerance.",
        )

    def _frames(self, state: FeedState) -> list[tuple[int, int]]:
        """The latest first: where the recording starts on the tape, and the number of the picture."""
        rows = range(state.position - 1, max(state.position - 1 - self.reach(state), -1), -1)
        return list(dict.fromkeys((at, min(row - at, x.rows - 1)) for row in rows for at, x in [self.tape.at(row)]))

    def _scenes(self, frame: tuple[int, int]) -> Iterator[Array]:
        """At the camera's usual sizes."""
        scene = Image.fromarray(self.tape.at(frame[0])[1].read(frame[1], frame[1] + 1).reshape(*SCENE[::-1], 3))
        return (np.asarray(scene.reduce(factor)) for factor in (2, 4))

    def _made(self, pixels: Array) -> tuple[Item, Array]:
        if self._source.is_grey(self._app.model):
            pixels = np.asarray(Image.fromarray(np.ascontiguousarray(pixels)).convert("L"))[..., None]
        whole = Item("the camera's frame", pixels, "hwc", pixels.shape[1::-1])
        item, values = self._app.fed(next(iter(self._app.through(self._app.preprocess, whole))))
        return replace(item, values=np.broadcast_to(np.uint8(0), item.values.shape)), values

    def _blurred(self, given: Array) -> Array:
        form, values = picture_form(self._tensor), np.nan_to_num(dequantized(given, self._tensor).astype(np.float64))
        shape = (form.height, form.width, form.channels)
        values = (
            np.moveaxis(values.reshape(shape[2], *shape[:2]), 0, 2) if form.layout == "chw" else values.reshape(shape)
        )
        for axis in (0, 1):
            starts = np.unique(np.arange(_BLOCKS) * shape[axis] // _BLOCKS)
            counts = np.diff(starts, append=shape[axis]).reshape(-1, *[1] * (2 - axis))
            values = np.add.reduceat(values, starts, axis) / counts
        return values

    def _distance(self, given: Array, expected: Array) -> float:
        return float(np.abs(self._blurred(given) - self._blurred(expected)).mean() / self._span)

    def _later_mistakes(self, given: Array, expected: Array) -> Iterator[tuple[Array, Problem]]:
        """In the input's own bytes."""
        form = picture_form(self._tensor)
        if given.dtype.itemsize == 1:
            text = "it has an offset of half its range: unsigned pixels are taken for signed ones, or the reverse."
            yield expected ^ np.array(128).astype(given.dtype), Problem("offset", text)
        if form.channels > 1:
            moved = expected.reshape(form.channels, -1) if form.layout == "chw" else expected.reshape(-1, form.channels)
            yield moved.T.reshape(given.shape), Problem("channels", "its axes are swapped: the channels' is misplaced.")
        right, seen = self._blurred(expected).ravel(), self._blurred(given).ravel()
        if np.ptp(right) > 0 and np.ptp(seen) > 0 and np.corrcoef(right, seen)[0, 1] > 0.95:
            gain, offset = np.polyfit(right, seen, 1)
            scale, zero = (self._tensor.scale, self._tensor.zero_point) if self._tensor.quantization else (1, 0)
            fitted = (dequantized(expected, self._tensor) * gain + offset) / scale + zero
            if given.dtype.kind != "f":
                fitted = np.clip(np.rint(fitted), np.iinfo(given.dtype).min, np.iinfo(given.dtype).max)
            problem = Problem(
                "scale", f"the scale is wrong: the values are {gain:.2g} times the right ones {offset:+.2g}."
            )
            is_offset = abs(gain - 1) < 0.1
            yield (
                fitted.astype(given.dtype),
                Problem("offset", f"it has an offset of {offset:+.3g}.") if is_offset else problem,
            )


def _mistakes(scene: Array) -> Iterator[tuple[Array, Problem]]:
    for order in list(permutations(range(3)))[1:]:
        name = "".join("RGB"[at] for at in order)
        yield scene[..., order], Problem("channels", f"its channels are swapped: it has {name} for RGB.")
    turned = {"mirrored": scene[:, ::-1], "upside down": scene[::-1], "turned round": scene[::-1, ::-1]}
    for how, pixels in (turned | {"transposed": scene.swapaxes(0, 1)}).items():
        yield pixels, Problem("channels", f"its axes are swapped or inverted: the picture is {how}.")
    red, green, blue = np.moveaxis(scene.astype(np.uint16), 2, 0)
    words = (red >> 3 << 11 | green >> 2 << 5 | blue >> 3).byteswap()
    swapped = np.stack([words >> 11 << 3, (words >> 5 & 63) << 2, (words & 31) << 3], axis=2).astype(np.uint8)
    yield swapped, Problem("byte order", "the byte order is wrong: the two of each RGB565 pixel are swapped.")
    colour = np.asarray(Image.fromarray(scene).convert("YCbCr"))[..., 1:].mean(axis=2, keepdims=True)
    yield (
        colour.repeat(3, axis=2).astype(np.uint8),
        Problem("byte order", "the byte order is wrong: it has U and V for Y."),
    )
