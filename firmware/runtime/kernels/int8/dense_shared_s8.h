#ifndef NN_DENSE_SHARED_S8_H
#define NN_DENSE_SHARED_S8_H

#include "../wide/wide_params.h"

#define NN_DENSE_SHARED_BATCH 64 /* channels that are summed before any is rescaled */

typedef struct {
    uint32_t inputs, outputs;
    NNWideFormat input;
    NNOutputRange range;
    /* The input's scale over the output's: (high + low / 2^32) / 2^32 * 2^shift, with the top bit of `high` set. */
    uint32_t ratio_high, ratio_low;
    int32_t ratio_shift;
} NNDenseSharedS8;

#endif
