/* From sums to int8 outputs at any scale, in few bytes for each channel. The small kernels use this.
 *
 * The channels' buffer has an NNAnyScaleChannel for each, and then a byte for each, which is its shift. */
#ifndef NN_ANY_SCALE_H
#define NN_ANY_SCALE_H

#include <stdint.h>

typedef struct {
    int32_t bias, multiplier;
} NNAnyScaleChannel;

typedef struct {
    int8_t zero, low, high, unused;
} NNAnyScaleOutput;

typedef struct {
    const NNAnyScaleChannel *channels;
    const int8_t *shifts;
    int32_t zero, low, high;
} NNAnyScale;

/* Turns `count` sums into the outputs of the channels from `first` on. `pixel` is where channel 0 goes. */
void nn_any_scale_finish(int8_t *pixel, const uint32_t *sums, int32_t first, int32_t count, const NNAnyScale *scale);

#endif
