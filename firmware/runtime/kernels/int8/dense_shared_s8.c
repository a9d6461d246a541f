/* Int8 fully connected layer on one row, for weights that many layers share, each with scales of its own, as the
 * steps of an unrolled recurrent layer do. It works out each channel's multiplier as it goes, so that only the biases
 * are stored for each layer. The compiler proves that this gives TFLite's multipliers.
 *
 * Weights: as nn_wide_dot() reads them. Scales: a word for each channel, with a fraction in its upper 24 bits and an
 * int8 exponent below. Scratch: the input as int16, then the sums of up to BATCH channels. */
#include "dense_shared_s8.h"

#include "../wide/wide.h"

enum { INPUT, WEIGHTS, SCALES, BIASES, OUTPUT, SCRATCH, BUFFER_COUNT };
enum { BATCH = NN_DENSE_SHARED_BATCH };

static bool check(const void *params, const uint32_t sizes[]) {
    const NNDenseSharedS8 *p = params;
    if (!p->inputs || p->inputs > nn_wide_capacity(p->input.type, sizes[INPUT]) || p->outputs > sizes[OUTPUT])
        return false;
    uint32_t words = (p->inputs + 3) / 4, groups = (p->outputs + 3) / 4;
    uint32_t sums = p->outputs < BATCH ? 4 * groups : BATCH;
    return p->outputs <= sizes[SCALES] / 4 && p->outputs <= sizes[BIASES] / 4 &&
           nn_product(words, groups) <= sizes[WEIGHTS] / 16 && 2 * words + sums <= sizes[SCRATCH] / 4;
}

NN_INLINE NNFactor factor_of(const NNDenseSharedS8 *p, uint32_t scale) {
    uint32_t fraction = scale & ~0xFFu;
    uint64_t product = (uint64_t)fraction * p->ratio_high + (uint32_t)((uint64_t)fraction * p->ratio_low >> 32);
    int32_t shift = nn_sum(p->ratio_shift, (int8_t)scale);
    if (!(product >> 63)) product *= 2, shift = nn_difference(shift, 1);
    return (NNFactor){(int32_t)(((uint32_t)(product >> 32) + 1) >> 1), shift};
}

static void run(const void *params, void *const buffers[]) {
    const NNDenseSharedS8 copy = *(const NNDenseSharedS8 *)params, *p = &copy; /* RAM is faster than flash */
    uint32_t words = (p->inputs + 3) / 4, *sums = (uint32_t *)buffers[SCRATCH] + 2 * words;
    const uint32_t *weights = buffers[WEIGHTS], *scales = buffers[SCALES], *biases = buffers[BIASES];
    int8_t *output = buffers[OUTPUT];
    nn_wide_centre(buffers[SCRATCH], p->input, buffers[INPUT], 0, p->inputs);
    for (uint32_t first = 0; first < p->outputs; first += BATCH) {
        uint32_t count = p->outputs - first < BATCH ? p->outputs - first : BATCH;
        nn_wide_dot(buffers[SCRATCH], weights + first * words, words, sums, (count + 3) / 4);
        for (const uint32_t *sum = sums; sum != sums + count; sum++)
            *output++ = (int8_t)nn_to_range(nn_scale((int32_t)(*sum + *biases++), factor_of(p, *scales++)), p->range);
    }
}

const NNKernel nn_kernel_dense_shared_s8 = {check, run, sizeof(NNDenseSharedS8), BUFFER_COUNT, OUTPUT};
