/* A context's memory holds the model's arena, then tensor handles in the order that they were asked for. */
#include "context.h"

#include "kernels/arch/dsp/slow_build.h"
#include "overwrites.h"

/* In place of a layer's index, in the handles that are no layer's. */
#define MEMPOOL UINT32_MAX
#define CACHE (UINT32_MAX - 1)
/* Added to the offset of its name in the file, in a handle whose tensor the current profile lacks. */
#define ABSENT 0x80000000u

_Static_assert(sizeof(NNContext) + (NN_HOSTED ? 8 : sizeof(void *)) <= NN_CONTEXT_SIZEOF,
               "NN_CONTEXT_SIZEOF is too small");

size_t nn_context_sizeof(void) { return NN_CONTEXT_SIZEOF; }

#if NN_HOSTED
static NNContext *place_object(void *context_memory, NNContext *wanted) {
    if ((wanted->owns_memory = !wanted->memory) && wanted->memory_size)
        wanted->memory = nn_allocate(wanted->memory_size);
    if ((wanted->owns_cache = !wanted->cache) && wanted->cache_size) wanted->cache = nn_allocate(wanted->cache_size);
    wanted->sized_by_model = wanted->owns_memory && !wanted->memory_size;
    wanted->owns_object = !context_memory;
    /* Its handles will come from the heap, which leaves the caller's memory to the arena. */
    if (wanted->owns_object && !wanted->owns_memory) wanted->sharing = &nn_shared_arena;
    NNContext *context = NULL;
    if ((wanted->memory || !wanted->memory_size) && (wanted->cache || !wanted->cache_size))
        context = context_memory ? nn_align_object(context_memory) : nn_allocate(sizeof *context);
    if (!context) {
        wanted->owns_object = false;
        nn_context_release(wanted);
    }
    return context;
}
#else
static NNContext *place_object(void *context_memory, NNContext *wanted) {
    if (!wanted->memory || (wanted->cache_size && !wanted->cache)) return NULL;
    if (context_memory) return nn_align_object(context_memory);
    if (wanted->memory_size < NN_CONTEXT_SIZEOF) return NULL;
    wanted->memory_size -= NN_CONTEXT_SIZEOF;
    return nn_align_object(wanted->memory + wanted->memory_size);
}
#endif

NNContext *nn_context_init_ex(void *context_memory, NNEngine *engine, size_t memory_size, void *memory,
                              size_t cache_size, void *cache) {
    NNContext wanted = {
        .engine = engine, .memory = memory, .memory_size = memory_size, .cache = cache, .cache_size = cache_size};
    NNContext *context = place_object(context_memory, &wanted);
    if (context) *context = wanted;
    return context;
}

NNContext *nn_context_init(NNEngine *engine, size_t memory_size, void *memory, size_t cache_size, void *cache) {
    return nn_context_init_ex(NULL, engine, memory_size, memory, cache_size, cache);
}

void nn_context_release(NNContext *context) {
    nn_context_model_unload(context);
#if NN_HOSTED
    if (!context) return;
    if (context->owns_memory) nn_free(context->memory);
    if (context->owns_cache) nn_free(context->cache);
    if (context->owns_object) nn_free(context);
#endif
}

NNEngine *nn_context_engine(NNContext *context) { return context ? context->engine : NULL; }

const NNModel *nn_context_model(NNContext *context) { return context ? context->model : NULL; }

NNError nn_context_user_ops_register(NNContext *context, nn_user_ops *callback) {
    if (!context) return NN_ERROR_INVALID_PARAMETER;
    context->user_ops = callback;
    return NN_SUCCESS;
}

nn_user_ops *nn_context_user_ops(NNContext *context) { return context ? context->user_ops : NULL; }

uint32_t nn_context_arena_size(const NNContext *context) {
    return context->model ? context->model->arena_size - nn_context_fast_size(context) : 0;
}

NNError nn_context_keep_handles_in(NNContext *context, size_t memory_size, void *memory) {
    if (!context || !memory || (uintptr_t)memory % NN_ALIGNMENT) return NN_ERROR_INVALID_PARAMETER;
    nn_context_model_unload(context);
    context->handles = memory;
    context->handle_capacity = memory_size / NN_TENSOR_SIZEOF;
#if NN_HOSTED
    if (context->owns_memory) return NN_SUCCESS;
#endif
    context->sharing = &nn_shared_arena;
    return NN_SUCCESS;
}

NNTensor *nn_context_handle(const NNContext *context, size_t index) {
    for (size_t i = 0; i < context->handle_count; i++)
        if (nn_context_handles(context)[i].layer == index) return &nn_context_handles(context)[i];
    return NULL;
}

static bool has_room_for_handle(NNContext *context) {
#if NN_HOSTED
    if (!context->handles && (context->owns_object || context->owns_memory)) {
        context->handle_capacity = nn_model_layer_count(context->model) + 2; /* with the memory's and the cache's */
        for (size_t i = 1; i < nn_model_profile_count(context->model); i++)
            context->handle_capacity += nn_model_layer_count(nn_model_profile(context->model, i));
        context->handles = nn_allocate(context->handle_capacity * sizeof(NNTensor));
        if (!(context->owns_handles = context->handles)) return false;
    }
#endif
    if (context->handles) return context->handle_count < context->handle_capacity;
    return (uintptr_t)context->memory % NN_ALIGNMENT == 0 &&
           (context->handle_count + 1) * NN_TENSOR_SIZEOF <= context->memory_size - nn_context_arena_size(context);
}

static NNTensor *new_handle(NNContext *context, uint32_t layer) {
    if (!has_room_for_handle(context)) return NULL;
    NNTensor *tensor = nn_tensor_init(&nn_context_handles(context)[context->handle_count++], context->engine);
    tensor->layer = layer;
    tensor->context = context;
    return tensor;
}

static inline void bind(const NNContext *context, NNTensor *tensor, const NnmLayer *layer) {
    const NnmHeader *model = context->model;
    nn_tensor_set_shape(tensor, layer->shape.count, nnm_at(model, layer->shape.offset));
    tensor->data = nn_context_address(context, &layer->data);
    tensor->constant = layer->data.space == NNM_IN_FILE;
    tensor->type = (uint8_t)layer->datatype;
    tensor->axis = (int8_t)layer->axis;
    tensor->scale_count = tensor->zero_count = layer->scales.count;
    tensor->scales = nnm_at(model, layer->scales.offset);
    tensor->zeros = (const int32_t *)(tensor->scales + layer->scales.count);
#if NN_HOSTED
    NNDeviceSpan span = nn_context_span(context, &layer->data);
    tensor->buffer = span.buffer;
    tensor->offset = span.offset;
#endif
}

NNTensor *nn_context_tensor_index(NNContext *context, size_t index) {
    const NnmLayer *layer = nnm_layer(nn_context_model(context), index);
    if (!layer || layer->data.space == NNM_NOWHERE) return NULL;
    NNTensor *tensor = nn_context_handle(context, index);
    if (!tensor && (tensor = new_handle(context, (uint32_t)index))) bind(context, tensor, layer);
    return tensor;
}

NNTensor *nn_context_tensor(NNContext *context, const char *name) {
    int index = nn_model_layer_lookup(nn_context_model(context), name);
    return index < 0 ? NULL : nn_context_tensor_index(context, (size_t)index);
}

static NNTensor *bytes_handle(NNContext *context, uint32_t which, void *bytes, size_t size) {
    NNTensor *tensor = nn_context_handle(context, which);
    if (tensor || !size || !(tensor = new_handle(context, which))) return tensor;
    nn_tensor_set_shape(tensor, 1, &(int32_t){size < INT32_MAX ? (int32_t)size : INT32_MAX});
    tensor->type = NNTensorType_RAW;
    tensor->data = bytes;
    tensor->engine = NULL;
    return tensor;
}

NNTensor *nn_context_mempool(NNContext *context) {
    return context ? bytes_handle(context, MEMPOOL, context->memory, context->memory_size) : NULL;
}

NNTensor *nn_context_cache(NNContext *context) {
    return context ? bytes_handle(context, CACHE, context->cache, context->cache_size) : NULL;
}

void nn_context_model_unload(NNContext *context) {
    if (!context) return;
#if NN_HOSTED
    for (size_t i = 0; i < context->handle_count; i++) nn_tensor_empty(&nn_context_handles(context)[i]);
    if (context->owns_handles) nn_free(context->handles), context->handles = NULL;
    nn_device_release(context->arena);
    nn_device_release(context->file);
    context->owns_handles = false;
    context->arena = context->file = NULL;
    if (context->sized_by_model) {
        nn_free(context->memory);
        context->memory = NULL;
        context->memory_size = 0;
    }
#endif
    if (context->sharing) context->sharing->before_unload(context);
    context->model = NULL;
    context->handle_count = 0;
}

static NNError find_memory(NNContext *context) {
    size_t size = (context->handles ? context->model->arena_size : nn_model_memory_size(context->model)) -
                  nn_context_fast_size(context);
#if NN_HOSTED
    if (context->sized_by_model && (context->memory = nn_allocate(size))) context->memory_size = size;
#endif
    if (size > context->memory_size) return NN_ERROR_OUT_OF_MEMORY;
    if (context->sharing) context->sharing->after_load(context);
#if NN_HOSTED
    NNDevice *device = nn_engine_device(context->engine);
    NNError error = nn_device_allocate(device, context->memory, nn_context_arena_size(context), &context->arena);
    if (!error) error = nn_device_allocate(device, context->model, context->model->size, &context->file);
    if (error) return error;
    if (context->file) context->file->constant = true;
#endif
    return NN_SUCCESS;
}

/* Made at load, so that a look at an inner tensor can never take their room. */
static NNError make_handles(NNContext *context) {
    const NnmHeader *model = context->model;
    const NnmArray *const lists[] = {&model->inputs, &model->outputs, &model->pinned};
    for (size_t list = 0; list < sizeof lists / sizeof *lists; list++) {
        const uint32_t *indices = nnm_at(model, lists[list]->offset);
        for (uint32_t i = 0; i < lists[list]->count; i++)
            if (!nn_context_tensor_index(context, indices[i])) return NN_ERROR_OUT_OF_MEMORY;
    }
    nn_inputs_plan(context);
    return NN_SUCCESS;
}

NNError nn_context_model_load(NNContext *context, size_t memory_size, const void *memory) {
    NN_REQUIRE_ASSEMBLY();
    nn_context_model_unload(context);
    if (!context || !memory || ((uintptr_t)context->memory | (uintptr_t)context->cache) % NN_ALIGNMENT)
        return NN_ERROR_INVALID_PARAMETER;
    switch (nn_model_validate(memory, memory_size)) {
    case NN_MODEL_VALID: break;
    case NN_MODEL_MISALIGNED: return NN_ERROR_INVALID_PARAMETER;
    case NN_MODEL_KERNEL_MISSING: return NN_ERROR_KERNEL_MISSING;
    case NN_MODEL_OUTDATED: return NN_ERROR_MODEL_OUTDATED;
    default: return NN_ERROR_MODEL_INVALID;
    }
    context->model = memory;
    NNError error = find_memory(context);
    if (!error) error = make_handles(context);
    if (!error) error = nn_context_reset_state(context);
    if (error) nn_context_model_unload(context);
    return error;
}

int nn_context_profile(NNContext *context) {
    return nn_model_profile_count(nn_context_model(context)) ? context->model->profile : -1;
}

/* Layers are numbered differently in each profile, so a handle finds its tensor again by name. */
static void rebind(NNContext *context, NNTensor *tensor, const NnmHeader *earlier) {
    const char *file = (const char *)nnm_first(earlier);
    const char *name =
        tensor->layer >= ABSENT ? file + (tensor->layer - ABSENT) : nn_model_layer_name(earlier, tensor->layer);
    uint8_t history = tensor->history & (NN_WRITTEN | NN_BY_API | NN_LENT);
    nn_tensor_empty(tensor);
    nn_tensor_init(tensor, context->engine);
    tensor->context = context;
    tensor->history = history | NN_LOST;

    int index = nn_model_layer_lookup(context->model, name);
    const NnmLayer *layer = nnm_layer(context->model, (size_t)index);
    bool exists = layer && layer->data.space != NNM_NOWHERE;
    tensor->layer = exists ? (uint32_t)index : ABSENT + (uint32_t)(name - file);
    if (exists) bind(context, tensor, layer);
}

NNError nn_context_profile_select(NNContext *context, size_t index) {
    if (!context) return NN_ERROR_INVALID_PARAMETER;
    if (!context->model) return NN_ERROR_MODEL_MISSING;
    const NnmHeader *earlier = context->model, *wanted = nn_model_profile(earlier, index);
    if (!wanted) return NN_ERROR_INVALID_PARAMETER;
    if (wanted == earlier) return NN_SUCCESS;
    for (size_t i = 0; i < context->handle_count; i++)
        if (nn_context_handles(context)[i].layer < CACHE && nn_context_handles(context)[i].maps)
            return NN_ERROR_TENSOR_NO_DATA;

    context->model = wanted;
    for (size_t i = 0; i < context->handle_count; i++)
        if (nn_context_handles(context)[i].layer < CACHE) rebind(context, &nn_context_handles(context)[i], earlier);
    NNError error = make_handles(context);
    if (!error) error = nn_context_reset_state(context);
    if (error) nn_context_model_unload(context);
    return error;
}
