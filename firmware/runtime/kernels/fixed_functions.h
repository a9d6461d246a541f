/* TFLite's functions in fixed point. Numbers have 31 fractional bits unless said. */
#ifndef NN_FIXED_FUNCTIONS_H
#define NN_FIXED_FUNCTIONS_H

#include "arch/dsp/instructions.h"
#include "factor.h"
#include "fixed_point.h"

enum { NN_INTERPOLATION_SIZE = 513 * sizeof(int16_t) };

static inline int16_t nn_interpolate(const int16_t table[513], int16_t x) {
    const int16_t *entry = table + 256 + (x >> 7);
    return (int16_t)(entry[0] + (((int16_t)(entry[1] - entry[0]) * (x & 127) + 64) >> 7));
}

/* Of a value that is not 0. */
static inline int32_t nn_leading_zeros(uint32_t value) {
#ifdef __GNUC__
    return __builtin_clz(value);
#else
    int32_t count = 0;
    for (; value <= INT32_MAX; value <<= 1) count++;
    return count;
#endif
}

/* A left shift by less than 32 that saturates. */
static inline int32_t nn_raise(int32_t value, int32_t count) {
    if (value > INT32_MAX >> count) return INT32_MAX;
    return value < INT32_MIN >> count ? INT32_MIN : (int32_t)((uint32_t)value << count);
}

/* 1 / m for m in [1, 2), by Newton's method on numbers with 29 fractional bits. */
static inline int32_t nn_reciprocal(uint32_t mantissa) {
    enum { ONE = 1 << 29, START_48_17THS = 1515870810, SLOPE_32_17THS = -1010580540 };
    /* A product with 31 fractional bits is the high word of one with a doubled factor. Half of m, doubled and read as
     * signed, lacks 2^32, which adding the other factor makes up. */
    const int32_t doubled = (int32_t)((mantissa | 0x80000000u) & ~1u);
    int32_t estimate = nn_add_high_product(START_48_17THS + SLOPE_32_17THS, doubled, SLOPE_32_17THS);
    for (int i = 0; i < 3; i++) {
        const int32_t error = ONE - nn_add_high_product((uint32_t)estimate, doubled, estimate);
        estimate += 4 * nn_add_high_product(0, estimate, 2 * error);
    }
    return nn_raise(estimate, 1);
}

enum { NN_ROOT_OF_HALF = 1518500250 };

/* 1 / sqrt(x) of an integer, by Newton's method on numbers with 28 fractional bits. */
static inline NNFactor nn_inverse_root(int32_t x) {
    if (x <= 1) return (NNFactor){INT32_MAX, 0};
    int32_t pairs = (nn_leading_zeros((uint32_t)x) - 1) / 2 - 1, estimate = 1 << 28;
    int32_t half = nn_divide_rounding((pairs < 0 ? x >> 2 : x << 2 * pairs) >> 1, 1);
    for (int i = 0; i < 5; i++) {
        int32_t cube = nn_raise(nn_multiply_q31(nn_multiply_q31(estimate, estimate), estimate), 6);
        estimate = nn_raise(nn_multiply_q31(3 << 27, estimate) - nn_multiply_q31(half, cube), 3);
    }
    int32_t multiplier = nn_multiply_q31(estimate, NN_ROOT_OF_HALF);
    return pairs > 11 ? (NNFactor){nn_raise(multiplier, pairs - 11), 0} : (NNFactor){multiplier, pairs - 11};
}

#endif
