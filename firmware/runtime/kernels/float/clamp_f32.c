/* A ReLU, with or without an upper bound, works on the bits: comparing floats is slow on a Cortex-M. */
#include "clamp_f32.h"

enum { TURN = 4, INFINITY_BITS = 0x7F800000 };

/* As integers, the floats from -0 to -infinity come first. Those above `high` follow it, up to infinity. */
NN_INLINE uint32_t rectified(uint32_t bits, uint32_t high) {
    bits = (int32_t)bits <= INT32_MIN + INFINITY_BITS ? 0 : bits;
#if NN_DSP
    __asm__("" : "+r"(bits)); /* Otherwise GCC branches on the sign, which no core can predict. */
#endif
    return INFINITY_BITS - bits < INFINITY_BITS - high ? high : bits;
}

NN_INLINE void rectify(uint32_t width, const float *from, float *to, uint32_t high) {
    uint32_t bits[TURN];
    NN_UNROLL
    for (uint32_t i = 0; i < width; i++) bits[i] = nn_load_word(from + i);
    NN_UNROLL
    for (uint32_t i = 0; i < width; i++) memcpy(to + i, &(uint32_t){rectified(bits[i], high)}, sizeof *to);
}

void nn_clamp_floats(const float *from, float *to, uint32_t count, NNBounds bounds) {
    uint32_t high = nn_load_word(&bounds.high);
    if (bounds.low == 0 && high <= INFINITY_BITS) {
        if (high == INFINITY_BITS)
            for (; count >= TURN; count -= TURN, from += TURN, to += TURN) rectify(TURN, from, to, INFINITY_BITS);
        for (; count >= TURN; count -= TURN, from += TURN, to += TURN) rectify(TURN, from, to, high);
        for (; count; count--) rectify(1, from++, to++, high);
    } else if (from != to || bounds.low != -INFINITY || bounds.high != INFINITY) {
        for (; count; count--) *to++ = nn_clamp_f32(*from++, bounds);
    }
}
