#ifndef NN_SOFTMAX_MANY_S8_H
#define NN_SOFTMAX_MANY_S8_H

#include <stdint.h>

#define NN_SOFTMAX_MANY_DEPTH 4095 /* the longest row whose sum cannot overflow */

typedef struct {
    uint32_t rows, depth;
} NNSoftmaxManyS8;

#endif
