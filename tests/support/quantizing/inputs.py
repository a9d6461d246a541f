"""Seeded inputs from the sample pictures and recordings, made without nnrig."""

import numpy as np
from PIL import Image
from scipy import signal
from scipy.io import wavfile


def crops(samples, count, size, seed):
    """[picture, y, x, colour], from 0 to 255. `size` is a width and a height."""
    rng, found = np.random.default_rng(seed), []
    pictures = [Image.open(path).convert("RGB") for path in sorted([*samples.glob("*.bmp"), *samples.glob("*.jpg")])]
    pictures = [each.reduce(max(each.width // 800, 1)) for each in pictures]
    for index in range(count):
        picture = pictures[index % len(pictures)]
        extent = np.array(picture.size) * rng.uniform(0.4, 1)
        corner = rng.random(2) * (picture.size - extent)
        found.append(np.asarray(picture.resize(size, Image.Resampling.BILINEAR, (*corner, *corner + extent))))
    return np.array(found, np.float32)


def ultraface_inputs(samples, count, seed):
    return np.ascontiguousarray((crops(samples, count, (320, 240), seed).transpose(0, 3, 1, 2) - 127) / 128)


def yamnet_inputs(samples, count, seed):
    """64 mel bands by 96 frames, of recordings that are shifted, made quieter, and given noise."""
    rng, found = np.random.default_rng(seed), []
    recordings = [wavfile.read(path)[1] / 32768 for path in sorted(samples.glob("*.wav"))]
    mels = 1127 * np.log1p(np.fft.rfftfreq(512, 1 / 16000) / 700)
    edges = np.linspace(*1127 * np.log1p(np.array([125, 7500]) / 700), 66)
    bands = np.array([np.interp(mels, edges[at : at + 3], [0, 1, 0]) for at in range(64)])
    for index in range(count):
        sound = np.roll(recordings[index % len(recordings)], rng.integers(16000)) * rng.uniform(0.3, 1)
        sound += rng.normal(0, 10 ** rng.uniform(-3.5, -1.5), len(sound))
        frames = np.lib.stride_tricks.sliding_window_view(sound, 400)[::160][:96] * signal.get_window("hann", 400)
        found.append(np.log(bands @ np.abs(np.fft.rfft(frames, 512)).T + 1e-3)[None])
    return np.array(found, np.float32)


def speech_frames(samples, seconds, seed):
    """As Silero VAD takes them: 512 new samples after 64 old ones. Each second has its own loudness and noise."""
    rng = np.random.default_rng(seed)
    recordings = [wavfile.read(path)[1] / 32768 for path in sorted(samples.glob("*.wav"))]
    parts = [
        np.roll(recordings[at % len(recordings)], rng.integers(-2000, 2000)) * 10 ** rng.uniform(-1, 0)
        + rng.normal(0, 10 ** rng.uniform(-3.5, -2), 16000)
        for at in range(seconds)
    ]
    return np.lib.stride_tricks.sliding_window_view(np.concatenate(parts), 576)[::512].astype(np.float32)
