/* Fully connected layer on one row of int8, with 4-bit weights.
 *
 * Weights: for each four channels, two words per word of input, as nn_dot_nibbles() takes them: one for the input's
 * even bytes, and one for its odd bytes. Then a word with the channels' least weights, and four NNRescale. */
#include "dense_s4.h"
#include "../../kernel.h"
#include "nibbles.h"
#include "rescale.h"

enum { INPUT, WEIGHTS, OUTPUT, BUFFER_COUNT };
enum { GROUP = 4, TAIL_WORDS = 1 + GROUP * sizeof(NNRescale) / 4, UNROLL = 4 };

static bool check(const void *params, const uint32_t sizes[]) {
    const NNDenseS4 *p = params;
    if (p->input_words > sizes[INPUT] / 4 || p->output_channels > sizes[OUTPUT]) return false;
    return nn_product((p->output_channels + GROUP - 1) / GROUP, 2 * p->input_words + TAIL_WORDS) <= sizes[WEIGHTS] / 4;
}

NN_INLINE void add_word(uint32_t sums[GROUP], const uint32_t *input, const uint32_t *weights, uint32_t mask) {
    uint32_t word = nn_load_word(input), even = weights[0], odd = weights[1];
    NN_IN_ORDER();
    nn_dot_nibbles(sums, nn_even_bytes(word), even, mask);
    nn_dot_nibbles(sums, nn_odd_bytes(word), odd, mask);
}

/* Returns the end of the group's nibbles. */
NN_OUT_OF_LINE const uint32_t *sum_group(const uint32_t *input, const uint32_t *weights, uint32_t words,
                                         uint32_t result[GROUP]) {
    uint32_t sums[GROUP] = {0}, mask = NN_NIBBLE_MASK;
    NN_HOLD(mask);
    for (; words >= UNROLL; words -= UNROLL, input += UNROLL, weights += 2 * UNROLL)
        NN_UNROLL for (int i = 0; i < UNROLL; i++) add_word(sums, input + i, weights + 2 * i, mask);
    for (; words; words--, input++, weights += 2) add_word(sums, input, weights, mask);
    NN_UNROLL for (int c = 0; c < GROUP; c++) result[c] = sums[c];
    return weights;
}

static void run(const void *params, void *const buffers[]) {
    const NNDenseS4 p = *(const NNDenseS4 *)params;
    const uint32_t *input = buffers[INPUT], *weights = buffers[WEIGHTS], ones = nn_pair(1, 1);
    uint32_t total = 0, sums[GROUP];
    for (uint32_t i = 0; i < p.input_words; i++) {
        uint32_t word = nn_load_word(input + i);
        total = nn_dot_pairs(total, nn_add_odd_bytes(nn_even_bytes(word), word), ones);
    }
    for (int8_t *to = buffers[OUTPUT], *end = to + p.output_channels; to != end; weights += TAIL_WORDS) {
        weights = sum_group(input, weights, p.input_words, sums);
        const uint32_t least = *weights;
        NN_UNROLL for (int c = 0; c < GROUP; c++) {
            const uint32_t sum = sums[c] + nn_share_of_least(least, c, total);
            *to++ = nn_saturate_s8(nn_rescale(sum, ((const NNRescale *)(weights + 1))[c]));
            if (to == end) return;
        }
    }
}

const NNKernel nn_kernel_dense_s4 = {check, run, sizeof(NNDenseS4), BUFFER_COUNT, OUTPUT};
