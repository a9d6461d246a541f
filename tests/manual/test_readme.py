import re
import shlex
import shutil

import pytest

from manual import ROOT, blocks
from mutations.catalogue import MUTATIONS
from mutations.planting import planted


def words(text):
    """Without what depends on the compiler's version or on the width of the page."""
    return re.sub(r"[\d,]+(?= +\d+ +(equal|differs))|-[0-9a-f]{8}\.repro", "", text).split()


@pytest.mark.renode
def test_the_failure_that_it_shows_is_what_verify_prints(nnrig, tmp_path):
    [mutation] = [each for each in MUTATIONS if each.name == "pool misses the last row and column"]
    command, _, shown = blocks("README.md", "console")[1].partition("\n")
    shutil.copy(ROOT / "examples/shapes.tflite", tmp_path)

    result = nnrig(*shlex.split(command)[2:], **planted(mutation, tmp_path / "sources"))

    assert result.returncode == 1
    assert words(result.stdout.partition("It used")[0]) == words(shown)
