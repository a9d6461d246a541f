"""Quantises a small language model, and has it continue a text on a target: `generate.py [TARGET [PROMPT]]`."""

import sys
from pathlib import Path

import numpy as np
from characters import ALPHABET, CALIBRATION, CONTEXT, TIES, steps_of, tokens_of

import nnrig

HERE = Path(__file__).parent
TEMPERATURE = 0.5


def main(target: str = "renode:nucleo-h743zi", prompt: str = "the model ") -> None:
    tokens, quantized = list(tokens_of(prompt)), Path("build/language.onnx")
    if not 0 < len(tokens) < CONTEXT:
        sys.exit(f"The prompt has {len(tokens)} characters. Give 1 to {CONTEXT - 1}.")
    quantized.parent.mkdir(exist_ok=True)
    calibration = [each[:CALIBRATION] for each in steps_of((HERE / "held_out.txt").read_text())]
    nnrig.quantize(HERE / "model.onnx", calibration, quantized, tie_state=TIES)

    rng = np.random.default_rng(0)
    with nnrig.Rig(target) as rig:
        model = rig.load(quantized, tie_state=TIES)
        for place in range(CONTEXT):
            print(ALPHABET[tokens[place]], end="", flush=True)
            [scores] = model.run([np.array([tokens[place]]), np.array([place])]).outputs
            if place == len(tokens) - 1:
                # The largest score after Gumbel noise is a draw from their softmax.
                tokens.append(np.argmax(scores / TEMPERATURE + rng.gumbel(size=scores.shape)))
    print()


if __name__ == "__main__":
    try:
        main(*sys.argv[1:3])
    except nnrig.NnrigError as error:
        sys.exit(str(error))
