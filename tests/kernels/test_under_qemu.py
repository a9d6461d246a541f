"""Renode lets an unaligned LDRD or LDM through, and silicon does not: so the DSP kernels also run under QEMU."""

from contextlib import closing

import pytest

from nnrig.checks.verify import verify
from nnrig.targets.compiled import DeviceTarget
from nnrig.toolchain.paths import runtime_sources
from support.generated.builder import Builder
from support.generated.every_family import FAMILIES, assert_family_verifies
from support.qemu import MACHINES, QemuDevice

pytestmark = pytest.mark.slow


@pytest.mark.hypothesis
@pytest.mark.parametrize("family", FAMILIES)
def test_the_dsp_kernels_equal_the_reference_without_a_fault(targets, family):
    assert_family_verifies(family, [targets(machine) for machine in MACHINES])


@pytest.mark.parametrize("machine", MACHINES)
@pytest.mark.parametrize("instruction", ["ldrd r2, r3, [%0]", "ldm %0, {r2, r3}"])
def test_a_planted_unaligned_access_is_caught_and_placed(tmp_path, machine, instruction):
    original = next(path for path in runtime_sources() if path.name == "softmax_s8.c")
    start = "static void run(const void *params, void *const buffers[]) {"
    plant = f'__asm__ volatile("{instruction}" :: "r"((char *)buffers[0] + 2) : "r2", "r3");'
    planted = tmp_path / original.name
    planted.write_text(
        original.read_text().replace(start, start + plant).replace('#include "', '#include "kernels/int8/')
    )
    runtime = [planted if path == original else path for path in runtime_sources()]
    builder = Builder()
    builder.softmax(builder.input(1, 12))

    with (
        closing(QemuDevice(machine, runtime)) as device,
        pytest.raises(AssertionError, match=r"an unaligned access in run\(\) at softmax_s8\.c"),
    ):
        verify(builder.model(), DeviceTarget(machine, device))
