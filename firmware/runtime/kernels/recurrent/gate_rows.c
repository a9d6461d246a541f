#include "gate_rows.h"

#include "../arch/dsp/instructions.h"

#if !NN_DSP
static int16_t rescale(uint32_t sum, uint32_t factor) {
    int32_t high = (int32_t)((int64_t)(int32_t)sum * (int16_t)(factor >> 16) >> 16);
    return (int16_t)nn_saturate_s16((nn_shift_right(high, factor) + 1) >> 1);
}

void nn_gate_rows_one(const int16_t *inputs, const uint32_t *weights, uint32_t words, int16_t *sums, uint32_t rows) {
    for (; rows; rows -= 4, weights += 4 * (words + 2)) {
        uint32_t four[4];
        memcpy(four, weights, sizeof four);
        const int8_t *bytes = (const int8_t *)(weights + 4);
        for (const int16_t *x = inputs; x != inputs + 4 * words; x += 4)
            for (int row = 0; row < 4; row++, bytes += 4)
                four[row] += (uint32_t)(x[0] * bytes[0] + x[2] * bytes[1] + x[1] * bytes[2] + x[3] * bytes[3]);
        for (uint32_t row = 0; row < 4; row++) *sums++ = rescale(four[row], weights[4 * (words + 1) + row]);
    }
}

void nn_gate_rows_four(const int16_t *inputs, const uint32_t *weights, uint32_t words, int16_t *sums, uint32_t rows) {
    for (uint32_t first = 0; first < rows; first += 2, weights += 2 * (words + 2)) {
        for (uint32_t step = 0; step < 4; step++) {
            uint32_t two[2] = {weights[0], weights[1]};
            const int8_t *bytes = (const int8_t *)(weights + 2);
            for (uint32_t pair = 0; pair < 2 * words; pair++, bytes += 4) {
                const int16_t *x = inputs + 2 * (4 * pair + step);
                for (int row = 0; row < 2; row++) two[row] += (uint32_t)(x[0] * bytes[row] + x[1] * bytes[2 + row]);
            }
            for (uint32_t row = 0; row < 2; row++)
                sums[step * rows + first + row] = rescale(two[row], weights[2 * (words + 1) + row]);
        }
    }
}
#endif
