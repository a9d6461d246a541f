"""The cores beyond the M4 and the M7, under QEMU. To save time these build an export; `make cores` builds all."""

from contextlib import closing

import pytest

from nnrig.checks.verify import verify
from nnrig.compiler.export import export
from nnrig.cpus import cpu_named, microcontrollers
from nnrig.targets.compiled import DeviceTarget
from support.campaign import CAMPAIGN
from support.generated import onnx_models
from support.generated.builder import small_cnn
from support.generated.every_family import FAMILIES, assert_family_verifies
from support.qemu import FURTHER_CORES, MACHINES, QemuDevice

pytestmark = pytest.mark.slow


def exported_runtime(folder, cpu, models):
    for index, model in enumerate(models):
        export(model.compile(cpu).file, folder, name=f"model{index}")
    return sorted(folder.glob("runtime/**/*.[cS]"))


def float_dense_layer():
    b = onnx_models.OnnxBuilder()
    b.MatMul(b.input(3, 5), [[0.25 * (row - column) for column in range(7)] for row in range(5)])
    return onnx_models.model_of(b.proto())


def test_every_cpu_has_an_emulator():
    assert {*MACHINES.values(), *FURTHER_CORES, "cortex-m33"} == {*microcontrollers()}  # Unicorn runs the M33.


@pytest.mark.parametrize("cpu", FURTHER_CORES)
def test_an_export_equals_the_reference_on_its_core_with_the_kernels_for_it(tmp_path, cpu):
    models = [small_cnn().model(), float_dense_layer()]

    with closing(QemuDevice(cpu, exported_runtime(tmp_path, cpu, models))) as device:
        for model in models:
            result = verify(model, DeviceTarget(cpu, device))
            assert result.passed, result.summary()

    assert (b"nn_conv_panel_s8_packed" in device.elf.read_bytes()) != ("plain_c" in cpu_named(cpu).features)


def test_the_m0plus_machine_faults_on_an_unaligned_word(tmp_path):
    model = small_cnn().model()
    runtime = exported_runtime(tmp_path, "cortex-m0plus", [model, float_dense_layer()])
    planted = next(path for path in runtime if path.name == "nn_softmax_s8.c")
    start = "static void run(const void *params, void *const buffers[]) {"
    plant = '__asm__ volatile("ldr r2, [%0]" :: "l"((char *)params + 2) : "r2");'
    planted.write_text(planted.read_text().replace(start, start + plant))

    with closing(QemuDevice("cortex-m0plus", runtime)) as device, pytest.raises(AssertionError, match=r"in run\(\)"):
        verify(model, DeviceTarget("cortex-m0plus", device))


if CAMPAIGN:

    @pytest.fixture(scope="module", params=FURTHER_CORES)
    def core(request):
        with closing(QemuDevice(request.param)) as device:
            yield DeviceTarget(request.param, device)

    @pytest.mark.hypothesis
    @pytest.mark.parametrize("family", FAMILIES)
    def test_random_layers_equal_the_reference_without_a_fault(core, family):
        assert_family_verifies(family, [core])
