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
    NNTileSums sums = {{{0}}};
    for (uint32_t i = 0; i < pairs; i++)
        for (uint32_t pixel = 0; pixel < 2; pixel++)
            for (uint32_t c = 0; c < 4; c++)
                sums.of[pixel][c] =
                    nn_dot_pairs(sums.of[pixel][c], inputs[i * input_stride + pixel], weights[i * weight_stride + c]);
    return sums;
}

#endif
