#ifndef NN_PAIRWISE_COUPLING_H
#define NN_PAIRWISE_COUPLING_H

#include <stdint.h>

typedef struct {
    uint32_t rows, classes;
} NNPairwiseCoupling;

#endif
