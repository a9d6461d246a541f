"""Decodes WAV files, and changes their rate."""

import io
import math
import mmap
import struct
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

import numpy as np

from nnrig.errors import InputError
from nnrig.files.access import Content
from nnrig.graph import Array

LEAST_RATE, MOST_RATE = 100, 384_000
MAX_VALUES = 1 << 27
_OPEN_ENDED = 0x7FFF0000
"""A writer that cannot go back to fill in the length, as on a pipe, declares this or more."""
_CHUNK_HEAD = 8
_BLOCK = 1 << 16
_HEADROOM = 4
"""A mix in floats may exceed full scale, but hardly by over 12 dB."""
_ZERO_CROSSINGS, _CUTOFF, _KAISER_BETA = 32, 0.9, 8.6


def decode_wav(file: Content, full_scale: float | None = None) -> tuple[Array, int]:
    """Float32 by sample and channel, with full scale at 1; and the rate. `full_scale` is that of a file of floats."""
    _check_whole(file, file.data)
    rate, blocks = _decoded(file, lambda: io.BytesIO(file.data), full_scale, MAX_VALUES)
    return np.concatenate(list(blocks)), rate


def wav_blocks(path: Path, rate: int | None, full_scale: float | None) -> tuple[int, Iterator[Array]]:
    """As `decode_wav` and then `resampled` if there is a rate, but a part at a time."""
    try:
        with path.open("rb") as stream:
            _check_whole(path, mmap.mmap(stream.fileno(), 0, access=mmap.ACCESS_READ) if path.stat().st_size else b"")
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Check the path and its permissions.") from error
    own, blocks = _decoded(path, lambda: path.open("rb"), full_scale, _BLOCK)
    return rate or own, _resampled_blocks(blocks, own, rate) if rate and rate != own else blocks


def _decoded(
    file: Content | Path, opened: Callable[[], BinaryIO], full_scale: float | None, block: int
) -> tuple[int, Iterator[Array]]:
    import soundfile

    @contextmanager
    def decoder() -> Iterator[soundfile.SoundFile]:
        try:
            with opened() as stream, soundfile.SoundFile(stream) as sound:
                yield sound
        except soundfile.SoundFileError as error:
            raise InputError(f"{file} is damaged, or compressed in a rare way. Save it again, as PCM.") from error

    def blocks() -> Iterator[Array]:
        with decoder() as sound:
            done = 0
            while (samples := sound.read(min(block, sound.frames - done), "float32", always_2d=True)).size:
                if not (finite := np.isfinite(samples).all(axis=1)).all():
                    at = (done + finite.argmin()) / rate
                    raise InputError(f"{file} holds NaN or infinity at {at:.3f} s. Fix what wrote it.")
                done += len(samples)
                yield samples
        if not done:
            raise InputError(f"{file} holds no samples. Record it again.")

    with decoder() as sound:
        rate, is_float = sound.samplerate, sound.subtype in ("FLOAT", "DOUBLE")
        check_length(file, sound.frames * sound.channels)
    if not LEAST_RATE <= rate <= MOST_RATE:
        raise InputError(f"{file} has a rate of {rate:,} Hz, not {LEAST_RATE} to {MOST_RATE:,}. Save it again.")
    if not is_float:
        return rate, blocks()
    _check_scale(blocks(), file, full_scale)
    return rate, (each / np.float32(full_scale or 1) for each in blocks())


def _check_scale(blocks: Iterable[Array], file: Content | Path, full_scale: float | None) -> None:
    """Programs often store integer samples as floats without scaling them."""
    peaks, wholes = zip(*((np.abs(each).max(), (each == np.rint(each)).all()) for each in blocks), strict=True)
    peak, are_whole = max(peaks), all(wholes)
    if not full_scale and peak > (1 if are_whole else _HEADROOM):
        raise InputError(
            f"{file} holds floats of up to {peak:,.6g}, where full scale is normally 1. Save it as PCM, or give its "
            "full scale in the app file's [input]: full_scale = 32768 for 16-bit samples, or 1 if it is so loud."
        )
    if full_scale and full_scale > _HEADROOM and peak <= 1 and not are_whole:
        raise InputError(
            f"{file} holds floats within 1, and the app's full_scale is {full_scale:g}, which would make it silent. "
            "Save it as PCM, or remove full_scale."
        )


def _check_whole(file: Content | Path, data: bytes | mmap.mmap) -> None:
    """libsndfile reads what there is of a file that is cut short, and says nothing."""
    if data[:4] not in (b"RIFF", b"RIFX", b"RF64") or data[8:12] != b"WAVE":
        raise InputError(f"{file} is {'no WAV file' if data else 'empty'}. Give a recording that is saved as WAV.")
    at, name, size = 12, b"", 0
    while name != b"data" and (at := at + size + size % 2) + _CHUNK_HEAD <= len(data):
        name, size = struct.unpack_from(">4sI" if data[:4] == b"RIFX" else "<4sI", data, at)
        at += _CHUNK_HEAD
    if data[12:16] == b"ds64":
        size = int.from_bytes(data[28:36], "little")
    # Some writers count the header too, in either length.
    counts_header = size <= len(data) and int.from_bytes(data[4:8], "little") in (len(data), len(data) - _CHUNK_HEAD)
    if name == b"data" and len(data) < at + size and size < _OPEN_ENDED and not counts_header:
        raise InputError(f"{file} is cut short: it has {len(data):,} of {at + size:,} bytes. Copy it again.")


def check_length(file: Content | Path, values: int) -> None:
    if values > MAX_VALUES:
        raise InputError(f"{file} makes {values:,} samples; the limit is {MAX_VALUES:,}. Cut it into parts.")


def resampled(samples: Array, before: int, after: int) -> Array:
    """With a windowed sinc, so that what lies above half the lower rate is removed and does not fold back."""
    if before == after:
        return samples
    from scipy import signal

    up, down = after // math.gcd(before, after), before // math.gcd(before, after)
    period = max(up, down)
    taps = signal.firwin(2 * _ZERO_CROSSINGS * period + 1, _CUTOFF / period, window=("kaiser", _KAISER_BETA))
    return np.asarray(signal.resample_poly(samples, up, down, window=taps.astype(np.float32)), np.float32)


def _resampled_blocks(blocks: Iterable[Array], before: int, after: int) -> Iterator[Array]:
    """Each part is resampled with enough of its neighbours for the filter, and starts on a sample of both rates."""
    up, down = after // math.gcd(before, after), before // math.gcd(before, after)
    margin = down * math.ceil(_ZERO_CROSSINGS * max(up, down) / up / down)
    held, lead = None, 0
    for block in blocks:
        held = block if held is None else np.concatenate([held, block])
        if (end := (len(held) - margin) // down * down) >= lead + margin:
            yield resampled(held, before, after)[lead * up // down : end * up // down]
            held, lead = held[end - margin :], margin
    assert held is not None
    yield resampled(held, before, after)[lead * up // down :]
