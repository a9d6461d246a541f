/* Arm's DSP instructions, each with a twin in plain C. Sums wrap around, as they do on the chip. */
#ifndef NN_DSP_INSTRUCTIONS_H
#define NN_DSP_INSTRUCTIONS_H

#include <stdint.h>
#include <string.h>

#include "select.h"

#ifdef __GNUC__
#define NN_INLINE static inline __attribute__((always_inline))
#define NN_OUT_OF_LINE static __attribute__((noinline))
#define NN_UNROLL _Pragma("GCC unroll 16")
#else
#define NN_INLINE static inline
#define NN_OUT_OF_LINE static
#define NN_UNROLL
#endif

/* Four bytes at any address: a single LDR, which unlike LDRD and LDM needs no alignment. */
NN_INLINE uint32_t nn_load_word(const void *from) {
    uint32_t word;
    memcpy(&word, from, sizeof word);
    return word;
}

/* A pair is two int16 in one word, the first in the low half. */
NN_INLINE uint32_t nn_pair(int32_t first, int32_t second) { return (uint16_t)first | (uint32_t)second << 16; }

/* Bytes 0 and 2 of a word, as a pair. */
NN_INLINE uint32_t nn_even_bytes(uint32_t word) {
#if NN_DSP
    __asm__("sxtb16 %0, %1" : "=r"(word) : "r"(word));
    return word;
#else
    return nn_pair((int8_t)word, (int8_t)(word >> 16));
#endif
}

/* Bytes 1 and 3. */
NN_INLINE uint32_t nn_odd_bytes(uint32_t word) {
#if NN_DSP
    __asm__("sxtb16 %0, %1, ror #8" : "=r"(word) : "r"(word));
    return word;
#else
    return nn_even_bytes(word >> 8);
#endif
}

/* A pair plus bytes 0 and 2 of a word. */
NN_INLINE uint32_t nn_add_even_bytes(uint32_t pair, uint32_t word) {
#if NN_DSP
    __asm__("sxtab16 %0, %1, %2" : "=r"(pair) : "r"(pair), "r"(word));
    return pair;
#else
    return nn_pair((int16_t)pair + (int8_t)word, (int16_t)(pair >> 16) + (int8_t)(word >> 16));
#endif
}

/* A pair plus bytes 1 and 3. */
NN_INLINE uint32_t nn_add_odd_bytes(uint32_t pair, uint32_t word) {
#if NN_DSP
    __asm__("sxtab16 %0, %1, %2, ror #8" : "=r"(pair) : "r"(pair), "r"(word));
    return pair;
#else
    return nn_add_even_bytes(pair, word >> 8);
#endif
}

/* `sum` plus the dot product of two pairs. */
NN_INLINE uint32_t nn_dot_pairs(uint32_t sum, uint32_t a, uint32_t b) {
#if NN_DSP
    __asm__("smlad %0, %1, %2, %3" : "=r"(sum) : "r"(a), "r"(b), "r"(sum));
    return sum;
#else
    return sum + (uint32_t)((int16_t)a * (int16_t)b) + (uint32_t)((int16_t)(a >> 16) * (int16_t)(b >> 16));
#endif
}

/* `sum` plus the rounded high word of a * b. */
NN_INLINE int32_t nn_add_high_product(uint32_t sum, int32_t a, int32_t b) {
#if NN_DSP
    __asm__("smmlar %0, %1, %2, %3" : "=r"(sum) : "r"(a), "r"(b), "r"(sum));
    return (int32_t)sum;
#else
    return (int32_t)(sum + (uint32_t)(((int64_t)a * b + 0x80000000) >> 32));
#endif
}

/* An arithmetic shift that is defined for any count, since counts come from model files. */
NN_INLINE int32_t nn_shift_right(int32_t value, uint32_t count) {
#if NN_DSP
    __asm__("asr %0, %1, %2" : "=r"(value) : "r"(value), "r"(count));
    return value;
#else
    return value >> (count & 31);
#endif
}

/* Byte by byte: that of `then` where the int8 in `a` is at least that in `b`, else that of `otherwise`. */
NN_INLINE uint32_t nn_select_bytes(uint32_t a, uint32_t b, uint32_t then, uint32_t otherwise) {
    uint32_t chosen = 0;
#if NN_DSP
    __asm__("ssub8 %0, %1, %2\n\tsel %0, %3, %4" : "=&r"(chosen) : "r"(a), "r"(b), "r"(then), "r"(otherwise) : "cc");
#else
    for (int at = 0; at < 32; at += 8)
        chosen |= ((int8_t)(a >> at) >= (int8_t)(b >> at) ? then : otherwise) & 0xFFu << at;
#endif
    return chosen;
}

NN_INLINE uint32_t nn_max_bytes(uint32_t a, uint32_t b) { return nn_select_bytes(a, b, a, b); }

NN_INLINE uint32_t nn_min_bytes(uint32_t a, uint32_t b) { return nn_select_bytes(a, b, b, a); }

NN_INLINE int32_t nn_clamp(int32_t value, int32_t low, int32_t high) {
    return value < low ? low : value > high ? high : value;
}

NN_INLINE int32_t nn_saturate_s16(int32_t value) {
#if NN_DSP
    __asm__("ssat %0, #16, %1" : "=r"(value) : "r"(value));
    return value;
#else
    return nn_clamp(value, INT16_MIN, INT16_MAX);
#endif
}

NN_INLINE int8_t nn_saturate_s8(int32_t value) {
#if NN_DSP
    __asm__("ssat %0, #8, %1" : "=r"(value) : "r"(value));
    return (int8_t)value;
#else
    return (int8_t)nn_clamp(value, INT8_MIN, INT8_MAX);
#endif
}

#endif
