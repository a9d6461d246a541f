"""The C API, called as a C program would call it."""

from dataclasses import dataclass

import numpy as np
import pytest

import nnrig.rt as rt
from nnrig.rt.library import runtime
from support.generated.builder import small_cnn
from support.generated.tflite_micro_answer import tflite_micro_outputs

ffi, lib = runtime()
NULL = ffi.NULL


class Memory:
    """Bytes at a chosen distance from an aligned address."""

    def __init__(self, size, misalignment=0):
        self._words = ffi.new("uint64_t[]", size // 8 + 2)
        self.start, self.size = ffi.cast("char *", self._words) + misalignment, size

    @staticmethod
    def holding(data, misalignment=0):
        memory = Memory(len(data), misalignment)
        ffi.memmove(memory.start, data, len(data))
        return memory


@dataclass
class Loaded:
    error: int
    context: object
    model: object
    memories: tuple


def load(blob=None, spare=0, model_misalignment=0, arena_misalignment=0):
    blob = blob or small_cnn().model().compile("host").file.blob
    aligned, model = Memory.holding(blob), Memory.holding(blob, model_misalignment)
    arena = Memory(lib.nn_model_memory_size(aligned.start) + spare, arena_misalignment)
    own = Memory(lib.nn_context_sizeof(), misalignment=1)
    context = lib.nn_context_init_ex(own.start, NULL, arena.size, arena.start, 0, NULL)
    error = lib.nn_context_model_load(context, model.size, model.start)
    return Loaded(error, context, model.start, (model, arena, own))


def text(pointer):
    return ffi.string(pointer).decode()


def counted(query, *arguments):
    count = ffi.new("size_t *", 99)
    entries = query(*arguments, count)
    return [entries[index] for index in range(count[0])]


def test_the_stated_memory_works_and_one_byte_less_is_refused():
    exact, short = load(), load(spare=-1)

    assert (exact.error, lib.nn_context_run(exact.context)) == (lib.NN_SUCCESS, lib.NN_SUCCESS)
    assert (short.error, lib.nn_context_run(short.context)) == (lib.NN_ERROR_OUT_OF_MEMORY, lib.NN_ERROR_MODEL_MISSING)


@pytest.mark.parametrize("where", ["model_misalignment", "arena_misalignment"])
@pytest.mark.parametrize("distance", [1, 4])
def test_memory_at_an_odd_address_is_an_error(where, distance):
    assert load(**{where: distance}).error == lib.NN_ERROR_INVALID_PARAMETER


def test_stepping_through_every_layer_gives_what_tflite_micro_does():
    builder, loaded = small_cnn(), load()
    [sample] = builder.sample()
    tensor = lib.nn_context_tensor(loaded.context, b"in0")
    assert lib.nn_tensor_copy_buffer(tensor, sample.tobytes(), sample.size) == lib.NN_SUCCESS

    count = lib.nn_model_layer_count(loaded.model)
    errors = [lib.nn_context_step(loaded.context, index) for index in range(count + 1)]

    assert errors == [lib.NN_SUCCESS] * count + [lib.NN_ERROR_INVALID_LAYER]
    output = lib.nn_context_tensor_index(loaded.context, counted(lib.nn_model_outputs, loaded.model)[0])
    values = ffi.buffer(lib.nn_tensor_mapro(output), lib.nn_tensor_size(output))
    assert bytes(values) == tflite_micro_outputs(builder.tflite(), [sample])[0].tobytes()


def test_queries_describe_the_source_model():
    loaded = load()
    model, [written] = loaded.model, small_cnn().operators[3].outputs
    index = lib.nn_model_layer_lookup(model, b"add3")
    inputs = ffi.new("uint32_t **")

    assert text(lib.nn_model_name(model)) == "generated.tflite"
    assert (text(lib.nn_model_layer_type(model, index)), text(lib.nn_model_layer_datatype(model, index))) == (
        "ADD",
        "int8",
    )
    assert (lib.nn_model_layer_datatype_id(model, index), lib.nn_model_layer_axis(model, index)) == (
        lib.NNTensorType_I8,
        -1,
    )
    assert counted(lib.nn_model_layer_shape, model, index) == [1, 9, 7, 8]
    assert counted(lib.nn_model_layer_scales, model, index) == [np.float32(written.scales)]
    assert counted(lib.nn_model_layer_zeros, model, index) == [written.zero_point]
    assert lib.nn_model_layer_inputs(model, index, inputs) == 2
    assert [text(lib.nn_model_layer_name(model, inputs[0][i])) for i in range(2)] == ["conv_2d0", "conv_2d2"]
    assert [text(lib.nn_model_layer_name(model, i)) for i in counted(lib.nn_model_inputs, model)] == ["in0"]


def test_queries_that_miss_give_nothing():
    loaded = load()

    assert lib.nn_model_layer_lookup(loaded.model, b"absent") == lib.nn_model_layer_lookup(loaded.model, NULL) == -1
    assert lib.nn_model_layer_name(loaded.model, 999) == lib.nn_context_tensor_index(loaded.context, 999) == NULL
    assert counted(lib.nn_model_layer_shape, loaded.model, 999) == counted(lib.nn_model_inputs, NULL) == []
    assert lib.nn_context_run(NULL) == lib.NN_ERROR_INVALID_PARAMETER


def test_an_inner_tensor_needs_spare_memory_for_its_handle():
    tight, roomy = load(), load(spare=lib.nn_tensor_sizeof())

    assert lib.nn_context_tensor(tight.context, b"add3") == NULL
    assert lib.nn_context_tensor(roomy.context, b"add3") == lib.nn_context_tensor(roomy.context, b"add3") != NULL
    assert lib.nn_context_tensor(roomy.context, b"conv_2d0") == NULL


def test_every_error_has_its_own_description():
    descriptions = {text(lib.nn_strerror(error)) for error in range(lib.NN_ERROR_INVALID_INDEX + 1)}

    assert len(descriptions) == 28
    assert lib.nn_strerror(28) == lib.nn_model_validate_error(-1) == NULL


def outputs_of(context, sample):
    model = lib.nn_context_model(context)
    ends = (counted(query, model)[0] for query in (lib.nn_model_inputs, lib.nn_model_outputs))
    first, last = (rt.Tensor(wrap=lib.nn_context_tensor_index(context, index)) for index in ends)
    first.copy_from(sample)
    assert lib.nn_context_run(context) == lib.NN_SUCCESS
    return last.array()


def test_a_context_from_the_heap_finds_its_own_memory_and_every_handle():
    builder, model = small_cnn(), rt.Model(small_cnn().tflite())
    context, inputs = lib.nn_context_init(NULL, 0, NULL, 64, NULL), builder.sample()

    for _ in range(2):
        assert lib.nn_context_model_load(context, model.size, model.handle) == lib.NN_SUCCESS
    assert (outputs_of(context, inputs[0]) == tflite_micro_outputs(builder.tflite(), inputs)[0]).all()

    assert all(lib.nn_context_tensor_index(context, layer.index) for layer in model.layers)
    assert lib.nn_tensor_time(lib.nn_context_tensor_index(context, model.outputs[0].index)) > 0
    assert [lib.nn_tensor_size(each(context)) for each in (lib.nn_context_mempool, lib.nn_context_cache)] == [
        model.memory_size,
        64,
    ]
    lib.nn_context_model_unload(context)
    assert lib.nn_context_model(context) == lib.nn_context_mempool(context) == lib.nn_context_engine(context) == NULL
    lib.nn_context_release(context)


@pytest.mark.parametrize("share", [1, 0.9])
def test_weights_are_read_from_a_cache_that_has_room_for_them(share):
    builder = small_cnn()
    blob, inputs = builder.model().compile("cortex-m4").file.blob, builder.sample()
    model = rt.Model(blob)
    cache = Memory(int(share * model.cache_optimum_size))
    context = ffi.gc(
        lib.nn_context_init(NULL, model.memory_size, NULL, cache.size, cache.start), lib.nn_context_release
    )
    assert (model.cache_minimum_size, lib.nn_context_model_load(context, model.size, model.handle)) == (
        0,
        lib.NN_SUCCESS,
    )

    assert (outputs_of(context, inputs[0]) == tflite_micro_outputs(builder.tflite(), inputs)[0]).all()

    held = bytes(ffi.buffer(cache.start, cache.size + 8))
    assert any(held) and held[:16] in blob and not any(held[cache.size :])


def test_contexts_with_their_handles_apart_share_an_arena_of_just_the_stated_size():
    builders = [small_cnn(seed) for seed in range(2)]
    files = [builder.model().compile("cortex-m4").file for builder in builders]
    arena, models, contexts = (
        Memory(max(file.arena_size for file in files)),
        [rt.Model(file.blob) for file in files],
        [],
    )
    for model, size in [*((model, arena.size) for model in models), (models[0], files[0].arena_size - 1)]:
        handles = Memory(2 * lib.nn_tensor_sizeof())
        context = ffi.gc(
            lib.nn_context_init(NULL, size, arena.start, 0, NULL), lambda c, _=handles: lib.nn_context_release(c)
        )
        assert lib.nn_context_keep_handles_in(context, handles.size, handles.start) == lib.NN_SUCCESS
        contexts.append((lib.nn_context_model_load(context, model.size, model.handle), context))

    assert [error for error, _ in contexts] == [lib.NN_SUCCESS, lib.NN_SUCCESS, lib.NN_ERROR_OUT_OF_MEMORY]
    for builder, (_, context) in 2 * list(zip(builders, contexts, strict=False)):
        inputs = builder.sample()
        assert (outputs_of(context, inputs[0]) == tflite_micro_outputs(builder.tflite(), inputs)[0]).all()
