"""C code that crashes or hangs on `native` is an error that names its layer, and leaves no process behind."""

import multiprocessing
import os
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import psutil
import pytest
from onnx import TensorProto, helper

from nnrig import InputError, Rig, TargetError
from nnrig.ops.custom import SOURCES
from nnrig.ops.registry import OPERATORS
from nnrig.rt import register_operator
from support.generated.builder import small_cnn
from support.generated.onnx_models import OnnxBuilder
from support.serving import running_server, until

FAULTS = {
    "*(volatile int *)0 = 1": "SIGSEGV",
    "y[1 << 20] = 1": "SIGSEGV",
    "*(volatile char *)nn_context_model(context) = 1": "SIGSEGV",
    "deeper(1)": "overflowed the stack",
    "raise(SIGBUS)": "SIGBUS",
    "raise(SIGFPE)": "SIGFPE",
    "raise(SIGILL)": "SIGILL",
    "raise(SIGKILL)": "SIGKILL",
    "assert(!y)": "SIGABRT",
    "char *volatile p = malloc(24); free(p); free(p)": "corrupted the heap",
    "exit(0)": "with status 0",
    "_Exit(7)": "with status 7",
    'fclose(fopen("looping", "w")); for (volatile int i = 0;; i = 1) (void)i': "had not ended after 1 s",
}
HANG = len(FAULTS)
OPERATOR = """
#include <assert.h>
#include <nnrig.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
static int deeper(int depth) { volatile char pad[256]; pad[0] = 1; return depth ? deeper(depth + 1) + pad[0] : 0; }
NNError nn_user_operators(NNContext *context, const char *name, size_t index) {
    const uint32_t *inputs;
    nn_model_layer_inputs(nn_context_model(context), index, &inputs);
    NNTensor *output = nn_context_tensor_index(context, index);
    NNError error = nn_tensor_copy(output, nn_context_tensor_index(context, inputs[0]));
    float *y = nn_tensor_maprw(output);
    nn_tensor_unmap(output);
    printf("%s says hello\\n", name);
    switch ((int)y[0] - 100) { CASES }
    return error;
}
"""
WHERE = r"failed on native in layer 3 'fragile3' \(Fragile\): "


def asking_for(fault):
    """The operator copies its input, unless the first value chooses a fault. They count from 1."""
    return np.full((1, 2, 2, 2), 100 + fault, np.float32)


@pytest.fixture(autouse=True)
def fragile(tmp_path, monkeypatch):
    """The compiled file numbers its layers otherwise: the frontend adds some to the pool, and constants come first."""
    b = OnnxBuilder()
    pooled = b.MaxPool(b.Add(b.Relu(b.input(1, 2, 2, 2)), [0.0]), kernel_shape=[1, 1])
    copied = b.Fragile(pooled, domain="my")
    proto = b.proto(b.Neg(copied))
    proto.graph.value_info.append(helper.make_tensor_value_info(copied, TensorProto.FLOAT, [1, 2, 2, 2]))
    (tmp_path / "m.onnx").write_bytes(proto.SerializeToString())
    cases = "".join(f"case {number}: {{ {fault}; break; }}\n" for number, fault in enumerate(FAULTS, 1))
    (tmp_path / "op.c").write_text(OPERATOR.replace("CASES", cases))
    (tmp_path / "op.py").write_text("import nnrig.rt\nnnrig.rt.register_operator('Fragile', lambda _, x: x, 'op.c')")
    monkeypatch.chdir(tmp_path)
    register_operator("Fragile", lambda _, x: x, "op.c")
    yield
    del OPERATORS["CUSTOM:Fragile"], SOURCES["Fragile"]


def workers(of=None):
    return {child for child in psutil.Process(of).children() if child.name() == "nnrig-native"}


def has_ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


@pytest.mark.slow
def test_each_way_to_crash_names_the_layer_as_verify_does_and_the_next_run_is_right(monkeypatch):
    monkeypatch.setenv("NNRIG_LAYER_TIMEOUT", "1")
    before = workers()
    with Rig("native") as rig:
        model = rig.load("m.onnx")
        assert [each.index for each in model.verify(asking_for(0)).layers if each.name == "fragile3"] == [3]

        for number, said in enumerate(FAULTS.values(), 1):
            with pytest.raises(TargetError, match=rf"{WHERE}.*{said}.*Correct .*op\.c"):
                model.run(asking_for(number))
            assert (model.run(asking_for(0)).outputs[0] == -100).all()
        for check in (model.verify, model.profile, model.layers):
            with pytest.raises(TargetError, match=WHERE):
                check(asking_for(1))

    assert workers() <= before


def test_a_limit_that_is_no_number_is_refused(monkeypatch):
    monkeypatch.setenv("NNRIG_LAYER_TIMEOUT", "soon")

    with Rig("native") as rig, pytest.raises(InputError, match="NNRIG_LAYER_TIMEOUT is 'soon'"):
        rig.load("m.onnx").run(asking_for(0))


def test_a_forked_process_does_not_share_its_parents_arena():
    builder = small_cnn()
    with Rig("native") as rig:
        model = rig.load(builder.model())
        [expected] = model.run(builder.sample()[0]).outputs
        device = rig.target.device
        arena = device.read(0, device.memory_report().arena_size)

        child = multiprocessing.get_context("fork").Process(target=model.run, args=[~builder.sample()[0]])
        child.start()
        child.join()

        assert child.exitcode == 0 and device.read(0, len(arena)) == arena and expected.any()


@pytest.mark.slow
def test_a_command_exits_with_3_and_what_an_operator_prints_stays_out_of_its_results(nnrig):
    np.save("x.npy", asking_for(1))

    result = nnrig("run", "m.onnx", "--input", "x.npy", "--custom", "op.py")

    assert (result.returncode, result.stdout) == (3, "")
    assert "Fragile says hello" in result.stderr and "in layer 3 'fragile3'" in " ".join(result.stderr.split())


@pytest.mark.slow
@pytest.mark.parametrize(("stop", "status"), [(signal.SIGTERM, 143), (signal.SIGKILL, -9)])
def test_an_endless_layer_ends_with_its_command(stop, status):
    np.save("x.npy", asking_for(HANG))
    command = [Path(sys.executable).with_name("nnrig"), "run", "m.onnx", "--input", "x.npy", "--custom", "op.py"]

    with subprocess.Popen(command, env=os.environ | {"NNRIG_LAYER_TIMEOUT": "0"}) as process:
        until(Path("looping").exists)
        [worker] = workers(process.pid)
        process.send_signal(stop)

    assert process.returncode == status
    until(lambda: has_ended(worker))


@pytest.mark.slow
def test_a_server_answers_a_crash_with_502_and_goes_on_serving(tmp_path):
    def post(fault):
        headers = {"Content-Type": "application/octet-stream", "Accept": "application/octet-stream"}
        return server.http.post("/v1?run=1", content=asking_for(fault).tobytes(), headers=headers)

    with running_server(tmp_path, "m.onnx", "--custom", "op.py") as server:
        crashed = post(1)
        with Rig(server.url) as rig, pytest.raises(TargetError, match=WHERE):
            rig.load("m.onnx").run(asking_for(1))

        assert crashed.status_code == 502 and "in layer 3 'fragile3' (Fragile)" in crashed.json()["error"]
        assert post(0).content == (-asking_for(0)).tobytes()
        [worker] = workers(server.process.pid)

    assert has_ended(worker)
