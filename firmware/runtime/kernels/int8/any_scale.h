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
    int8_t zero, low, high;
} NNAnyScaleOutput;

#define NN_ANY_SCALE_BATCH 16 /* channels that are finished together */

typedef struct {
    const NNAnyScaleChannel *channels;
    const NNAnyScaleOutput *output;
    int32_t count;  /* of all channels */
    int32_t pixels; /* 1 or 2 */
    uint32_t sums[NN_ANY_SCALE_BATCH][2];
} NNAnyScale;

/* Turns the sums into the outputs of the channels from `first` up to `end`. `pixel` is where channel 0 goes. */
void nn_any_scale_finish(int8_t *pixel, int32_t first, int32_t end, const NNAnyScale *scale);

#endif
