#ifndef NN_QUANTIZE_H
#define NN_QUANTIZE_H

#include <stdint.h>

/* The tensor is [outer, along, inner], with a scale for each index of `along`. */
typedef struct {
    uint32_t outer, along, inner;
    uint16_t type; /* of the quantised side */
    uint16_t ties_to_even;
} NNQuantize;

typedef struct {
    float scale;
    int32_t zero;
} NNQuantizeChannel;

#endif
