#include "widen.h"

#include "../arch/dsp/instructions.h"

#if !NN_DSP
static uint32_t add_pairs(uint32_t a, uint32_t b) { return nn_pair((uint16_t)(a + b), (a >> 16) + (b >> 16)); }

void nn_widen_words(uint32_t *pairs, const uint32_t *words, uint32_t count, uint32_t offsets) {
    for (uint32_t i = 0; i < count; i++) {
        pairs[2 * i] = add_pairs(nn_even_bytes(words[i]), offsets);
        pairs[2 * i + 1] = add_pairs(nn_odd_bytes(words[i]), offsets);
    }
}

/* Like the assembly, it runs away on a count of 0, so that a sanitizer shows one. */
void nn_copy_quads(uint32_t *to, const uint32_t *from, uint32_t count) {
    do {
        memmove(to, from, 16);
        to += 4, from += 4;
    } while (--count);
}
#endif
