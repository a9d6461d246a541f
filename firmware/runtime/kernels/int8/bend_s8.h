#ifndef NN_BEND_S8_H
#define NN_BEND_S8_H

#include <stdint.h>

#define NN_BEND_BITS 18 /* fractional bits of a line's slope and offset */

/* The input and the output are [rows, channels]. */
typedef struct {
    uint32_t rows, channels;
    int32_t knee; /* the least input on the second line */
} NNBendS8;

#endif
