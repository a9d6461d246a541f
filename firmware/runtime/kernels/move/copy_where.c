/* Overwrites the elements of the result whose condition is true. */
#include "copy_where.h"

#include "../../kernel.h"
#include "../float/pairwise.h"
#include "move.h"

static NNWidths widths(const NNCopyWhere *p) { return (NNWidths){{1, p->element_size, p->element_size}}; }

static bool check(const void *params, const uint32_t sizes[]) {
    const NNCopyWhere *p = params;
    return p->element_size && nn_pairwise_fits(p, widths(p), sizes);
}

static void row(const void *params, const void *conditions, const void *values, void *result) {
    const NNCopyWhere *p = params;
    const uint32_t size = p->element_size, value_step = size * p->broadcast.strides[1][0];
    const uint32_t condition_step = p->broadcast.strides[0][0];
    const uint8_t *condition = conditions, *from = values;
    uint8_t *to = result;
    for (const uint8_t *end = to + p->broadcast.shape[0] * size; to != end; to += size) {
        if (*condition && size == 1)
            *to = *from;
        else if (*condition)
            nn_move_forward(to, from, size);
        condition += condition_step, from += value_step;
    }
}

static void run(const void *params, void *const buffers[]) { nn_pairwise_run(params, widths(params), buffers, row); }

const NNKernel nn_kernel_copy_where = {check, run, sizeof(NNCopyWhere), NN_PAIRWISE_BUFFERS, NN_RESULT};
