/* Adds a band of int8 pixels to one int32 sum for each channel. The call for the last band turns them into int8. */
#include "running_sums_s8.h"

#include "../../kernel.h"
#include "../elements.h"
#include "cells_s8.h"

enum { INPUT, SUMS, OUTPUT, BUFFER_COUNT };

static bool check(const void *params, const uint32_t sizes[]) {
    const NNRunningSumsS8 *p = params;
    return p->pixels > 0 && p->pixels <= NN_MOST_CELLS && p->channels > 0 &&
           nn_product(p->pixels, p->channels) <= sizes[INPUT] && nn_product(p->channels, 4) <= sizes[SUMS] &&
           (uint32_t)p->channels <= sizes[OUTPUT] &&
           (p->result != NN_SUMS_AVERAGE || (p->count > 0 && p->count <= NN_MOST_CELLS));
}

static int8_t result_of(const NNRunningSumsS8 *p, uint32_t sum) {
    /* No real sum lies outside these limits, and inside them the rounding cannot overflow. */
    if (p->result == NN_SUMS_AVERAGE)
        return nn_rounded_mean(nn_clamp((int32_t)sum, INT8_MIN * p->count, INT8_MAX * p->count), p->count);
    return (int8_t)nn_to_range(nn_scale((int32_t)(sum + p->bias), p->factor), p->output);
}

static void run(const void *params, void *const buffers[]) {
    const NNRunningSumsS8 *p = params;
    const NNCellsS8 cells = {buffers[INPUT], 1, p->pixels, p->channels, 0};
    uint32_t *sums = buffers[SUMS];
    if (p->starts) memset(sums, 0, (size_t)cells.channels * sizeof *sums);
    for (int32_t c = 0, band[NN_SUMS_AT_ONCE]; c < cells.channels;)
        for (int32_t i = 0, count = nn_sum_cells(&cells, c, band); i < count; i++) sums[c++] += (uint32_t)band[i];
    int8_t *output = buffers[OUTPUT];
    for (int32_t c = 0; p->result != NN_SUMS_NOTHING && c < cells.channels; c++) output[c] = result_of(p, sums[c]);
}

const NNKernel nn_kernel_running_sums_s8 = {check, run, sizeof(NNRunningSumsS8), BUFFER_COUNT, SUMS};
