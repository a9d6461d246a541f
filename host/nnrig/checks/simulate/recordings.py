"""The user's files as a sensor's model in Renode reads them. They stay on disk, so a long one takes no memory."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from nnrig.errors import InputError
from nnrig.files.access import Content
from nnrig.graph import Array
from nnrig.inputs.folders import files_under
from nnrig.inputs.signal import rate_of_signal, read_signal
from nnrig.inputs.sound import wav_blocks
from nnrig.processing.step import Source
from nnrig.processing.steps.image import ImageSource
from nnrig.processing.steps.series import AudioSource, SignalSource
from nnrig.samples.media import content_of
from nnrig.sim.events import Part
from nnrig.wording import count_of, listed

SCENE = (640, 480)
"""What a camera sees of a picture."""
MAX_PICTURES = 1000
_READS: dict[str, tuple[type[Source], ...]] = {
    "sound": (AudioSource,),
    "acceleration": (SignalSource,),
    "voltage": (SignalSource, AudioSource),
    "temperature": (SignalSource,),
    "pictures": (ImageSource,),
}
_PCM = 32768


@dataclass(frozen=True)
class Recording:
    given: Path
    file: Path
    """Rows of float32; or for pictures, the bytes of each."""
    kind: type[Source]
    rows: int
    channels: int
    rate: float = 0
    """Its own, if it has one."""
    pictures: tuple[Path, ...] = field(default=(), repr=False)

    def read(self, start: int, stop: int) -> Array:
        """Of the rows that it has."""
        dtype = np.dtype(np.uint8 if self.pictures else np.float32)
        count = max(min(stop, self.rows) - start, 0) * self.channels
        return np.fromfile(self.file, dtype, count, offset=start * self.channels * dtype.itemsize).reshape(
            -1, self.channels
        )


def senses(part: Part) -> str | None:
    return kind if (kind := part.role.removesuffix("-timed")) in _READS else None


def prepare(given: Path, part: Part, sources: Sequence[Source], file: Path) -> Recording:
    """Writes `file`. It is read as the first of the apps' `sources` that is of its kind would read it."""
    kinds = _READS[senses(part) or ""]
    if not given.exists():
        raise InputError(f"The file {given} for {part.name} is missing. Check the path.")
    suffix = ".png" if given.is_dir() else given.suffix.lower()
    kind = next((each for each in kinds if suffix in each.suffixes), None)
    if not kind:
        suffixes = [suffix for each in kinds for suffix in each.suffixes]
        raise InputError(
            f"{part.name} senses {senses(part)}, and cannot take {given}. Give a {' or '.join(suffixes[:2])}."
        )
    source = next((each for each in sources if isinstance(each, kind)), None)
    if kind is ImageSource:
        return _pictures(given, source if isinstance(source, ImageSource) else ImageSource(), file)
    if kind is AudioSource:
        return _sound(given, source if isinstance(source, AudioSource) else None, file)
    return _signal(given, part, source if isinstance(source, SignalSource) else SignalSource(), file)


def _write(blocks: Iterable[Array], file: Path) -> tuple[int, int]:
    rows = channels = 0
    try:
        with file.open("wb") as stream:
            for block in blocks:
                stream.write(np.ascontiguousarray(block).data)
                rows, channels = rows + len(block), block.shape[1]
    except OSError as error:
        raise InputError(f"Cannot write {file}: {error.strerror}. Set TMPDIR to a folder with more room.") from error
    return rows, channels


def _sound(given: Path, source: AudioSource | None, file: Path) -> Recording:
    rate, blocks = wav_blocks(given, source.rate, source.full_scale) if source else wav_blocks(given, None, None)
    if source and source.channel == "mix":
        blocks = (source.channels_of(block, given.name) for block in blocks)
    rounded = (np.clip(np.rint(block * _PCM), -_PCM, _PCM - 1) / np.float32(_PCM) for block in blocks)
    return Recording(given, file, AudioSource, *_write(rounded, file), rate)


def _signal(given: Path, part: Part, source: SignalSource, file: Path) -> Recording:
    content, is_timed = content_of(given), part.role.endswith("-timed")
    columns, channels = _axes(content, source) if senses(part) == "acceleration" else (source.columns, source.channels)
    values = read_signal(content, columns, channels, source.key, use_time=source.use_time)
    rate = rate_of_signal(content, columns, channels, source.key) if source.use_time else None
    rate = rate or (is_timed and source.rate) or 0
    if is_timed and not rate:
        raise InputError(
            f"Renode's {part.model} does not say how often {part.name} samples, and {given} has no rate. "
            "Give it a column of times, such as time_ms, or name an app with a rate."
        )
    return Recording(given, file, SignalSource, *_write([values.astype(np.float32)], file), rate)


def _axes(content: Content, source: SignalSource) -> tuple[Sequence[int | str], int]:
    """The columns for an accelerometer, and their count."""
    for columns in (("x", "y", "z"), ()):
        with suppress(InputError):
            read_signal(content, columns, 3, source.key, use_time=False)
            return columns, 3
    if (count := read_signal(content, source.columns, None, source.key, use_time=False).shape[1]) != 3:
        raise InputError(f"{content} has {count_of(count, 'column')}. An accelerometer takes x, y and z, in g.")
    return source.columns, 3


def _pictures(given: Path, source: ImageSource, file: Path) -> Recording:
    from PIL import Image

    paths = (
        [path for path in files_under(given) if path.suffix.lower() in source.suffixes] if given.is_dir() else [given]
    )
    if not 0 < len(paths) <= MAX_PICTURES:
        raise InputError(
            f"{given} has {len(paths):,} pictures. Give 1 to {MAX_PICTURES:,}, as {listed(source.suffixes)}."
        )

    def scenes() -> Iterator[Array]:
        for path in paths:
            picture = Image.fromarray(source.pixels(content_of(path)))
            yield np.asarray(picture.resize(SCENE, Image.Resampling.BILINEAR)).reshape(1, -1)

    return Recording(given, file, ImageSource, *_write(scenes(), file), pictures=tuple(paths))


class Tape:
    """All that one sensor has been fed, by the rows that Feed.cs counts."""

    def __init__(self, part: str, is_late: bool = False) -> None:
        """If it `is_late`, the sensor may have given samples before it."""
        self.part, self.is_late = part, is_late
        self.recordings: list[tuple[int, Recording]] = []
        """With the row at which each starts."""

    def at(self, row: int) -> tuple[int, Recording]:
        return next((each for each in reversed(self.recordings) if each[0] <= row), self.recordings[0])

    def pieces(self, start: int, stop: int) -> Iterator[tuple[Recording, int, int]]:
        """The rows of each recording, which may lie past its end. Nothing for those before the tape."""
        ends = [first for first, _ in self.recordings[1:]] + [stop]
        for (first, recording), end in zip(self.recordings, ends, strict=True):
            if max(start, first) < min(stop, end):
                yield recording, max(start, first) - first, min(stop, end) - first
