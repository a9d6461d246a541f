"""Overrules the selector, so that tests and measurements reach candidates that it would not choose."""

from contextlib import contextmanager
from unittest.mock import patch

from nnrig.compiler import select


@contextmanager
def choosing(pick):
    """While this lasts, `pick` gets each group's candidates and returns one."""
    with (
        patch.object(select._Goal, "best", lambda goal, candidates: pick(candidates)),
        patch("nnrig.compiler.compile.with_less_code", lambda selection, cpu: selection),
    ):
        yield


def preferring(kernel):
    """Takes this record wherever it is a candidate."""
    return choosing(lambda candidates: max(candidates, key=lambda each: kernel in each.kernels))
