#ifndef NN_BLEND_S8_H
#define NN_BLEND_S8_H

#include <stdint.h>

#define NN_BLEND_BITS 20 /* fractional bits of the sum */

/* The first operand and the output are [rows, length]. The second is one row. */
typedef struct {
    uint32_t rows, length;
    int32_t factors[2]; /* with 8 more fractional bits than the sum */
    uint32_t offset;
} NNBlendS8;

#endif
