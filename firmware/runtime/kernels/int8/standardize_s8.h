#ifndef NN_STANDARDIZE_S8_H
#define NN_STANDARDIZE_S8_H

#include <stdint.h>

typedef struct {
    uint32_t rows, depth;
    uint32_t centred;    /* 1 to measure from each row's mean, and 0 to measure from the zero point */
    int32_t zero;        /* of the input */
    uint32_t epsilon[2]; /* the low word and the high word of what is added to a row's power */
} NNStandardizeS8;

#endif
