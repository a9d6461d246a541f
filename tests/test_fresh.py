"""Exports from PyTorch, Keras and scikit-learn give their recorded outputs, and verify on a simulated board."""

import pytest

from support.recorded import assert_gives_its_recorded_outputs, assert_verifies, models_in

pytestmark = pytest.mark.fresh
FILES = models_in("NNRIG_FRESH")
BOARD = "renode:max32652"
"""A Cortex-M4F with room for all of them, which loads a model with no serial line."""


def test_there_are_some():
    assert FILES


@pytest.mark.parametrize("name", FILES)
def test_an_export_gives_its_recorded_outputs_on_the_host(targets, name):
    assert_gives_its_recorded_outputs(FILES[name], "speed", targets("native"))


@pytest.mark.renode
@pytest.mark.parametrize("name", FILES)
def test_an_export_verifies_on_a_simulated_board(targets, name):
    assert_verifies(FILES[name], "speed", targets(BOARD))
