"""--fast-ram: an arena in two RAMs."""

from contextlib import closing

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from nnrig.boards.board import find_board
from nnrig.checks.verify import verify
from nnrig.compiler.footprint import STACK_RESERVE, flash_size
from nnrig.compiler.options import compile_options
from nnrig.emulator.device import EmulatedDevice
from nnrig.errors import InputError
from nnrig.link.injector import FaultInjector
from nnrig.nnm.format import layout
from nnrig.nnm.writer import sealed
from nnrig.rt.library import runtime
from nnrig.samples.arrays import as_samples
from nnrig.targets.compiled import DeviceTarget
from support.bench.fake_board import fake_agent
from support.generated.builder import Builder, small_cnn
from support.generated.layers import goals, networks
from support.generated.profiled import CNN, CNN_SHAPES, open_cnn, profiled
from support.generated.stateful_layers import plain_lstm
from support.generated.tall import tall_networks
from support.generated.tflite_micro_answer import tflite_micro_outputs

ffi, lib = runtime()
LITTER = b"\x5a"


class Context:
    """Its memory is smaller than the arena by the fast part, and someone else uses its cache between runs."""

    def __init__(self, file, cache_size=None):
        self._blob = ffi.new("uint64_t[]", np.frombuffer(file.blob + bytes(-len(file.blob) % 8), "<u8").tolist())
        size = lib.nn_model_memory_size(self._blob) - file.fast_size
        self._memory, self._own = ffi.new("uint64_t[]", size // 8), ffi.new("char[]", lib.nn_context_sizeof())
        self._cache = ffi.new("uint64_t[]", (cache_size or lib.nn_model_cache_optimum_size(self._blob)) // 8)
        self.cache = ffi.buffer(self._cache)
        self.handle = lib.nn_context_init_ex(self._own, ffi.NULL, size, self._memory, len(self.cache), self._cache)
        self.error = lib.nn_context_model_load(self.handle, len(file.blob), self._blob)

    def _end(self, ends, index):
        return lib.nn_context_tensor_index(self.handle, ends(lib.nn_context_model(self.handle), ffi.NULL)[index])

    def run(self, inputs):
        """The first output's bytes."""
        for index, data in enumerate(each.tobytes() for each in inputs):
            assert lib.nn_tensor_copy_buffer(self._end(lib.nn_model_inputs, index), data, len(data)) == lib.NN_SUCCESS
        self.cache[:] = LITTER * len(self.cache)
        assert lib.nn_context_run(self.handle) == lib.NN_SUCCESS
        self.cache[:] = LITTER * len(self.cache)
        output = self._end(lib.nn_model_outputs, 0)
        found = ffi.buffer(lib.nn_tensor_mapro(output), lib.nn_tensor_size(output))[:]
        lib.nn_tensor_unmap(output)
        return found


def wide_between_narrow(side):
    """The tensor in the middle takes 32 bytes a pixel."""
    b = Builder()
    b.conv(b.depthwise(b.conv(b.conv(b.input(1, side, side, 4), 32, (1, 1)), 8, (1, 1))), 4, (1, 1))
    return b


def assert_verifies(model, target, builder):
    result = verify(model, target, as_samples(builder.sample(), model.inputs))
    assert not result.first_difference, result.summary()


@pytest.mark.slow
@settings(max_examples=settings.default.max_examples // 2)
@given(networks() | tall_networks(), goals, st.sampled_from([1024, 3000, 16384]), st.sampled_from([None, 1 << 20]))
def test_a_network_in_two_rams_equals_tflite_micro(builder, optimize, fast_ram, ram_budget):
    file = builder.model(optimize=optimize, fast_ram=fast_ram, ram_budget=ram_budget).compile("cortex-m7").file
    inputs = builder.sample()

    assert Context(file).run(inputs) == tflite_micro_outputs(builder.tflite(), inputs)[0].tobytes()


def test_a_state_lasts_although_the_fast_ram_is_used_between_runs():
    builder = plain_lstm()
    samples = [builder.sample() for _ in range(3)]
    split, whole = (Context(builder.model(fast_ram=size).compile("cortex-m7").file, 8192) for size in (8192, 0))

    assert [split.run(each) for each in samples] == [whole.run(each) for each in samples]


def test_each_shape_profile_has_the_same_fast_part():
    split, whole = (
        Context(profiled(open_cnn(), "cnn.tflite", **CNN, fast_ram=size).compile("cortex-m7").file, 2048)
        for size in ("2K", None)
    )
    for index, shape in enumerate(CNN_SHAPES):
        inputs = [np.random.default_rng(index).integers(-128, 128, shape, np.int8)]
        assert not any(lib.nn_context_profile_select(each.handle, index) for each in (split, whole))

        assert split.run(inputs) == whole.run(inputs)


def test_a_cache_too_small_for_the_fast_part_leaves_it_to_the_memory(targets):
    builder = small_cnn()
    model = builder.model(fast_ram=2048)

    assert Context(model.compile("cortex-m7").file, 2040).error == lib.NN_ERROR_OUT_OF_MEMORY
    assert_verifies(model, targets("native"), builder)


def test_the_rest_of_the_arena_stays_within_the_ram_budget():
    builder = wide_between_narrow(24)
    plain, split = (builder.model(ram_budget=16384, fast_ram=size).compile("cortex-m7").file for size in (0, 4096))

    assert split.arena_size - split.fast_size <= plain.arena_size


def test_the_weights_that_a_fast_part_leaves_room_to_copy_stay_within_the_flash_budget():
    builder = wide_between_narrow(24)
    ram = builder.model().compile("cortex-m7").file.memory_size + STACK_RESERVE
    flash = flash_size(builder.model(ram_budget=ram).compile("cortex-m7").file)
    free, held = (
        builder.model(ram_budget=ram, flash_budget=budget, fast_ram=1 << 16).compile("cortex-m7").file
        for budget in (None, flash)
    )

    assert flash_size(held) <= flash < flash_size(free)


def test_fast_ram_that_would_lie_idle_is_not_asked_for():
    builder = wide_between_narrow(24)
    ample, huge = (builder.model(fast_ram=size).compile("cortex-m7").file for size in (1 << 16, 1 << 30))

    assert ample.blob == huge.blob
    assert 24 * 24 * 32 <= huge.fast_size < 2 * 24 * 24 * 32


@pytest.mark.parametrize("units", [1, 255])
def test_a_fast_part_that_ends_inside_a_buffer_or_after_the_arena_is_refused(sanitized, units):
    blob = wide_between_narrow(24).model().compile("cortex-m7").file.blob
    head = layout().unpack("NnmHeader", blob)
    head.fast_units = units

    assert sanitized.try_load(sealed(head, blob)) == lib.NN_ERROR_MODEL_INVALID


def test_less_than_a_kilobyte_is_an_error():
    with pytest.raises(InputError, match=r"56 bytes are too few\. Write it like 56K"):
        compile_options(fast_ram="56")


def test_the_agent_runs_and_guards_an_arena_in_two_rams():
    builder = wide_between_narrow(20)
    model = builder.model(fast_ram=12288)
    with fake_agent(ram_size=65536) as agent:
        assert_verifies(model, DeviceTarget("board", agent), builder)

        agent.load(model.compile(agent.info.cpu).file.blob)
        agent.write(12286, b"both")
        assert agent.read(12285, 6) == b"\xa5both\xa5"
        FaultInjector(agent).flip_ram_bit(-1, before_layer=2)
        agent.run()
        assert agent.memory_report().underrun_layer == 2


@pytest.mark.slow
def test_the_fast_part_saves_a_cortex_m7_cycles_when_the_arena_is_too_large_for_its_dtcm():
    builder, timing, cycles = wide_between_narrow(64), find_board("nucleo-h743zi").settings.timing, []
    with closing(EmulatedDevice("cortex-m7", timing)) as device:
        for size in (0, 100 << 10):
            assert_verifies(builder.model(fast_ram=size), DeviceTarget("emulator", device), builder)
            device.load(builder.model(fast_ram=size).compile("cortex-m7").file.blob)
            device.run()
            cycles.append(device.cost.cycles)

    assert cycles[1] < 0.99 * cycles[0]
