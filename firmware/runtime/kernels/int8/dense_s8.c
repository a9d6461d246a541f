/* Int8 fully connected layer on one row. Each weight is used once, so widening it would cost as much as using
 * it.
 *
 * Instead two channels share an int16, as 256 * high + low. Multiplying by it as it stands gives both sums in
 * one; the low channel's is also formed alone, and subtracted. That leaves 24 bits for the high channel's.
 *
 * Weights: for each four channels, four words per word of input: channels 0 and 1 for the input's even bytes,
 * for its odd bytes, then the same for channels 2 and 3. Then four NNRescale. */
#include "dense_s8.h"

#include "../../kernel.h"
#include "rescale.h"
#include "tile.h"

enum { INPUT, WEIGHTS, OUTPUT, BUFFER_COUNT };
enum { GROUP = NN_DENSE_GROUP, RESCALE_WORDS = sizeof(NNRescale) / 4 };
enum { CHUNK_WORDS = 127 }; /* 4 * 127 products of at most 2^14 stay below 2^23 */

/* There is at least one channel. */
void nn_dense_s8_row(const uint32_t *input, const uint32_t *weights, uint32_t words, int8_t *output, uint32_t channels);

#if !NN_DSP
static void add_chunk(const uint32_t *input, const uint32_t *weights, uint32_t words, uint32_t sums[GROUP]) {
    NNSharedSums first = {0, 0}, second = {0, 0};
    for (const int8_t *x = (const int8_t *)input; words; words--, x += 4, weights += GROUP) {
        first = nn_add_shared(first, x[0], x[2], weights[0]), second = nn_add_shared(second, x[0], x[2], weights[2]);
        first = nn_add_shared(first, x[1], x[3], weights[1]), second = nn_add_shared(second, x[1], x[3], weights[3]);
    }
    sums[0] += first.low, sums[1] += (uint32_t)((int32_t)(first.shared - first.low) >> 8);
    sums[2] += second.low, sums[3] += (uint32_t)((int32_t)(second.shared - second.low) >> 8);
}

void nn_dense_s8_row(const uint32_t *input, const uint32_t *weights, uint32_t words, int8_t *output,
                     uint32_t channels) {
    for (uint32_t first = 0; first < channels; first += GROUP, weights += GROUP * (words + RESCALE_WORDS)) {
        uint32_t sums[GROUP] = {0};
        for (uint32_t done = 0; done < words; done += CHUNK_WORDS)
            add_chunk(input + done, weights + GROUP * done, words - done < CHUNK_WORDS ? words - done : CHUNK_WORDS,
                      sums);
        const NNRescale *rescales = (const NNRescale *)(weights + GROUP * words);
        for (uint32_t i = 0; i < GROUP && first + i < channels; i++)
            *output++ = nn_saturate_s8(nn_rescale(sums[i], rescales[i]));
    }
}
#endif

static bool check(const void *params, const uint32_t sizes[]) {
    const NNDenseS8 *p = params;
    if (p->input_words > sizes[INPUT] / 4 || p->output_channels > sizes[OUTPUT]) return false;
    uint32_t groups = (p->output_channels + GROUP - 1) / GROUP;
    return nn_product(groups, GROUP * (p->input_words + RESCALE_WORDS)) <= sizes[WEIGHTS] / 4;
}

static void run(const void *params, void *const buffers[]) {
    const NNDenseS8 *p = params;
    if (p->output_channels)
        nn_dense_s8_row(buffers[INPUT], buffers[WEIGHTS], p->input_words, buffers[OUTPUT], p->output_channels);
}

const NNKernel nn_kernel_dense_s8 = {check, run, sizeof(NNDenseS8), BUFFER_COUNT, OUTPUT};
