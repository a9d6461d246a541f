/* 4-bit weights. Each is stored as its distance from its channel's least weight, so any zero point will do. */
#ifndef NN_NIBBLES_H
#define NN_NIBBLES_H

#include "../arch/dsp/elementwise.h"

/* Half by half. */
NN_INLINE uint32_t nn_add_pairs(uint32_t a, uint32_t b) {
#if NN_DSP
    __asm__("uadd16 %0, %1, %2" : "=r"(a) : "r"(a), "r"(b) : "cc");
    return a;
#else
    return nn_pair((uint16_t)(a + b), (int32_t)((a >> 16) + (b >> 16)));
#endif
}

/* Turns `count` words into twice as many, `run` at a time: the low nibbles of their bytes, then the high ones.
 * A word of two int16 comes before them, of which one is added to each half of the first kind, and one to the second.
 * `count` is a multiple of twice `run`. Returns the end of the words. */
NN_INLINE const uint32_t *nn_unpack_nibbles(uint32_t *to, const uint32_t *from, uint32_t count, uint32_t run) {
    enum { LONGEST_TURN = 6 };
    const uint32_t offsets = *from++, low = (offsets & 0xFFFF) * 0x10001, high = (offsets >> 16) * 0x10001;
    const uint32_t *end = from + count;
    uint32_t mask = 0x0F0F0F0F, words[LONGEST_TURN];
    NN_HOLD(mask);
    for (; from != end; from += 2 * run, to += 4 * run) {
        NN_UNROLL for (uint32_t i = 0; i < 2 * run; i++) words[i] = from[i];
        NN_IN_ORDER();
        NN_UNROLL for (uint32_t i = 0; i < 2 * run; i++) {
            to[i / run * run + i] = nn_add_pairs(words[i] & mask, low);
            to[i / run * run + i + run] = nn_add_pairs(words[i] >> 4 & mask, high);
        }
    }
    return end;
}

#define NN_NIBBLE_MASK 0x000F000Fu

/* Adds a pair of inputs times a word of weights to four channels' sums. Each half of the word has one input's weights,
 * with channel 0 in its lowest bits. `mask` is NN_NIBBLE_MASK, which must lie in a register to be shifted against. */
NN_INLINE void nn_dot_nibbles(uint32_t sums[4], uint32_t pair, uint32_t weights, uint32_t mask) {
    uint32_t split[4];
    NN_UNROLL for (int c = 0; c < 4; c++) split[c] = weights >> 4 * c & mask;
    NN_UNROLL for (int c = 0; c < 4; c++) sums[c] = nn_dot_pairs(sums[c], pair, split[c]);
}

/* What a channel's sum of nibbles lacks. `least` has four channels' least weights, and `total` is the inputs' sum. */
NN_INLINE uint32_t nn_share_of_least(uint32_t least, int channel, uint32_t total) {
    return (uint32_t)(int8_t)(least >> 8 * channel) * total;
}

#endif
