"""Prints the figures of docs/quantizing.md. Takes the corpus's folder."""

import sys
import tempfile
from pathlib import Path

from support.quantizing import four_bits, language
from support.quantizing.resnet import modelled_cycles, quantized_resnet
from support.quantizing.rival import INPUTS, contest


def main(corpus, folder):
    for name in INPUTS:
        _, found = contest(corpus, name, folder)
        for who, errors in found.items():
            print(f"{name:15} {who:24}", *(f"{error:.5f}" for error in errors), flush=True)
            if any(error > most for error, most in zip(errors, found["onnxruntime"], strict=True)):
                sys.exit("That is more than onnxruntime's quantiser errs by.")
    four_bits.print_figures(corpus, folder)
    language.print_figures(folder)
    ours, theirs = map(modelled_cycles, (quantized_resnet(corpus, folder), corpus / "resnet/model.tflite"))
    print(f"resnet-f32, quantised: {ours:,} modelled cycles; resnet: {theirs:,}; ratio {ours / theirs:.3f}")


with tempfile.TemporaryDirectory() as scratch:
    main(Path(sys.argv[1]).resolve(), Path(scratch))
