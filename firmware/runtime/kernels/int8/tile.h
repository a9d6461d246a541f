/* The product at the heart of the int8 convolutions: two pixels by four channels. arch/dsp/tile_loop.h is its twin. */
#ifndef NN_TILE_H
#define NN_TILE_H

#include "../arch/dsp/instructions.h"

typedef struct {
    uint32_t of[2][4]; /* [pixel][channel] */
} NNTileSums;

/* For each of `pairs` steps, `inputs` has a pair for each pixel, and `weights` one for each channel. The strides
 * between steps are in words. */
static inline NNTileSums nn_tile_sums(const uint32_t *inputs, uint32_t input_stride, const uint32_t *weights,
                                      uint32_t weight_stride, uint32_t pairs) {
    NNTileSums sums;
    /* Two channels at a time, so that the sums stay in registers. */
    for (uint32_t c = 0; c < 4; c += 2) {
        uint32_t s00 = 0, s01 = 0, s10 = 0, s11 = 0;
        for (uint32_t i = 0; i < pairs; i++) {
            const uint32_t *x = inputs + i * input_stride, *w = weights + i * weight_stride + c;
            s00 = nn_dot_pairs(s00, x[0], w[0]), s10 = nn_dot_pairs(s10, x[1], w[0]);
            s01 = nn_dot_pairs(s01, x[0], w[1]), s11 = nn_dot_pairs(s11, x[1], w[1]);
        }
        sums.of[0][c] = s00, sums.of[0][c + 1] = s01, sums.of[1][c] = s10, sums.of[1][c + 1] = s11;
    }
    return sums;
}

/* The sums of two channels whose weights share each int16, as 256 * high + low. */
typedef struct {
    uint32_t shared, low;
} NNSharedSums;

/* Adds the products of two inputs and a pair of such weights. */
NN_INLINE NNSharedSums nn_add_shared(NNSharedSums sums, int16_t first, int16_t second, uint32_t weights) {
    sums.shared += (uint32_t)(first * (int16_t)weights);
    sums.shared += (uint32_t)(second * (int16_t)(weights >> 16));
    sums.low += (uint32_t)(first * (int8_t)weights);
    sums.low += (uint32_t)(second * (int8_t)(weights >> 16));
    return sums;
}

#endif
