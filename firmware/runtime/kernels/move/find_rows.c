/* Turns indices into the uint32 numbers of a table's rows, and fails at one that lies outside the table. */
#include "find_rows.h"

#include "../elements.h"

enum { INDICES, ROWS, BUFFER_COUNT };

static bool check(const void *params, const uint32_t sizes[]) {
    const NNFindRows *p = params;
    return p->depth <= NN_MOST_COORDINATES && nn_is_integer(p->index_type) &&
           nn_product(p->count, p->depth) <= nn_capacity(sizes[INDICES], p->index_type) &&
           p->count <= sizes[ROWS] / sizeof(uint32_t);
}

static void run(const void *params, void *const buffers[]) {
    const NNFindRows *p = params;
    for (uint32_t i = 0, at = 0; i < p->count; i++) {
        uint32_t row = 0;
        for (uint32_t axis = 0; axis < p->depth; axis++) {
            int64_t index = nn_load_integer(p->index_type, buffers[INDICES], at++);
            if (index < 0 && p->from_end) index += p->sizes[axis];
            if ((uint64_t)index >= p->sizes[axis]) {
                nn_kernel_refuse_index(buffers);
                return;
            }
            row = row * p->sizes[axis] + (uint32_t)index;
        }
        nn_store_integer(NNTensorType_I32, buffers[ROWS], i, row);
    }
}

const NNKernel nn_kernel_find_rows = {check, run, sizeof(NNFindRows), BUFFER_COUNT, ROWS};
