#ifndef NN_ACCUMULATE_H
#define NN_ACCUMULATE_H

#include "../factor.h"

#define NN_ACCUMULATE_SHIFT 19 /* of each int8 step in a sum */

/* The input is [outer, along, inner]. So is the output; with `only_totals` it is [outer, inner]. */
typedef struct {
    uint32_t outer, along, inner;
    uint8_t type; /* float32, int8, int32 or int64 */
    uint8_t exclusive, reverse, only_totals;
    int32_t input_zero; /* This and the rest are for int8 */
    NNFactor factor;
    NNOutputRange range;
} NNAccumulate;

#endif
