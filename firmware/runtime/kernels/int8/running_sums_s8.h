#ifndef NN_RUNNING_SUMS_S8_H
#define NN_RUNNING_SUMS_S8_H

#include <stdint.h>

#include "../factor.h"

/* What the output gets. */
typedef enum { NN_SUMS_NOTHING, NN_SUMS_AVERAGE, NN_SUMS_RESCALED } NNSumsResult;

typedef struct {
    int32_t pixels, channels;
    uint16_t starts; /* 1 if the sums start from zero */
    uint16_t result; /* NNSumsResult */
    int32_t count;   /* of the pixels in an average */
    uint32_t bias;   /* this and the rest are for NN_SUMS_RESCALED, as in NNSumQuantized */
    NNFactor factor;
    NNOutputRange output;
} NNRunningSumsS8;

#endif
