"""Prints the figures of docs/quantizing.md. Takes the corpus's folder."""

import sys
import tempfile
from pathlib import Path

import numpy as np

from support.quantizing import four_bits, language
from support.quantizing.detectors import face_contest, voice_contest
from support.quantizing.recurrent import recurrent_contest
from support.quantizing.resnet import modelled_cycles, quantized_resnet
from support.quantizing.rival import INPUTS, contest


def print_contest(name, found, of_float, is_rival_integer=True):
    """`found` has each contestant's share of right answers, and then its RMS errors."""
    for who, (share, *errors) in found.items():
        print(f"{name:15} {who:24} {share:.2%}", *(f"{error:.5f}" for error in errors), flush=True)
        if who.startswith("nnrig") and of_float - share > four_bits.MOST_LOST:
            sys.exit("That loses more than a point.")
    if is_rival_integer and np.greater(found["nnrig"][1:], found["onnxruntime"][1:]).any():
        sys.exit("That is more than onnxruntime's quantiser errs by.")


def main(corpus, folder):
    for name in INPUTS:
        _, found = contest(corpus, name, folder)
        for who, errors in found.items():
            print(f"{name:15} {who:24}", *(f"{error:.5f}" for error in errors), flush=True)
            if any(error > most for error, most in zip(errors, found["onnxruntime"], strict=True)):
                sys.exit("That is more than onnxruntime's quantiser errs by.")
    print_contest("Silero VAD", voice_contest(corpus, folder), 1)
    print_contest("BlazeFace", face_contest(corpus, folder), 1)
    for name in ("GRU", "LSTM"):
        found = recurrent_contest(name, folder)
        print_contest(f"digits {name}", found, found["float"][0], is_rival_integer=False)
    four_bits.print_figures(corpus, folder)
    language.print_figures(folder)
    ours, theirs = map(modelled_cycles, (quantized_resnet(corpus, folder), corpus / "resnet/model.tflite"))
    print(f"resnet-f32, quantised: {ours:,} modelled cycles; resnet: {theirs:,}; ratio {ours / theirs:.3f}")


with tempfile.TemporaryDirectory() as scratch:
    main(Path(sys.argv[1]).resolve(), Path(scratch))
