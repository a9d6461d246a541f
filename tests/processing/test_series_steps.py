"""The steps on recordings and signals, as an app file names them."""

import re
from pathlib import Path

import numpy as np
import pytest
from scipy import fft, signal

from nnrig import rt
from nnrig.errors import InputError
from nnrig.files.access import Content
from nnrig.ops.processing.mel import MelOptions, mel_bands
from support.generated.apps import before, bound, noise, prepared, tensor
from support.generated.recordings import wav

DOCS = Path(__file__).parents[2] / "docs"
AUDIO, SIGNAL = '[input]\nkind = "audio"\nrate = 16000\n', '[input]\nkind = "signal"\nrate = 100\n'
NOISE = np.random.default_rng(0).integers(-9000, 9000, (15600, 2)) / 2**15
TABLE = Content("a.json", str(NOISE[:200].tolist()).encode())


def examples(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (DOCS / page).read_text(), re.DOTALL)


def values_of(folder, text, file, *shape):
    [(_, values)] = bound(folder, text, tensor(*shape)).inputs(file)
    return values


@pytest.mark.parametrize(
    ("options", "starts"),
    [
        ({"length": 80}, [0, 80]),
        ({"length": 80, "pad": True}, [0, 80, 160]),
        ({"length": 100, "hop": 50, "pad": True}, [0, 50, 100]),
        ({"length": 10, "hop": 150, "pad": True}, [0, 150]),
        ({"length": 500, "hop": 10, "pad": True}, [0]),
    ],
)
def test_windows_slide_and_only_the_last_is_padded(tmp_path, options, starts):
    length, padded = options["length"], np.pad(NOISE[:200], ((0, 500), (0, 0)))

    items, windows = zip(
        *bound(tmp_path, SIGNAL + before("window", **options), tensor(length, 2)).inputs(TABLE), strict=True
    )

    assert [item.start for item in items] == [start / 100 for start in starts]
    np.testing.assert_array_equal(windows, [padded[start : start + length] for start in starts])


def test_channels_are_mixed_chosen_or_kept_at_the_apps_rate(tmp_path):
    np.testing.assert_array_equal(values_of(tmp_path, AUDIO, wav(NOISE), 15600), NOISE.mean(axis=1))
    np.testing.assert_array_equal(values_of(tmp_path, AUDIO + "channel = 2", wav(NOISE), 15600), NOISE[:, 1])
    steady = values_of(tmp_path, AUDIO + 'channel = "all"', wav(NOISE * 0 + [0.5, -0.25], 48000), 5200, 2)
    np.testing.assert_allclose(steady[100:-100] / [0.5, -0.25], 1, 1e-4)


def test_filters_are_designed_or_given_and_a_spectrum_follows(tmp_path):
    sections = signal.cheby1(3, 1, 0.3, output="sos")
    steps = before("biquad", type="bandpass", cutoff=[5, 30], order=2) + before(
        "biquad", sections=(sections * 2).tolist()
    )
    steps += before("fir", type="highpass", cutoff=8, length=21) + before("fir", taps=[1, -0.97])
    steps += before("spectrum", window="rectangular") + before("transpose", axes=[2, 1, 0])
    expected = signal.sosfilt([*signal.butter(2, [0.1, 0.6], "band", output="sos"), *sections], NOISE[:200], 0)
    expected = signal.lfilter(np.convolve(signal.firwin(21, 0.16, pass_zero=False), [1, -0.97]), 1, expected, 0)

    ours = values_of(tmp_path, SIGNAL + steps, TABLE, 101, 2)

    np.testing.assert_allclose(ours, np.abs(fft.rfft(expected, axis=0)), atol=1e-5)


def mel_levels(samples, length, step, fft_length, options, power):
    frames = np.lib.stride_tricks.sliding_window_view(samples, length)[::step] * signal.get_window("hann", length)
    spectra = np.abs(fft.rfft(frames, fft_length)) ** power
    return np.stack([spectra[:, at : at + len(each)] @ each for at, each in mel_bands(options, fft_length)], 1)


def test_the_pages_recipes_compute_what_yamnet_and_librosa_describe(tmp_path):
    _, yamnet, librosa = examples("audio-and-signals.md", "toml")
    mono = NOISE[:, 0] * (np.arange(len(NOISE)) < 9000)
    slaney = MelOptions(16000, 128, 0, 8000, "slaney", "hertz", equal_area=True)
    decibels = 10 * np.log10(np.maximum(mel_levels(np.pad(mono, 1024), 2048, 512, 2048, slaney, 2), 1e-10))
    cepstra = fft.dct(np.maximum(decibels, decibels.max() - 80), norm="ortho")[:, :20].T
    patch = np.log(mel_levels(mono, 400, 160, 512, MelOptions(16000, 64, 125, 7500), 1) + 0.001)

    np.testing.assert_allclose(values_of(tmp_path, AUDIO + yamnet, wav(mono[:, None]), 96, 64), patch, atol=1e-4)
    np.testing.assert_allclose(values_of(tmp_path, AUDIO + librosa, wav(mono[:, None]), 20, 31), cepstra, atol=1e-3)


def test_normalize_has_a_value_for_each_channel_in_either_layout_and_its_page_runs(tmp_path):
    [step], picture, layout = examples("app-files.md", "toml"), noise(3, 3), before("layout", order="chw")
    expected = (picture / 255 - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]

    for steps in (step + layout, layout + step):
        _, values = prepared(bound(tmp_path, steps, tensor(1, 3, 3, 3)), picture)
        np.testing.assert_allclose(values, expected.transpose(2, 0, 1), atol=1e-6)
    by_row = before("normalize", base=[[[[0]], [[100]], [[200]]]], scale=2, keep_type=True)
    _, values = prepared(bound(tmp_path, by_row, tensor(1, 3, 3, 3, dtype="uint8")), picture)
    np.testing.assert_array_equal(values, np.clip((picture - np.array([[[0]], [[100]], [[200]]])) * 2, 0, 255))
    exec(*examples("app-files.md", "python"), {"numpy": np, "rt": rt})


MEL = {"frame_length": 32, "frame_step": 16, "bands": 8}


@pytest.mark.parametrize(
    ("steps", "message"),
    [
        (before("window", length=201), "200 samples, and a window takes 201.*pad = true"),
        (before("spectrum", frame_length=256), "200 samples are too few for its frames of 256"),
        (before("spectrum", fft_length=128), "longer than its FFT of 128"),
        (before("spectrum", log_floor=1), "need a logarithm"),
        (before("spectrum") * 2, "put it before any spectra"),
        (before("log-mel", high=60, **MEL), "between 0 and 50 Hz"),
        (before("mfcc", coefficients=9, **MEL), "9 coefficients of 8"),
        (before("fir", taps=[1], cutoff=3), "line 7: give either 'taps', or"),
        (before("fir", type="highpass", cutoff=3, length=4), "odd 'length'"),
        (before("biquad", type="bandpass", cutoff=3, order=2), r"\[low, high\]"),
        (before("biquad", type="lowpass", cutoff=50, order=2), "half the rate"),
        (before("biquad", sections=[[1, 0, 0, 1, -2.1, 1]]), "unstable"),
        (before("biquad", sections=[[1, 0, 0, 0, 0, 0]]), "a0 is 0"),
        (before("transpose", axes=[0, 0]), "axes 0 to 1 once"),
        (before("normalize", base=[1, 2, 3]), "base of 3 for 200x2"),
        (before("normalize", base=[[1], [2, 3]]), "equally long lists"),
        (before("normalize", scale=[1, 0], scale_is_stddev=True), "deviation is 0"),
    ],
    ids=lambda each: "" if "\n" in each else each,
)
def test_a_step_that_cannot_work_says_why(tmp_path, steps, message):
    with pytest.raises(InputError, match=message):
        values_of(tmp_path, SIGNAL + steps, TABLE, 200, 2)
