/* The context object, for the runtime's own files. */
#ifndef NN_RUNTIME_CONTEXT_H
#define NN_RUNTIME_CONTEXT_H

#include "nn_context.h"
#include "nnm.h"
#include "tensor.h"

struct NNContext {
#if NN_HOSTED
    uint32_t layer; /* the one that is running, or ran last */
#endif
    NNEngine *engine;
    uint8_t *memory, *cache;
    size_t memory_size, cache_size;
    const NnmHeader *model;
    NNTensor *handles; /* NULL if they follow the arena */
    size_t handle_count, handle_capacity;
    nn_user_ops *user_ops;
    const struct NNSharing *sharing; /* NULL if no other context can use the arena. Four fields serve it */
    uint32_t digest;                 /* of what the setup steps fill */
    uint8_t proof;                   /* how it shows that none has */
    bool has_run : 1;                /* since the last reset */
    bool was_displaced : 1;          /* what the setup steps fill is yet to be restored */
    bool is_watched;                 /* a run may find values overwritten */
    bool is_in_callback;
#if NN_HOSTED
    bool owns_object, owns_memory, owns_cache, owns_handles;
    bool sized_by_model;          /* each load allocates the memory */
    NNDeviceBuffer *arena, *file; /* on an engine */
#endif
};

/* How much of the arena lies at the start of the cache: the model's fast part, or nothing. A model is loaded. */
static inline uint32_t nn_context_fast_size(const NNContext *context) {
    if (!context->cache_size || context->engine) return 0;
    return nnm_fast_size(context->model) <= context->cache_size ? nnm_fast_size(context->model) : 0;
}

/* How much of it lies at the start of the memory. */
uint32_t nn_context_arena_size(const NNContext *context);

static inline NNTensor *nn_context_handles(const NNContext *context) {
    if (context->handles) return context->handles;
    return (NNTensor *)(context->memory + nn_context_arena_size(context));
}

/* Runs `count` of the setup steps. */
NNError nn_context_run_setup(NNContext *context, uint32_t first, uint32_t count);

/* The handle that has been made for a layer, or NULL. */
NNTensor *nn_context_handle(const NNContext *context, size_t index);

/* `fast` is nn_context_fast_size(), which a caller with many buffers works out once. */
static inline void *nn_context_locate(const NNContext *context, uint32_t fast, const NnmBuffer *buffer) {
    if (buffer->space != NNM_IN_ARENA) return (uint8_t *)context->model + buffer->offset;
    return buffer->offset < fast ? context->cache + buffer->offset : context->memory + (buffer->offset - fast);
}

static inline void *nn_context_address(const NNContext *context, const NnmBuffer *buffer) {
    return nn_context_locate(context, nn_context_fast_size(context), buffer);
}

#if NN_HOSTED
static inline NNDeviceSpan nn_context_span(const NNContext *context, const NnmBuffer *buffer) {
    if (buffer->space == NNM_IN_ARENA) return (NNDeviceSpan){context->arena, buffer->offset, buffer->size};
    uint32_t header = context->model->profile * (uint32_t)sizeof(NnmHeader);
    return (NNDeviceSpan){context->file, header + buffer->offset, buffer->size};
}
#endif

#endif
