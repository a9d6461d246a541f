/* Runs a step with each buffer in an allocation of its own, so that the sanitizer also sees a kernel that strays
 * inside the arena or the model. */
#ifndef ISOLATED_H
#define ISOLATED_H

#include <stdlib.h>
#include <string.h>

#include "kernel.h"
#include "nnm.h"

static void *copy(const void *from, size_t size) { return memcpy(malloc(size), from, size); }

static void run_isolated(const NnmHeader *model, uint8_t *arena, const NnmStep *step) {
    const NNKernel *kernel = nn_kernel_table[step->kernel];
    if (!kernel->run) return;
    const NnmBuffer *buffers = nnm_at(model, step->buffers.offset);
    void *params = copy(nnm_at(model, step->params.offset), step->params.count), *copies[NNM_MAX_BUFFERS];
    for (uint32_t i = 0; i < step->buffers.count; i++) {
        const uint8_t *base = buffers[i].space == NNM_IN_ARENA ? arena : (const uint8_t *)model;
        copies[i] = copy(base + buffers[i].offset, buffers[i].size);
    }
    void *first = copies[0];
    kernel->run(params, copies);
    copies[0] = first; /* The steps after one that refuses an index must stay inside their buffers too. */
    for (uint32_t i = 0; i < step->buffers.count; i++) {
        if (i >= kernel->read_count) memcpy(arena + buffers[i].offset, copies[i], buffers[i].size);
        free(copies[i]);
    }
    free(params);
}

#endif
