from contextlib import closing

import pytest

from nnrig.emulator.device import EmulatedDevice
from nnrig.targets.native import NativeDevice
from reach.exploration import Exploration
from reach.listing import assembly

MOST_ROUNDS = 8
"""Rounds end once all is reached. Hypothesis draws other cases whenever a family changes, so leave room."""


@pytest.mark.long
@pytest.mark.slow
def test_the_random_families_reach_every_kernel_every_pass_and_all_assembly():
    with closing(EmulatedDevice("cortex-m4")) as device:
        assert len(assembly(device.core.program)) > 500
        seen = Exploration(device, NativeDevice(), always_on_host=False)

        for number in range(MOST_ROUNDS):
            seen.run_round(number, with_claims=bool(seen.unused_kernels))
            missed = [*sorted(seen.unused_kernels), *sorted(seen.idle_passes), *map(str, seen.unreached_assembly)]
            if not missed:
                return

    pytest.fail("Add cases to tests/support/generated that reach:\n" + "\n".join(missed[:60]), pytrace=False)
