"""Folders that hold a model, its recorded inputs and outputs in `vectors.npz`, and a rule in `about.toml`."""

import os
import tomllib
from functools import cache
from pathlib import Path

import numpy as np

from nnrig.checks.verify import verify
from nnrig.compiler import CompileOptions
from nnrig.samples.arrays import Samples, read_samples_for
from nnrig.samples.streaming import run_samples
from nnrig.targets import Model


def models_in(variable):
    """By their folders' names, under the folder that this environment variable names."""
    paths = sorted(Path(os.environ.get(variable, "")).glob("*/model.*"))
    return {path.parent.name: path for path in paths if path.suffix in (".tflite", ".onnx")}


@cache
def read_with_samples(path, goal):
    model = Model.read(path, CompileOptions(goal))
    return model, read_samples_for(model, path.with_name("vectors.npz"))


def assert_matches(actual, expected, rule):
    assert (actual.shape, actual.dtype) == (expected.shape, expected.dtype)
    if rule == "quantised" and expected.dtype.name in ("int32", "int64"):
        assert np.mean(actual == expected) >= 0.97
    elif rule == "quantised":
        assert np.linalg.norm(actual.astype(float) - expected) <= 0.1 * np.linalg.norm(expected.astype(float))
    elif rule == "float" or expected.dtype.kind == "f":
        np.testing.assert_allclose(actual, expected, rtol=0, atol=1e-4 * np.abs(expected).max())
    else:
        np.testing.assert_array_equal(actual, expected)


def assert_gives_its_recorded_outputs(path, goal, target):
    (model, samples), recorded = read_with_samples(path, goal), np.load(path.with_name("vectors.npz"))
    rule = tomllib.loads(path.with_name("about.toml").read_text())["match"]

    outputs = run_samples(target.load(model), samples).outputs

    assert len(outputs) == sum(key.startswith("output_") for key in recorded)
    for index, actual in enumerate(outputs):
        assert_matches(actual, recorded[f"output_{index}"], rule)


def assert_verifies(path, goal, target):
    model, samples = read_with_samples(path, goal)
    result = verify(model, target, Samples(tuple(array[:1] for array in samples.arrays)))
    assert not result.first_difference, result.summary()
