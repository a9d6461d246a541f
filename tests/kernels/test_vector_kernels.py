"""What is compiled for a PC equals the reference on each set of vector instructions, and on none."""

from contextlib import closing

import pytest
from hypothesis import given
from hypothesis import strategies as st

from nnrig.checks.verify import verify
from nnrig.device import DeviceInfo
from nnrig.samples.arrays import as_samples
from nnrig.targets.compiled import DeviceTarget
from nnrig.toolchain.build import Build, build
from nnrig.toolchain.paths import firmware_dir, runtime_sources
from support.generated.every_family import FAMILIES
from support.sanitized import DRIVER, PipedDevice, SanitizedDevice

pytestmark = pytest.mark.slow


def emulated_aarch64():
    sources, includes = [DRIVER, *runtime_sources()], [firmware_dir() / "runtime"]
    program = build(Build("driver", "aarch64-linux-gnu-gcc", sources, (), ("-static", "-lm"), includes))
    return PipedDevice(DeviceInfo("aarch64", "host", "nanoseconds"), ["qemu-aarch64", program])


DEVICES = {
    "this PC's": lambda: SanitizedDevice("host"),
    "none": lambda: SanitizedDevice("host", ["-DNN_PORTABLE", "-O0"]),
    "NEON": emulated_aarch64,
}


@pytest.fixture(
    scope="module", params=[pytest.param(x, marks=[pytest.mark.long] * (x != "this PC's")) for x in DEVICES]
)
def target(request):
    with closing(DEVICES[request.param]()) as device:
        yield DeviceTarget(request.param, device)


@pytest.mark.parametrize("family", ["conv", "depthwise", "dense", "conv-float32", "depthwise-float32"])
@given(data=st.data())
def test_the_vector_kernels_equal_the_reference(target, family, data):
    builder = data.draw(FAMILIES[family][0])
    model = builder.model()

    result = verify(model, target, as_samples(builder.sample(), model.inputs))

    assert not result.first_difference, result.summary()
