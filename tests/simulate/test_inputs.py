"""The comparison of inputs, with windows that are made here as right and wrong firmware would make them."""

import shutil

import numpy as np
import pytest
import soundfile
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image
from scipy import signal

from nnrig.checks.simulate.inputs.check import InputCheck
from nnrig.checks.simulate.recordings import Tape, prepare
from nnrig.files.access import Content
from nnrig.inputs.sound import decode_wav, resampled, wav_blocks
from nnrig.processing.item import Item
from nnrig.sim.events import FeedState, Lost, Part
from nnrig.targets import Model
from simulate import APP, YES, dense_model, motion, save_csv

UNIT = 0.000061
MOTION = np.rint(motion(600) / (4 * UNIT)) * 4 * UNIT
_NOISE = signal.lfilter([1], [1, -0.8], np.random.default_rng(0).normal(size=40000))
_SWEEP = np.sin(np.cumsum(0.5 + 0.4 * np.sin(np.arange(40000) / 900)))
SOUND = np.rint((0.02 * _NOISE * (1.1 + np.sin(np.arange(40000) / 370)) + 0.1 * _SWEEP) * 32768)[:, None] / 32768


class Case:
    def __init__(self, app, file, senses, rate=0, unit=0, resolution=0):
        self.model, self.tape, self.state = Model.read(app), Tape("sensor"), (rate, unit, resolution)
        recording = prepare(file, Part(0, "sensor", "", senses), [self.model.app.source], file.with_suffix(".raw"))
        self.tape.recordings.append((0, recording))

    def check(self):
        check = InputCheck(self.model.app, self.model.inputs[0], 0.01)
        check.offer(self.tape)
        return check

    def __call__(self, values, position, check=None, rate=None, goes_on=False, losses=()):
        state = FeedState("sensor", position, position, 0, rate or self.state[0], *self.state[1:], 0)
        return (check or self.check())(values.reshape(self.model.inputs[0].shape), [state], goes_on, {"sensor": losses})


def write_app(folder, name, shape, scale, text):
    dense_model(folder / f"{name}.tflite", shape, scale)
    (folder / f"{name}.toml").write_text(f'version = 1\nmodel = "{name}.tflite"\n{text}')
    return folder / f"{name}.toml"


@pytest.fixture(scope="module")
def cases(tmp_path_factory):
    """Each with the recording, the window's length, and what right firmware makes of a window."""
    folder = tmp_path_factory.mktemp("inputs")
    soundfile.write(folder / "sound.wav", SOUND, 16000)
    csv, window = save_csv(folder / "motion.csv", MOTION), '[[preprocess]]\nstep = "window"\nlength = '
    text = f'[input]\nkind = "signal"\nrate = 100\n{window}64\n[[preprocess]]\nstep = "normalize"\nscale = 9.81\n'
    mfcc = f'[input]\nkind = "audio"\nrate = 16000\n{window}4000\n[[preprocess]]\nstep = "mfcc"\n'
    mfcc += "frame_length = 256\nframe_step = 160\nbands = 20\ncoefficients = 10\n"
    mems, microphone = ("acceleration", 100, UNIT, 4 * UNIT), ("sound", 16000, 1 / 32768, 1 / 32768)
    features = Case(write_app(folder, "mfcc", (24, 10), 0.3, mfcc), folder / "sound.wav", *microphone)

    def spectra(samples):
        values = features.model.app.preprocess[1].apply(Item("", np.float32(samples), rate=16000), None).values
        return as_int8(values / 0.3)

    return {
        "floats": (
            Case(write_app(folder, "f", (64, 3), None, text), csv, *mems),
            MOTION,
            64,
            lambda x: np.float32(9.81 * x),
        ),
        "int8": (
            Case(write_app(folder, "q", (192,), 0.16, text), csv, *mems),
            MOTION,
            64,
            lambda x: as_int8(9.81 * x / 0.16),
        ),
        "pcm": (Case(APP, folder / "sound.wav", *microphone), SOUND, 16000, lambda x: np.int16(np.rint(x * 32768))),
        "mfcc": (features, SOUND, 4000, spectra),
    }


def as_int8(values):
    return np.clip(np.rint(values), -128, 127).astype(np.int8)


def byte_swapped(values, unit):
    return np.rint(values / unit).astype(np.int16).byteswap() * unit


KINDS = ("floats", "int8", "pcm", "mfcc")
# From the recording up to now, and a window's length.
MISTAKES = {
    "byte order": lambda x, n: byte_swapped(x[-n:], UNIT if x.shape[1] == 3 else 1 / 32768),
    "scale": lambda x, n: x[-n:] / 4,
    "offset": lambda x, n: x[-n:] + 0.125,
    "rate": lambda x, n: x[-2 * n :: 2],
    "rate, slow": lambda x, n: x[-n // 2 :].repeat(2, axis=0),
    "lost": lambda x, n: np.delete(x[-n - n // 8 :], np.s_[n // 2 : n // 2 + n // 8], axis=0),
    "repeated": lambda x, n: np.concatenate([x[-n + n // 8 : -n // 2 + n // 8], x[-n // 2 :]]),
    "repeated, a ring": lambda x, n: np.roll(x[-n:], n // 3, axis=0),
}
AXES = {
    "it has y, x, z for x, y, z": lambda x: x[:, [1, 0, 2]],
    "the sign of z is inverted": lambda x: x * [1, 1, -1],
    "channels where the model takes samples": lambda x: x.T,
    "the values of y are 2 times": lambda x: x * [1, 2, 1],
    "the values of z have an offset of -9": lambda x: x - [0, 0, 1],
}


@pytest.mark.parametrize("kind", KINDS)
@settings(max_examples=5)
@given(st.floats(0, 1), st.floats(0, 0.9))
def test_a_window_is_found_wherever_it_starts(cases, kind, share, age):
    case, recording, length, made = cases[kind]
    start = int(share * (len(recording) - 2 * length))

    match = case(made(recording[start : start + length]), start + length + int(age * length))

    assert not match.problem
    assert match.start * case.state[0] == pytest.approx(start, abs=8 if kind == "mfcc" else 0.01)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("mistake", MISTAKES)
def test_a_mistake_is_named(cases, kind, mistake):
    case, recording, length, made = cases[kind]
    now = len(recording) * 9 // 10

    problem = case(made(MISTAKES[mistake](recording[: now - 3], length)), now).problem

    assert problem.cause == mistake.partition(",")[0], problem.text


@pytest.mark.parametrize("kind", KINDS[:2])
@pytest.mark.parametrize("words", AXES)
def test_a_mistake_in_one_axis_is_named(cases, kind, words):
    case, recording, length, made = cases[kind]

    assert words in case(made(AXES[words](recording[200 : 200 + length])), 270).problem.text


def test_a_range_that_is_too_narrow_is_named(cases):
    case, recording, length, made = cases["floats"]
    narrow = FeedState("sensor", 270, 270, 0, 100, UNIT / 2, 2 * UNIT, 5)

    match = case.check()(made(np.clip(recording[200 : 200 + length], -1, 1))[None], [narrow], False, {})

    assert match.problem.cause == "range"


@pytest.mark.parametrize("count", [1, 2, 7])
def test_lost_samples_are_counted(cases, count):
    case, recording, _, made = cases["pcm"]
    window = np.delete(recording[5000 : 21000 + count], np.s_[9000 : 9000 + count], axis=0)

    assert (
        f": {count} sample{'s' * (count > 1)} lost, in 1 place, first at sample 9,000"
        in case(made(window), 21500).problem.text
    )


def test_a_ring_may_start_with_zeros_and_a_feed_ends_in_silence_or_its_last_value(cases):
    (sound, _, _, pcm), (mems, _, _, floats) = cases["pcm"], cases["floats"]

    assert sound(pcm(np.pad(SOUND[:4000], ((12000, 0), (0, 0)))), 4100).start == -0.75
    assert sound(pcm(np.pad(SOUND[-4000:], ((0, 12000), (0, 0)))), 52100).start == 2.25
    assert not mems(floats(MOTION[-1:].repeat(64, axis=0)), 2000).problem
    assert sound(pcm(np.zeros((16000, 1))), 17000).problem
    assert sound(pcm(SOUND[::-1][:16000]), 15999) is None


@pytest.mark.parametrize("kind", KINDS)
def test_an_input_that_stands_still_fails_though_the_window_is_a_recent_one(cases, kind):
    case, recording, length, made = cases[kind]
    check = case.check()

    problems = [case(made(recording[:length]), length * (4 + at) // 4, check).problem for at in range(8)]

    assert not any(problems[:5]) and problems[-1].cause == "repeated"


def test_a_dead_microphone_is_not_taken_for_the_silence_around_a_word(tmp_path):
    case, silence = Case(APP, shutil.copy(YES, tmp_path / "yes.wav"), "sound", 16000), np.zeros(16000, np.int16)

    assert "the same in every sample" in case(silence, 16000).problem.text
    assert not case(silence, 40000).problem


@pytest.mark.parametrize(("hop", "cause"), [(4000, "lost"), (16000, None)])
def test_silence_that_is_lost_fails_if_it_should_have_been_in_a_window(cases, hop, cause):
    case, silence = cases["pcm"][0], np.zeros(16000, np.int16)
    check = case.check()
    case(silence, 60000, check)

    problem = case(silence, 60500 + hop, check, losses=[Lost(0, "sensor", 0, 500, 61000)]).problem

    assert (problem and problem.cause) == cause


def test_a_mono_microphone_hears_the_mix_that_the_app_takes(tmp_path):
    soundfile.write(tmp_path / "stereo.wav", np.column_stack([SOUND, SOUND[::-1]]), 16000)
    case = Case(APP, tmp_path / "stereo.wav", "sound", 16000)

    heard = case.tape.recordings[0][1].read(0, 16000)

    np.testing.assert_allclose(heard, (SOUND + SOUND[::-1])[:16000] / 2, atol=1 / 32768)
    assert not case(np.int16(heard * 32768), 16000).problem


def test_a_file_with_no_rate_does_not_hide_a_sensor_at_the_wrong_one(cases):
    case, recording, length, made = cases["floats"]

    assert not case(made(recording[:length]), length, rate=101.9).problem
    assert "samples at 50 Hz, and the app's is 100" in case(made(recording[:length]), length, rate=50).problem.text


@pytest.mark.parametrize(("gap", "cause"), [(0, None), (3, "lost"), (-3, "repeated")])
def test_the_windows_of_a_model_with_state_must_follow_each_other(cases, gap, cause):
    case, recording, length, made = cases["floats"]
    check = case.check()
    case(made(recording[:length]), length, check)

    problem = case(made(recording[length + gap :][:length]), 2 * length + 3, check, goes_on=True).problem

    assert (problem and problem.cause) == cause


@pytest.fixture(scope="module")
def camera(tmp_path_factory):
    folder = tmp_path_factory.mktemp("camera")
    picture = Image.fromarray(np.random.default_rng(0).integers(0, 256, (5, 6, 3), np.uint8)).resize((300, 200))
    picture.save(folder / "scene.png")
    app = write_app(folder, "p", (32, 32, 3), 0.1, '[[preprocess]]\nstep = "resize"\n')
    red, green, blue = np.asarray(picture.resize((160, 120)).resize((32, 32), Image.NEAREST), np.uint16).transpose(
        2, 0, 1
    )
    return Case(app, folder / "scene.png", "pictures", 30), red >> 3 << 11 | green >> 2 << 5 | blue >> 3


def pixels(words):
    return np.stack([words >> 11 << 3, (words >> 5 & 63) << 2, (words & 31) << 3], axis=2).astype(int)


@pytest.mark.parametrize(
    ("made", "cause"),
    [
        (lambda words: pixels(words) - 128, None),
        (lambda words: pixels(words.byteswap()) - 128, "byte order"),
        (lambda words: pixels(words)[..., ::-1] - 128, "channels"),
        (lambda words: pixels(words)[::-1] - 128, "channels"),
        (lambda words: pixels(words).transpose(2, 0, 1) - 128, "channels"),
        (lambda words: pixels(words), "offset"),
        (lambda words: pixels(words) // 2 - 128, "scale"),
        (lambda words: np.roll(pixels(words), 9, axis=1) - 128, "input"),
    ],
)
def test_a_frame_that_firmware_has_scaled_itself_is_right_and_a_mistake_is_named(camera, made, cause):
    case, words = camera

    problem = case(made(words).astype(np.int8), 3).problem

    assert (problem and problem.cause) == cause


@pytest.mark.parametrize("rate", [8000, 16000, 22050, 44100])
def test_a_recording_read_in_parts_is_the_one_that_the_app_reads(rate, tmp_path):
    soundfile.write(tmp_path / "a.wav", np.tile(SOUND, (4, 2)), rate)
    whole = resampled(*decode_wav(Content("a.wav", (tmp_path / "a.wav").read_bytes())), 16000)

    parts = list(wav_blocks(tmp_path / "a.wav", 16000, None)[1])

    assert len(parts) > 2
    np.testing.assert_allclose(np.concatenate(parts), whole, atol=1e-6)
