/* Picks runs of bytes by index. find_rows has checked the indices; the clamp keeps a forged file inside its buffers. */
#include "gather.h"

#include "../elements.h"
#include "move.h"

enum { TABLE, INDICES, OUTPUT, BUFFER_COUNT };

static bool check(const void *params, const uint32_t sizes[]) {
    const NNGather *p = params;
    uint32_t slice = nn_product(nn_product(p->batches, p->outer), p->run);
    return slice && p->along && p->count && nn_is_integer(p->index_type) &&
           nn_product(slice, p->along) <= sizes[TABLE] && nn_product(slice, p->count) <= sizes[OUTPUT] &&
           nn_product(p->batches, p->count) <= nn_capacity(sizes[INDICES], p->index_type);
}

static void run(const void *params, void *const buffers[]) {
    const NNGather *p = params;
    const uint8_t *table = buffers[TABLE];
    uint8_t *output = buffers[OUTPUT];
    for (uint32_t block = 0; block < p->batches * p->outer; block++, table += p->along * p->run) {
        uint32_t first = block / p->outer * p->count;
        for (uint32_t i = 0; i < p->count; i++, output += p->run) {
            int64_t index = nn_load_integer(p->index_type, buffers[INDICES], first + i);
            if (index < 0) index += p->along;
            uint32_t row = index < 0 ? 0 : index < p->along ? (uint32_t)index : p->along - 1;
            nn_move_forward(output, table + row * p->run, p->run);
        }
    }
}

const NNKernel nn_kernel_gather = {check, run, sizeof(NNGather), BUFFER_COUNT, OUTPUT};
