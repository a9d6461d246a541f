/* Serves the runtime on stdin and stdout. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "isolated.h"
#include "nnrig.h"

enum { LOAD, WRITE, READ, STEP, RUN, RESET_STATE, SELECT };
enum { MAX_MEMORY = 1 << 28 };

static uint8_t context_memory[NN_CONTEXT_SIZEOF], *arena;
static NnmHeader *model;
static NNContext *context;

static void receive(void *to, size_t size) {
    if (fread(to, 1, size, stdin) != size) exit(0);
}

static NNError step(size_t index) {
#ifdef __arm__
    return nn_context_step(context, index); /* No sanitizer watches here, and buffers should lie as on a board. */
#endif
    const NnmHeader *profile = nn_context_model(context);
    const NnmLayer *layer = nnm_layer(profile, index);
    if (!layer) return NN_ERROR_INVALID_LAYER;
    const NnmStep *steps = nnm_at(profile, layer->steps.offset);
    for (uint32_t i = 0; i < layer->steps.count; i++) run_isolated(profile, arena, &steps[i]);
    return NN_SUCCESS;
}

static NNError load(size_t size) {
    free(model), free(arena);
    model = malloc(size), arena = NULL;
    receive(model, size);
    if (nn_model_validate(model, size)) return NN_ERROR_MODEL_INVALID;
    size_t memory_size = nn_model_memory_size(model);
    if (memory_size > MAX_MEMORY) return NN_ERROR_OUT_OF_MEMORY;
    arena = memset(malloc(memory_size), 0xA5, memory_size);
    context = nn_context_init_ex(context_memory, NULL, memory_size, arena, 0, NULL);
    for (const NnmHeader *each = model; each == model || each < model + model->profile_count; each++) {
        const NnmStep *setup = nnm_at(each, each->setup.offset);
        for (uint32_t i = 0; i < each->setup.count; i++) run_isolated(each, arena, &setup[i]);
    }
    return nn_context_model_load(context, size, model);
}

int main(void) {
    for (;;) {
        struct {
            uint32_t command, offset, size;
        } request;
        receive(&request, sizeof request);
        uint32_t error = NN_SUCCESS;
        switch (request.command) {
        case LOAD: error = load(request.size); break;
        case WRITE: receive(arena + request.offset, request.size); break;
        case STEP: error = step(request.offset); break;
        case RESET_STATE: error = nn_context_reset_state(context); break;
        case SELECT: error = nn_context_profile_select(context, request.offset); break;
        case RUN: error = nn_context_run(context); break;
        }
        fwrite(&error, sizeof error, 1, stdout);
        if (request.command == READ) fwrite(arena + request.offset, 1, request.size, stdout);
        fflush(stdout);
    }
}
