/* Walks a model's steps. */
#include <string.h>

#include "kernel.h"
#include "overwrites.h"

static NNError call_user(NNContext *context, const NnmLayer *layer) {
    if (!layer) return NN_SUCCESS; /* Setting the state up involves no operator. */
    if (!context->user_ops) return NN_ERROR_KERNEL_MISSING;
    const char *type = nnm_at(context->model, layer->operator_name), *name = type;
    while (*name && *name != ':') name++; /* The type is "CUSTOM:name". */
    context->is_in_callback = true;
    NNError error = context->user_ops(context, *name ? name + 1 : type, (size_t)(layer - nnm_layers(context->model)));
    context->is_in_callback = false;
    return error;
}

/* Into the cache, after its first `used` bytes. */
static void cache_weights(const NNContext *context, size_t used, const NnmBuffer buffers[], uint32_t count,
                          void *addresses[]) {
    for (uint32_t i = 0; i < count; i++) {
        if (buffers[i].space != NNM_IN_FILE || nnm_cached_size(&buffers[i]) > context->cache_size - used) continue;
        addresses[i] = memmove(context->cache + used, addresses[i], buffers[i].size);
        used += nnm_cached_size(&buffers[i]);
    }
}

/* `layer` is NULL for the steps that set the state up. */
static NNError run_steps(NNContext *context, NnmArray steps, const NnmLayer *layer) {
    const NnmHeader *model = context->model;
    const NnmStep *step = nnm_at(model, steps.offset);
    const uint32_t fast = nn_context_fast_size(context);
    NNError error = NN_SUCCESS;
    for (uint32_t left = steps.count; left && !error; left--, step++) {
        const NNKernel *kernel = nn_kernel_table[step->kernel];
        const NnmBuffer *buffers = nnm_at(model, step->buffers.offset);
        if (!kernel->run) {
            error = call_user(context, layer);
            continue;
        }
#if NN_HOSTED
        if (context->arena) {
            NNDeviceSpan spans[NNM_MAX_BUFFERS];
            for (uint32_t i = 0; i < step->buffers.count; i++) spans[i] = nn_context_span(context, &buffers[i]);
            error = nn_device_run(kernel, nnm_at(model, step->params.offset), spans);
            continue;
        }
#endif
        void *addresses[NNM_MAX_BUFFERS];
        for (uint32_t i = 0; i < step->buffers.count; i++) addresses[i] = nn_context_locate(context, fast, &buffers[i]);
        if (context->cache_size && layer && nnm_rereads_weights(model, layer))
            cache_weights(context, fast, buffers, step->buffers.count, addresses);
        kernel->run(nnm_at(model, step->params.offset), addresses);
        if (nn_kernel_refused_index(addresses)) return NN_ERROR_INVALID_INDEX;
    }
    return error;
}

static NNError run_layer(NNContext *context, const NnmLayer *layer, size_t index) {
#if NN_HOSTED
    context->layer = (uint32_t)index;
#endif
    NNTensor *timed = NN_TIMED && layer->steps.count ? nn_context_handle(context, index) : NULL;
    if (!timed) return run_steps(context, layer->steps, layer);
    NNError error = nn_tensor_sync(timed);
    int64_t start = nn_now();
    if (!error) error = run_steps(context, layer->steps, layer);
    if (!error) error = nn_tensor_sync(timed);
    nn_tensor_note_time(timed, start);
    return error;
}

static NNError readiness(const NNContext *context) {
    if (!context) return NN_ERROR_INVALID_PARAMETER;
#if NN_HOSTED
    /* What has been written into an open map has not reached the engine yet. */
    for (size_t i = 0; context->arena && i < context->model->inputs.count; i++) {
        const uint32_t *inputs = nnm_at(context->model, context->model->inputs.offset);
        const NNTensor *input = nn_context_handle(context, inputs[i]);
        if (input->maps && (input->access & NN_ACCESS_WRITE)) return NN_ERROR_TENSOR_NO_DATA;
    }
#endif
    return context->model ? NN_SUCCESS : NN_ERROR_MODEL_MISSING;
}

NNError nn_context_run_setup(NNContext *context, uint32_t first, uint32_t count) {
    return run_steps(context, (NnmArray){context->model->setup.offset + first * (uint32_t)sizeof(NnmStep), count},
                     NULL);
}

NNError nn_context_reset_state(NNContext *context) {
    NNError error = readiness(context);
    if (error) return error;
    if (context->sharing) return context->sharing->reset(context);
    return run_steps(context, context->model->setup, NULL);
}

static NNError check_values(NNContext *context, bool starts_run) {
    NNError error = context->sharing ? context->sharing->before_steps(context, starts_run) : NN_SUCCESS;
    return error || !starts_run || nn_inputs_are_fresh(context) ? error : NN_ERROR_INPUT_OVERWRITTEN;
}

/* Says whether no layer that has steps lies before this one (-1), or after it (1). */
static bool is_outermost(const NnmHeader *model, size_t index, int direction) {
    while ((index += (size_t)direction) < model->layers.count)
        if (nnm_layers(model)[index].steps.count) return false;
    return true;
}

NNError nn_context_step(NNContext *context, size_t index) {
    NNError error = readiness(context);
    if (error) return error;
    const NnmLayer *layer = nnm_layer(context->model, index);
    if (!layer) return NN_ERROR_INVALID_LAYER;
    if (!context->is_watched || !layer->steps.count) return run_layer(context, layer, index);
    error = check_values(context, is_outermost(context->model, index, -1));
    if (!error) error = run_layer(context, layer, index);
    if (error) return error;
    bool is_last = is_outermost(context->model, index, 1);
    nn_inputs_note_layer(context, layer, is_last);
    if (is_last && context->sharing) context->sharing->after_run(context);
    return NN_SUCCESS;
}

NNError nn_context_run(NNContext *context) {
    NNError error = readiness(context);
    if (!error && context->is_watched) error = check_values(context, true);
    if (error) return error;
    const NnmLayer *layers = nnm_layers(context->model);
    for (uint32_t i = 0, count = context->model->layers.count; i < count && !error; i++)
        if (layers[i].steps.count) error = run_layer(context, &layers[i], i);
    if (!context->is_watched) return error;
    nn_inputs_note_run(context);
    if (context->sharing) context->sharing->after_run(context);
    return error;
}
