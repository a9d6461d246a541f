import pytest

from performance.counts import M4, compiler, counts, device_of, stored
from performance.models import GENERATED, MLPERF_TINY
from reach.listing import assembly

pytestmark = pytest.mark.slow
models = pytest.mark.parametrize(
    "name", [*GENERATED, *(pytest.param(name, marks=pytest.mark.corpus) for name in MLPERF_TINY)]
)

MARGIN = 0.01
MARGIN_FOR_CYCLES = 0.03
"""They also move with where the code lies, which a change to any other kernel shifts."""
MARGIN_FOR_ANOTHER_COMPILER = 0.15
STALE = 0.25
"""A count this far below the stored one would hide a later regression."""


@models
def test_a_model_takes_no_more_instructions_or_modelled_cycles_than_it_did(name):
    for measure, now in counts(name).items():
        before = stored()["counts"][name][measure]
        margin = MARGIN_FOR_CYCLES if measure.endswith("cycles") else MARGIN
        margin = margin if compiler() == stored()["compiler"] else MARGIN_FOR_ANOTHER_COMPILER

        assert before * (1 - STALE) <= now <= before * (1 + margin), (
            f"{name}, optimised for {measure} went from {before:,} to {now:,} ({now / before - 1:+.1%}). "
            "If that is meant, run `make counts`."
        )


def test_the_generated_models_call_every_assembly_function():
    core = device_of(M4).core
    for name in GENERATED:
        counts(name)

    uncalled = {each.function for each in assembly(core.program)} - {
        each.function for each in assembly(core.program) if each.address in core.executed
    }
    assert not uncalled, "Add a layer to tests/performance/models.py, and run `make counts`."
