"""Public models give their recorded outputs, and every layer equals the reference."""

import itertools
import os
import tomllib
from functools import cache
from pathlib import Path

import numpy as np
import pytest

from nnrig.boards.board import builtin_boards
from nnrig.checks.fit import fit_on
from nnrig.checks.verify import verify
from nnrig.compiler import CompileOptions
from nnrig.errors import UnsupportedError
from nnrig.samples.arrays import Samples, read_samples_for
from nnrig.samples.streaming import run_samples
from nnrig.targets import Model
from support.campaign import CAMPAIGN

pytestmark = pytest.mark.corpus
FILES = {path.parent.name: path for path in sorted(Path(os.environ.get("NNRIG_CORPUS", "")).glob("*/model.*"))}
BOARDS = builtin_boards()
GOALS = ("speed", "ram", "flash")
# Sending a large model to a simulated board takes a minute, so `make corpus` runs every combination, and `make test`
# runs each small model for a second goal on the host, and the smallest on boards: one for each board and goal.
_SIZES = {name: path.stat().st_size for name, path in FILES.items()}
_SMALL = sorted((name for name, size in _SIZES.items() if size < 64_000), key=_SIZES.get)
ON_HOST = [*itertools.product(FILES, GOALS[:1]), *zip(_SMALL, itertools.cycle(GOALS[1:]))]
ON_BOARDS = [(name, *way) for name, way in zip(_SMALL, itertools.product(GOALS, BOARDS), strict=False)]
if CAMPAIGN:
    ON_HOST = list(itertools.product(FILES, GOALS))
    ON_BOARDS = list(itertools.product(FILES, GOALS, BOARDS))


@cache
def read(name, goal):
    model = Model.read(FILES[name], CompileOptions(goal))
    return model, read_samples_for(model, FILES[name].with_name("vectors.npz"))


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


def assert_gives_its_recorded_outputs(name, goal, target):
    (model, samples), recorded = read(name, goal), np.load(FILES[name].with_name("vectors.npz"))
    rule = tomllib.loads(FILES[name].with_name("about.toml").read_text())["match"]

    outputs = run_samples(target.load(model), samples).outputs

    assert len(outputs) == sum(key.startswith("output_") for key in recorded)
    for index, actual in enumerate(outputs):
        assert_matches(actual, recorded[f"output_{index}"], rule)


def assert_verifies(name, goal, target):
    model, samples = read(name, goal)
    result = verify(model, target, Samples(tuple(array[:1] for array in samples.arrays)))
    assert not result.first_difference, result.summary()


def test_the_corpus_is_not_empty(corpus):
    assert FILES, f"{corpus} has no folder with a model"


@pytest.mark.parametrize(("name", "goal"), ON_HOST)
def test_a_public_model_gives_its_recorded_outputs_on_the_host(targets, name, goal):
    assert_gives_its_recorded_outputs(name, goal, targets("reference"))
    assert_gives_its_recorded_outputs(name, goal, targets("native"))
    assert_verifies(name, goal, targets("native"))


@pytest.mark.renode
@pytest.mark.parametrize(("name", "goal", "board"), ON_BOARDS, ids=lambda value: getattr(value, "name", value))
def test_a_public_model_gives_them_on_a_board_or_is_refused_with_its_size(targets, board, name, goal):
    model, target = read(name, goal)[0], targets(f"renode:{board.name}")
    fit = fit_on(model, board)
    if not fit.fits:
        lacking = fit.ram if fit.ram.spare < 0 else fit.flash
        with pytest.raises(UnsupportedError, match=f"{lacking.needed:,} bytes.*{lacking.available:,}"):
            target.load(model)
    else:
        assert_gives_its_recorded_outputs(name, goal, target)
        assert_verifies(name, goal, target)
