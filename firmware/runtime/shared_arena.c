/* Tells whether another context has used an arena, and restores what can be restored.
 *
 * The context that last used an arena has its address in the eight bytes below it. If the memory has no room for those,
 * a digest of the state and the copied weights shows whether they have changed between runs. */
#include <string.h>

#include "overwrites.h"

/* A context's `proof`. */
enum { NONE, OWNER, DIGEST_DUE, DIGEST_TAKEN };
enum { OWNER_SIZE = NN_ALIGNMENT };

static void after_load(NNContext *context) {
    if (context->handles && context->memory_size - nn_context_arena_size(context) >= OWNER_SIZE) {
        context->memory += OWNER_SIZE, context->memory_size -= OWNER_SIZE;
        context->proof = OWNER;
    } else if (context->model->setup.count) {
        context->proof = DIGEST_DUE;
    }
}

static void before_unload(NNContext *context) {
    if (context->proof == OWNER) context->memory -= OWNER_SIZE, context->memory_size += OWNER_SIZE;
    context->proof = NONE;
}

/* The buffer that a setup step fills. */
static const NnmBuffer *filled_by(const NnmHeader *model, uint32_t index) {
    static const NnmBuffer nothing = {NNM_IN_FILE, 0, 0};
    const NnmStep *step = (const NnmStep *)nnm_at(model, model->setup.offset) + index;
    const NnmBuffer *buffers = nnm_at(model, step->buffers.offset);
    return step->buffers.count ? &buffers[step->buffers.count - 1] : &nothing;
}

/* The index of the layer whose state lies in this buffer, or -1. */
static int state_in(const NnmHeader *model, const NnmBuffer *buffer) {
    for (uint32_t index = 0; model->setup.count && index < model->layers.count; index++)
        if (nnm_overlap(&nnm_layers(model)[index].data, buffer) && !strcmp(nn_model_layer_type(model, index), "STATE"))
            return (int)index;
    return -1;
}

static bool is_state(const NNTensor *handle) {
    const NnmLayer *layer = nnm_layer(handle->context->model, handle->layer);
    return layer && state_in(handle->context->model, &layer->data) >= 0;
}

static uint32_t digest(const NNContext *context) {
    uint32_t sum = 0;
    for (uint32_t i = 0; i < context->model->setup.count; i++) {
        const NnmBuffer *buffer = filled_by(context->model, i);
        sum = nn_digest(sum, nn_context_address(context, buffer), buffer->size);
    }
    return sum;
}

static void take_digest(NNContext *context) {
    if (context->proof < DIGEST_DUE) return;
    context->digest = digest(context);
    context->proof = DIGEST_TAKEN;
}

/* The program may save a state and write it back through a pointer. A digest of its own shows that. */
static uint32_t state_digest(const NNTensor *state) {
    return nn_digest(0, state->data, (uint32_t)nn_tensor_size(state));
}

static void after_run(NNContext *context) {
    take_digest(context);
    for (size_t i = 0; i < context->handle_count; i++) {
        NNTensor *handle = &nn_context_handles(context)[i];
        if (nn_history_has(handle, NN_LENT) && is_state(handle)) handle->witness = state_digest(handle);
    }
}

static bool has_other_owner(const NNContext *context) {
    return context->proof == OWNER && memcmp(context->memory - OWNER_SIZE, &context, sizeof context);
}

/* Before the context changes its arena. */
static void claim(NNContext *context) {
    if (has_other_owner(context) || (context->proof == DIGEST_TAKEN && context->digest != digest(context))) {
        context->was_displaced = true;
        for (size_t i = 0; i < context->handle_count; i++) {
            NNTensor *handle = &nn_context_handles(context)[i];
            if (context->proof == OWNER || is_state(handle)) handle->history |= NN_LOST;
        }
    }
    if (context->proof == OWNER) memcpy(context->memory - OWNER_SIZE, &context, sizeof context);
    if (context->proof == DIGEST_TAKEN) context->proof = DIGEST_DUE;
}

static void before_write(NNTensor *handle, bool is_lent) {
    NNContext *context = handle->context;
    if (context->proof != OWNER && !is_state(handle)) return;
    claim(context);
    if (is_lent && is_state(handle)) handle->witness = state_digest(handle);
    /* A digest cannot tell the program's later writes from another context's. */
    if (is_lent && context->proof == DIGEST_DUE) context->proof = NONE;
}

static NNError reset(NNContext *context) {
    uint32_t count = context->model->setup.count;
    if (count) claim(context);
    NNError error = nn_context_run_setup(context, 0, count);
    if (error) return error;
    context->was_displaced = context->has_run = false;
    for (size_t i = 0; i < context->handle_count; i++)
        if (is_state(&nn_context_handles(context)[i])) nn_context_handles(context)[i].history &= NN_LENT;
    take_digest(context);
    return NN_SUCCESS;
}

/* Weights and a state's first values can be copied again. Later values are gone, unless the program saved them. */
static NNError restore(NNContext *context) {
    for (uint32_t i = 0; i < context->model->setup.count; i++) {
        int state = state_in(context->model, filled_by(context->model, i));
        const NNTensor *handle = state < 0 ? NULL : nn_context_handle(context, (size_t)state);
        bool is_written = handle && nn_history_has(handle, NN_WRITTEN);
        if (is_written && !nn_history_has(handle, NN_LOST)) continue;
        if (handle && nn_history_has(handle, NN_LENT) && context->has_run && handle->witness == state_digest(handle))
            continue;
        if (is_written || (state >= 0 && context->has_run)) return NN_ERROR_STATE_OVERWRITTEN;
        NNError error = nn_context_run_setup(context, i, 1);
        if (error) return error;
    }
    context->was_displaced = false;
    return NN_SUCCESS;
}

static NNError before_steps(NNContext *context, bool starts_run) {
    if (!starts_run && has_other_owner(context)) return NN_ERROR_INPUT_OVERWRITTEN;
    claim(context);
    NNError error = context->was_displaced ? restore(context) : NN_SUCCESS;
    if (!error) context->has_run = true;
    return error;
}

const struct NNSharing nn_shared_arena = {after_load, before_unload, before_write, reset, before_steps, after_run};
