"""Trains the keyword spotter of keywords/ on eSpeak NG's synthetic voices, and writes it there with a recording.

It has heard no person, so it shows the tools and is no product. It needs `espeak-ng` and scikit-learn.
"""

import io
import subprocess
from pathlib import Path

import numpy as np
import soundfile
from scipy.signal import lfilter, resample_poly
from sklearn.neural_network import MLPClassifier

from nnrig.graph import Tensor as GraphTensor
from nnrig.processing import Item, ModelInfo
from nnrig.processing.app_file import read_app_file
from nnrig.quantizer.tflite.writer import Operator, Tensor, write_model
from train_shapes import Array, calibrated, operands

FOLDER = Path(__file__).with_name("keywords")
RATE, HIDDEN, TAKES, SAMPLES = 16000, 40, 250, 60000
OTHERS = "up down left right stop on off one two three four five six seven eight nine zero happy house cat tree wow"
ACCENTS = ("en-us", "en-gb", "en-gb-scotland", "en-029", "en-gb-x-rp")
VARIANTS = (*(f"m{n}" for n in range(1, 8)), *(f"f{n}" for n in range(1, 6)), "klatt", "klatt2", "klatt3", "croak")
RELU = {"FusedActivationFunction": 1}


def say(word: str, voice: str = "en-us", speed: int = 150, pitch: int = 50) -> Array:
    command = ["espeak-ng", "--stdout", "-z", "-v", voice, "-s", str(speed), "-p", str(pitch), word]
    sound, rate = soundfile.read(io.BytesIO(subprocess.run(command, capture_output=True, check=True).stdout))
    sound = resample_poly(sound, RATE, rate)[: RATE - 1]
    return np.asarray(sound / np.abs(sound).max())


def take(word: str, rng: np.random.Generator) -> Array:
    voice = f"{rng.choice(ACCENTS)}+{rng.choice(VARIANTS)}"
    return say(word, voice, int(rng.integers(100, 190)), int(rng.integers(25, 80)))


def scene(label: int, takes: list[list[Array]], rng: np.random.Generator) -> Array:
    """A second of sound. Half of a word counts as another word."""
    sound = np.zeros(3 * RATE)
    if label:
        is_cut = label == 1 and rng.random() < 0.4
        word = takes[rng.integers(1, 4) if is_cut else label][rng.integers(TAKES)]
        cut = int(len(word) * rng.uniform(0.55, 0.85))
        start = rng.choice([-cut, RATE - len(word) + cut]) if is_cut else rng.integers(RATE - len(word))
        sound[RATE + start :][: len(word)] = lfilter([1, rng.uniform(-0.7, 0.7)], 1, word) * 10 ** rng.uniform(-1.4, 0)
    noise = lfilter([1], [1, -rng.uniform(0, 0.95)], rng.normal(size=RATE))
    return np.asarray(sound[RATE : 2 * RATE] + noise / noise.std() * 10 ** rng.uniform(-4.5, -2.2), np.float32)


def quantise(network: MLPClassifier, features: Array, mean: float) -> bytes:
    (first, last), (first_bias, last_bias) = network.coefs_, network.intercepts_
    first_bias = first_bias - mean * first.sum(axis=0)
    values = np.maximum(features @ first + first_bias, 0)
    spectra, hidden = calibrated("spectra", features), calibrated("hidden", values)
    logits = calibrated("logits", values @ last + last_bias)
    scores = Tensor("scores", logits.shape, "int8", 1 / 256, -128)
    dense = "FullyConnectedOptions"
    operators = [
        Operator("FULLY_CONNECTED", operands("hidden", spectra, first.T, first_bias), [hidden], dense, RELU),
        Operator("FULLY_CONNECTED", operands("logits", hidden, last.T, last_bias), [logits], dense),
        Operator("SOFTMAX", [logits], [scores], "SoftmaxOptions", {"Beta": 1.0}),
    ]
    return write_model([spectra], operators, [scores])


def main() -> None:
    rng = np.random.default_rng(0)
    takes = [[take(rng.choice(words.split()), rng) for _ in range(TAKES)] for words in (OTHERS, "yes", "no")]
    log_mel = read_app_file(FOLDER / "keywords.toml").preprocess[1]
    model = ModelInfo("keywords", GraphTensor("spectra", (1,), np.dtype(np.float32)), ())
    labels = rng.choice(4, SAMPLES, p=(0.1, 0.4, 0.25, 0.25))
    items = (log_mel.apply(Item("", scene(label, [[], *takes], rng)[:, None], rate=RATE), model) for label in labels)
    features = np.stack([item.values.ravel() for item in items if isinstance(item, Item)])
    mean = float(features.mean())
    network = MLPClassifier((HIDDEN,), alpha=0.02, early_stopping=True, random_state=0).fit(features - mean, labels)
    print(f"Float accuracy on new scenes with the same voices: {network.best_validation_score_:.1%}")
    (FOLDER / "keywords.tflite").write_bytes(quantise(network, features, mean))
    word = 0.4 * say("yes")
    soundfile.write(FOLDER / "yes.wav", np.pad(word, (RATE // 2, RATE - len(word))), RATE, "PCM_16")


if __name__ == "__main__":
    main()
