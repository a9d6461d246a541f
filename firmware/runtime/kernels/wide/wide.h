/* Loading, rescaling and storing for the wide kernels. Sums are unsigned, so that they may wrap around. */
#ifndef NN_WIDE_H
#define NN_WIDE_H

#include "../elements.h"
#include "wide_params.h"

/* So many products of an int16 and a difference of two bytes fit in an int32. */
#define NN_WIDE_CHUNK 256

/* How many elements a buffer of `size` bytes holds. */
NN_INLINE uint32_t nn_wide_capacity(uint32_t type, uint32_t size) {
    return nn_is_narrow(type) ? nn_capacity(size, type) : 0;
}

/* The same for the output of a layer with weights, which may also be int32. */
NN_INLINE uint32_t nn_wide_output_capacity(const NNWideOutput *output, uint32_t size) {
    return output->type == NNTensorType_I32 ? size / 4 : nn_wide_capacity(output->type, size);
}

NN_INLINE int32_t nn_wide_rescale(uint64_t sum, const NNWideChannel *channel, uint32_t rounding) {
    if (rounding == NN_ROUND_TWICE)
        return nn_requantize((int32_t)((uint32_t)sum + channel->bias_low), channel->multiplier, channel->shift);
    sum = (sum + ((uint64_t)channel->bias_high << 32 | channel->bias_low)) * (uint32_t)channel->multiplier;
    if (rounding == NN_ROUND_ONCE) sum -= sum >> 63;
    return (int32_t)(((uint64_t)((int64_t)sum >> ((channel->shift - 1) & 63)) + 1) >> 1);
}

/* Adds the bias, rescales, clamps and stores. */
void nn_wide_finish(const NNWideOutput *output, const NNWideChannel *channel, uint64_t sum, void *values,
                    uint32_t index);

/* The sums of up to four channels for some pixels, as int32 in [pixel][4]; and where their outputs go. */
typedef struct {
    const uint32_t *sums;
    uint32_t channels, pixels; /* neither is 0 */
    uint32_t index, pitch;     /* of the first output, and from one pixel's to the next's */
} NNWideSums;

/* As nn_wide_finish() on each, in far less time. */
void nn_wide_finish_block(const NNWideOutput *output, const NNWideChannel *channels, const NNWideSums *block,
                          void *values);

/* Writes `count` values from `first` on, less their zero point. */
void nn_wide_centre(int16_t *to, NNWideFormat format, const void *values, uint32_t first, uint32_t count);

/* Sets four channels' sums for each group, over `words` times four inputs; neither count may be 0.
 * `weights` is int8, [group][word][channel][input 0, 2, 1, 3]. */
void nn_wide_dot(const int16_t *inputs, const uint32_t *weights, uint32_t words, uint32_t *sums, uint32_t groups);

/* The same for one group, in 64 bits. */
void nn_wide_long_dot(const int16_t *inputs, const uint32_t *weights, uint32_t words, uint64_t sums[4]);

#endif
