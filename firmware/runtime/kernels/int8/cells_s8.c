#include "cells_s8.h"

#include <stdbool.h>

#include "../arch/dsp/instructions.h"

enum { BYTES_IN_A_HALF = 256 }; /* that can be added before it overflows */

/* Of the words at `first` and at `first + second` in each cell. There are at most BYTES_IN_A_HALF cells. */
NN_INLINE void add_block(const NNCellsS8 *cells, const int8_t *first, int32_t second, int32_t height, int32_t width,
                         int32_t sums[], bool adds) {
    const int32_t step = cells->channels, line = cells->line;
    uint32_t pairs[4] = {0};
    for (int32_t row = 0; height; height--, row += line) {
        for (const int8_t *cell = first + row, *last = cell + (width - 1) * step;; cell += step) {
            uint32_t low = nn_load_word(cell), high = nn_load_word(cell + second);
            pairs[0] = nn_add_even_bytes(pairs[0], low), pairs[2] = nn_add_even_bytes(pairs[2], high);
            pairs[1] = nn_add_odd_bytes(pairs[1], low), pairs[3] = nn_add_odd_bytes(pairs[3], high);
            if (cell == last) break;
        }
    }
    NN_UNROLL
    for (int i = 0; i < 4; i++) {
        int32_t *sum = sums + i / 2 * 4 + i % 2;
        sum[0] = (adds ? sum[0] : 0) + (int16_t)pairs[i], sum[2] = (adds ? sum[2] : 0) + (int16_t)(pairs[i] >> 16);
    }
}

NN_OUT_OF_LINE void sum_many(const NNCellsS8 *cells, const int8_t *first, int32_t second, int32_t sums[]) {
    memset(sums, 0, NN_SUMS_AT_ONCE * sizeof *sums);
    for (int32_t y = 0; y < cells->height; y++) {
        for (int32_t x = 0; x < cells->width; x += BYTES_IN_A_HALF) {
            int32_t width = nn_clamp(cells->width - x, 1, BYTES_IN_A_HALF);
            add_block(cells, first + y * cells->line + x * cells->channels, second, 1, width, sums, true);
        }
    }
}

/* Of the last one, two or three channels. A channel that is not there repeats another. */
NN_OUT_OF_LINE void sum_few(const NNCellsS8 *cells, const int8_t *first, int32_t count, int32_t sums[]) {
    const int32_t step = cells->channels, span = cells->width * step;
    const int8_t *second = first + (count > 1), *third = first + count - 1;
    int32_t a = 0, b = 0, c = 0;
    for (int32_t left = cells->height, row = 0; left; left--, row += cells->line)
        for (int32_t at = row; at != row + span; at += step) a += first[at], b += second[at], c += third[at];
    sums[0] = a, sums[1] = b, sums[2] = c;
}

int32_t nn_sum_cells(const NNCellsS8 *cells, int32_t channel, int32_t sums[NN_SUMS_AT_ONCE]) {
    const int8_t *first = cells->corner + channel;
    const int32_t left = cells->channels - channel, second = left >= 8 ? 4 : 0;
    if (left < 4) {
        sum_few(cells, first, left, sums);
        return left;
    }
    if (cells->height * cells->width <= BYTES_IN_A_HALF)
        add_block(cells, first, second, cells->height, cells->width, sums, false);
    else
        sum_many(cells, first, second, sums);
    return second + 4;
}
