"""What the language model's scripts share: its alphabet, its context, and the names of its cache."""

import re

import numpy as np

ALPHABET = " abcdefghijklmnopqrstuvwxyz.,':-"
CONTEXT = 96
"""The characters that the cache holds."""
CALIBRATION = 4 * CONTEXT
"""The characters at the start of held_out.txt that the model is quantised with."""
LAYERS = 2
CACHES = [f"{kind}{layer}" for layer in range(LAYERS) for kind in ("keys", "values")]
TIES = [f"new_{name}={name}" for name in CACHES]


def tokens_of(text: str) -> np.ndarray:
    """Capitals become small letters, and a run of anything else outside the alphabet becomes one space."""
    plain = re.sub(f"[^{ALPHABET[1:]}]+", " ", text.lower())
    return np.array([ALPHABET.index(character) for character in plain], np.int64)


def steps_of(text: str) -> list[np.ndarray]:
    """The model's two inputs for each character. The place starts again at 0 whenever the cache is full."""
    tokens = tokens_of(text)[:, None]
    return [tokens, np.arange(len(tokens), dtype=np.int64)[:, None] % CONTEXT]
