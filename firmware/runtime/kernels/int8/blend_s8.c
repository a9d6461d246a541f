/* Int8 addition and subtraction, as a weighted sum that is rounded once. The compiler looks for factors with which
 * that equals TFLite's chain of roundings on every pair of bytes. */
#include "blend_s8.h"

#include "../../kernel.h"
#include "../arch/dsp/elementwise.h"

enum { FIRST, SECOND, OUTPUT, BUFFER_COUNT };

static bool check(const void *params, const uint32_t sizes[]) {
    const NNBlendS8 *p = params;
    const uint32_t count = nn_product(p->rows, p->length);
    return count && count <= sizes[FIRST] && p->length <= sizes[SECOND] && count <= sizes[OUTPUT];
}

/* Of the high bytes of one half of two pairs. Their low bytes are 0. */
NN_INLINE int32_t blend(NNBlendS8 p, uint32_t a, uint32_t b, int half) {
    const uint32_t sum = nn_add_scaled_half(nn_add_scaled_half(p.offset, p.factors[0], a, half), p.factors[1], b, half);
    return NN_WHOLE_S8(sum, NN_BLEND_BITS);
}

NN_INLINE void blend_words(NNBlendS8 p, uint32_t a, uint32_t b, uint32_t high_bytes, uint8_t *to) {
    const uint32_t even_a = a << 8 & high_bytes, even_b = b << 8 & high_bytes;
    const int32_t first = blend(p, even_a, even_b, 0), third = blend(p, even_a, even_b, 1);
    a &= high_bytes, b &= high_bytes;
    nn_store_four(to, (int32_t[]){first, blend(p, a, b, 0), third, blend(p, a, b, 1)});
}

NN_OUT_OF_LINE void blend_row(const NNBlendS8 *params, const uint8_t *a, const uint8_t *b, uint8_t *to) {
    const NNBlendS8 p = *params;
    uint32_t high_bytes = 0xFF00FF00;
    NN_HOLD(high_bytes);
    for (const uint8_t *end = a + p.length / 16 * 16; a != end; a += 16, b += 16, to += 16) {
        NN_UNROLL for (int at = 0; at < 16; at += 4)
            blend_words(p, nn_load_word(a + at), nn_load_word(b + at), high_bytes, to + at);
        NN_HOLD(a);
        NN_HOLD(b);
        NN_HOLD(to);
    }
    for (const uint8_t *end = a + params->length % 16; a != end;)
        *to++ = (uint8_t)blend(p, (uint32_t)*a++ << 8, (uint32_t)*b++ << 8, 0);
}

static void run(const void *params, void *const buffers[]) {
    const NNBlendS8 *p = params;
    for (uint32_t at = 0; at != p->rows * p->length; at += p->length)
        blend_row(p, (const uint8_t *)buffers[FIRST] + at, buffers[SECOND], (uint8_t *)buffers[OUTPUT] + at);
}

const NNKernel nn_kernel_blend_s8 = {check, run, sizeof(NNBlendS8), BUFFER_COUNT, OUTPUT};
