"""Public models give their recorded outputs, and every layer equals the reference."""

import itertools

import pytest

from nnrig.boards.board import builtin_boards
from nnrig.checks.fit import fit_on
from nnrig.errors import UnsupportedError
from support.campaign import CAMPAIGN
from support.recorded import assert_gives_its_recorded_outputs, assert_verifies, models_in, read_with_samples

pytestmark = pytest.mark.corpus
FILES = models_in("NNRIG_CORPUS")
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


def test_the_corpus_is_not_empty(corpus):
    assert FILES, f"{corpus} has no folder with a model"


@pytest.mark.parametrize(("name", "goal"), ON_HOST)
def test_a_public_model_gives_its_recorded_outputs_on_the_host(targets, name, goal):
    assert_gives_its_recorded_outputs(FILES[name], goal, targets("reference"))
    assert_gives_its_recorded_outputs(FILES[name], goal, targets("native"))
    assert_verifies(FILES[name], goal, targets("native"))


@pytest.mark.renode
@pytest.mark.parametrize(("name", "goal", "board"), ON_BOARDS, ids=lambda value: getattr(value, "name", value))
def test_a_public_model_gives_them_on_a_board_or_is_refused_with_its_size(targets, board, name, goal):
    model, target = read_with_samples(FILES[name], goal)[0], targets(f"renode:{board.name}")
    fit = fit_on(model, board)
    if not fit.fits:
        lacking = fit.ram if fit.ram.spare < 0 else fit.flash
        with pytest.raises(UnsupportedError, match=f"{lacking.needed:,} bytes.*{lacking.available:,}"):
            target.load(model)
    else:
        assert_gives_its_recorded_outputs(FILES[name], goal, target)
        assert_verifies(FILES[name], goal, target)
