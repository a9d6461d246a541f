#ifndef NN_ARITHMETIC_S16_H
#define NN_ARITHMETIC_S16_H

#include "../broadcast.h"

#define NN_ARITHMETIC_S16_HEADROOM 15 /* bits that the operands of a sum are shifted up by */

/* A factor below a half: multiplier * 2^(-shift - 31). */
typedef struct {
    int32_t multiplier;
    int32_t half; /* of 2^shift */
    uint32_t shift;
} NNShrink;

typedef struct {
    NNBroadcast broadcast;
    NNShrink first; /* brings a sum's first operand to twice the second's scale, which is no finer */
    NNShrink result;
    int16_t signs[2]; /* of a sum's operands; 0 for a product */
    int16_t low, high;
} NNArithmeticS16;

#endif
