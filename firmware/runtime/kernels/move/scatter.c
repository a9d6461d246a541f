/* Copies a table, unless the output lies on it, and then replaces some of its rows, or combines them with updates. */
#include "scatter.h"

#include "../elements.h"
#include "move.h"

enum { TABLE, ROWS, UPDATES, OUTPUT, BUFFER_COUNT };

static bool check(const void *params, const uint32_t sizes[]) {
    const NNScatter *p = params;
    uint32_t slice = nn_product(nn_product(p->batches, p->outer), p->run), size = nn_product(slice, p->along);
    return size && size <= sizes[TABLE] && size <= sizes[OUTPUT] && nn_product(slice, p->count) <= sizes[UPDATES] &&
           nn_product(p->batches, p->count) <= sizes[ROWS] / sizeof(uint32_t);
}

NN_INLINE void scatter(const NNScatter *p, void *const buffers[],
                       void (*put)(const NNScatter *p, uint8_t *row, const uint8_t *update)) {
    const uint8_t *update = buffers[UPDATES];
    uint8_t *output = buffers[OUTPUT];
    const uint32_t blocks = p->batches * p->outer, block_size = p->along * p->run;
    if (output != buffers[TABLE]) nn_move_forward(output, buffers[TABLE], blocks * block_size);
    for (uint32_t block = 0; block < blocks; block++, output += block_size) {
        const uint32_t *rows = (const uint32_t *)buffers[ROWS] + block / p->outer * p->count;
        /* find_rows has checked the rows. This test keeps a forged file inside its buffers. */
        for (uint32_t i = 0; i < p->count; i++, update += p->run)
            if (rows[i] < p->along) put(p, output + rows[i] * p->run, update);
    }
}

static void replace(const NNScatter *p, uint8_t *row, const uint8_t *update) { nn_move_forward(row, update, p->run); }

static void run_replace(const void *params, void *const buffers[]) { scatter(params, buffers, replace); }

const NNKernel nn_kernel_scatter = {check, run_replace, sizeof(NNScatter), BUFFER_COUNT, OUTPUT};

static bool check_combine(const void *params, const uint32_t sizes[]) {
    const NNScatter *p = params;
    return check(p, sizes) && nn_is_number(p->type) && p->run % nn_type_size(p->type) == 0;
}

static float combined_floats(uint32_t function, float a, float b) {
    if (function == NN_SCATTER_ADD) return a + b;
    if (function == NN_SCATTER_MUL) return a * b;
    return a != a || (function == NN_SCATTER_MAX ? a > b : a < b) ? a : b;
}

static int64_t combined_integers(uint32_t function, int64_t a, int64_t b) {
    if (function == NN_SCATTER_ADD) return (int64_t)((uint64_t)a + (uint64_t)b);
    if (function == NN_SCATTER_MUL) return (int64_t)((uint64_t)a * (uint64_t)b);
    return (function == NN_SCATTER_MAX) == (a > b) ? a : b;
}

static void combine(const NNScatter *p, uint8_t *row, const uint8_t *update) {
    const void *old = row, *given = update;
    for (uint32_t i = 0, count = nn_capacity(p->run, p->type); i < count; i++) {
        if (p->type == NNTensorType_F32) {
            nn_store_float(row, i, combined_floats(p->function, ((const float *)old)[i], ((const float *)given)[i]));
        } else {
            int64_t a = nn_load_integer(p->type, old, i), b = nn_load_integer(p->type, given, i);
            nn_store_integer(p->type, row, i, combined_integers(p->function, a, b));
        }
    }
}

static void run_combine(const void *params, void *const buffers[]) { scatter(params, buffers, combine); }

const NNKernel nn_kernel_scatter_combine = {check_combine, run_combine, sizeof(NNScatter), BUFFER_COUNT, OUTPUT};
