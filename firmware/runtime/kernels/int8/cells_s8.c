#include "cells_s8.h"

#include "../arch/dsp/instructions.h"

enum { BYTES_IN_A_HALF = 256 }; /* that can be added before it overflows */

/* Of the words at `first` and at `first + second` in each cell. There are at most BYTES_IN_A_HALF cells. */
NN_INLINE void add_block(const NNCellsS8 *cells, const int8_t *first, int32_t second, int32_t height, int32_t width,
                         int32_t sums[], int32_t carry) {
    const int32_t step = cells->channels, span = width * step, line = cells->line;
    uint32_t pairs[4] = {0};
    for (int32_t row = 0; height; height--, row += line) {
        int32_t at = row;
        do {
            uint32_t low = nn_load_word(first + at), high = nn_load_word(first + second + at);
            pairs[0] = nn_add_even_bytes(pairs[0], low), pairs[1] = nn_add_odd_bytes(pairs[1], low);
            pairs[2] = nn_add_even_bytes(pairs[2], high), pairs[3] = nn_add_odd_bytes(pairs[3], high);
        } while ((at += step) != row + span);
    }
    NN_UNROLL
    for (int i = 0; i < 4; i++) {
        int32_t *sum = sums + i / 2 * 4 + i % 2;
        sum[0] = (carry ? sum[0] : 0) + (int16_t)pairs[i], sum[2] = (carry ? sum[2] : 0) + (int16_t)(pairs[i] >> 16);
    }
}

NN_OUT_OF_LINE void sum_many(const NNCellsS8 *cells, const int8_t *first, int32_t second, int32_t sums[]) {
    memset(sums, 0, NN_SUMS_AT_ONCE * sizeof *sums);
    for (int32_t y = 0; y < cells->height; y++) {
        for (int32_t x = 0; x < cells->width; x += BYTES_IN_A_HALF) {
            int32_t width = nn_clamp(cells->width - x, 1, BYTES_IN_A_HALF);
            add_block(cells, first + y * cells->line + x * cells->channels, second, 1, width, sums, 1);
        }
    }
}

int32_t nn_sum_cells(const NNCellsS8 *cells, int32_t channel, int32_t sums[NN_SUMS_AT_ONCE]) {
    const int8_t *first = cells->corner + channel;
    const int32_t left = cells->channels - channel, second = left >= 8 ? 4 : 0;
    if (left < 4) {
        int32_t sum = 0;
        for (int32_t y = 0; y < cells->height; y++)
            for (int32_t x = 0; x < cells->width; x++) sum += first[y * cells->line + x * cells->channels];
        sums[0] = sum;
        return 1;
    }
    if (cells->height * cells->width <= BYTES_IN_A_HALF)
        add_block(cells, first, second, cells->height, cells->width, sums, 0);
    else
        sum_many(cells, first, second, sums);
    return second + 4;
}
