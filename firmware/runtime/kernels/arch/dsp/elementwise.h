/* More of Arm's instructions, for the kernels without weights. Each has a twin in plain C, and sums wrap around. */
#ifndef NN_DSP_ELEMENTWISE_H
#define NN_DSP_ELEMENTWISE_H

#include "../../../strict_floats.h"
#include "instructions.h"

/* A Cortex-M4 takes one cycle for a load that follows a load, and two for any other. These keep loads together: memory
 * accesses do not cross NN_IN_ORDER, and after NN_HOLD a variable lies in a register and is not worked out anew. */
#if NN_DSP
#define NN_IN_ORDER() __asm__ volatile("" ::: "memory")
#define NN_HOLD(variable) __asm__ volatile("" : "+r"(variable))
#else
#define NN_IN_ORDER() (void)0
#define NN_HOLD(variable) (void)(variable)
#endif

/* Likewise for floats, where an instruction waits a cycle for the result of the one just before it. */
#if NN_FPU
#define NN_HOLD_FLOAT(variable) __asm__ volatile("" : "+t"(variable))
#else
#define NN_HOLD_FLOAT(variable) (void)(variable)
#endif

NN_INLINE void nn_store_word(void *to, uint32_t word) { memcpy(to, &word, sizeof word); }

NN_INLINE uint32_t nn_four_times(int32_t byte) { return (uint8_t)byte * 0x01010101u; }

/* Stores the low bytes of four values, as one word. */
NN_INLINE void nn_store_four(void *to, const int32_t values[4]) {
#if NN_DSP
    uint32_t word = (uint32_t)values[0];
    __asm__("bfi %0, %1, #8, #8" : "+r"(word) : "r"(values[1]));
    __asm__("bfi %0, %1, #16, #8" : "+r"(word) : "r"(values[2]));
    __asm__("bfi %0, %1, #24, #8" : "+r"(word) : "r"(values[3]));
    nn_store_word(to, word);
#else
    for (int i = 0; i < 4; i++) ((uint8_t *)to)[i] = (uint8_t)values[i];
#endif
}

NN_INLINE uint32_t nn_doubled_pair(uint32_t pair) {
#if NN_DSP
    __asm__("qadd16 %0, %1, %1" : "=r"(pair) : "r"(pair));
    return pair;
#else
    return nn_pair(nn_saturate_s16(2 * (int16_t)pair), nn_saturate_s16(2 * (int16_t)(pair >> 16)));
#endif
}

/* The first halves of two words, as a pair. */
NN_INLINE uint32_t nn_low_halves(uint32_t a, uint32_t b) {
#if NN_DSP
    __asm__("pkhbt %0, %1, %2, lsl #16" : "=r"(a) : "r"(a), "r"(b));
    return a;
#else
    return (a & 0xFFFF) | b << 16;
#endif
}

NN_INLINE uint32_t nn_high_halves(uint32_t a, uint32_t b) {
#if NN_DSP
    __asm__("pkhtb %0, %2, %1, asr #16" : "=r"(a) : "r"(a), "r"(b));
    return a;
#else
    return a >> 16 | (b & 0xFFFF0000u);
#endif
}

/* `sum` plus the four bytes of a word, which are unsigned. */
NN_INLINE uint32_t nn_add_bytes(uint32_t sum, uint32_t word) {
#if NN_DSP
    __asm__("usada8 %0, %1, %2, %3" : "=r"(sum) : "r"(word), "r"(0), "r"(sum));
    return sum;
#else
    return sum + (word & 0xFF) + (word >> 8 & 0xFF) + (word >> 16 & 0xFF) + (word >> 24);
#endif
}

/* Byte by byte. */
NN_INLINE uint32_t nn_subtract_bytes(uint32_t a, uint32_t b) {
#if NN_DSP
    __asm__("usub8 %0, %1, %2" : "=r"(a) : "r"(a), "r"(b) : "cc");
    return a;
#else
    return ((a | 0x80808080u) - (b & 0x7F7F7F7Fu)) ^ (~(a ^ b) & 0x80808080u);
#endif
}

/* The product of the first halves of two pairs, or of the second. */
NN_INLINE int32_t nn_multiply_halves(uint32_t a, uint32_t b, int half) {
#if NN_DSP
    if (half)
        __asm__("smultt %0, %1, %2" : "=r"(a) : "r"(a), "r"(b));
    else
        __asm__("smulbb %0, %1, %2" : "=r"(a) : "r"(a), "r"(b));
    return (int32_t)a;
#else
    return (int16_t)(a >> 16 * half) * (int16_t)(b >> 16 * half);
#endif
}

/* `sum` plus `factor` times one half of a pair, over 65,536 and rounded down. */
NN_INLINE uint32_t nn_add_scaled_half(uint32_t sum, int32_t factor, uint32_t pair, int half) {
#if NN_DSP
    if (half)
        __asm__("smlawt %0, %1, %2, %3" : "=r"(sum) : "r"(factor), "r"(pair), "r"(sum));
    else
        __asm__("smlawb %0, %1, %2, %3" : "=r"(sum) : "r"(factor), "r"(pair), "r"(sum));
    return sum;
#else
    return sum + (uint32_t)((int64_t)factor * (int16_t)(pair >> 16 * half) >> 16);
#endif
}

/* A number with a constant count of fractional bits, rounded down and saturated to int8. */
#if NN_DSP
#define NN_WHOLE_S8(number, bits)                                                                                      \
    __extension__({                                                                                                    \
        int32_t whole_;                                                                                                \
        __asm__("ssat %0, #8, %1, asr %2" : "=r"(whole_) : "r"(number), "I"(bits));                                    \
        whole_;                                                                                                        \
    })
#else
#define NN_WHOLE_S8(number, bits) nn_clamp((int32_t)(number) >> (bits), INT8_MIN, INT8_MAX)
#endif

/* Rounds towards zero, and saturates. What is not a number becomes 0. */
NN_INLINE int32_t nn_truncate(float x) {
#if NN_FPU
    int32_t whole;
    __asm__ volatile("vcvt.s32.f32 %0, %1" : "=t"(whole) : "t"(x));
    return whole;
#else
    return x >= 0x1p31f ? INT32_MAX : x > -0x1p31f ? (int32_t)x : x < 0 ? INT32_MIN : 0;
#endif
}

NN_INLINE void nn_hold_floats(float *x, int count) { NN_UNROLL for (int i = 0; i < count; i++) NN_HOLD_FLOAT(x[i]); }

#endif
